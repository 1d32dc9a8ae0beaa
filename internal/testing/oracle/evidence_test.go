package oracle_test

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/ferrule-connect/ferrule/internal/testing/oracle"
)

// ran reports whether Connect applied a transform whose type, followed by its sorted settings, matches.
func ran(c sample, pattern string) bool {
	return slices.ContainsFunc(c.Connect.Ran, func(alias string) bool {
		prefix := "transforms." + alias + "."
		text := c.Type(prefix + "type")
		for _, name := range settingsUnder(c, prefix) {
			text += " " + name + "=" + c.Config[prefix+name]
		}
		return regexp.MustCompile(pattern).MatchString(text)
	})
}

func settingsUnder(c sample, prefix string) (names []string) {
	for _, name := range slices.Sorted(maps.Keys(c.Config)) {
		if name, ok := strings.CutPrefix(name, prefix); ok && name != "type" {
			names = append(names, name)
		}
	}
	return names
}

// names reports whether the config names a transform or predicate whose type matches.
func names(c sample, pattern string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(c.Config)), func(name string) bool {
		return strings.HasSuffix(name, ".type") && regexp.MustCompile(pattern).MatchString(c.Config[name])
	})
}

// has reports whether the key, the value or a header matches.
func has(r oracle.Record, pattern string) bool {
	match := regexp.MustCompile(pattern).Match
	return match(r.Key) || match(r.Value) || slices.ContainsFunc(r.Headers, func(h oracle.Header) bool { return match(h.Value) })
}

// sameAfterEdit reports whether the difference is gone once edit has had each pair of keys, values and headers.
func sameAfterEdit(c sample, a aspect, edit func(connect, ferrule *[]byte)) bool {
	edited, connect, ferrule := *c, *c.Connect.Record, *c.Ferrule.Record
	edited.Connect.Record, edited.Ferrule.Record = &connect, &ferrule
	connect.Headers, ferrule.Headers = slices.Clone(connect.Headers), slices.Clone(ferrule.Headers)
	edit(&connect.Key, &ferrule.Key)
	edit(&connect.Value, &ferrule.Value)
	for i := range min(len(connect.Headers), len(ferrule.Headers)) {
		edit(&connect.Headers[i].Value, &ferrule.Headers[i].Value)
	}
	// The same record may also have a header that has kept its bytes.
	return edited.Differences()&a == 0 || a == oracle.Headers && keptHeaders(&edited, a)
}

// sameAfter changes Connect's side alone.
func sameAfter(c sample, a aspect, change func(connect, ferrule []byte) []byte) bool {
	return sameAfterEdit(c, a, func(connect, ferrule *[]byte) { *connect = change(*connect, *ferrule) })
}

func sameOnceBoth(c sample, a aspect, change func([]byte) []byte) bool {
	return sameAfterEdit(c, a, func(connect, ferrule *[]byte) {
		if !oracle.SameBytes(*connect, *ferrule) {
			*connect, *ferrule = change(*connect), change(*ferrule)
		}
	})
}

func sameWithout(c sample, a aspect, pattern *regexp.Regexp) bool {
	return sameOnceBoth(c, a, func(text []byte) []byte { return blank(text, pattern) })
}

// blank puts a 0 for each match, and leaves JSON's escapes whole.
func blank(text []byte, pattern *regexp.Regexp) []byte {
	return regexp.MustCompile(`\\u[0-9A-Fa-f]{4}|`+pattern.String()).ReplaceAllFunc(text, func(match []byte) []byte {
		if match[0] == '\\' {
			return match
		}
		return []byte("0")
	})
}

// sorted takes away the order of entries, in JSON and in Java's toString alike.
func sorted(text []byte) []byte { return slices.Sorted(slices.Values(text)) }

func keptHeaders(c sample, _ aspect) bool {
	return slices.EqualFunc(c.Connect.Record.Headers, c.Ferrule.Record.Headers, func(connect, ferrule oracle.Header) bool {
		return c.SameHeader(connect, ferrule) || connect.Name == ferrule.Name && slices.ContainsFunc(c.In.Headers, func(in oracle.Header) bool {
			return in.Name == ferrule.Name && oracle.SameBytes(in.Value, ferrule.Value)
		})
	})
}
