package pipeline

import (
	"context"
	"errors"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/internal/plugins"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

// A Program is a Spec with a plugin chosen for each stage. Its choices never change, and tasks share it.
type Program struct {
	Spec   *Spec
	stages []*Stage // those whose settings are as their plugins declare them
	bound  map[*Stage]binding
	// access is what its plugins asked for when they were last started.
	access atomic.Pointer[map[string]Access]
}

// A Choice is the plugin that serves a stage, and its settings. Those are the stage's Raw, unless they were rolled back.
type Choice struct {
	Plugin   plugins.Plugin
	Settings map[string]string
}

type binding struct {
	choice   Choice
	settings abi.Settings
	isValid  bool
}

// Bind checks each stage's settings against what its plugin declares. It leaves out a stage that has no choice.
func (s *Spec) Bind(choices map[*Stage]Choice) (*Program, settings.Problems) {
	return (&Program{Spec: s}).With(choices)
}

// With returns the program with other choices for some stages, and the problems of those.
func (p *Program) With(choices map[*Stage]Choice) (*Program, settings.Problems) {
	next := &Program{Spec: p.Spec, bound: map[*Stage]binding{}}
	maps.Copy(next.bound, p.bound)
	var problems settings.Problems
	for _, stage := range p.Spec.Stages() {
		if choice, isChosen := choices[stage]; isChosen {
			parsed, found := parseSettings(stage, choice)
			problems.Add(found.Under(stage.Prefix)...)
			next.bound[stage] = binding{choice: choice, settings: parsed, isValid: found.Err() == nil}
		}
		if next.bound[stage].isValid {
			next.stages = append(next.stages, stage)
		}
	}
	return next, problems
}

func parseSettings(stage *Stage, choice Choice) (abi.Settings, settings.Problems) {
	declared := choice.Plugin.Declared(choice.Settings)
	if refusal := refuseReserved(stage, choice.Plugin); len(refusal) > 0 {
		return nil, refusal
	}
	parsed, found := settings.Parse(declared, choice.Settings)
	if stage.Role.IsConnector() {
		parsed = withHostSettings(parsed, stage)
	}
	for _, v := range stage.Variables {
		if !choice.Plugin.FillsVariables {
			found.Errorf(v.Setting, "has ${...} in it, but the plugin %v fills in no variables; write the text out", choice.Plugin.Module)
		}
	}
	// A mapper's or decoder's settings stand among the connector's, whose owner looks for unknown ones.
	if known := settings.Names("", declared); stage.Prefix != "" {
		for _, name := range slices.Sorted(maps.Keys(choice.Settings)) {
			if !slices.Contains(known, name) {
				found.Unknown(name, known)
			}
		}
	}
	return parsed, found
}

// withHostSettings adds what the host tells a sink or a source.
func withHostSettings(parsed abi.Settings, stage *Stage) abi.Settings {
	b := abi.Builder(slices.Clone(parsed))
	b.Field(abi.SurroundingsSetting, stage.Surroundings.Encode())
	b.String(abi.VariablesSetting)
	list := b.Open(abi.KindArray)
	for _, v := range stage.Variables {
		b.Add(v.Encode())
	}
	b.Close(list)
	b.Close(0)
	return abi.Settings(b)
}

// refuseReserved keeps a plugin from declaring a setting that is not its own, which may be a secret.
func refuseReserved(stage *Stage, plugin plugins.Plugin) (problems settings.Problems) {
	var reserved, secret []string
	for _, s := range plugin.Settings {
		switch {
		case stage.IsReserved != nil && stage.IsReserved(s.Name), s.Name == abi.VariablesSetting, s.Name == abi.SurroundingsSetting:
			reserved = append(reserved, s.Name)
		case stage.Role.IsConnector() && (s.Type == abi.TypePassword || settings.IsSecret(s.Name)):
			secret = append(secret, s.Name)
		}
	}
	if len(secret) > 0 {
		problems.Errorf(stage.TypeSetting,
			"the plugin %v declares settings that are passwords, or are named like secrets (%s), and a %s never gets a secret; "+
				"leave the login to Ferrule's own settings, or rename them in the plugin, and build it again",
			plugin.Module, strings.Join(secret, ", "), stage.Role)
	}
	if len(reserved) > 0 {
		problems.Errorf(strings.TrimPrefix(stage.TypeSetting, stage.Prefix),
			"the plugin %v declares settings that belong to Ferrule or to the connector (%s); rename them in the plugin, and build it again",
			plugin.Module, strings.Join(reserved, ", "))
	}
	return problems
}

// Choice returns what serves a stage, if anything was chosen.
func (p *Program) Choice(s *Stage) (Choice, bool) {
	b, ok := p.bound[s]
	return b.choice, ok
}

// Choices yields each stage for which something was chosen, with that choice.
func (p *Program) Choices() iter.Seq2[*Stage, Choice] {
	return func(yield func(*Stage, Choice) bool) {
		for _, stage := range p.Spec.Stages() {
			if b, ok := p.bound[stage]; ok && !yield(stage, b.choice) {
				return
			}
		}
	}
}

// Check lets each plugin judge those of its settings that have passed Bind.
func (p *Program) Check(ctx context.Context) (problems settings.Problems) {
	for _, g := range p.guests() {
		err := g.start(ctx)
		if refusal, ok := errors.AsType[*refusedSettings](err); ok {
			problems.Add(refusal.problems...)
		} else if err != nil {
			problems.Errorf(g.stages[0].TypeSetting, "%v", err)
		} else {
			problems.Add(g.warnOfHiddenFields()...)
		}
		g.stop()
	}
	return problems
}
