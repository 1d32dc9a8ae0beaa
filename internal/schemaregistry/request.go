package schemaregistry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/ferrule-connect/ferrule/internal/auth/tlsconf"
	"github.com/ferrule-connect/ferrule/internal/avrovalue"
	"github.com/ferrule-connect/ferrule/internal/failure"
	"github.com/ferrule-connect/ferrule/internal/httpclient"
)

// maxResponseBytes leaves room for the longest schema, escaped.
const maxResponseBytes = 2 * avrovalue.MaxSchemaBytes

var (
	// ErrRefused is wrapped when the registry and the client do not accept each other. It is permanent, and no record causes it.
	ErrRefused = errors.New("access is refused")
	// ErrNotFound is wrapped when the registry has no such id, subject, version or schema.
	ErrNotFound = errors.New("the registry does not have it")

	errNoRegistry = errors.New("the answer is not one that Schema Registry gives; check its address")
)

// An endpoint is one of a registry's addresses.
type endpoint struct {
	name   string // without any password
	client *sr.Client
}

func (c *Client) addEndpoints() error {
	client := httpclient.New(c.config.TLS, cmp.Or(c.config.Timeout, 30*time.Second))
	client.Transport = boundedTransport{client.Transport}
	for _, u := range c.config.URLs {
		bare := *u
		bare.User = nil
		options := []sr.ClientOpt{sr.HTTPClient(client), sr.URLs(bare.String()), sr.UserAgent("ferrule")}
		switch password, _ := u.User.Password(); {
		case c.config.Token != "" || c.tokens != nil:
			options = append(options, sr.PreReq(c.addBearerHeaders))
		case c.config.User != "":
			options = append(options, sr.BasicAuth(c.config.User, c.config.Password))
		case u.User != nil:
			options = append(options, sr.BasicAuth(u.User.Username(), password))
		}
		one, err := sr.NewClient(options...)
		if err != nil {
			return err
		}
		c.endpoints = append(c.endpoints, endpoint{bare.String(), one})
	}
	return nil
}

func (c *Client) addBearerHeaders(r *http.Request) error {
	r.Header.Set("Authorization", "Bearer "+c.token)
	if c.config.LogicalCluster != "" {
		r.Header.Set("Target-Sr-Cluster", c.config.LogicalCluster)
	}
	if c.config.IdentityPool != "" {
		r.Header.Set("Confluent-Identity-Pool-Id", c.config.IdentityPool)
	}
	return nil
}

type boundedTransport struct{ next http.RoundTripper }

func (t boundedTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(r)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxResponseBytes)
	}
	return response, err
}

// A call sends one request to one address.
type call func(context.Context, *sr.Client) error

func get(path string, into any) call {
	return func(ctx context.Context, client *sr.Client) error {
		return client.Do(ctx, http.MethodGet, path, nil, into)
	}
}

func post(path string, body, into any) call {
	return func(ctx context.Context, client *sr.Client) error {
		return client.Do(ctx, http.MethodPost, path, body, into)
	}
}

func expect(complete bool, err error) error {
	if err == nil && !complete {
		return errNoRegistry
	}
	return err
}

func hasStatus(err error, status int) bool {
	response, ok := errors.AsType[*sr.ResponseError](err)
	return ok && response.StatusCode == status
}

// requestOptional is request for something that may not exist, or that a registry may have no route for.
// A 404 is no error, and nor is the 405 of a proxy that allows only GET.
func (c *Client) requestOptional(ctx context.Context, send call) error {
	return c.request(ctx, func(ctx context.Context, client *sr.Client) error {
		err := send(ctx, client)
		if hasStatus(err, http.StatusNotFound) || hasStatus(err, http.StatusMethodNotAllowed) {
			return nil
		}
		return err
	})
}

// request makes a call, with an OAuth token if the client uses them. The caller holds c.fetching.
func (c *Client) request(ctx context.Context, send call) error {
	if c.tokens == nil {
		return c.tryEndpoints(ctx, send)
	}
	var err error
	// A token may be revoked before it expires, so a refusal is final only for a second token.
	for range 2 {
		c.token, err = c.tokens.Token(ctx)
		if failure.IsTemporary(err) {
			return err
		}
		if err != nil {
			return fmt.Errorf("%w: %w", ErrRefused, err)
		}
		err = c.tryEndpoints(ctx, send)
		if !errors.Is(err, ErrRefused) {
			return err
		}
		c.tokens.Discard(c.token)
	}
	return err
}

// tryEndpoints tries each address in turn, starting with the one that answered last.
func (c *Client) tryEndpoints(ctx context.Context, send call) (err error) {
	for range c.endpoints {
		at := c.endpoints[c.current]
		err = send(ctx, at.client)
		if err == nil || ctx.Err() != nil {
			return cmp.Or(ctx.Err(), err)
		}
		temporary, reason := c.classify(err)
		err = fmt.Errorf("asking Schema Registry at %s: %w", at.name, reason)
		if !temporary {
			return err
		}
		c.current = (c.current + 1) % len(c.endpoints)
	}
	return &failure.TemporaryError{Err: err}
}

// classify blames the request only when the registry itself says so. For example, a proxy's 404 is an outage.
func (c *Client) classify(err error) (temporary bool, reason error) {
	response, ok := errors.AsType[*sr.ResponseError](err)
	if !ok {
		if tlsconf.Refused(err) {
			return false, fmt.Errorf("%w: %w; check %s", ErrRefused, err, c.config.TLSSettings)
		}
		if _, tooLong := errors.AsType[*http.MaxBytesError](err); tooLong {
			return false, fmt.Errorf("the answer is longer than %d bytes", maxResponseBytes)
		}
		return true, err
	}
	switch status, code := response.StatusCode, response.ErrorCode; {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return false, fmt.Errorf("%w (HTTP %d); check %s, and that user's permissions", ErrRefused, status, c.config.LoginSettings)
	case status >= 500 || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout || code == sr.ErrOperationNotPermitted.Code:
		return true, fmt.Errorf("HTTP %d %.300s", status, response.Message)
	case status == http.StatusNotFound && code/100 == status:
		return false, fmt.Errorf("%w (error %d)", ErrNotFound, code)
	case status == http.StatusConflict:
		return false, fmt.Errorf("the schema is incompatible with the subject's earlier ones; make the data fit them, or write to another topic: %.500s", response.Message)
	case status == http.StatusUnprocessableEntity || status == http.StatusRequestEntityTooLarge:
		return false, fmt.Errorf("it is refused: HTTP %d %.300s", status, response.Message)
	default:
		return true, fmt.Errorf("HTTP %d: %w", status, errNoRegistry)
	}
}
