package kafka

import (
	"crypto/tls"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/ferrule-connect/ferrule/internal/auth/tlsconf"
)

const mechanisms = "PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER"

// loginClassNames are the settings that name a Java class which takes part in a login.
var loginClassNames = []string{
	"sasl.login.class", "sasl.login.callback.handler.class", "sasl.client.callback.handler.class",
	"sasl.oauthbearer.jwt.retriever.class",
}

// builtInLoginClasses are the classes whose work this package does.
var builtInLoginClasses = []string{
	"DefaultLogin", "OAuthBearerRefreshingLogin", "SaslClientCallbackHandler", "OAuthBearerSaslClientCallbackHandler",
	"OAuthBearerLoginCallbackHandler", "OAuthBearerUnsecuredLoginCallbackHandler", "JaasClientOauthLoginCallbackHandler",
	"DefaultJwtRetriever", "ClientCredentialsJwtRetriever", "FileJwtRetriever",
}

func (r *reader) security(c *Config) {
	protocol := r.choice(securityProtocol, "PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
	if strings.HasSuffix(protocol, "SSL") {
		if config := r.tlsConfig(); config != nil {
			c.add(kgo.DialTLSConfig(config))
		}
	} else {
		r.needProtocol("SSL or SASL_SSL",
			"ssl.truststore.location", "ssl.truststore.certificates", "ssl.keystore.location", "ssl.keystore.key")
	}
	if !strings.HasPrefix(protocol, "SASL") {
		r.needProtocol("SASL_SSL or SASL_PLAINTEXT", jaasConfig)
	} else if mechanism := r.mechanism(); mechanism != nil {
		c.add(kgo.SASL(mechanism))
	}
}

func (r *reader) needProtocol(protocols string, names ...string) {
	for _, name := range names {
		if r.text(name) != "" {
			r.warnf(name, "has no effect unless %s is %s", securityProtocol, protocols)
		}
	}
}

func (r *reader) tlsConfig() *tls.Config {
	props := map[string]string{}
	for name, v := range r.values {
		props[name] = v.text
	}
	config, problems := tlsconf.Parse(props)
	for _, p := range problems {
		p.Setting = r.key(p.Setting)
		r.problems.Add(p)
	}
	return config
}

// missing reports that the setting name needs another, which is not set.
func (r *reader) missing(name, format string, args ...any) {
	if !r.loginMayFollow {
		r.errorf(name, format, args...)
	}
}

// mechanism returns nil when the settings do not describe a complete login.
func (r *reader) mechanism() sasl.Mechanism {
	name := strings.ToUpper(r.text(saslMechanism))
	switch name {
	case "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER":
	case "":
		r.missing(securityProtocol, "needs %s: %s (Kafka's default, GSSAPI, is not supported)", saslMechanism, mechanisms)
		return nil
	case "GSSAPI":
		r.errorf(saslMechanism, "GSSAPI (Kerberos) is not supported; use %s", mechanisms)
		return nil
	default:
		r.errorf(saslMechanism, "%q is not supported; use %s", name, mechanisms)
		return nil
	}
	for _, setting := range loginClassNames {
		class := r.text(setting)
		if class != "" && !slices.Contains(builtInLoginClasses, class[strings.LastIndex(class, ".")+1:]) {
			r.errorf(setting, "Java classes cannot be loaded; give the credentials in %s, or a token in a file", jaasConfig)
		}
	}
	options, err := parseJAAS(r.text(jaasConfig))
	if err != nil {
		r.errorf(jaasConfig, "%v", err)
		return nil
	}
	r.keepLoginAtHome(name == "OAUTHBEARER", options)
	if name == "OAUTHBEARER" {
		return r.oauthBearer(options)
	}
	return r.passwordLogin(name, options)
}

func (r *reader) passwordLogin(mechanism string, options map[string]string) sasl.Mechanism {
	user, password := options["username"], options["password"]
	switch {
	case r.text(jaasConfig) == "":
		r.missing(saslMechanism, "needs %s, with a username and a password", jaasConfig)
		return nil
	case user == "" || password == "":
		r.errorf(jaasConfig, "%s needs the options username and password", mechanism)
		return nil
	case mechanism == "PLAIN":
		return plain.Auth{User: user, Pass: password}.AsMechanism()
	}
	auth := scram.Auth{User: user, Pass: password, IsToken: strings.EqualFold(options["tokenauth"], "true")}
	if mechanism == "SCRAM-SHA-256" {
		return auth.AsSha256Mechanism()
	}
	return auth.AsSha512Mechanism()
}
