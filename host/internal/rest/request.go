package rest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/ferrule-connect/ferrule/host/internal/guard"
)

// A handler returns the response body, or nil for none. Any error other than a refusal becomes a 500 response.
type handler func(*request) (any, error)

// A request is an HTTP request, together with the status and headers of its response.
type request struct {
	*http.Request
	status int // 200 unless the handler sets it
	header http.Header
	// control can change the deadlines of the connection.
	control *http.ResponseController
}

// A refusal is an error that carries its HTTP status.
type refusal struct {
	status  int
	message string
}

func (r *refusal) Error() string { return r.message }

func refuse(status int, format string, args ...any) error {
	return &refusal{status, fmt.Sprintf(format, args...)}
}

func badRequest(format string, args ...any) error {
	return refuse(http.StatusBadRequest, format, args...)
}

func noConnector(name string) error {
	return refuse(http.StatusNotFound, "Connector %s not found", name)
}

func (a *api) serve(w http.ResponseWriter, given *http.Request, h handler) {
	start := time.Now()
	r := &request{Request: given, status: http.StatusOK, header: w.Header(), control: http.NewResponseController(w)}
	body, err := h(r)
	if refused, ok := errors.AsType[*refusal](err); ok {
		r.status = refused.status
	} else if err != nil {
		r.status = http.StatusInternalServerError
		if errors.Is(err, context.DeadlineExceeded) {
			err = fmt.Errorf("the request timed out, and may yet take effect: %w", err)
		}
		a.Log.Warn("a request failed", "method", r.Method, "path", r.URL.Path, "error", err)
	}
	a.Log.Debug("answered", "method", r.Method, "path", r.URL.Path, "status", r.status, "client", r.RemoteAddr, "after", time.Since(start))

	switch {
	case err != nil:
		guard.Refuse(w, r.status, err.Error())
	case body == nil:
		w.WriteHeader(r.status)
	default:
		guard.WriteJSON(w, r.status, body)
	}
}

func (r *request) name() string { return r.PathValue("name") }

// flag reads a boolean query parameter as Java does: anything other than "true" is false.
func (r *request) flag(name string) bool { return strings.EqualFold(r.URL.Query().Get(name), "true") }

// checkQuery refuses a query that cannot be read, or that has an unknown or empty parameter.
// It is for the routes where a parameter that is left out means all.
func (r *request) checkQuery(known ...string) error {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return badRequest("the query cannot be read: %v; percent-encode its values", err)
	}
	for name, values := range query {
		if !slices.Contains(known, name) {
			return badRequest("the query has the parameter %q, but this route takes only %s", name, strings.Join(known, ", "))
		}
		if slices.Contains(values, "") {
			return badRequest("the parameter %s is empty; give it a value, or leave it out", name)
		}
	}
	return nil
}

// decode reads the JSON body into v. Its errors never quote a value, because the value could be a secret.
func (r *request) decode(v any) error {
	if given := r.Header.Get("Content-Type"); given != "" {
		if kind, _, _ := mime.ParseMediaType(given); kind != "application/json" {
			return refuse(http.StatusUnsupportedMediaType, "the body must be JSON; send it with Content-Type: application/json")
		}
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return err
	}
	body = bytes.TrimPrefix(body, []byte("\uFEFF"))
	if !bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")) {
		return badRequest("the body must be a JSON object")
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(body, new(json.RawMessage))); ok {
		return badRequest("the body is not JSON: it goes wrong in line %d, at byte %d", 1+bytes.Count(body[:syntax.Offset], []byte("\n")), syntax.Offset)
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	decoder.DisallowUnknownFields()
	err = decoder.Decode(v)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return badRequest("in the body, %q cannot be a JSON %s", mismatch.Field, mismatch.Value)
	} else if err != nil {
		return badRequest("in the body: %s", strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}

// flatten turns a config's numbers and booleans into text, as Connect does. It returns the names of null settings separately.
func flatten(given map[string]any) (config map[string]string, nulls []string, _ error) {
	config = map[string]string{}
	for name, value := range given {
		switch value.(type) {
		case nil:
			nulls = append(nulls, name)
		case string, json.Number, bool:
			config[name] = fmt.Sprint(value)
		default:
			return nil, nil, badRequest("%q is an object or an array, but a config is flat: each of its values is a string", name)
		}
	}
	return config, nulls, nil
}

// decodeConfig reads a body that is a config.
func (r *request) decodeConfig() (config map[string]string, nulls []string, _ error) {
	var given map[string]any
	if err := r.decode(&given); err != nil {
		return nil, nil, err
	}
	return flatten(given)
}
