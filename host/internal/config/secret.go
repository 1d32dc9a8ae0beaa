package config

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

// Hidden stands for a secret, as it does in Connect's validation.
const Hidden = "[hidden]"

// minHidden is the length under which a secret is not searched for in a text, where it would match anything.
const minHidden = 4

var secretName = regexp.MustCompile(`(?i)(password|passwd|secret|token|credentials?|\.jaas\.config|user\.info|keystore\.key|private\.?key|\.jwk|\.pem|api[._-]?key)$`)

// IsSecret reports whether a setting's name says that its value is a secret.
func IsSecret(name string) bool { return secretName.MatchString(name) }

func (c *Connector) notePasswords(prefix string, declared []abi.Setting) {
	for _, s := range declared {
		if s.Type == abi.TypePassword {
			c.passwords = append(c.passwords, prefix+s.Name)
		}
	}
}

// Hide returns text without the connector's secrets. Ferrule's errors quote none, but a plugin's or a server's might.
func (c *Connector) Hide(text string) string { return c.hider()(text) }

// Report returns the problems of the connector's references and then those found, with no secret in them.
func (c *Connector) Report(found settings.Problems) settings.Problems {
	all, hide := c.Resolved.Report(found), c.hider()
	for i := range all {
		all[i].Message = hide(all[i].Message)
	}
	return all
}

// hider collects the secrets once, and returns a function that hides them in a text.
func (c *Connector) hider() func(text string) string {
	var secrets []string
	for name, value := range c.Resolved.Config {
		// What a transform gets from a provider may be a key or a salt, whatever its name.
		secret := IsSecret(name) || slices.Contains(c.passwords, name) || strings.HasPrefix(name, "transforms.") && c.Resolved.Filled(name)
		value = strings.TrimSpace(value)
		if secret && len(value) >= minHidden {
			quoted := strconv.Quote(value)
			secrets = append(secrets, value, quoted[1:len(quoted)-1])
		}
	}
	// The longest secret goes first, because one secret may be part of another.
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	return func(text string) string {
		for _, secret := range secrets {
			text = strings.ReplaceAll(text, secret, Hidden)
		}
		return text
	}
}
