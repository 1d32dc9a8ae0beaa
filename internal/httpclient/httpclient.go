// Package httpclient makes the clients that carry secrets to token endpoints and schema registries.
package httpclient

import (
	"crypto/tls"
	"net/http"
	"net/url"
	"time"
)

// New returns a client that needs no closing. trust may be nil for the system's authorities, and timeout 0 for none.
func New(trust *tls.Config, timeout time.Duration) *http.Client {
	return &http.Client{
		Timeout: timeout,
		// Requests are far apart, and an idle connection would have no owner to close it.
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: trust, DisableKeepAlives: true},
		// A redirect would take the secret to a server that nobody configured.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// ParseURL returns nil unless text is an http or https URL with a host. It gives no error, which could quote a password.
func ParseURL(text string) *url.URL {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil
	}
	return u
}
