// Package oauth gets access tokens by the OAuth 2 client credentials grant.
//
// A [Client] requests a token, a [Cache] reuses and renews it, and a [Pool] shares caches. An error that is worth a retry is
// a failure.TemporaryError. Any other error is permanent. No error holds a secret.
package oauth

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4/jwt"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/ferrule-connect/ferrule/internal/httpclient"
)

const defaultTimeout = 10 * time.Second

// validToken matches the characters that RFC 6749 allows in a token. Others could break a SASL message or a header.
var validToken = regexp.MustCompile(`^[ -~]+$`)

// A SecretStyle is the way in which a request carries the client's id and secret.
type SecretStyle int

const (
	// SecretInForm sends them as form fields.
	SecretInForm SecretStyle = iota
	// SecretInHeader URL-encodes them and sends them in the Authorization header, as RFC 6749 requires.
	SecretInHeader
	// SecretInHeaderUnencoded sends them in that header unchanged, as Kafka's Java client does by default.
	SecretInHeaderUnencoded
)

// A Config describes a client and its token server.
type Config struct {
	TokenURL string
	TLS      *tls.Config   // nil trusts the system's certificate authorities
	Timeout  time.Duration // for one request; 10 seconds when zero

	ClientID    string
	Secret      string
	SecretStyle SecretStyle
	Assertion   *Assertion // when set, it is sent in place of the secret

	Scope    string // scopes separated by spaces
	Audience string

	// Transport, if set, takes the place of TLS and of the environment's proxy.
	Transport http.RoundTripper
	// GrantType and Names are for a server that departs from the standard.
	GrantType string
	Names     Names

	// AlsoTemporary lists the causes to retry besides [Unavailable] and [NoToken].
	AlsoTemporary []Cause
	// Advice is appended to the error for each cause. It names the settings that the user should check.
	Advice map[Cause]string
}

// A Client requests tokens from one server. It is safe for concurrent use, and does not need to be closed.
type Client struct {
	config   Config
	http     *http.Client
	throttle httpclient.Throttle
}

// NewClient returns a client without connecting to the server.
func NewClient(config Config) *Client {
	if config.Timeout == 0 {
		config.Timeout = defaultTimeout
	}
	client := httpclient.New(config.TLS, config.Timeout)
	if config.Transport != nil {
		client.Transport = config.Transport
	}
	if config.Names != (Names{}) {
		client.Transport = renaming{names: config.Names, next: client.Transport}
	}
	if config.SecretStyle == SecretInHeaderUnencoded {
		client.Transport = unencodedBasicAuth{id: config.ClientID, secret: config.Secret, next: client.Transport}
	}
	return &Client{config: config, http: client}
}

// Token requests a new token. While the server's Retry-After lasts, it returns the same error again without a request.
func (c *Client) Token(ctx context.Context) (Token, error) {
	if err := c.throttle.Check(); err != nil {
		return Token{}, err
	}
	request := clientcredentials.Config{
		TokenURL:       c.config.TokenURL,
		ClientID:       c.config.ClientID,
		Scopes:         strings.Fields(c.config.Scope),
		EndpointParams: url.Values{},
		AuthStyle:      oauth2.AuthStyleInParams,
	}
	if c.config.Audience != "" {
		request.EndpointParams.Set("audience", c.config.Audience)
	}
	if c.config.GrantType != "" {
		request.EndpointParams.Set("grant_type", c.config.GrantType)
	}
	if c.config.Assertion != nil {
		signed, err := c.config.Assertion.sign(c.config.ClientID, c.config.TokenURL, time.Now())
		if err != nil {
			return Token{}, fmt.Errorf("signing the client assertion: %w", err)
		}
		request.EndpointParams.Set("client_assertion_type", assertionType)
		request.EndpointParams.Set("client_assertion", signed)
	} else {
		request.ClientSecret = c.config.Secret
		if c.config.SecretStyle != SecretInForm {
			request.AuthStyle = oauth2.AuthStyleInHeader
		}
	}

	response, err := request.Token(context.WithValue(ctx, oauth2.HTTPClient, c.http))
	if err != nil {
		explained := c.explain(classify(err))
		wait := retryAfter(err)
		if wait > httpclient.DefaultRetryAfter {
			explained = fmt.Errorf("%w; the next request waits for %v", explained, wait.Round(time.Second))
		}
		if wait > 0 {
			c.throttle.Hold(wait, explained)
		}
		return Token{}, explained
	}
	if !validToken.MatchString(response.AccessToken) {
		return Token{}, c.explain(NoToken, errNoToken)
	}
	return Token{Value: response.AccessToken, Expiry: response.Expiry}, nil
}

// unencodedBasicAuth replaces the Authorization header, which x/oauth2 always URL-encodes.
type unencodedBasicAuth struct {
	id, secret string
	next       http.RoundTripper
}

func (a unencodedBasicAuth) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.SetBasicAuth(a.id, a.secret)
	return a.next.RoundTrip(req)
}

// A Token is an access token.
type Token struct {
	Value  string
	Expiry time.Time // from the response's expires_in; zero when it has none
}

// EarliestExpiry returns Expiry, or the token's own exp claim if it is a JWT that expires sooner.
// It returns zero when neither is known. The signature is not verified, since that is the recipient's job.
func (t Token) EarliestExpiry() time.Time {
	parts := strings.SplitN(t.Value, ".", 4)
	if len(parts) != 3 {
		return t.Expiry
	}
	var claims struct {
		Expiry *jwt.NumericDate `json:"exp"`
	}
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	if err != nil || json.Unmarshal(payload, &claims) != nil || claims.Expiry == nil {
		return t.Expiry
	}
	if claimed := claims.Expiry.Time(); t.Expiry.IsZero() || claimed.Before(t.Expiry) {
		return claimed
	}
	return t.Expiry
}
