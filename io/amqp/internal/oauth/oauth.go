// Package oauth gets the tokens with which the AMQP source logs in, by the client credentials grant.
package oauth

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4/jwt"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/httpclient"
	"github.com/ferrule-connect/ferrule/internal/tokenhttp"
)

const requestTimeout = 10 * time.Second

// printable is what RFC 6749 lets a token hold. A NUL would break the SASL message.
var printable = regexp.MustCompile(`^[ -~]+$`)

// A Client asks one endpoint for tokens. It is safe for concurrent use, and holds nothing that needs closing.
type Client struct {
	config    clientcredentials.Config
	assertion *assertion // nil when the client has a secret
	http      *http.Client
}

// New checks the settings and connects to nothing. Its error joins an [abi.SettingError] for each problem.
// trust verifies the endpoint's certificate; nil stands for the system's authorities.
func New(s abi.Settings, trust *tls.Config) (*Client, error) {
	c := &Client{
		config: clientcredentials.Config{
			TokenURL: s.String(endpoint), ClientID: s.String(clientID), Scopes: strings.Fields(s.String(scope)),
			AuthStyle: oauth2.AuthStyleInParams,
		},
		http: httpclient.New(trust, requestTimeout),
	}
	var problems []error
	if u := httpclient.ParseURL(c.config.TokenURL); u == nil || u.User != nil {
		problems = append(problems, settingError(endpoint, "needs an http or https URL with no user name or password"))
	}
	if c.config.ClientID == "" {
		problems = append(problems, settingError(clientID, "is required"))
	}
	switch s.String(method) {
	case privateKeyJWT:
		var err error
		c.assertion, err = newAssertion(s)
		problems = append(problems, err)
	case secretBasic:
		c.config.AuthStyle = oauth2.AuthStyleInHeader
		fallthrough
	default:
		if c.config.ClientSecret = s.String(clientSecret); c.config.ClientSecret == "" {
			problems = append(problems, settingError(clientSecret, "is required unless "+method+" is "+privateKeyJWT))
		}
	}
	if err := errors.Join(problems...); err != nil {
		return nil, err
	}
	return c, nil
}

// Token makes one request, of at most ten seconds, for a fresh token. The expiry is
// zero when neither the answer nor the token states one. An outage is a [connector.TemporaryError].
func (c *Client) Token(ctx context.Context) (token string, expiry time.Time, err error) {
	config := c.config
	if c.assertion != nil {
		if config.EndpointParams, err = c.assertion.form(time.Now()); err != nil {
			return "", time.Time{}, fmt.Errorf("signing the client assertion: %w", err)
		}
	}
	t, err := config.Token(context.WithValue(ctx, oauth2.HTTPClient, c.http))
	if err != nil || !printable.MatchString(t.AccessToken) {
		return "", time.Time{}, c.explain(err)
	}
	expiry = t.Expiry
	if exp := claimedExpiry(t.AccessToken); expiry.IsZero() || !exp.IsZero() && exp.Before(expiry) {
		expiry = exp
	}
	return t.AccessToken, expiry, nil
}

func (c *Client) explain(err error) error {
	cause, summary := tokenhttp.Judge(err)
	server, _, _ := strings.Cut(c.config.TokenURL, "?")
	err = fmt.Errorf("token server %s: %w", server, summary)
	switch {
	case cause == tokenhttp.Outage:
		return &connector.TemporaryError{Err: err}
	case cause == tokenhttp.Garbled:
		return &connector.TemporaryError{Err: fmt.Errorf("%w; if that lasts, check %s", err, endpoint)}
	case cause == tokenhttp.Untrusted:
		return fmt.Errorf("%w; check %s, the trusted certificates and the client's own", err, endpoint)
	case cause == tokenhttp.Misdirected:
		return fmt.Errorf("%w; %s must be the token endpoint itself", err, endpoint)
	case c.assertion != nil:
		return fmt.Errorf("%w; check %s, %s and the amqp.oauth.private.key.* settings (many servers require %s=true)", err, clientID, scope, jwtID)
	default:
		return fmt.Errorf("%w; check %s, %s, %s and %s", err, clientID, clientSecret, method, scope)
	}
}

// claimedExpiry returns the exp claim of a token that is a JWT, or zero. The broker, not the client, verifies the token.
func claimedExpiry(token string) time.Time {
	parts := strings.SplitN(token, ".", 4)
	if len(parts) != 3 {
		return time.Time{}
	}
	var claims struct {
		Expiry *jwt.NumericDate `json:"exp"`
	}
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	if err != nil || json.Unmarshal(payload, &claims) != nil {
		return time.Time{}
	}
	return claims.Expiry.Time()
}
