package zeebe

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/ferrule-connect/ferrule/host/connector"
)

var (
	oauthErrorCode = regexp.MustCompile(`^(invalid|unauthorized|unsupported|access|server|temporarily)_[a-z_]{1,20}$`)
	headerSafe     = regexp.MustCompile(`^[!-~]+$`)
)

// tokenEndpoint returns a function that asks for one token, by the client credentials grant.
func tokenEndpoint(config *clientcredentials.Config, security *tls.Config) func(context.Context) (*oauth2.Token, error) {
	client := &http.Client{
		// Requests are far apart, so no connection is kept, and none is left to close.
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: security, DisableKeepAlives: true},
		// A redirect would take the secret to a server that nobody configured.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	server, _, _ := strings.Cut(config.TokenURL, "?")
	return func(ctx context.Context) (*oauth2.Token, error) {
		t, err := config.Token(context.WithValue(ctx, oauth2.HTTPClient, client))
		if err == nil && headerSafe.MatchString(t.AccessToken) {
			return t, nil
		}
		problem, lasting := judgeTokenError(err)
		if err = fmt.Errorf("token server %s: %s", server, problem); lasting {
			return nil, err
		}
		return nil, &connector.PassingError{Err: err}
	}
}

// judgeTokenError tells a refusal from an outage. It leaves out the answer's
// body, in which a server may repeat the secret.
func judgeTokenError(err error) (problem string, lasting bool) {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return errors.Unwrap(err).Error() + "; check " + caPath + " and " + tokenURL, false
	}
	if network, ok := errors.AsType[*url.Error](err); ok {
		return network.Err.Error(), false
	}
	answer, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok {
		return "the answer holds no usable token; if that lasts, check " + tokenURL, false
	}
	status, code := answer.Response.StatusCode, oauthErrorCode.FindString(answer.ErrorCode)
	summary := strings.TrimSpace(fmt.Sprintf("HTTP %d %s", status, code))
	switch {
	case status >= 500, status == http.StatusTooManyRequests, status == http.StatusRequestTimeout,
		code == "temporarily_unavailable", code == "server_error":
		return summary, false
	case status/100 == 3, status == http.StatusNotFound, status == http.StatusMethodNotAllowed:
		return summary + "; " + tokenURL + " must be the token endpoint itself", true
	default:
		return summary + "; check " + clientID + ", " + clientSecret + ", " + tokenAudience + " and " + tokenScope, true
	}
}
