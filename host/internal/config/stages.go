package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/internal/convert"
	"github.com/ferrule-connect/ferrule/host/internal/narrow"
	"github.com/ferrule-connect/ferrule/host/internal/pipeline"
	"github.com/ferrule-connect/ferrule/host/internal/rollout"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

func converterPrefixes(prefix string) []string {
	return []string{prefix + "key.converter.", prefix + "value.converter.", prefix + "header.converter."}
}

// MaxStages is the most transforms that a connector may have, and the most predicates.
const MaxStages = 256

// StageSettings are read by the host from each transform's section.
var StageSettings = []abi.Setting{
	{Name: "type", Required: true, Doc: "The type name that a plugin provides."},
	{Name: "plugin.version", Doc: "Pins one version among the builds that provide the type. Without it, the one that was deployed last serves."},
	{Name: narrow.Setting, Type: abi.TypeList, Doc: "The only fields of the value that the plugin is shown, as paths such as `customer.email`. The other fields pass round it. " +
		"An empty list shows no field. Without it, the plugin may see the whole value."},
	{Name: "predicate", Doc: "The alias of a predicate. The transform applies only to the records that it holds for."},
	{Name: "negate", Type: abi.TypeBoolean, Default: "false", Doc: "Applies the transform to the records that the predicate does not hold for."},
}

// PredicateSettings are read by the host from each predicate's section.
var PredicateSettings = StageSettings[:3]

// Query returns what a stage asks of the plugins. It resolves plugin.aliases.
func (w *Worker) Query(s *pipeline.Stage) rollout.Stage {
	// Connect writes a pin as 1.2.3, or as the range [1.2.3].
	return rollout.Stage{Role: s.Role, Alias: s.Alias, Type: cmp.Or(w.aliases[s.Type], s.Type), Pin: strings.Trim(s.Version, "[]")}
}

// parseConverters reads the converters whose settings start with prefix. A converter that s does not name is taken from inherited.
func (w *Worker) parseConverters(s abi.Settings, raw map[string]string, prefix string, inherited pipeline.Converters, problems *settings.Problems) pipeline.Converters {
	parse := func(part abi.Parts, inherited convert.Config) convert.Config {
		name := prefix + convert.Setting(part)
		section := settings.Section(raw, name+".")
		delete(section, "plugin.version")
		// A target's converter inherits even one that is unknown, which has been reported under its own setting.
		if s.String(name) == "" && (inherited.Class != "" || prefix != "") {
			for _, key := range slices.Sorted(maps.Keys(section)) {
				problems.Warnf(name+"."+key, "is ignored, as in Kafka Connect, unless this config sets %s too", name)
			}
			return inherited
		}
		c, found := convert.Configure(s.String(name), section, convert.Use{Part: part, MaxDepth: w.policy.MaxDepth, DryRun: w.DryRun})
		problems.Add(found.Under(name + ".")...)
		return c
	}
	return pipeline.Converters{
		Key:     parse(abi.PartKey, inherited.Key),
		Value:   parse(abi.PartValue, inherited.Value),
		Headers: parse(abi.PartHeaders, inherited.Headers),
	}
}

// parseChain reads the transforms and predicates into spec.
func parseChain(spec *pipeline.Spec, s abi.Settings, raw map[string]string, problems *settings.Problems) {
	spec.Predicates, _ = parseStages(abi.Predicate, PredicateSettings, s.List("predicates"), raw, problems)
	transforms, own := parseStages(abi.Transform, StageSettings, s.List("transforms"), raw, problems)
	for i, stage := range transforms {
		step := pipeline.Step{Stage: stage, Negate: own[i].Bool("negate")}
		alias := own[i].String("predicate")
		if j := slices.IndexFunc(spec.Predicates, func(p *pipeline.Stage) bool { return p.Alias == alias }); j >= 0 {
			step.Guard = spec.Predicates[j]
		} else if alias != "" && !slices.Contains(s.List("predicates"), alias) {
			problems.Errorf(stage.Prefix+"predicate", "%q is not listed in predicates%s", alias, settings.Suggest(alias, s.List("predicates")))
		} else if alias == "" && step.Negate {
			problems.Errorf(stage.Prefix+"negate", "has no predicate to negate; set %spredicate", stage.Prefix)
		}
		spec.Steps = append(spec.Steps, step)
	}
}

// parseStages returns the stages that have a type, and for each stage the settings that the host reads.
func parseStages(role abi.Role, hostSettings []abi.Setting, aliases []string, raw map[string]string, problems *settings.Problems) (stages []*pipeline.Stage, own []abi.Settings) {
	list := string(role) + "s"
	if len(aliases) > MaxStages {
		problems.Errorf(list, "lists %d aliases, but may have at most %d", len(aliases), MaxStages)
		return nil, nil
	}
	hostNames := settings.Names("", hostSettings)
	isReserved := func(name string) bool { return slices.Contains(hostNames, name) }
	var prefixes []string
	for _, alias := range aliases {
		prefix := list + "." + alias + "."
		if slices.Contains(prefixes, prefix) {
			problems.Errorf(list, "lists %q twice; give each use an alias of its own", alias)
			continue
		}
		prefixes = append(prefixes, prefix)
		section := settings.Section(raw, prefix)
		s, found := settings.Parse(hostSettings, section)
		problems.Add(found.Under(prefix)...)
		fields := parseFields(section, prefix, problems)
		for _, name := range hostNames {
			delete(section, name)
		}
		if s.Has("type") {
			stages = append(stages, &pipeline.Stage{
				Role: role, Alias: alias, Type: s.String("type"), Version: s.String("plugin.version"),
				TypeSetting: prefix + "type", Prefix: prefix, Raw: section, Fields: fields, IsReserved: isReserved,
			})
			own = append(own, s)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(raw)) {
		if strings.HasPrefix(name, list+".") && !matches(name, prefixes) {
			problems.Warnf(name, "is ignored, as its alias is not listed in %s", list)
		}
	}
	return stages, own
}

// isMisspeltFields reports whether a stage's setting was probably meant to be plugin.fields.
func isMisspeltFields(name string) bool {
	const maxTypos = 2
	if name == narrow.Setting {
		return false
	}
	name = strings.ToLower(name)
	return strings.HasPrefix(name, narrow.Setting) || levenshtein.ComputeDistance(name, narrow.Setting) <= maxTypos
}

// parseFields returns nil if a stage's section does not limit what it sees. It reads the text as it was given,
// because a name in backticks may hold a comma.
func parseFields(section map[string]string, prefix string, problems *settings.Problems) *narrow.Fields {
	// An unknown setting is only a warning, and this one's absence would show the plugin everything.
	for _, name := range slices.Sorted(maps.Keys(section)) {
		if isMisspeltFields(name) {
			delete(section, name)
			problems.Errorf(prefix+name, "would hide no field; write %s%s", prefix, narrow.Setting)
		}
	}
	list, isGiven := section[narrow.Setting]
	if !isGiven {
		return nil
	}
	fields, err := narrow.Parse(list)
	if err != nil {
		problems.Errorf(prefix+narrow.Setting, "%v", err)
	}
	return fields
}
