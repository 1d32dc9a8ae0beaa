package rest

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

var urlWithPassword = regexp.MustCompile(`://[^/\s]*:[^/\s]*@`)

// hasSecretInURL reports whether a value is a URL with a password, or with a key in its query.
func hasSecretInURL(value string) bool {
	_, query, _ := strings.Cut(value, "?")
	hasKey := slices.ContainsFunc(strings.Split(query, "&"), func(parameter string) bool {
		name, text, _ := strings.Cut(parameter, "=")
		return settings.IsSecretParameter(name) && text != "" && !strings.HasPrefix(text, "${") && text != "{key}"
	})
	return urlWithPassword.MatchString(value) || hasKey && strings.Contains(value, "://")
}

// mask returns a copy of raw with its secrets hidden. A reference to a config provider is not a secret.
func (a *api) mask(raw map[string]string) map[string]string {
	// If any plugin declares a setting as a password, that name counts as a password under every prefix.
	var passwords []string
	var declared []abi.Setting
	for _, class := range a.Config.Classes {
		declared = append(declared, class.Settings...)
	}
	for _, p := range a.ownPlugins() {
		declared = append(declared, p.settings...)
	}
	for _, s := range declared {
		if s.Type == abi.TypePassword {
			passwords = append(passwords, "."+s.Name)
		}
	}
	masked := maps.Clone(raw)
	for name, value := range raw {
		isPassword := slices.ContainsFunc(passwords, func(suffix string) bool { return strings.HasSuffix("."+name, suffix) })
		if (isPassword || settings.IsSecret(name) || hasSecretInURL(value)) && value != "" && !a.Config.Providers.IsReference(value) {
			masked[name] = settings.Hidden
		}
	}
	return masked
}

// shown returns a config as the API shows it, which is masked if the worker masks secrets.
func (a *api) shown(raw map[string]string) map[string]string {
	if a.Config.REST.MaskSecrets {
		return a.mask(raw)
	}
	return raw
}

// routeName matches the settings that decide where a connector's secrets are sent, or how well they are protected on the way.
var routeName = regexp.MustCompile(`(?i)^connector\.class$|(host|ur[li]s?|address|servers|endpoint|contactPoint|region|cluster\.?id|plaintext|security\.protocol|certpath)$|` +
	`(^|[._-])(port|proxy|tls|ssl\.truststore|ssl\.trust|ssl\.endpoint)($|[._-])`)

// routeOption matches a login whose options name a token server or its TLS settings, or that has a reference, which may stand for those.
var routeOption = regexp.MustCompile(`token\.endpoint|ssl\.(truststore|endpoint)|\$\{`)

// changedRoute returns a setting that sends secrets elsewhere than the stored config does, or "" if there is none.
func changedRoute(stored, raw map[string]string) string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(stored)), maps.Keys(raw))
	slices.Sort(names)
	for _, name := range names {
		before, after := stored[name], raw[name]
		isRoute := routeName.MatchString(name) && !settings.IsSecret(name) || strings.HasSuffix(name, ".jaas.config") && routeOption.MatchString(after)
		if isRoute && after != settings.Hidden && strings.TrimSpace(after) != strings.TrimSpace(before) {
			return name
		}
	}
	return ""
}

// unmask restores the stored value of each secret that the client sent back masked. It does so even on a worker
// that does not mask, because the client may have got the config from another worker or from a validation.
// A client that does not know a secret must not be able to have it sent to an address of its choice.
func (a *api) unmask(raw map[string]string) (problems settings.Problems) {
	stored, _ := a.Cluster.Definition(raw["name"])
	changed := changedRoute(stored.Config, raw)
	for _, name := range slices.Sorted(maps.Keys(raw)) {
		if raw[name] != settings.Hidden {
			continue
		}
		switch value, isStored := stored.Config[name]; {
		case isStored && changed != "" && value != settings.Hidden:
			problems.Errorf(name, "must be sent again, because %s has changed; a stored secret goes only to the address that it was given for", changed)
		case isStored:
			raw[name] = value
		case a.mask(map[string]string{name: "any"})[name] == settings.Hidden:
			problems.Errorf(name, "is %s, which stands for the stored value, but there is none; send the real one", settings.Hidden)
		}
	}
	return problems
}
