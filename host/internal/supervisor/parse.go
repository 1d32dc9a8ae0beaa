package supervisor

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/ferrule-connect/ferrule/host/internal/cluster"
	"github.com/ferrule-connect/ferrule/host/internal/config"
	"github.com/ferrule-connect/ferrule/host/internal/rollout"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

// unsaved is the revision of a config that is only being checked.
const unsaved = "unsaved"

// LoadAlone reads a config with the plugins in this worker's folders, and ignores which builds the connector has run.
func (e Environment) LoadAlone(ctx context.Context, raw map[string]string) (*config.Connector, settings.Problems) {
	c := e.Config.ParseConnector(raw)
	b := e.load(ctx, c, e.Builds.FromFolders())
	return c, c.Problems(b.program, b.problems)
}

// Load reads a config with the builds that a supervisor would take, and lets each check its settings. It changes nothing.
func (e Environment) Load(ctx context.Context, raw map[string]string) (*config.Connector, settings.Problems) {
	c, b := e.loadStored(ctx, raw)
	return c, c.Problems(b.program, b.problems)
}

// Parse is [Environment.Load], but a plugin that is missing and may yet arrive is only a warning. missing joins those warnings.
func (e Environment) Parse(ctx context.Context, raw map[string]string) (c *config.Connector, problems settings.Problems, missing error) {
	c, b := e.loadStored(ctx, raw)
	problems, missing = e.problemsOf(c, b)
	return c, problems, missing
}

// LoadServing reads a stored config with the versions that the cluster names for it now. A build that is deployed
// but not yet swapped in is left out. It changes nothing, and returns the connector even with an error.
func (e Environment) LoadServing(ctx context.Context, d cluster.Definition) (*config.Connector, error) {
	c := e.Config.ParseConnector(d.Config)
	state, err := e.Builds.StateFor(ctx, c.Name)
	if err != nil {
		return c, err
	}
	p := e.newPlanner(ctx, c, d.Revision, state, e.Builds.Waiting())
	// A connector that has not started with this config has no slots for its new stages yet.
	current, err := p.current.Configure(p.catalog, p.config, time.Now())
	if err != nil {
		return c, err
	}
	b := p.check(ctx, current)
	c.Program = b.program
	problems := c.Problems(b.program, b.problems)
	return c, problems.Err()
}

func (e Environment) loadStored(ctx context.Context, raw map[string]string) (*config.Connector, binding) {
	c := e.Config.ParseConnector(raw)
	state, err := e.Builds.StateFor(ctx, c.Name)
	b := e.load(ctx, c, state)
	if err != nil {
		b.problems.Errorf("", "%v", err)
	}
	return c, b
}

// load sets the connector's Program to the one that its rollout would settle on.
func (e Environment) load(ctx context.Context, c *config.Connector, state rollout.State) binding {
	p := e.newPlanner(ctx, c, unsaved, state, e.Builds.Waiting())
	// The last check is usually that of the program which is returned, and starting its plugins again would take time.
	var checked binding
	var checkedState rollout.Connector
	check := func(proposed rollout.Connector) error {
		checked, checkedState = p.check(ctx, proposed), proposed
		return p.verdict(checked)
	}
	current := p.current
	for ctx.Err() == nil {
		next, _ := current.Next(p.catalog, p.config, time.Now(), check) // The binding below has the problems.
		if next.Is(current) {
			break
		}
		current = next
	}
	current, _ = current.Configure(p.catalog, p.config, time.Now()) // It has only stages that can be served.
	if checked.program == nil || !p.namesTheSame(current, checkedState) {
		checked = p.check(ctx, current)
	}
	c.Program = checked.program
	return checked
}

// problemsOf returns a connector's problems, with a warning for each plugin that is awaited. missing joins those warnings.
func (e Environment) problemsOf(c *config.Connector, b binding) (problems settings.Problems, missing error) {
	problems = c.Problems(b.program, b.problems)
	if !e.Config.TakesPlugins() && b.notReady == nil {
		return problems, nil
	}
	for i, p := range problems {
		if slices.Contains(b.awaited, p.Setting) {
			problems[i].Warning, problems[i].Message = true, p.Message+" (the connector waits for it)"
			missing = errors.Join(missing, problems[i])
		}
	}
	return problems, missing
}

// Define returns the part of a definition that follows from a config. c is what was read from raw.
func Define(c *config.Connector, raw map[string]string) cluster.Definition {
	d := cluster.Definition{Config: raw, Type: "sink", MaxTasks: c.Tasks, Target: cluster.Running}
	if c.Source != nil {
		d.Type = "source"
	}
	return d
}

// CheckRollout returns why a connector's config cannot run with the versions that a state names, or nil if it can.
func (e Environment) CheckRollout(ctx context.Context, c *config.Connector, proposed rollout.Connector) error {
	state := e.Builds.State()
	state.Connectors[c.Name] = proposed
	p := e.newPlanner(ctx, c, unsaved, state, e.Builds.Waiting())
	configured, err := proposed.Configure(p.catalog, p.config, time.Now())
	if err != nil {
		return err
	}
	return p.verdict(p.check(ctx, configured))
}
