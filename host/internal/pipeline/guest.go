package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/internal/sandbox"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

// A guest is one task's instance of a module, with the stages that it serves. It outlives its instances.
type guest struct {
	program *Program
	module  *sandbox.Module
	stages  []*Stage

	instance   *sandbox.Instance // nil after a crash
	configured map[*Stage]sandbox.Stage
	used       bool // whether the instance has seen a record
}

type refusedSettings struct{ problems settings.Problems }

func (r *refusedSettings) Error() string { return r.problems.Err().Error() }

func (p *Program) guests() []*guest {
	var guests []*guest
	for _, stage := range p.stages {
		module := p.bound[stage].choice.Plugin.Module
		// Stages in one instance share its memory, so one with plugin.fields gets an instance of its own.
		i := slices.IndexFunc(guests, func(g *guest) bool { return g.module == module && stage.Fields == nil && g.stages[0].Fields == nil })
		if i < 0 {
			i = len(guests)
			guests = append(guests, &guest{program: p, module: module, configured: map[*Stage]sandbox.Stage{}})
		}
		guests[i].stages = append(guests[i].stages, stage)
	}
	return guests
}

// start makes an instance and configures it, unless there is one.
func (g *guest) start(ctx context.Context) (err error) {
	if g.instance != nil {
		return nil
	}
	g.instance, err = g.module.Instantiate(ctx)
	if err == nil {
		g.used = false
		g.instance.Hide = g.program.Spec.Hide
		g.instance.Muted = g.program.Spec.MutePlugins
		err = g.configure(ctx)
	}
	if err != nil {
		g.stop()
		return fmt.Errorf("plugin %v: %w", g.module, err)
	}
	return nil
}

func (g *guest) configure(ctx context.Context) error {
	var refused refusedSettings
	for _, stage := range g.stages {
		b := g.program.bound[stage]
		configured, err := g.instance.Configure(ctx, stage.Role, b.choice.Plugin.Types[0], b.settings)
		if _, ok := errors.AsType[*abi.SettingError](err); ok {
			problems := settings.FromError(err)
			refused.problems.Add(problems.Under(stage.Prefix)...)
			continue
		}
		if err != nil {
			return fmt.Errorf("while the %v was configured, %w", stage, err)
		}
		if before, ok := g.configured[stage]; ok && !before.WantsSame(configured) {
			return fmt.Errorf("the %v asks for other parts of a record than it did before, with the same settings", stage)
		}
		g.configured[stage] = configured
		refused.problems.Add(checkLookups(stage, configured.Lookups, g.program.Spec.Lookups)...)
	}
	if len(refused.problems) > 0 {
		return &refused
	}
	return nil
}

func (g *guest) isBundled() bool { return g.program.bound[g.stages[0]].choice.Plugin.Bundled }

func (g *guest) stopIfUsed() {
	if g.used {
		g.stop()
	}
}

func (g *guest) stop() {
	if g.instance != nil {
		g.instance.Close()
		g.instance = nil
	}
}
