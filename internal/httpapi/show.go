package httpapi

import (
	"regexp"
	"slices"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

// A Shown is a request as `ferrule try` prints it.
type Shown struct {
	Method  string            `json:"method"`
	URL     string            `json:"url"`
	Headers map[string]string `json:"headers"`
	Body    *string           `json:"body"`
}

var pathSegment = regexp.MustCompile(`[^/]+`)

// Show returns the request that [Config.NewRequest] makes, with the text that the config gives its query parameters,
// headers and body hidden. Any of that may be a secret. What the plugin gives is shown.
func (c *Config) Show(asked *abi.Request, defaultMethod string) (Shown, error) {
	hiding := *c
	hiding.query, hiding.headers = hideText(c.query), hideText(c.headers)
	hiding.body = c.body.mapText(hideAny)
	if c.PathIsSecret {
		hiding.path = c.path.mapText(func(text string) string { return pathSegment.ReplaceAllStringFunc(text, hideAny) })
	}
	r, err := hiding.NewRequest(asked, defaultMethod)
	if err != nil {
		return Shown{}, err
	}
	shown := Shown{Method: r.Method, URL: c.origins[0].String() + r.target, Headers: map[string]string{}}
	for name, values := range hiding.allHeaders(&r) {
		shown.Headers[name] = strings.Join(values, ", ")
	}
	if c.login.setting != "" {
		shown.Headers["Authorization"] = settings.Hidden
	}
	if r.Body != nil {
		shown.Body = new(string(r.Body))
	}
	return shown, nil
}

func hideText(fields []field) []field {
	hidden := slices.Clone(fields)
	for i, f := range fields {
		if !slices.Contains(plainHeaders, f.name) {
			hidden[i].value = f.value.mapText(hideAny)
		}
	}
	return hidden
}

func hideAny(text string) string {
	if len(text) < minSecret {
		return text
	}
	return settings.Hidden
}
