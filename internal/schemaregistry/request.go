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

func newEndpoints(c Config) ([]endpoint, error) {
	client := httpclient.New(c.TLS, cmp.Or(c.Timeout, 30*time.Second))
	client.Transport = boundedTransport{client.Transport}
	var endpoints []endpoint
	for _, u := range c.URLs {
		bare := *u
		bare.User = nil
		options := []sr.ClientOpt{sr.HTTPClient(client), sr.URLs(bare.String()), sr.UserAgent("ferrule")}
		switch password, _ := u.User.Password(); {
		case c.Token != "":
			options = append(options, sr.BearerToken(c.Token))
		case c.User != "":
			options = append(options, sr.BasicAuth(c.User, c.Password))
		case u.User != nil:
			options = append(options, sr.BasicAuth(u.User.Username(), password))
		}
		one, err := sr.NewClient(options...)
		if err != nil {
			return nil, err
		}
		endpoints = append(endpoints, endpoint{bare.String(), one})
	}
	return endpoints, nil
}

type boundedTransport struct{ next http.RoundTripper }

func (t boundedTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(r)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxResponseBytes)
	}
	return response, err
}

// request tries each address in turn, starting with the one that answered last. The caller holds c.fetching.
func (c *Client) request(ctx context.Context, send func(*sr.Client) error) (err error) {
	for range c.endpoints {
		at := c.endpoints[c.current]
		err = send(at.client)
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
		return false, fmt.Errorf("the schema is incompatible with the subject's earlier ones; change the data, or the subject's compatibility level: %.500s", response.Message)
	case status == http.StatusUnprocessableEntity || status == http.StatusRequestEntityTooLarge:
		return false, fmt.Errorf("it is refused: HTTP %d %.300s", status, response.Message)
	default:
		return true, fmt.Errorf("HTTP %d: %w", status, errNoRegistry)
	}
}
