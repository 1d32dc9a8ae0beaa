package zeebe

import (
	"encoding/base64"
	"net"
	"os"
	"strings"

	"github.com/ferrule-connect/ferrule/internal/auth/oauth"
	"github.com/ferrule-connect/ferrule/internal/httpclient"
)

// readLogin reads how to log in to a self-managed gateway: with OAuth, with a password, or not at all.
func (c *config) readLogin(to *connection) {
	if c.settings.String(clientID) == "" {
		c.ignore("without "+clientID, clientSecret, tokenAudience, tokenScope, tokenURL)
	} else {
		c.require(clientID, clientSecret, tokenAudience)
		host, _, _ := net.SplitHostPort(to.address) // The caller reports a bad address.
		to.oauth = c.oauth(host, c.settings.String(tokenAudience))
	}

	user := c.settings.String(username)
	switch {
	case user == "":
		c.ignore("without "+username, password)
	case to.oauth != nil:
		c.problems.Errorf(username, "cannot be used together with %s; keep the one that the gateway wants", clientID)
	case strings.Contains(user, ":"):
		c.problems.Errorf(username, "cannot hold a colon")
	default:
		c.require(username, password)
		to.basicAuth = base64.StdEncoding.EncodeToString([]byte(user + ":" + c.settings.String(password)))
	}
}

// loginAdvice says what to check when the gateway refuses the login.
func (c *connection) loginAdvice() string {
	switch {
	case c.saas:
		return "a fresh token was refused too; check that the client in " + clientID + " belongs to the cluster in " + clusterID + ", and has the Zeebe scope"
	case c.oauth != nil:
		return "a fresh token was refused too; check that " + clientID + " is this cluster's, and " + tokenAudience + " and " + tokenScope
	case c.basicAuth != "":
		return "check " + username + " and " + password + ", and that the gateway uses Basic authentication"
	default:
		return "the gateway wants a login; set " + username + " and " + password +
			", or for OAuth set " + clientID + ", " + clientSecret + ", " + tokenAudience + " and " + tokenURL
	}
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
			oauth.ClientRefused: "check " + clientID + ", " + clientSecret + ", " + tokenScope + " and, for a self-managed gateway, " + tokenAudience,
		},
	}
}
