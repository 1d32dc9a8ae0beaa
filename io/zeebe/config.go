package zeebe

import (
	"cmp"
	"crypto/tls"
	"net"
	"regexp"
	"strconv"
	"time"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/auth/oauth"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

const (
	defaultAddress = "localhost:26500"
	defaultRegion  = "bru-2"
	saasDomain     = "zeebe.camunda.io"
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

// A connection says where a gateway is, and how to log in to it. The tasks of a connector share it.
type connection struct {
	address  string
	saas     bool
	tls      *tls.Config // nil for plaintext
	timeout  time.Duration
	inFlight int
	tenant   string
	// permission says what the connector must be allowed to do, for errors.
	permission string

	oauth     *oauth.Config // nil when the gateway needs no token
	tokens    *oauth.Pool   // the worker's
	basicAuth string        // the encoded user name and password, or empty
	logins    loginHistory
	now       func() time.Time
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

// readConnection reads the settings that the sink and the source share.
func (c *config) readConnection(tokens *oauth.Pool, permission string) *connection {
	to := &connection{
		inFlight:   int(c.settings.Int(maxInFlight)),
		tenant:     c.settings.String(tenantID),
		permission: permission,
		tokens:     tokens,
		now:        time.Now,
	}
	if !tenantIDs.MatchString(to.tenant) {
		c.problems.Errorf(tenantID, "is %q, but must be <default>, or made of letters, digits, _, . and -", to.tenant)
	}
	if c.settings.String(clusterID) != "" {
		c.saas(to)
	} else {
		c.selfManaged(to)
	}
	if c.settings.Has(requestTimeout) {
		to.timeout = cmp.Or(settings.Millis(c.settings, requestTimeout), longTimeout)
	}
	return to
}

func (c *config) saas(to *connection) {
	c.ignore("with "+clusterID, gatewayAddress, contactPoint, plaintext, tokenAudience, username, password)
	c.require(clusterID, clientID, clientSecret)
	for _, name := range []string{clusterID, region} {
		if label := c.settings.String(name); label != "" && !dnsLabel.MatchString(label) {
			c.problems.Errorf(name, "is %q, but must be one part of a host name: letters, digits and -", label)
		}
	}
	host := c.settings.String(clusterID) + "." + cmp.Or(c.settings.String(region), defaultRegion) + "." + saasDomain
	to.address = host + ":443"
	to.saas = true
	to.timeout = longTimeout
	to.oauth = c.oauth(host, saasDomain)
	c.readTLS(to)
}

func (c *config) selfManaged(to *connection) {
	c.ignore("without "+clusterID, region)
	name := gatewayAddress
	if c.settings.String(name) == "" {
		name = contactPoint
	} else {
		c.ignore("with "+gatewayAddress, contactPoint)
	}
	to.address = cmp.Or(c.settings.String(name), defaultAddress)
	to.timeout = shortTimeout
	if !isHostPort(to.address) {
		// The value is not quoted, because it could be a URL with a password.
		c.problems.Errorf(name, "must be host:port, with no scheme or path, such as %s", defaultAddress)
	}

	c.readLogin(to)
	c.readTLS(to)
	if c.settings.Bool(plaintext) {
		to.tls = nil
		c.ignore("with "+plaintext, clientCertPath, clientKeyPath)
		if to.oauth == nil {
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
