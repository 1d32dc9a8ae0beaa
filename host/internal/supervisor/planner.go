package supervisor

import (
	"cmp"
	"context"
	"errors"
	"maps"

	"github.com/ferrule-connect/ferrule/host/internal/builds"
	"github.com/ferrule-connect/ferrule/host/internal/config"
	"github.com/ferrule-connect/ferrule/host/internal/pipeline"
	"github.com/ferrule-connect/ferrule/host/internal/rollout"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

// A planner turns the versions that a rollout names for one connector into programs.
type planner struct {
	connector *config.Connector
	loader    builds.Loader
	catalog   rollout.Catalog
	current   rollout.Connector
	rotations map[string]*rotation

	config  rollout.Config                    // has the stages that a build can serve
	queries map[*pipeline.Stage]rollout.Stage // the same stages
	// unserved says of each other stage why no build can serve it.
	unserved map[*pipeline.Stage]error
}

func (e Environment) newPlanner(ctx context.Context, c *config.Connector, revision string, state rollout.State, loader builds.Loader) *planner {
	var types []string
	for _, stage := range c.Spec.Stages() {
		types = append(types, stage.Type)
	}
	loader = loader.For(types)
	p := &planner{
		connector: c, loader: loader, catalog: state.Catalog, current: state.Connectors[c.Name],
		config:  rollout.Config{Connector: c.Name, Revision: revision, Trials: c.TrialRecords > 0},
		queries: map[*pipeline.Stage]rollout.Stage{}, unserved: map[*pipeline.Stage]error{},
	}
	for _, stage := range c.Spec.Stages() {
		query, err := loader.Complete(ctx, state, c.Name, e.Config.Query(stage))
		if err != nil {
			p.unserved[stage] = err
			continue
		}
		p.queries[stage] = query
		p.config.Stages = append(p.config.Stages, rollout.Request{Stage: query, Settings: c.Given(stage)})
	}
	return p
}

// slots returns each stage's slot in a state, and reports whether every stage has one.
func (p *planner) slots(state rollout.Connector) (slots map[*pipeline.Stage]rollout.Slot, isComplete bool) {
	slots = map[*pipeline.Stage]rollout.Slot{}
	for stage, query := range p.queries {
		if slot, exists := state.Slot(query); exists {
			slots[stage] = slot
		}
	}
	return slots, len(slots) == len(p.queries) && len(p.unserved) == 0
}

// choose loads a version of a stage.
func (p *planner) choose(ctx context.Context, stage *pipeline.Stage, slot rollout.Slot, version rollout.Version) (choice pipeline.Choice, err error) {
	choice.Plugin, err = p.loader.Plugin(ctx, slot.Stage, version.Build)
	if err != nil {
		return choice, err
	}
	choice.Settings, err = p.connector.Fill(stage, version.Settings)
	if r := p.rotations[stage.String()]; r != nil && r.failure != nil && maps.Equal(choice.Settings, stage.Raw) {
		choice.Settings = r.earlier
	}
	p.connector.NoteChoice(choice)
	return choice, err
}

// A binding is a program, and what is wrong with its stages.
type binding struct {
	program  *pipeline.Program
	problems settings.Problems
	// awaited names the type settings of the stages whose builds may yet arrive. They are among the problems.
	awaited []string
	// notReady is set if a stage's build is known, but cannot be loaded yet.
	notReady error
}

// bind makes the program that a state names.
func (p *planner) bind(ctx context.Context, state rollout.Connector) (b binding) {
	choices := map[*pipeline.Stage]pipeline.Choice{}
	slots, _ := p.slots(state)
	for _, stage := range p.connector.Spec.Stages() {
		err := p.unserved[stage]
		if slot, exists := slots[stage]; exists {
			choices[stage], err = p.choose(ctx, stage, slot, slot.Serving)
		}
		if err == nil {
			continue
		}
		delete(choices, stage)
		b.problems.Errorf(stage.TypeSetting, "%v", err)
		if rollout.IsNotReady(err) {
			b.notReady = cmp.Or(b.notReady, err)
		}
		if rollout.IsNotReady(err) || errors.Is(err, rollout.ErrMissing) {
			b.awaited = append(b.awaited, stage.TypeSetting)
		}
	}
	var problems settings.Problems
	b.program, problems = p.connector.Spec.Bind(choices)
	b.problems.Add(problems...)
	return b
}

// check is [planner.bind], and also lets each plugin judge its settings.
func (p *planner) check(ctx context.Context, state rollout.Connector) binding {
	b := p.bind(ctx, state)
	if b.notReady == nil || p.loader.Waits() {
		b.problems.Add(b.program.Check(ctx)...)
	}
	return b
}

// verdict is what a [rollout.Check] returns for a binding.
func (p *planner) verdict(b binding) error {
	problems := p.connector.Report(b.problems)
	return cmp.Or(b.notReady, problems.Err())
}

// namesTheSame reports whether two states name the same version for each stage.
func (p *planner) namesTheSame(a, b rollout.Connector) bool {
	inA, _ := p.slots(a)
	inB, _ := p.slots(b)
	return maps.EqualFunc(inA, inB, func(a, b rollout.Slot) bool { return a.Serving.Equal(b.Serving) })
}
