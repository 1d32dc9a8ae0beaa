package kafka

import (
	"maps"
	"slices"
	"strings"

	"github.com/ferrule-connect/ferrule/internal/settings"
)

const (
	policySetting     = "connector.client.config.override.policy"
	allowlistSetting  = "connector.client.config.override.allowlist"
	tokenFilesSetting = "connector.client.token.files"
)

// A policy says which client settings a connector may override. The zero policy allows none.
type policy struct {
	allowAll bool
	allowed  []string
}

func parsePolicy(props map[string]string) (policy, settings.Problems) {
	r := reader{values: under("", props)}
	name := strings.TrimPrefix(r.text(policySetting), "org.apache.kafka.connect.connector.policy.")
	name = strings.ToLower(strings.TrimSuffix(name, "ConnectorClientConfigOverridePolicy"))
	var p policy
	switch name {
	case "", "all":
		p.allowAll = true
	case "none":
	case "principal":
		p.allowed = []string{securityProtocol, saslMechanism, jaasConfig}
	case "allowlist":
		p.allowed = r.list(allowlistSetting)
	default:
		r.errorf(policySetting, "%q is not one of All, None, Principal, Allowlist", r.text(policySetting))
	}
	if name != "allowlist" && r.text(allowlistSetting) != "" {
		r.warnf(allowlistSetting, "has no effect unless %s is Allowlist", policySetting)
	}
	return p, r.problems
}

// enforce reports the overrides that are not allowed, and removes them, so
// that no file that they name is opened.
func (p policy) enforce(overrides values) settings.Problems {
	var problems settings.Problems
	for _, name := range slices.Sorted(maps.Keys(overrides)) {
		if !p.allowAll && !slices.Contains(p.allowed, name) {
			problems.Errorf(overrides[name].key, "the worker's %s does not allow this override", policySetting)
			delete(overrides, name)
		}
	}
	return problems
}
