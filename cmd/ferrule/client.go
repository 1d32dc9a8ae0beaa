package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/ferrule-connect/ferrule/internal/auth/tlsconf"
	"github.com/ferrule-connect/ferrule/internal/httpclient"
)

const (
	// callTimeout is longer than the 90 s after which a worker answers that it has given up.
	callTimeout    = 2 * time.Minute
	connectTimeout = 10 * time.Second
	// continueTimeout is how long an upload waits for the worker to ask for it. A worker that is starting takes up to 12 s.
	continueTimeout = 15 * time.Second
	maxAnswerBytes  = 16 << 20
	awaitInterval   = 200 * time.Millisecond
)

// An apiClient calls a worker's REST API. Its errors hold no credentials and no control characters.
type apiClient struct {
	base          string // with no user info, and no slash at its end
	authorization string
	http          *http.Client
}

func newAPIClient(base, authorization string, trust *tls.Config) *apiClient {
	client := httpclient.New(trust, callTimeout)
	transport := client.Transport.(*http.Transport)
	transport.DialContext = (&net.Dialer{Timeout: connectTimeout}).DialContext
	transport.TLSHandshakeTimeout = connectTimeout
	transport.ExpectContinueTimeout = continueTimeout
	return &apiClient{base: base, authorization: authorization, http: client}
}

// An apiCall is one request.
type apiCall struct {
	method string
	path   []string // its segments, not escaped
	query  url.Values
	upload []byte
}

func connectorCall(method, name, action string, query url.Values) apiCall {
	return apiCall{method: method, path: []string{"ferrule", "connectors", name, action}, query: query}
}

// An apiError is a call that has failed.
type apiError struct {
	message string
	// isTemporary says that the worker may just be restarting, or busy.
	isTemporary bool
}

func (e *apiError) Error() string { return printable(e.message) }

func (c *apiClient) urlOf(call apiCall) string {
	var address strings.Builder
	address.WriteString(c.base)
	for _, segment := range call.path {
		escaped := url.PathEscape(segment)
		if segment == "." || segment == ".." {
			escaped = strings.Repeat("%2E", len(segment)) // A server would take these for steps in the path.
		}
		address.WriteString("/" + escaped)
	}
	if len(call.query) > 0 {
		address.WriteString("?" + call.query.Encode())
	}
	return address.String()
}

// do makes a call once, and decodes its answer.
func (c *apiClient) do(ctx context.Context, call apiCall, answer any) error {
	request, err := http.NewRequestWithContext(ctx, call.method, c.urlOf(call), bytes.NewReader(call.upload))
	if err != nil {
		return err
	}
	request.Header.Set("Accept", "application/json")
	if c.authorization != "" {
		request.Header.Set("Authorization", c.authorization)
	}
	if len(call.upload) > 0 {
		request.Header.Set("Content-Type", "application/wasm")
		// Without this, a worker that refuses at once would close the connection during the upload, and its reason would be lost.
		request.Header.Set("Expect", "100-continue")
	}
	response, err := c.http.Do(request)
	if err != nil {
		return c.noAnswer(ctx, call, err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes+1))
	switch {
	case err != nil:
		return c.noAnswer(ctx, call, err)
	case len(body) > maxAnswerBytes:
		return &apiError{message: fmt.Sprintf("the answer of %s is larger than %d MiB; check that --url names a Ferrule worker", c.base, maxAnswerBytes>>20)}
	case response.StatusCode >= http.StatusMultipleChoices:
		return c.refusal(response.StatusCode, body)
	case json.Unmarshal(body, answer) != nil:
		return &apiError{message: fmt.Sprintf("the answer of %s is not what a Ferrule worker gives; check --url", c.base)}
	default:
		return nil
	}
}

// noAnswer explains a call that got no whole answer.
func (c *apiClient) noAnswer(ctx context.Context, call apiCall, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	_, isUntrusted := errors.AsType[*tls.CertificateVerificationError](err)
	cause, isNetwork := errors.AsType[*net.OpError](err)
	switch {
	case isUntrusted:
		return &apiError{message: fmt.Sprintf("the certificate of %s is not trusted: %v; give its CA with --ca-file, and use a host name that it has", c.base, err)}
	case errors.Is(err, http.ErrSchemeMismatch):
		return &apiError{message: fmt.Sprintf("%s does not speak TLS; start the URL with http://", c.base)}
	case tlsconf.Refused(err):
		return &apiError{message: fmt.Sprintf("%s has refused the TLS connection: %v; if it asks for a client certificate, give --cert-file and --key-file", c.base, err)}
	case isNetwork && cause.Op == "dial":
		return &apiError{message: fmt.Sprintf("no worker answers at %s: %v; start one, or give its address with --url or %s", c.base, cause.Err, envURL), isTemporary: true}
	case call.method != http.MethodGet:
		return &apiError{message: fmt.Sprintf("%s gave no answer: %v; the request may have taken effect, so check that before you repeat it", c.base, err)}
	default:
		return &apiError{message: fmt.Sprintf("%s gave no answer: %v; check that the worker is running", c.base, err), isTemporary: true}
	}
}

// refusal explains an answer whose status is no success.
func (c *apiClient) refusal(status int, body []byte) error {
	var refused struct {
		Message string `json:"message"`
	}
	_ = json.Unmarshal(body, &refused) // A proxy's page is not JSON, and is not shown.
	message := refused.Message
	// A release that knows no uploads refuses one for its size, before it looks for the route.
	lacksRoute := message == "there is no such route" || message == "HTTP 404 Not Found" || strings.HasPrefix(message, "the body is larger than")
	switch {
	case status < http.StatusBadRequest:
		message = fmt.Sprintf("%s answers with a redirect, which is not followed because it could take the login elsewhere; give the worker's own address with --url", c.base)
	case status == http.StatusUnauthorized && c.authorization == "":
		message = fmt.Sprintf("%s needs a login; set %s and %s, or %s", c.base, envUser, envPassword, envToken)
	case status == http.StatusUnauthorized:
		message = fmt.Sprintf("%s has refused the login; check the user in the URL, or else %s and %s, or %s", c.base, envUser, envPassword, envToken)
	case lacksRoute:
		message = fmt.Sprintf("%s does not have this command's route; upgrade the worker if it is an older release, or check --url", c.base)
	case bytes.Contains(body, []byte("HTTP request to an HTTPS server")):
		message = fmt.Sprintf("%s speaks only TLS; start the URL with https://", c.base)
	case message == "":
		message = fmt.Sprintf("%s answers %d %s, and not as a Ferrule worker does; check --url, and any proxy in between", c.base, status, http.StatusText(status))
	}
	return &apiError{message: message, isTemporary: status >= http.StatusInternalServerError}
}

// errWaitedTooLong is wrapped by the error of [await] at its timeout.
var errWaitedTooLong = errors.New("gave up waiting")

// await repeats a call that changes nothing, until isDone accepts its answer. It outlasts a restart of the worker.
func await[T any](ctx context.Context, c *apiClient, call apiCall, timeout time.Duration, isDone func(T) bool) error {
	waiting, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var outage error
	for {
		select {
		case <-time.After(awaitInterval):
		case <-waiting.Done():
			if ctx.Err() != nil {
				return errWaitedTooLong
			}
			if outage != nil {
				return fmt.Errorf("%w after %v (%w)", errWaitedTooLong, timeout, outage)
			}
			return fmt.Errorf("%w after %v", errWaitedTooLong, timeout)
		}
		var answer T
		err := c.do(waiting, call, &answer)
		failed, isAPIError := errors.AsType[*apiError](err)
		switch {
		case err == nil && isDone(answer):
			return nil
		case err == nil || isAPIError && failed.isTemporary:
			outage = err
		case waiting.Err() == nil:
			return err
		}
	}
}
