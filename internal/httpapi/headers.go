package httpapi

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/ferrule-connect/ferrule/abi"
)

// transportHeaders are set by the client alone. With Accept-Encoding set by anyone else, it would not decompress a response.
var transportHeaders = []string{
	"Accept-Encoding", "Connection", "Content-Length", "Expect", "Keep-Alive", "Proxy-Connection", "Te", "Trailer", "Transfer-Encoding", "Upgrade",
}

// loginHeaders carry a login, or say where a request goes. A config may set them, and a plugin neither sets nor sees them.
var loginHeaders = []string{"Authorization", "Cookie", "Host", "Proxy-Authorization", "Set-Cookie"}

func (p *parser) readHeaders() {
	for _, setting := range []string{headersSetting, requestHeaders} {
		for _, header := range p.splitHeaders(setting) {
			p.addHeader(setting, header.name, header.value.trim())
		}
	}
	if contentType := p.settings.String(contentTypeSetting); contentType != "" {
		p.addHeader(contentTypeSetting, "Content-Type", p.template(contentTypeSetting, contentType))
	}
}

// splitHeaders reads a list such as "a: b, c: d". A comma that no name follows is part of a value, as in "Accept: a/b, c/d".
func (p *parser) splitHeaders(setting string) (headers []field) {
	for _, item := range p.template(setting, p.settings.String(setting)).split(",") {
		before, value, hasColon := item.cut(":")
		name, isText := before.trim().text()
		last := len(headers) - 1
		switch {
		case hasColon && isText && httpguts.ValidHeaderFieldName(name):
			headers = append(headers, field{name, value})
		case !hasColon && isText && name == "":
		case last >= 0:
			headers[last].value = slices.Concat(headers[last].value, template{{text: ","}}, item)
		default:
			p.problems.Errorf(setting, "must be a list of headers, such as `Accept: application/json, X-Team: orders`")
		}
	}
	return headers
}

func (p *parser) addHeader(setting, name string, value template) {
	name = http.CanonicalHeaderKey(name)
	text, isText := value.text()
	switch {
	case slices.Contains(transportHeaders, name):
		p.problems.Warnf(setting, "has the header %s, which is left out, because Ferrule sets it where it is needed", name)
	case !httpguts.ValidHeaderFieldValue(text):
		p.problems.Errorf(setting, "has a line break or a control character in the header %s; put commas between headers", name)
	case name == "Host" && !isText:
		p.problems.Errorf(setting, "has a variable in the header Host, which would let a record choose the server")
	default:
		p.config.headers = append(p.config.headers, field{name, value})
	}
}

func (c *Config) hasHeader(name string) bool {
	return slices.ContainsFunc(c.headers, func(f field) bool { return f.name == name })
}

// headersOf returns the plugin's headers and the config's, apart from the config's that are the same in every request.
func (c *Config) headersOf(asked *abi.Request) (headers []abi.Pair, _ error) {
	for _, h := range asked.Headers {
		name := http.CanonicalHeaderKey(h.Name)
		switch {
		case !httpguts.ValidHeaderFieldName(name):
			return nil, errors.New("a header's name is empty, or has a character that HTTP does not allow there")
		case slices.Contains(transportHeaders, name), slices.Contains(loginHeaders, name):
			return nil, fmt.Errorf("a plugin cannot set the header %s; the host does that, from the connector's config", name)
		case !c.hasHeader(name):
			headers = append(headers, abi.Pair{Name: name, Value: h.Value})
		}
	}
	for _, h := range c.headers {
		if value, isComplete := h.value.fill(asked.Variables, asItIs); isComplete && h.value.hasVariables() {
			headers = append(headers, abi.Pair{Name: h.name, Value: value})
		}
	}
	for _, h := range headers {
		if !httpguts.ValidHeaderFieldValue(h.Value) {
			return nil, fmt.Errorf("the header %s would have a line break or a control character in it", h.Name)
		}
	}
	return headers, nil
}

func asItIs(text string) string { return text }

// shownHeaders returns a response's headers as a plugin gets them.
func shownHeaders(all http.Header) (shown []abi.Pair) {
	for name, values := range all {
		for _, value := range values {
			if !slices.Contains(loginHeaders, name) {
				shown = append(shown, abi.Pair{Name: strings.ToLower(name), Value: strings.ToValidUTF8(value, "\uFFFD")})
			}
		}
	}
	slices.SortStableFunc(shown, func(a, b abi.Pair) int { return strings.Compare(a.Name, b.Name) })
	return shown
}

// allHeaders returns a request's headers, apart from the login.
func (c *Config) allHeaders(r *Request) http.Header {
	all := make(http.Header, len(r.headers)+len(c.headers)+2)
	for _, h := range r.headers {
		all[h.Name] = append(all[h.Name], h.Value)
	}
	for _, h := range c.headers {
		if text, isText := h.value.text(); isText {
			all[h.name] = append(all[h.name], text)
		}
	}
	return all
}
