package schemaregistry

import (
	"crypto/tls"
	"net/url"
	"strings"
	"time"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/auth/oauth"
	"github.com/ferrule-connect/ferrule/internal/auth/tlsconf"
	"github.com/ferrule-connect/ferrule/internal/avrovalue"
	"github.com/ferrule-connect/ferrule/internal/httpclient"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

const (
	prefix        = "schema.registry."
	urlSetting    = prefix + "url"
	ignoreSetting = "ignore.rules"
)

// Config says how to reach a registry.
type Config struct {
	URLs           []*url.URL // tried in turn; one that holds a user and password logs in with them
	User, Password string
	Token          string        // a bearer token
	OAuth          *oauth.Config // where bearer tokens come from, if not nil
	// LogicalCluster and IdentityPool are sent with a bearer token, as Confluent Cloud requires.
	LogicalCluster, IdentityPool string

	TLS *tls.Config
	// LoginSettings and TLSSettings name the settings for the login and for TLS, for the advice in errors.
	LoginSettings, TLSSettings string

	// IgnoredRules names the data contract rules to go without, and IgnoredRulesSetting is the setting that lists them.
	IgnoredRules        []string
	IgnoredRulesSetting string

	Timeout   time.Duration // for one request; 30 seconds when 0
	CacheSize int           // 1000 when 0
	LatestTTL time.Duration // for how long a subject's latest version is remembered; permanently when 0
	Normalize bool
	Avro      avrovalue.Options
}

// Settings describes what [ParseConfig] reads, by the names that Confluent's clients use.
func Settings() []abi.Setting {
	all := []abi.Setting{
		{Name: urlSetting, Type: abi.TypeList, Required: true, Doc: "The addresses of Schema Registry, such as https://registry.example.com:8081. They are tried in turn."},
		{Name: "http.read.timeout.ms", Type: abi.TypeInt, Default: "30000", Min: 1, Max: 600_000, Doc: "How long one request may take, connecting included."},
		{Name: "max.schemas.per.subject", Type: abi.TypeInt, Default: "1000", Min: 1, Max: 1 << 20, Doc: "How many of the registry's answers are remembered, over all subjects and tasks."},
		{Name: "latest.cache.ttl.sec", Type: abi.TypeInt, Default: "300", Min: -1, Max: 1 << 30, Doc: "For how long a subject's latest version is remembered; -1 means permanently. Its data contract rules are read again after this time, or after a minute if that is sooner."},
		{Name: "normalize.schemas", Type: abi.TypeBoolean, Default: "false", Doc: "Whether the registry normalizes a schema before it registers it or looks it up."},
		{Name: ignoreSetting, Type: abi.TypeList, Doc: "The names of the data contract rules that data may be read and written without. Any other rule stops that."},
	}
	all = append(all, loginSettings...)
	for _, name := range tlsconf.Names() {
		s := abi.Setting{Name: prefix + name, Doc: "As " + name + " for a Kafka client."}
		if strings.HasSuffix(name, ".password") || strings.HasSuffix(name, ".key") {
			s.Type = abi.TypePassword
		}
		all = append(all, s)
	}
	return all
}

// ParseConfig reads what [Settings] describes, and the key stores that it names. It connects to nothing.
func ParseConfig(s abi.Settings) (Config, settings.Problems) {
	c := Config{
		TLSSettings:         prefix + "ssl.*",
		IgnoredRules:        s.List(ignoreSetting),
		IgnoredRulesSetting: ignoreSetting,
		Timeout:             time.Duration(s.Int("http.read.timeout.ms")) * time.Millisecond,
		CacheSize:           int(s.Int("max.schemas.per.subject")),
		Normalize:           s.Bool("normalize.schemas"),
	}
	if seconds := s.Int("latest.cache.ttl.sec"); seconds >= 0 {
		c.LatestTTL = time.Duration(max(seconds, 1)) * time.Second
	}
	ssl := map[string]string{}
	for _, name := range tlsconf.Names() {
		if s.Has(prefix + name) {
			ssl[name] = s.String(prefix + name)
		}
	}
	var problems settings.Problems
	c.TLS, problems = tlsconf.Parse(ssl)
	problems = problems.Under(prefix)

	for i, text := range s.List(urlSetting) {
		// The text may hold a password, so it is not quoted.
		if u := httpclient.ParseURL(text); u == nil {
			problems.Errorf(urlSetting, "address %d is not of the form http://HOST:PORT or https://HOST:PORT", i+1)
		} else {
			c.URLs = append(c.URLs, u)
		}
	}
	if s.Has(urlSetting) && len(s.List(urlSetting)) == 0 {
		problems.Errorf(urlSetting, "holds no address")
	}
	c.parseLogin(s, &problems)
	return c, problems
}
