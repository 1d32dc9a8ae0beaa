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
	// tokenURLVariable is how users of the original connector, which never read
	// its own setting, named their token server.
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

// A config reads settings, and collects what is wrong with them. Empty text counts as not given.
type config struct {
	abi.Settings
	settings.Problems
}

func (c *config) require(when string, names ...string) {
	for _, name := range names {
		if c.String(name) == "" {
			c.Errorf(name, "is required with %s", when)
		}
	}
}

func (c *config) ignore(when string, names ...string) {
	for _, name := range names {
		if c.String(name) != "" || c.Bool(name) {
			c.Warnf(name, "has no effect %s", when)
		}
	}
}

func newSink(given connector.Config) (connector.Sink, error) {
	c := &config{Settings: given.Settings}
	s := &sink{
		inFlight:    int(c.Int(maxInFlight)),
		maxSize:     int(c.Int(maxMessageSize)),
		timeToLive:  c.Int(defaultTTL),
		tenantField: encodeTenant(c.String(tenantID)),
	}
	if tenant := c.String(tenantID); !tenantIDs.MatchString(tenant) {
		c.Errorf(tenantID, "is %q, but must be <default>, or made of letters, digits, _, . and -", tenant)
	}
	if c.String(clusterID) != "" {
		c.saas(s)
	} else {
		c.selfManaged(s)
	}
	if c.Has(requestTimeout) {
		s.timeout = cmp.Or(time.Duration(c.Int(requestTimeout))*time.Millisecond, longTimeout)
	}
	if err := c.Hand("", given.Warn); err != nil {
		return nil, err
	}
	return s, nil
}

func (c *config) saas(s *sink) {
	c.ignore("with "+clusterID, gatewayAddress, contactPoint, plaintext, tokenAudience)
	c.require(clusterID, clientID, clientSecret)
	for _, name := range []string{clusterID, region} {
		if label := c.String(name); label != "" && !dnsLabel.MatchString(label) {
			c.Errorf(name, "is %q, but must be one part of a host name: letters, digits and -", label)
		}
	}
	host := c.String(clusterID) + "." + cmp.Or(c.String(region), defaultRegion) + ".zeebe.camunda.io"
	s.address, s.timeout = host+":443", longTimeout
	s.oauth = c.oauth(host, host)
	c.readTLS(s)
}

func (c *config) selfManaged(s *sink) {
	c.ignore("without "+clusterID, region)
	name := gatewayAddress
	if c.String(name) == "" {
		name = contactPoint
	} else {
		c.ignore("with "+gatewayAddress, contactPoint)
	}
	s.address, s.timeout = cmp.Or(c.String(name), defaultAddress), shortTimeout
	host, port, _ := net.SplitHostPort(s.address) // both are empty when it fails
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 || !hostName.MatchString(host) && net.ParseIP(host) == nil {
		// Not quoted, since a URL given here may hold a password.
		c.Errorf(name, "must be host:port, with no scheme or path, such as %s", defaultAddress)
	}

	if c.String(clientID) == "" {
		c.ignore("without "+clientID, clientSecret, tokenAudience, tokenScope, tokenURL)
	} else {
		c.require(clientID, clientSecret, tokenAudience)
		s.oauth = c.oauth(host, c.String(tokenAudience))
	}

	c.readTLS(s)
	if c.Bool(plaintext) {
		s.tls = nil
		c.ignore("with "+plaintext, clientCertPath, clientKeyPath)
		if s.oauth == nil {
			c.ignore("with "+plaintext, caPath)
		}
	}
}

func (c *config) oauth(gatewayHost, audience string) *oauth.Config {
	// A secret goes to Camunda unasked only for a gateway of Camunda's, and the
	// secret for such a gateway never goes to a server that the environment names.
	endpoint, source := c.String(tokenURL), ""
	switch {
	case endpoint != "":
	case strings.HasSuffix(strings.ToLower(gatewayHost), ".camunda.io"):
		endpoint = saasTokenURL
	default:
		endpoint, source = os.Getenv(tokenURLVariable), "is taken from "+tokenURLVariable+", which "
	}
	if endpoint == "" {
		c.Errorf(tokenURL, "is required with %s and a self-managed gateway; give your token endpoint, or %s for Camunda SaaS", clientID, saasTokenURL)
	} else if u := httpclient.ParseURL(endpoint); u == nil || u.User != nil {
		c.Errorf(tokenURL, "%smust be an http or https URL with no user name or password", source)
	}
	return &oauth.Config{
		TokenURL:      endpoint,
		ClientID:      c.String(clientID),
		Secret:        c.String(clientSecret),
		SecretStyle:   oauth.SecretInForm, // as Zeebe's own clients send it
		Scope:         c.String(tokenScope),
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
