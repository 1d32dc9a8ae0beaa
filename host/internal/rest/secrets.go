package rest

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/internal/config"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

var urlWithPassword = regexp.MustCompile(`://[^/\s]*:[^/\s]*@`)

// mask returns a copy of raw without its secrets. A reference to a provider is not one.
func (a *api) mask(raw map[string]string) map[string]string {
	// Whoever declares a password, the name of that setting is taken for one under any prefix.
	var passwords []string
	for _, p := range a.ownPlugins() {
		for _, s := range p.settings {
			if s.Type == abi.TypePassword {
				passwords = append(passwords, "."+s.Name)
			}
		}
	}
	masked := maps.Clone(raw)
	for name, value := range raw {
		declared := slices.ContainsFunc(passwords, func(suffix string) bool { return strings.HasSuffix("."+name, suffix) })
		if (declared || config.IsSecret(name) || urlWithPassword.MatchString(value)) && value != "" && !a.Config.Providers.IsReference(value) {
			masked[name] = config.Hidden
		}
	}
	return masked
}

// shown is a config as the routes that return one have it.
func (a *api) shown(raw map[string]string) map[string]string {
	if a.Config.REST.MaskSecrets {
		return a.mask(raw)
	}
	return raw
}

// unmask puts back the stored values of the secrets that a client has sent as it got them.
// That holds on a worker that masks none too: the client may have asked another, or taken them from a validation.
func (a *api) unmask(raw map[string]string) (problems settings.Problems) {
	stored, _ := a.Cluster.Definition(raw["name"])
	for _, name := range slices.Sorted(maps.Keys(raw)) {
		if value, ok := stored.Config[name]; raw[name] == config.Hidden && ok {
			raw[name] = value
		} else if raw[name] == config.Hidden && a.mask(map[string]string{name: "any"})[name] == config.Hidden {
			problems.Errorf(name, "is %s, which stands for the stored value, but there is none; send the real one", config.Hidden)
		}
	}
	return problems
}
