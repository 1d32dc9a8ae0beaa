// Package tokenhttp says why a request to an OAuth token endpoint failed.
package tokenhttp

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"golang.org/x/oauth2"

	"github.com/ferrule-connect/ferrule/internal/auth/tlsconf"
)

// A Cause is why a request for a token failed.
type Cause int

// The causes.
const (
	Outage      Cause = iota // no answer, or one that says to try again
	Untrusted                // one side turned down the other's certificate, or its terms for TLS
	Garbled                  // a success that holds no token
	Misdirected              // an answer that no token endpoint gives, such as a redirect or 404
	Refused                  // the client, its credentials or its scope
)

var errorCode = regexp.MustCompile(`^(invalid|unauthorized|unsupported|access|server|temporarily)_[a-z_]{1,20}$`)

// Judge reads the error of an x/oauth2 request; nil stands for a token that the caller cannot use.
// The summary leaves out the URL and the answer's body, either of which may hold a secret.
func Judge(err error) (cause Cause, summary error) {
	if network, ok := errors.AsType[*url.Error](err); ok {
		if tlsconf.Refused(err) {
			return Untrusted, network.Err
		}
		return Outage, network.Err
	}
	answer, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok {
		return Garbled, errors.New("the answer holds no usable token")
	}
	status, code := answer.Response.StatusCode, errorCode.FindString(answer.ErrorCode)
	summary = errors.New(strings.TrimSpace(fmt.Sprintf("HTTP %d %s", status, code)))
	switch {
	case status >= 500, status == http.StatusTooManyRequests, status == http.StatusRequestTimeout,
		code == "temporarily_unavailable", code == "server_error":
		return Outage, summary
	case status == http.StatusBadRequest, status == http.StatusUnauthorized, status == http.StatusForbidden,
		status/100 == 2: // Some servers send their error code with 200.
		return Refused, summary
	default:
		return Misdirected, summary
	}
}
