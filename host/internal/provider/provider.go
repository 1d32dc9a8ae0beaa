// Package provider fills in the references of a config, ${provider:path:key}, from files, folders and the environment.
package provider

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

const listSetting = "config.providers"

// Settings are the worker's settings that declare providers. ALIAS stands for each one's alias.
var Settings = []abi.Setting{
	{Name: listSetting, Type: abi.TypeList, Doc: "The aliases of the config providers."},
	{Name: listSetting + ".ALIAS.class", Doc: "FileConfigProvider, DirectoryConfigProvider or EnvVarConfigProvider, with or without Kafka's package."},
	{Name: listSetting + ".ALIAS.param.allowed.paths", Type: abi.TypeList, Doc: "The only files and folders that a file or directory provider may read. Without it, any."},
	{Name: listSetting + ".ALIAS.param.allowlist.pattern", Doc: "A Java regular expression for the only variables that an environment provider may read. Without it, any."},
}

// reference matches ${provider:key} and ${provider:path:key}. ${topic} has no colon, so it is not a reference.
var reference = regexp.MustCompile(`\$\{([^}:]*):(?:([^}:]*):)?([^}]*)\}`)

// A lookup returns one value. Its errors never contain a value.
type lookup func(path, key string) (string, error)

// A Set is a worker's providers, by alias.
type Set map[string]lookup

// Parse reads the providers that a worker's file declares.
func Parse(raw map[string]string) (Set, settings.Problems) {
	declared, problems := settings.Parse(Settings[:1], raw)
	set := Set{}
	known := []string{listSetting}
	for _, alias := range declared.List(listSetting) {
		prefix := listSetting + "." + alias + "."
		params := settings.Section(raw, prefix+"param.")
		var found settings.Problems
		switch class := strings.TrimSpace(raw[prefix+"class"]); strings.TrimPrefix(class, "org.apache.kafka.common.config.provider.") {
		case "FileConfigProvider":
			set[alias] = allowedPaths(params).fromProperties
			known = append(known, prefix+"param.allowed.paths")
		case "DirectoryConfigProvider":
			set[alias] = allowedPaths(params).fromDirectory
			known = append(known, prefix+"param.allowed.paths")
		case "EnvVarConfigProvider":
			set[alias] = fromEnvironment(params, &found)
			known = append(known, prefix+"param.allowlist.pattern")
		default:
			found.Errorf("class", "is %q, but must be FileConfigProvider, DirectoryConfigProvider or EnvVarConfigProvider", class)
		}
		known = append(known, prefix+"class")
		problems.Add(found.Under(prefix)...)
	}
	for _, name := range slices.Sorted(maps.Keys(raw)) {
		if strings.HasPrefix(name, listSetting+".") && !slices.Contains(known, name) {
			problems.Unknown(name, known)
		}
	}
	return set, problems
}

// IsReference reports whether text is one reference to a provider of the set, and nothing more.
func (s Set) IsReference(text string) bool {
	parts := reference.FindStringSubmatch(text)
	return parts != nil && parts[0] == strings.TrimSpace(text) && s[parts[1]] != nil
}

// A Resolved is a config whose references are filled in.
type Resolved struct {
	Config map[string]string
	// Problems name the references that could not be resolved. Those stay in Config unchanged.
	Problems settings.Problems
	// References is the number of references that name a known provider.
	References int

	hidden map[string][]string // by setting: alternating resolved values and their references
}

// Resolve fills in the references in raw. It does not look for further references in the resolved values.
func (s Set) Resolve(raw map[string]string) *Resolved {
	r := &Resolved{Config: make(map[string]string, len(raw)), hidden: map[string][]string{}}
	for _, name := range slices.Sorted(maps.Keys(raw)) {
		r.Config[name] = reference.ReplaceAllStringFunc(raw[name], func(text string) string {
			parts := reference.FindStringSubmatch(text)
			lookup := s[parts[1]]
			if lookup == nil && strings.ContainsAny(parts[1], "?!") {
				return text // This is a source's expression with a time in it, such as ${at?string['HH:mm']}.
			}
			if lookup == nil {
				// The warning does not quote the text, which may be part of a password that happens to look like a reference.
				r.Problems.Warnf(name, "has what looks like a reference to a provider that is not in the worker's %s, so it is taken as text", listSetting)
				return text
			}
			r.References++
			value, err := lookup(parts[2], parts[3])
			if err != nil {
				r.Problems.Errorf(name, "%s: %v", text, err)
				return text
			}
			r.hidden[name] = append(r.hidden[name], value, text)
			return value
		})
	}
	return r
}

// Filled reports whether a setting has a value from a provider.
func (r *Resolved) Filled(name string) bool { return len(r.hidden[name]) > 0 }

// Report returns r's own problems, followed by those that the caller found in r.Config. It omits problems with
// settings whose references could not be resolved, and hides every value that came from a provider.
func (r *Resolved) Report(found settings.Problems) settings.Problems {
	all := slices.Clone(r.Problems)
	for _, p := range found {
		if slices.ContainsFunc(r.Problems, func(own settings.Problem) bool { return own.Setting == p.Setting && !own.Warning }) {
			continue
		}
		// A message may quote a value, or one item of it, trimmed or escaped.
		var pairs []string
		for pair := range slices.Chunk(r.hidden[p.Setting], 2) {
			for _, piece := range append([]string{pair[0]}, strings.Split(pair[0], ",")...) {
				if piece := strings.TrimSpace(piece); piece != "" {
					pairs = append(pairs, strconv.Quote(piece), fmt.Sprintf("what %s gives", pair[1]), piece, pair[1])
				}
			}
		}
		p.Message = strings.NewReplacer(pairs...).Replace(p.Message)
		all.Add(p)
	}
	return all
}
