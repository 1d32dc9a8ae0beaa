// Package pipeline takes batches of records through converters, predicates,
// transforms and a mapper. It does no I/O of its own, so a task and `ferrule try` share it.
package pipeline

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/internal/convert"
	"github.com/ferrule-connect/ferrule/host/internal/plugins"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

// A Spec is what a connector's config asks of its pipeline.
type Spec struct {
	// In reads what comes from a topic, and Out writes the results. They differ only from topic to topic.
	In, Out    Converters
	Steps      []Step
	Predicates []*Stage // all that the config defines, in use or not
	// Encode has Out write each result.
	Encode bool
	// Route, if set, gives each result its topic before that.
	Route func(topic string) string
	// Decode is the parts of each result that must be there as values.
	Decode abi.Parts
	// IDHeader, if set, is the header in which the decoder identifies each record; see [Outcome].
	IDHeader string
	// Origin is the stage that records come from.
	Origin string
	Policy Policy
	// MaxResultBytes returns how much of one stage's results a task may hold before it must deliver them.
	MaxResultBytes func() int
	Log            hclog.Logger
	// Hide takes the secrets out of what a plugin logs.
	Hide func(string) string
}

// Converters are those for a record's three parts.
type Converters struct{ Key, Value, Headers convert.Config }

// Policy holds the limits of a pipeline.
type Policy struct {
	MaxRecordBytes int
	MaxDepth       int
	MaxCrashes     int           // see crashCounter
	RetryTimeout   time.Duration // for failures that a plugin calls temporary; negative means forever
	RetryMaxDelay  time.Duration
	// StopAtFailure says that no record after a failed one will be used, so the chain need not search them for crashes.
	StopAtFailure bool
}

// A Step is a transform or mapper, and the predicate that says which records it applies to.
type Step struct {
	Stage  *Stage
	Guard  *Stage
	Negate bool
}

// A Stage is one use of a plugin in a config.
type Stage struct {
	Role        abi.Role
	Alias       string
	Type        string
	Version     string            // that the config pins, if any
	TypeSetting string            // where the config gives Type
	Prefix      string            // of its settings in the config
	Raw         map[string]string // those settings, without the prefix
}

func (s *Stage) String() string {
	if s.Prefix == "" {
		return string(s.Role)
	}
	return fmt.Sprintf("%s %q", s.Role, s.Alias)
}

// A Program is a Spec with a plugin chosen for each stage. It never changes, and tasks share it.
type Program struct {
	Spec   *Spec
	stages []*Stage
	bound  map[*Stage]binding
}

type binding struct {
	plugin   plugins.Plugin
	settings abi.Settings
}

// Lookup chooses the plugin for a stage.
type Lookup func(context.Context, *Stage) (plugins.Plugin, error)

// Bind chooses the plugins, and checks each stage's settings against what its plugin declares.
func (s *Spec) Bind(ctx context.Context, lookup Lookup) (*Program, settings.Problems) {
	p := &Program{Spec: s, bound: map[*Stage]binding{}}
	stages := slices.Clone(s.Predicates)
	for _, step := range s.Steps {
		stages = append(stages, step.Stage)
	}
	var problems settings.Problems
	for _, stage := range stages {
		plugin, err := lookup(ctx, stage)
		if err != nil {
			problems.Errorf(stage.TypeSetting, "%v", err)
			continue
		}
		declared := plugin.Declared(stage.Raw)
		parsed, found := settings.Parse(declared, stage.Raw)
		// A mapper's or decoder's settings stand among the connector's, whose owner looks for unknown ones.
		if known := settings.Names("", declared); stage.Prefix != "" {
			for _, name := range slices.Sorted(maps.Keys(stage.Raw)) {
				if !slices.Contains(known, name) {
					found.Unknown(name, known)
				}
			}
		}
		problems.Add(found.Under(stage.Prefix)...)
		p.bound[stage] = binding{plugin, parsed}
		if found.Err() == nil {
			p.stages = append(p.stages, stage)
		}
	}
	return p, problems
}

// Plugin returns the plugin that serves a stage, if one was found.
func (p *Program) Plugin(s *Stage) (plugins.Plugin, bool) {
	b, ok := p.bound[s]
	return b.plugin, ok
}

// Plugins yields each stage for which a plugin was found, with that plugin.
func (p *Program) Plugins() iter.Seq2[*Stage, plugins.Plugin] {
	return func(yield func(*Stage, plugins.Plugin) bool) {
		for stage, b := range p.bound {
			if !yield(stage, b.plugin) {
				return
			}
		}
	}
}

// Changes lists the stages that another module serves than in old.
func (p *Program) Changes(old *Program) (changes []string) {
	for _, s := range p.stages {
		if module := p.bound[s].plugin.Module; module.Hash != old.bound[s].plugin.Module.Hash {
			changes = append(changes, fmt.Sprintf("%v: %v", s, module))
		}
	}
	return changes
}

// Check lets each plugin judge those of its settings that have passed Bind.
func (p *Program) Check(ctx context.Context) (problems settings.Problems) {
	for _, g := range p.guests() {
		err := g.start(ctx)
		if refusal, ok := errors.AsType[*refusedSettings](err); ok {
			problems.Add(refusal.problems...)
		} else if err != nil {
			problems.Errorf(g.stages[0].TypeSetting, "%v", err)
		}
		g.stop()
	}
	return problems
}
