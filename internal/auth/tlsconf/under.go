package tlsconf

import (
	"crypto/tls"
	"maps"
	"slices"
	"strings"

	"github.com/ferrule-connect/ferrule/internal/settings"
)

// ParseUnder is [Parse] for a connector's settings under a prefix that ends in "ssl.". It returns nil when there are none.
func ParseUnder(raw map[string]string, prefix string) (*tls.Config, settings.Problems) {
	owner := strings.TrimSuffix(prefix, "ssl.")
	given := settings.Section(raw, owner)
	maps.DeleteFunc(given, func(name, _ string) bool { return !strings.HasPrefix(name, "ssl.") })
	if len(given) == 0 {
		return nil, nil
	}
	config, problems := Parse(given)
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if !slices.Contains(Names(), name) {
			problems.Unknown(name, Names())
		}
	}
	return config, problems.Under(owner)
}
