package config

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/internal/pipeline"
	"github.com/ferrule-connect/ferrule/host/internal/provider"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

// minHidden is the length under which a secret is not searched for in a text, where it would match anything.
const minHidden = 4

// maxSecrets bounds how many secrets a connector remembers, however often they are rotated.
const maxSecrets = 8192

// A secretSet holds the secrets that a connector has had since its tasks started. It is safe for concurrent use.
type secretSet struct {
	mu     sync.Mutex
	values []string // the latest last
}

func (s *secretSet) add(values ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, value := range values {
		value = strings.TrimSpace(value)
		if len(value) >= minHidden {
			s.values = append(slices.DeleteFunc(s.values, func(known string) bool { return known == value }), value)
		}
	}
	s.values = s.values[max(0, len(s.values)-maxSecrets):]
}

func (s *secretSet) all() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.values)
}

// noteSecrets remembers the secrets among settings whose names lack a prefix.
func (c *Connector) noteSecrets(prefix string, resolved *provider.Resolved) {
	for name, value := range resolved.Config {
		// What a stage gets from a provider may be a key or a salt, whatever its name.
		if settings.IsSecret(prefix+name) || isStageSetting(prefix+name) && resolved.Filled(name) {
			c.secrets.add(value)
		}
	}
}

func (c *Connector) notePasswords(declared []abi.Setting, values map[string]string) {
	for _, s := range declared {
		if s.Type == abi.TypePassword {
			c.secrets.add(values[s.Name])
		}
	}
}

// NoteChoice makes the connector hide the settings that a stage's plugin declares as passwords. Call it before the plugin sees them.
func (c *Connector) NoteChoice(choice pipeline.Choice) {
	c.notePasswords(choice.Plugin.Settings, choice.Settings)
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
	for _, value := range c.secrets.all() {
		quoted := strconv.Quote(value)
		secrets = append(secrets, value, quoted[1:len(quoted)-1])
	}
	// The longest secret goes first, because one secret may be part of another.
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	return func(text string) string {
		for _, secret := range secrets {
			text = strings.ReplaceAll(text, secret, settings.Hidden)
		}
		return text
	}
}
