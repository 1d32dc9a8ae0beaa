package config

import (
	"maps"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/internal/pipeline"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

// isStageSetting reports whether a setting concerns the transforms or the predicates alone.
func isStageSetting(name string) bool {
	first, _, _ := strings.Cut(name, ".")
	return first == "transforms" || first == "predicates"
}

// CanSwapTo reports whether next differs from c only in its transforms and predicates, so that the tasks can keep running.
func (c *Connector) CanSwapTo(next *Connector) bool {
	return DifferOnlyInStages(c.Resolved.Config, next.Resolved.Config)
}

// DifferOnlyInStages reports whether two configs are the same apart from their transforms and predicates.
func DifferOnlyInStages(a, b map[string]string) bool {
	others := func(all map[string]string) map[string]string {
		config := maps.Clone(all)
		maps.DeleteFunc(config, func(name, _ string) bool { return isStageSetting(name) })
		return config
	}
	return maps.Equal(others(a), others(b))
}

// WithStagesOf returns the running connector with the stages of next. It keeps the converters and the sink or source,
// which the tasks share. From now on c and the result both hide the secrets of either.
func (c *Connector) WithStagesOf(next *Connector) *Connector {
	c.secrets.add(next.secrets.all()...)
	spec := *c.Spec
	spec.Steps, spec.Predicates, spec.Connector = next.Spec.Steps, next.Spec.Predicates, next.Spec.Connector
	swapped := *next
	swapped.Spec, swapped.Sink, swapped.Source, swapped.secrets = &spec, c.Sink, c.Source, c.secrets
	return &swapped
}

// Given returns a stage's settings before their references were filled in.
// It returns none for a mapper, a decoder, a sink or a source, whose settings are the connector's and change only with a restart.
func (c *Connector) Given(stage *pipeline.Stage) map[string]string {
	if stage.Role != abi.Transform && stage.Role != abi.Predicate {
		return nil
	}
	given := settings.Section(c.given, stage.Prefix)
	maps.DeleteFunc(given, func(name, _ string) bool {
		_, isOwn := stage.Raw[name]
		return !isOwn
	})
	return given
}

// Fill returns a stage's settings with their references filled in. They may be from an earlier config.
func (c *Connector) Fill(stage *pipeline.Stage, given map[string]string) (map[string]string, error) {
	if maps.Equal(given, c.Given(stage)) {
		return stage.Raw, nil
	}
	resolved := c.providers.Resolve(given)
	c.noteSecrets(stage.Prefix, resolved)
	problems := resolved.Problems.Under(stage.Prefix)
	return resolved.Config, problems.Err()
}
