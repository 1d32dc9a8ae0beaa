package schemaregistry

import (
	"cmp"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/auth/oauth"
	"github.com/ferrule-connect/ferrule/internal/httpclient"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

const (
	sourceSetting       = "basic.auth.credentials.source"
	userInfoSetting     = "basic.auth.user.info"
	bearerSourceSetting = "bearer.auth.credentials.source"
	tokenSetting        = "bearer.auth.token"
	issuerSetting       = "bearer.auth.issuer.endpoint.url"
	clientIDSetting     = "bearer.auth.client.id"
	clientSecretSetting = "bearer.auth.client.secret"
	scopeSetting        = "bearer.auth.scope"
	clusterSetting      = "bearer.auth.logical.cluster"
	poolSetting         = "bearer.auth.identity.pool.id"

	oauthSource = "OAUTHBEARER"
)

var loginSettings = []abi.Setting{
	{Name: sourceSetting, Choices: []string{"USER_INFO", "URL"}, Doc: "Where the user and password are: in basic.auth.user.info, or in each address. When unset, whichever has them."},
	{Name: userInfoSetting, Type: abi.TypePassword, Doc: "USER:PASSWORD, or an API key and its secret."},
	{Name: prefix + userInfoSetting, Type: abi.TypePassword, Doc: "The older name of basic.auth.user.info. It wins when both are set."},
	{Name: bearerSourceSetting, Choices: []string{"STATIC_TOKEN", oauthSource}, Doc: "Where the bearer token comes from: bearer.auth.token, or an OAuth token server."},
	{Name: tokenSetting, Type: abi.TypePassword, Doc: "A bearer token, in the place of a user and password."},
	{Name: issuerSetting, Doc: "The token server's URL, for OAUTHBEARER. It is reached with the registry's TLS settings."},
	{Name: clientIDSetting, Doc: "The OAuth client's id."},
	{Name: clientSecretSetting, Type: abi.TypePassword, Doc: "The OAuth client's secret."},
	{Name: scopeSetting, Doc: "The scopes to ask for, separated by spaces."},
	{Name: clusterSetting, Doc: "The registry's id in Confluent Cloud, such as lsrc-12345. It is sent with a bearer token."},
	{Name: poolSetting, Doc: "The identity pool's id in Confluent Cloud. It is sent with a bearer token."},
}

// parseLogin must be called once the TLS settings and the timeout are in c.
func (c *Config) parseLogin(s abi.Settings, problems *settings.Problems) {
	c.LoginSettings = userInfoSetting + " or " + tokenSetting
	c.parseBearer(s, problems)
	userInfo := cmp.Or(s.String(prefix+userInfoSetting), s.String(userInfoSetting))
	switch source := s.String(sourceSetting); {
	case source == "URL":
		if userInfo != "" {
			problems.Warnf(userInfoSetting, "is ignored while %s is URL", sourceSetting)
		}
	case userInfo != "" || source == "USER_INFO":
		var ok bool
		c.User, c.Password, ok = strings.Cut(userInfo, ":")
		if !ok {
			problems.Errorf(userInfoSetting, "must be USER:PASSWORD")
		}
		if c.Token != "" {
			problems.Errorf(tokenSetting, "cannot be used with %s; remove one of them", userInfoSetting)
		}
		if c.OAuth != nil {
			problems.Errorf(bearerSourceSetting, "cannot be used with %s; remove one of them", userInfoSetting)
		}
	}
}

func (c *Config) parseBearer(s abi.Settings, problems *settings.Problems) {
	c.Token = s.String(tokenSetting)
	c.LogicalCluster = s.String(clusterSetting)
	c.IdentityPool = s.String(poolSetting)
	for _, name := range []string{tokenSetting, clusterSetting, poolSetting} {
		if strings.ContainsFunc(s.String(name), func(r rune) bool { return r <= ' ' || r > '~' }) {
			problems.Errorf(name, "must be the value alone, in printable ASCII with no spaces")
		}
	}
	switch {
	case s.String(bearerSourceSetting) == oauthSource:
		c.parseOAuth(s, problems)
	case s.Has(issuerSetting):
		problems.Errorf(bearerSourceSetting, "must be %s while %s is set", oauthSource, issuerSetting)
	case c.Token == "" && s.Has(bearerSourceSetting):
		problems.Errorf(tokenSetting, "is required while %s is STATIC_TOKEN", bearerSourceSetting)
	}
}

func (c *Config) parseOAuth(s abi.Settings, problems *settings.Problems) {
	if httpclient.ParseURL(s.String(issuerSetting)) == nil {
		problems.Errorf(issuerSetting, "must be the token server's http or https URL while %s is %s", bearerSourceSetting, oauthSource)
	}
	for _, name := range []string{clientIDSetting, clientSecretSetting} {
		if s.String(name) == "" {
			problems.Errorf(name, "is required while %s is %s", bearerSourceSetting, oauthSource)
		}
	}
	if c.Token != "" {
		problems.Errorf(tokenSetting, "cannot be used with %s; remove one of them", oauthSource)
	}
	c.LoginSettings = scopeSetting + ", " + clusterSetting + " and " + poolSetting
	c.OAuth = &oauth.Config{
		TokenURL:    s.String(issuerSetting),
		TLS:         c.TLS,
		Timeout:     c.Timeout,
		ClientID:    s.String(clientIDSetting),
		Secret:      s.String(clientSecretSetting),
		SecretStyle: oauth.SecretInHeaderUnencoded,
		Scope:       s.String(scopeSetting),
		Advice: map[oauth.Cause]string{
			oauth.ClientRefused: "check " + clientIDSetting + ", " + clientSecretSetting + " and " + scopeSetting,
			oauth.WrongEndpoint: "check " + issuerSetting,
			oauth.TLSRefused:    "check " + c.TLSSettings,
		},
	}
}
