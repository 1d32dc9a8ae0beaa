package oauth

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"github.com/ferrule-connect/ferrule/internal/auth/tlsconf"
	"github.com/ferrule-connect/ferrule/internal/failure"
	"github.com/ferrule-connect/ferrule/internal/httpclient"
)

// A Cause is the reason why a token request failed.
type Cause int

// The first two causes are always temporary. The others are permanent, unless [Config.AlsoTemporary] lists them.
const (
	Unavailable   Cause = iota // there was no response, or it says to try again
	NoToken                    // a successful response holds no usable token
	TLSRefused                 // one side refused the other's certificate or TLS parameters
	WrongEndpoint              // the response is not a token endpoint's, such as a redirect or a 404
	ClientRefused              // the server refused the client, its credentials or its scope
)

var errNoToken = errors.New("the response holds no usable token")

// safeErrorCode matches the OAuth error codes that can be logged. A server could put anything in that field.
var safeErrorCode = regexp.MustCompile(`^(invalid|unauthorized|unsupported|access|server|temporarily)_[a-z_]{1,20}$`)

// classify returns the cause of an x/oauth2 error, and a summary of it.
// The summary leaves out the URL and the response's body, since either may hold a secret.
func classify(err error) (cause Cause, summary error) {
	if network, ok := errors.AsType[*url.Error](err); ok {
		if tlsconf.Refused(err) {
			// Only the text is kept, so that a caller cannot mistake this for a TLS error of its own connection.
			return TLSRefused, errors.New(network.Err.Error())
		}
		return Unavailable, network.Err
	}
	rejection, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok {
		return NoToken, errNoToken
	}
	status := rejection.Response.StatusCode
	code := safeErrorCode.FindString(rejection.ErrorCode)
	summary = errors.New(strings.TrimSpace(fmt.Sprintf("HTTP %d %s", status, code)))
	switch {
	case status >= 500, status == http.StatusTooManyRequests, status == http.StatusRequestTimeout,
		code == "temporarily_unavailable", code == "server_error":
		return Unavailable, summary
	case status == http.StatusBadRequest, status == http.StatusUnauthorized, status == http.StatusForbidden,
		status/100 == 2: // Some servers send their error code with status 200.
		return ClientRefused, summary
	default:
		return WrongEndpoint, summary
	}
}

// explain adds the server and the advice to a summary, and marks the error as temporary if its cause is.
func (c *Client) explain(cause Cause, summary error) error {
	var server url.URL // without the password and the query
	if u, err := url.Parse(c.config.TokenURL); err == nil {
		server = url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}
	}
	err := fmt.Errorf("token server %s: %w", &server, summary)
	if advice := c.config.Advice[cause]; advice != "" {
		err = fmt.Errorf("%w; %s", err, advice)
	}
	if cause == Unavailable || cause == NoToken || slices.Contains(c.config.AlsoTemporary, cause) {
		return &failure.TemporaryError{Err: err}
	}
	return err
}

// retryAfter returns how long the response behind an x/oauth2 error tells the client to wait, or 0.
func retryAfter(err error) time.Duration {
	rejection, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok {
		return 0
	}
	return httpclient.RetryAfter(rejection.Response)
}
