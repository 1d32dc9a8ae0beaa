// Package httpclient makes the clients that carry secrets to token endpoints and schema registries, and obeys Retry-After.
package httpclient

import (
	"crypto/tls"
	"net/http"
	"net/url"
	"time"
)

// New returns a client that does not need to be closed. A nil trust means the system's certificate authorities, and a
// zero timeout means none.
func New(trust *tls.Config, timeout time.Duration) *http.Client {
	return &http.Client{
		Timeout: timeout,
		// Requests are rare, and nothing would close an idle connection.
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: trust, DisableKeepAlives: true},
		// A redirect would take the secret to a server that nobody configured.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// ParseURL returns nil unless text is an http or https URL with a host. It returns no error, because that could quote a
// password.
func ParseURL(text string) *url.URL {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil
	}
	return u
}
