package httpapi

import (
	"cmp"
	"errors"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/jsonvalue"
)

// maxHeadBytes bounds a request's URL and headers together. Servers take far less.
const maxHeadBytes = 64 << 10

// A Request is ready to be sent. Its memory is its own.
type Request struct {
	Method string
	// target is the URL from its path on.
	target string
	// headers leave out the login, and those of the config that never change.
	headers []abi.Pair
	// Body is nil if the request has none.
	Body []byte
}

// HasSameHead reports whether two requests differ only in their bodies.
func (r *Request) HasSameHead(other *Request) bool {
	return r.Method == other.Method && r.target == other.target && slices.Equal(r.headers, other.headers)
}

// Size returns about how many bytes the request holds.
func (r *Request) Size() int {
	size := len(r.target) + len(r.Body)
	for _, h := range r.headers {
		size += len(h.Name) + len(h.Value)
	}
	return size
}

var validMethod = regexp.MustCompile(`^[A-Z][A-Z-]{0,31}$`)

// NewRequest adds what a plugin asks for to the config's URL and headers. Its errors quote none of the plugin's values.
func (c *Config) NewRequest(asked *abi.Request, defaultMethod string) (r Request, err error) {
	r.Method = cmp.Or(asked.Method, defaultMethod)
	// TRACE would show the plugin the login, and CONNECT asks for another server.
	if r.Method != defaultMethod && !validMethod.MatchString(r.Method) || r.Method == http.MethodTrace || r.Method == http.MethodConnect {
		return r, errors.New("the request's method is not a word in capitals, or is TRACE or CONNECT")
	}
	if err := c.checkVariables(asked.Variables); err != nil {
		return r, err
	}
	r.target, err = c.targetOf(asked)
	if err != nil {
		return r, err
	}
	r.headers, err = c.headersOf(asked)
	if err != nil {
		return r, err
	}
	if size := r.Size(); size > maxHeadBytes {
		return r, fmt.Errorf("the request's URL and headers have %d bytes, and the limit is %d", size, maxHeadBytes)
	}
	c.addBody(&r, asked)
	return r, nil
}

func (c *Config) checkVariables(values []abi.Value) error {
	if len(values) != len(c.Variables) {
		return fmt.Errorf("the plugin has given %d values for the config's %d variables", len(values), len(c.Variables))
	}
	for i, v := range values {
		if !v.IsNull() && v.Bytes() == nil {
			return fmt.Errorf("the plugin has given %v for ${%s}, which takes a string or null", v.Kind(), c.Variables[i].Text)
		}
	}
	return nil
}

func (c *Config) targetOf(asked *abi.Request) (string, error) {
	path, err := c.pathOf(asked)
	if err != nil {
		return "", err
	}
	if asked.Link != "" {
		if len(asked.Path)+len(asked.Query) > 0 {
			return "", errors.New("the request has a link, which takes the place of the path and the query, and has a path or a query too")
		}
		return c.resolve(path, asked.Link)
	}
	var query []string
	for _, parameter := range c.query {
		value, isComplete := parameter.value.fill(asked.Variables, escapeValue)
		switch {
		case parameter.value == nil:
			query = append(query, parameter.name)
		case isComplete:
			query = append(query, parameter.name+"="+value)
		}
	}
	for _, parameter := range asked.Query {
		query = append(query, escapeValue(parameter.Name)+"="+escapeValue(parameter.Value))
	}
	if len(query) == 0 {
		return path, nil
	}
	return path + "?" + strings.Join(query, "&"), nil
}

// pathOf refuses what would lead to another resource than the one that is meant, such as the collection in place of one of its items.
func (c *Config) pathOf(asked *abi.Request) (string, error) {
	for _, p := range c.path {
		if p.isVariable && isNoSegment(asked.Variables[p.variable].Text()) {
			return "", fmt.Errorf("${%s} in the path of %s%s is missing, empty or only dots", c.Variables[p.variable].Text, c.Prefix, c.URLSetting)
		}
	}
	path, _ := c.path.fill(asked.Variables, escapeValue)
	for _, segment := range asked.Path {
		if isNoSegment(segment) {
			return "", errors.New("a segment of the request's path is empty or only dots")
		}
		path = strings.TrimSuffix(path, "/") + "/" + escapeValue(segment)
	}
	return cmp.Or(path, "/"), nil
}

func isNoSegment(text string) bool { return text == "" || text == "." || text == ".." }

// escapeValue escapes all that has a meaning anywhere in a URL.
func escapeValue(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

// resolve returns the target of a link that a server has given.
func (c *Config) resolve(path, link string) (string, error) {
	base, err := url.Parse(c.origins[0].String() + path)
	if err != nil {
		return "", errors.New("the configured URL is not valid")
	}
	u, err := base.Parse(link)
	if err != nil {
		return "", errors.New("the link to follow is not a URL")
	}
	if !c.isOwnOrigin(u) {
		return "", fmt.Errorf("the link to follow leads to %.100s://%.100s, which is not the origin in %s%s", u.Scheme, u.Host, c.Prefix, c.URLSetting)
	}
	u.RawQuery = c.withKeys(escapeWhatIsNot(u.RawQuery))
	return u.RequestURI(), nil
}

func (c *Config) isOwnOrigin(u *url.URL) bool {
	port := func(u *url.URL) string {
		return cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	}
	return slices.ContainsFunc(c.origins, func(origin *url.URL) bool {
		return u.Scheme == origin.Scheme && strings.EqualFold(u.Hostname(), origin.Hostname()) && port(u) == port(origin)
	})
}

func (c *Config) addBody(r *Request, asked *abi.Request) {
	if len(asked.Body) == 0 {
		if c.body != nil {
			text, _ := c.body.fill(asked.Variables, c.escapeForBody(r))
			r.Body = []byte(text)
		}
		return
	}
	size := 0
	for _, part := range asked.Body {
		size += len(part)
	}
	r.Body = make([]byte, 0, size)
	hasJSON := false
	for _, part := range asked.Body {
		if text := part.Bytes(); text != nil {
			r.Body = append(r.Body, text...)
		} else {
			r.Body = jsonvalue.Append(r.Body, part)
			hasJSON = true
		}
	}
	if hasJSON && c.contentTypeOf(r) == "" {
		r.headers = append(r.headers, abi.Pair{Name: "Content-Type", Value: "application/json"})
	}
}

func (c *Config) contentTypeOf(r *Request) string {
	if i := slices.IndexFunc(r.headers, func(h abi.Pair) bool { return h.Name == "Content-Type" }); i >= 0 {
		return r.headers[i].Value
	}
	if i := slices.IndexFunc(c.headers, func(f field) bool { return f.name == "Content-Type" }); i >= 0 {
		text, _ := c.headers[i].value.text()
		return text
	}
	return ""
}

// escapeForBody returns how to escape a variable in the config's body. A body of an unknown type is taken for JSON.
func (c *Config) escapeForBody(r *Request) func(string) string {
	switch contentType := strings.ToLower(c.contentTypeOf(r)); {
	case strings.Contains(contentType, "x-www-form-urlencoded"):
		return escapeValue
	case strings.Contains(contentType, "xml"):
		return html.EscapeString
	default:
		return func(text string) string {
			quoted := jsonvalue.AppendString(nil, []byte(text))
			return string(quoted[1 : len(quoted)-1])
		}
	}
}
