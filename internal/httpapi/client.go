package httpapi

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/auth/oauth"
	"github.com/ferrule-connect/ferrule/internal/auth/tlsconf"
	"github.com/ferrule-connect/ferrule/internal/failure"
	"github.com/ferrule-connect/ferrule/internal/httpclient"
)

const (
	maxRedirects = 5
	// maxErrorBody is where the body of a response that is no success is cut.
	maxErrorBody = 64 << 10
	// maxResponseHead bounds a response's headers.
	maxResponseHead = 1 << 20
	idleTimeout     = 30 * time.Second
)

// A Client sends the requests of one [Config]. It is safe for concurrent use.
type Client struct {
	config    *Config
	transport *http.Transport
	tokens    *oauth.Cache // nil without OAuth
	throttle  httpclient.Throttle
	node      atomic.Int64 // counts the failures to reach a node, and so says which is next
}

// NewClient returns a client that keeps so many connections open. It does not connect yet. The caller must close it.
func (c *Config) NewClient(connections int, log hclog.Logger) *Client {
	client := &Client{config: c}
	client.transport = &http.Transport{
		DialContext: func(ctx context.Context, network, host string) (net.Conn, error) {
			// A dial outlives the request that has started it.
			ctx, cancel := context.WithTimeout(ctx, c.timeout)
			defer cancel()
			return c.dial(ctx, network, host, c.checkAddress)
		},
		Proxy: c.proxyFor, TLSClientConfig: c.tls.Clone(), TLSHandshakeTimeout: c.timeout,
		MaxIdleConnsPerHost: connections, IdleConnTimeout: idleTimeout, MaxResponseHeaderBytes: maxResponseHead,
	}
	if c.login.oauth != nil {
		login := *c.login.oauth
		login.Transport = client.transport
		login.Advice = map[oauth.Cause]string{
			oauth.WrongEndpoint: c.Prefix + tokenURLSetting + " must be the token endpoint itself",
			oauth.ClientRefused: "check " + c.Prefix + clientIDSetting + ", its secret and its scope",
			oauth.TLSRefused:    "check the settings under " + c.Prefix + tlsPrefix,
		}
		client.tokens = oauth.NewBackgroundCache(oauth.NewClient(login), log)
	}
	return client
}

// proxyFor also refuses a link-local address that a URL spells out. A name is resolved by the proxy, and so is the proxy's to check.
func (c *Config) proxyFor(r *http.Request) (*url.URL, error) {
	if ip, err := netip.ParseAddr(r.URL.Hostname()); err == nil && c.proxy != nil {
		return c.proxy, c.checkIP(ip)
	}
	return c.proxy, nil
}

// Close ends the client's idle connections. No call may be in progress.
func (c *Client) Close() {
	if c.tokens != nil {
		c.tokens.Close()
	}
	c.transport.CloseIdleConnections()
}

// Do makes one attempt at a request, and returns the response whatever its status. It follows the redirects that keep the
// method and the origin. An error is permanent, unless it is a [failure.TemporaryError].
// While a server's Retry-After lasts, Do returns a temporary error and sends nothing.
func (c *Client) Do(ctx context.Context, r *Request) (*abi.Response, error) {
	if err := c.throttle.Check(); err != nil {
		return nil, err
	}
	response, token, err := c.authorizeAndSend(ctx, r)
	if err == nil && slices.Contains(c.config.login.renewOn, response.Status) {
		c.tokens.Discard(token)
		response, _, err = c.authorizeAndSend(ctx, r)
	}
	return response, err
}

// authorizeAndSend also returns the OAuth token that it has sent, if any.
func (c *Client) authorizeAndSend(ctx context.Context, r *Request) (_ *abi.Response, token string, err error) {
	header := c.config.allHeaders(r)
	if header.Get("User-Agent") == "" {
		header.Set("User-Agent", "ferrule")
	}
	if c.config.login.header != "" {
		header.Set("Authorization", c.config.login.header)
	}
	if c.tokens != nil {
		token, err = c.tokens.Token(ctx)
		if errors.Is(err, errLinkLocal) {
			return nil, "", errors.New(err.Error()) // It is no outage.
		} else if err != nil {
			return nil, "", err
		}
		header.Set("Authorization", "Bearer "+token)
	}

	node := c.node.Load()
	origin := c.config.origins[node%int64(len(c.config.origins))]
	response, err := c.send(ctx, origin, r, header)
	if failure.IsTemporary(err) || err == nil && response.Status >= http.StatusBadGateway {
		c.node.CompareAndSwap(node, node+1)
	}
	if err != nil {
		return nil, token, fmt.Errorf("%s %v: %w", r.Method, origin, err)
	}
	c.config.hideSecrets(response, token)
	return response, token, nil
}

func (c *Client) send(ctx context.Context, origin *url.URL, r *Request, header http.Header) (*abi.Response, error) {
	ctx, cancel := context.WithTimeout(ctx, c.config.timeout)
	defer cancel()
	to := origin.String() + r.target
	for range maxRedirects + 1 {
		request, err := http.NewRequestWithContext(ctx, r.Method, to, bytes.NewReader(r.Body))
		if err != nil {
			return nil, errors.New("the request's URL is not valid")
		}
		request.Header = header
		if host := header.Get("Host"); host != "" {
			request.Host = host
		}
		response, err := c.transport.RoundTrip(request)
		if err != nil {
			return nil, c.explain(ctx, err)
		}
		if response.StatusCode < http.StatusOK {
			// The body of such a response is the connection itself, which no timeout would end.
			response.Body.Close()
			return nil, fmt.Errorf("the server switches to another protocol (HTTP %d); check %s%s", response.StatusCode, c.config.Prefix, c.config.URLSetting)
		}
		location, err := response.Location()
		if err != nil || response.StatusCode/100 != 3 || response.StatusCode == http.StatusNotModified {
			return c.read(ctx, response)
		}
		response.Body.Close()
		if err := c.config.checkRedirect(response, location); err != nil {
			return nil, err
		}
		location.RawQuery = c.config.withKeys(location.RawQuery)
		to = location.String()
	}
	return nil, fmt.Errorf("the server redirects more than %d times; give the final URL in %s%s", maxRedirects, c.config.Prefix, c.config.URLSetting)
}

func (c *Config) checkRedirect(response *http.Response, location *url.URL) error {
	status, method := response.StatusCode, response.Request.Method
	keepsMethod := status == http.StatusTemporaryRedirect || status == http.StatusPermanentRedirect || method == http.MethodGet || method == http.MethodHead
	switch {
	case !c.isOwnOrigin(location):
		return fmt.Errorf("the server redirects to %.100s://%.100s (HTTP %d), and requests never leave their origin; if that is right, give it in %s%s",
			location.Scheme, location.Host, status, c.Prefix, c.URLSetting)
	case !keepsMethod:
		return fmt.Errorf("the server redirects with HTTP %d, which asks for a GET without the body; give the final URL in %s%s", status, c.Prefix, c.URLSetting)
	default:
		return nil
	}
}

// read reads a response to its end, and notes its Retry-After.
func (c *Client) read(ctx context.Context, response *http.Response) (*abi.Response, error) {
	defer response.Body.Close()
	result := &abi.Response{Method: response.Request.Method, Status: response.StatusCode, Headers: shownHeaders(response.Header)}
	if outcome := abi.OutcomeOf(result.Status); outcome != abi.Done {
		if wait := httpclient.RetryAfter(response); wait > 0 && outcome != abi.Refused {
			asked := fmt.Errorf("%w; it has asked for a wait of %v", c.config.Explain(result), wait.Round(time.Second))
			c.throttle.Hold(wait, &failure.TemporaryError{Err: asked})
		}
		result.Body, _ = io.ReadAll(io.LimitReader(response.Body, maxErrorBody)) // The status says enough.
		return result, nil
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, c.config.maxResponse+1))
	if err != nil {
		return nil, c.explain(ctx, fmt.Errorf("the response is cut short or malformed: %w", err))
	}
	if int64(len(body)) > c.config.maxResponse {
		return nil, fmt.Errorf("the response has more than %d bytes; ask for less at a time, or raise %s%s", c.config.maxResponse, c.config.Prefix, MaxResponseSetting)
	}
	result.Body = body
	return result, nil
}

// explain says of a failure to send or to read whether it is temporary, and what to do.
func (c *Client) explain(ctx context.Context, err error) error {
	prefix := c.config.Prefix
	switch {
	case errors.Is(err, errLinkLocal):
		return err
	case tlsconf.Refused(err):
		return fmt.Errorf("%w; check the settings under %s%s", err, prefix, tlsPrefix)
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		err = fmt.Errorf("the response has not ended within %v; if the server is only slow, raise %s%s", c.config.timeout, prefix, timeoutSetting)
	case strings.Contains(err.Error(), "does not look like a TLS handshake"):
		err = fmt.Errorf("the server does not use TLS; start %s%s with http://", prefix, c.config.URLSetting)
	case errors.Is(err, io.EOF):
		err = errors.New("the server has closed the connection without a response")
	case strings.Contains(err.Error(), "malformed"):
		// The error quotes what the server has sent, which may repeat the request.
		err = errors.New("the response is cut short or malformed, or is not HTTP")
	}
	return &failure.TemporaryError{Err: err}
}
