package httpapi

import (
	"bytes"
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

// This file keeps a server from passing the config's secrets on to a plugin. Servers quote a key that they refuse,
// and repeat a request's query in the link to its next page.

// minSecret is the length under which a text is not taken for a secret.
const minSecret = 8

// plainHeaders are the only ones of a config that are known to hold no secret.
var plainHeaders = []string{"Accept", "Content-Type", "User-Agent"}

// keyParameters returns the config's query parameters that are named like a key, and have one fixed value.
func (c *Config) keyParameters() (keys []abi.Pair) {
	for _, parameter := range c.query {
		if value, isText := parameter.value.text(); isText && len(value) >= minSecret && settings.IsSecretParameter(parameter.name) {
			keys = append(keys, abi.Pair{Name: parameter.name, Value: value})
		}
	}
	return keys
}

// withKeys gives the query of a link or a redirect the config's keys, in place of any that it has.
func (c *Config) withKeys(query string) string {
	parameters := strings.FieldsFunc(query, func(r rune) bool { return r == '&' })
	for _, key := range c.keyParameters() {
		parameters = slices.DeleteFunc(parameters, func(p string) bool { return strings.HasPrefix(p, key.Name+"=") })
		parameters = append(parameters, key.Name+"="+key.Value)
	}
	return strings.Join(parameters, "&")
}

// hideSecrets takes the secrets out of a response. In a success it changes only the keys in URLs, because the rest is data.
func (c *Config) hideSecrets(response *abi.Response, token string) {
	hide := func(secret, stand string) {
		if bytes.Contains(response.Body, []byte(secret)) {
			response.Body = bytes.ReplaceAll(response.Body, []byte(secret), []byte(stand))
		}
		for i, h := range response.Headers {
			response.Headers[i].Value = strings.ReplaceAll(h.Value, secret, stand)
		}
	}
	for _, key := range c.keyParameters() {
		for _, spelling := range spellingsOf(key.Value) {
			hide(key.Name+"="+spelling, key.Name+"="+settings.Hidden)
		}
	}
	if abi.OutcomeOf(response.Status) != abi.Done {
		for _, secret := range c.secrets(token) {
			hide(secret, settings.Hidden)
		}
	}
}

// secrets returns each text of a request that may be a secret, and each word of it, in each spelling. The longest comes first.
func (c *Config) secrets(token string) (all []string) {
	texts := append([]string{token}, c.login.secrets...)
	templates := []template{c.body}
	for _, f := range slices.Concat(c.headers, c.query) {
		if !slices.Contains(plainHeaders, f.name) {
			templates = append(templates, f.value)
		}
	}
	for _, piece := range slices.Concat(templates...) {
		texts = append(texts, piece.text)
	}
	for _, text := range texts {
		words := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \t;,:=&\"'{}[]", r) })
		for _, word := range append(words, text) {
			if len(word) >= minSecret {
				all = append(all, spellingsOf(word)...)
			}
		}
	}
	slices.SortFunc(all, func(a, b string) int { return cmp.Or(cmp.Compare(len(b), len(a)), cmp.Compare(a, b)) })
	return slices.Compact(all)
}

// spellingsOf returns a text as it is, as a URL has it, and as the JSON of servers that escape slashes has it.
func spellingsOf(text string) []string {
	unescaped, err := url.PathUnescape(text)
	if err != nil {
		unescaped = text
	}
	return []string{text, unescaped, escapeValue(unescaped), strings.ReplaceAll(unescaped, "/", `\/`)}
}
