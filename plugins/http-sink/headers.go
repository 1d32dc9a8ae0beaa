package main

import (
	"errors"
	"slices"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
)

const (
	contentType = "content-type"
	// guessedHeaders ends the refusal of a config that would send headers that are not the record's own text.
	guessedHeaders = "the default header converter changes text that looks like a number, such as 1.0 or 007; set header.converter=StringConverter"
)

// hostHeaders are about the login or the connection. The host refuses a request to which a plugin adds one.
var hostHeaders = []string{
	"accept-encoding", "authorization", "connection", "content-length", "cookie", "expect", "host", "keep-alive",
	"proxy-authorization", "proxy-connection", "set-cookie", "te", "trailer", "transfer-encoding", "upgrade",
}

// A forwarder makes a request's headers of a record's.
type forwarder struct {
	patterns    []string // in lower case
	cloudEvents bool
}

func newForwarder(settings abi.Settings) (forwarder, error) {
	f := forwarder{cloudEvents: settings.Bool(cloudEventsSetting)}
	var problems []error
	refuse := func(setting, message string) {
		problems = append(problems, &abi.SettingError{Setting: setting, Message: message})
	}
	for _, pattern := range settings.List(forwardSetting) {
		pattern = strings.ToLower(pattern)
		f.patterns = append(f.patterns, pattern)
		if slices.Contains(hostHeaders, pattern) {
			refuse(forwardSetting, "has "+pattern+", which is about the login or the connection, and cannot be forwarded")
		}
		if strings.Contains(strings.TrimSuffix(pattern, "*"), "*") {
			refuse(forwardSetting, "has "+pattern+", but * may stand only at the end of a name")
		}
	}
	if f.isOn() && settings.Surroundings().GuessesHeaderTypes {
		setting := forwardSetting
		if f.cloudEvents {
			setting = cloudEventsSetting
		}
		refuse(setting, "forwards headers, but "+guessedHeaders)
	}
	if f.cloudEvents {
		f.patterns = append(f.patterns, contentType)
	}
	if f.cloudEvents && settings.Bool(batchingSetting) {
		refuse(cloudEventsSetting, "needs a request for each event; set "+batchingSetting+"=false")
	}
	return f, errors.Join(problems...)
}

func (f *forwarder) isOn() bool { return f.cloudEvents || len(f.patterns) > 0 }

func (f *forwarder) headersOf(r *abi.Record) (headers []abi.Pair, _ error) {
	if !f.isOn() {
		return nil, nil
	}
	for _, h := range r.Headers {
		name := strings.ToLower(h.Name)
		attribute, isAttribute := strings.CutPrefix(name, "ce_")
		isAttribute = isAttribute && f.cloudEvents
		if h.IsNull() || !isAttribute && !f.forwards(name) {
			continue
		}
		text, err := textOf(h.Value)
		if err != nil {
			return nil, errors.New("a header that is to be forwarded " + err.Error())
		}
		if isAttribute {
			name = "ce-" + attribute
			text = percentEncode(text)
		}
		headers = append(headers, abi.Pair{Name: name, Value: text})
	}
	return headers, nil
}

func (f *forwarder) forwards(name string) bool {
	matches := func(pattern string) bool {
		prefix, isPrefix := strings.CutSuffix(pattern, "*")
		return name == pattern || isPrefix && strings.HasPrefix(name, prefix)
	}
	return slices.ContainsFunc(f.patterns, matches) && !slices.Contains(hostHeaders, name)
}

func hasContentType(headers []abi.Pair) bool {
	return slices.ContainsFunc(headers, func(h abi.Pair) bool { return h.Name == contentType })
}

// percentEncode writes an attribute as the HTTP binding of CloudEvents asks: with spaces, quotes, % and all but printable ASCII escaped.
func percentEncode(text string) string {
	const hex = "0123456789ABCDEF"
	encoded := make([]byte, 0, len(text))
	for _, c := range []byte(text) {
		if c <= ' ' || c > '~' || c == '"' || c == '%' {
			encoded = append(encoded, '%', hex[c>>4], hex[c&15])
		} else {
			encoded = append(encoded, c)
		}
	}
	return string(encoded)
}
