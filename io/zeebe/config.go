package zeebe

import (
	"cmp"
	"crypto/tls"
	"net"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/auth/oauth"
	"github.com/ferrule-connect/ferrule/internal/httpclient"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

const (
	defaultAddress = "localhost:26500"
	defaultRegion  = "bru-2"
	saasTokenURL   = "https://login.cloud.camunda.io/oauth/token"
	// tokenURLVariable names the token server for users of the original connector, which ignored its own setting for
	// that.
	tokenURLVariable = "ZEEBE_AUTHORIZATION_SERVER_URL"

	shortTimeout = time.Second
	longTimeout  = 10 * time.Second
)

var (
	dnsLabel  = regexp.MustCompile(`^[A-Za-z0-9-]{1,63}$`)
	hostName  = regexp.MustCompile(`^[A-Za-z0-9_.-]+$`)
	tenantIDs = regexp.MustCompile(`^(<default>|[A-Za-z0-9_.-]+)$`)
)

type sink struct {
	address  string
	tls      *tls.Config   // nil for plaintext
	oauth    *oauth.Config // nil when the gateway needs no token
	timeout  time.Duration
	inFlight int

	tenantField []byte
	timeToLive  int64
	maxSize     int
}

func (s *sink) Plan() connector.SinkPlan {
	return connector.SinkPlan{Label: "zeebe", InFlight: s.inFlight, Batch: 1}
}

// A config reads settings and collects their problems. An empty value counts as not set.
type config struct {
	settings abi.Settings
	problems settings.Problems
}

// require reports each of the named settings that is not set.
func (c *config) require(when string, names ...string) {
	for _, name := range names {
		if c.settings.String(name) == "" {
			c.problems.Errorf(name, "is required with %s", when)
		}
	}
}

// ignore warns about each of the named settings that is set.
func (c *config) ignore(when string, names ...string) {
	for _, name := range names {
		if c.settings.String(name) != "" || c.settings.Bool(name) {
			c.problems.Warnf(name, "has no effect %s", when)
		}
	}
}

func newSink(given connector.Config) (connector.Sink, error) {
	c := &config{settings: given.Settings}
	s := &sink{
		inFlight:    int(c.settings.Int(maxInFlight)),
		maxSize:     int(c.settings.Int(maxMessageSize)),
		timeToLive:  c.settings.Int(defaultTTL),
		tenantField: encodeTenant(c.settings.String(tenantID)),
	}
	if tenant := c.settings.String(tenantID); !tenantIDs.MatchString(tenant) {
		c.problems.Errorf(tenantID, "is %q, but must be <default>, or made of letters, digits, _, . and -", tenant)
	}
	if c.settings.String(clusterID) != "" {
		c.saas(s)
	} else {
		c.selfManaged(s)
	}
	if c.settings.Has(requestTimeout) {
		s.timeout = cmp.Or(time.Duration(c.settings.Int(requestTimeout))*time.Millisecond, longTimeout)
	}
	if err := c.problems.Hand("", given.Warn); err != nil {
		return nil, err
	}
	return s, nil
}

func (c *config) saas(s *sink) {
	c.ignore("with "+clusterID, gatewayAddress, contactPoint, plaintext, tokenAudience)
	c.require(clusterID, clientID, clientSecret)
	for _, name := range []string{clusterID, region} {
		if label := c.settings.String(name); label != "" && !dnsLabel.MatchString(label) {
			c.problems.Errorf(name, "is %q, but must be one part of a host name: letters, digits and -", label)
		}
	}
	host := c.settings.String(clusterID) + "." + cmp.Or(c.settings.String(region), defaultRegion) + ".zeebe.camunda.io"
	s.address = host + ":443"
	s.timeout = longTimeout
	s.oauth = c.oauth(host, host)
	c.readTLS(s)
}

func (c *config) selfManaged(s *sink) {
	c.ignore("without "+clusterID, region)
	name := gatewayAddress
	if c.settings.String(name) == "" {
		name = contactPoint
	} else {
		c.ignore("with "+gatewayAddress, contactPoint)
	}
	s.address = cmp.Or(c.settings.String(name), defaultAddress)
	s.timeout = shortTimeout
	if !isHostPort(s.address) {
		// The value is not quoted, because it could be a URL with a password.
		c.problems.Errorf(name, "must be host:port, with no scheme or path, such as %s", defaultAddress)
	}

	if c.settings.String(clientID) == "" {
		c.ignore("without "+clientID, clientSecret, tokenAudience, tokenScope, tokenURL)
	} else {
		c.require(clientID, clientSecret, tokenAudience)
		host, _, _ := net.SplitHostPort(s.address) // A bad address is reported above.
		s.oauth = c.oauth(host, c.settings.String(tokenAudience))
	}

	c.readTLS(s)
	if c.settings.Bool(plaintext) {
		s.tls = nil
		c.ignore("with "+plaintext, clientCertPath, clientKeyPath)
		if s.oauth == nil {
			c.ignore("with "+plaintext, caPath)
		}
	}
}

func isHostPort(address string) bool {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return false
	}
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
		return false
	}
	return hostName.MatchString(host) || net.ParseIP(host) != nil
}

func (c *config) oauth(gatewayHost, audience string) *oauth.Config {
	// Camunda's token server is the default only for a gateway that Camunda hosts. The secret for such a gateway is
	// never sent to a server that the environment names.
	endpoint := c.settings.String(tokenURL)
	source := ""
	switch {
	case endpoint != "":
	case strings.HasSuffix(strings.ToLower(gatewayHost), ".camunda.io"):
		endpoint = saasTokenURL
	default:
		endpoint = os.Getenv(tokenURLVariable)
		source = "is taken from " + tokenURLVariable + ", which "
	}
	if endpoint == "" {
		c.problems.Errorf(tokenURL, "is required with %s and a self-managed gateway; give your token endpoint, or %s for Camunda SaaS", clientID, saasTokenURL)
	} else if u := httpclient.ParseURL(endpoint); u == nil || u.User != nil {
		c.problems.Errorf(tokenURL, "%smust be an http or https URL with no user name or password", source)
	}
	return &oauth.Config{
		TokenURL:      endpoint,
		ClientID:      c.settings.String(clientID),
		Secret:        c.settings.String(clientSecret),
		SecretStyle:   oauth.SecretInForm, // as Zeebe's own clients send it
		Scope:         c.settings.String(tokenScope),
		Audience:      audience,
		AlsoTemporary: []oauth.Cause{oauth.TLSRefused}, // like a TLS failure of the gateway
		Advice: map[oauth.Cause]string{
			oauth.NoToken:       "if this continues, check " + tokenURL,
			oauth.TLSRefused:    "check " + caPath + " and " + tokenURL,
			oauth.WrongEndpoint: tokenURL + " must be the token endpoint itself",
			oauth.ClientRefused: "check " + clientID + ", " + clientSecret + ", " + tokenAudience + " and " + tokenScope,
		},
	}
}
