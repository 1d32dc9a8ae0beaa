// Package resttest calls the REST API of a worker, Ferrule's or Kafka Connect's, for tests.
package resttest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/ferrule-connect/ferrule/internal/testing/kafkatest"
)

// A Client fails its test when it gets no answer.
type Client struct {
	URL  string
	HTTP *http.Client
	t    testing.TB
}

// Connect returns a client that leaves no connection open.
func Connect(t testing.TB, url string) *Client {
	return &Client{url, &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: kafkatest.Timeout}, t}
}

// An Answer is a whole response.
type Answer struct {
	Status int
	Header http.Header
	Text   string
	Body   any // nil unless Text is JSON
}

// Call makes a request such as "GET /connectors". A body that is no string is sent as JSON. Each header is "Name: value".
func (c *Client) Call(call string, body any, headers ...string) Answer {
	c.t.Helper()
	text, isText := body.(string)
	if !isText && body != nil {
		encoded, err := json.Marshal(body)
		c.check(err)
		text = string(encoded)
	}
	method, path, _ := strings.Cut(call, " ")
	request, err := http.NewRequestWithContext(c.t.Context(), method, c.URL+path, strings.NewReader(text))
	c.check(err)
	request.Header.Set("Content-Type", "application/json")
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
		if name == "Host" {
			request.Host = value
		}
	}
	response, err := c.HTTP.Do(request)
	c.check(err)
	defer response.Body.Close()
	read, err := io.ReadAll(response.Body)
	c.check(err)
	a := Answer{Status: response.StatusCode, Header: response.Header, Text: strings.TrimSpace(string(read))}
	_ = json.Unmarshal(read, &a.Body)
	return a
}

// Want is like Call, but fails the test unless the response has the given status.
func (c *Client) Want(status int, call string, body any, headers ...string) Answer {
	c.t.Helper()
	a := c.Call(call, body, headers...)
	if a.Status != status {
		c.t.Fatalf("%s %v: got %d, want %d: %s", call, headers, a.Status, status, a.Text)
	}
	return a
}

// Await polls a path until a field of the response equals want.
func (c *Client) Await(path, field, want string) (a Answer) {
	c.t.Helper()
	kafkatest.Eventually(c.t, fmt.Sprintf("%s has %s=%s", path, field, want), func() bool {
		a = c.Call("GET "+path, nil)
		return a.At(field) == want
	})
	return a
}

func (c *Client) check(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// At returns the text of a field, such as tasks/0/state. A * stands for each item, and the results are joined with spaces.
// It is empty for a field that is missing or null.
func (a Answer) At(field string) string {
	return strings.Join(collect(a.Body, strings.Split(field, "/")), " ")
}

func collect(v any, steps []string) (found []string) {
	if v == nil {
		return nil
	}
	if len(steps) == 0 {
		return []string{fmt.Sprint(v)}
	}
	switch v := v.(type) {
	case map[string]any:
		return collect(v[steps[0]], steps[1:])
	case []any:
		for i, item := range v {
			if steps[0] == "*" || steps[0] == strconv.Itoa(i) {
				found = append(found, collect(item, steps[1:])...)
			}
		}
	}
	return found
}
