package supervisor

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrule-connect/ferrule/host/internal/cluster"
	"github.com/ferrule-connect/ferrule/host/internal/config"
	"github.com/ferrule-connect/ferrule/host/internal/keeper"
	"github.com/ferrule-connect/ferrule/host/internal/pipeline"
	"github.com/ferrule-connect/ferrule/host/internal/plugins"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

// Load reads a config, chooses its plugins with lookup, and lets each plugin check its settings.
func Load(ctx context.Context, w *config.Worker, raw map[string]string, lookup pipeline.Lookup) (*config.Connector, settings.Problems) {
	c := w.ParseConnector(raw)
	program, problems := c.Spec.Bind(ctx, lookup)
	problems.Add(program.Check(ctx)...)
	c.UsePlugins(program, problems)
	return c, c.Problems()
}

// Parse reads a config with the plugins that a supervisor would take. It changes nothing.
// A plugin that is missing, and may yet arrive, is a warning among the problems. missing joins those warnings.
func (e Environment) Parse(ctx context.Context, raw map[string]string) (c *config.Connector, problems settings.Problems, missing error) {
	name := strings.TrimSpace(e.Config.Resolve(raw).Config["name"])
	k, err := keeper.Open(e.Config.StateDir, name, e.Plugins, e.Config.Query, hclog.NewNullLogger())
	c, problems, missing = e.parse(ctx, raw, k)
	if err != nil {
		problems.Errorf("", "%v", err)
	}
	return c, problems, missing
}

// parse is [Environment.Parse] with the keeper that chooses the plugins.
func (e Environment) parse(ctx context.Context, raw map[string]string, k *keeper.Keeper) (c *config.Connector, problems settings.Problems, missing error) {
	var awaited []string
	lookup := func(ctx context.Context, stage *pipeline.Stage) (plugins.Plugin, error) {
		plugin, err := k.Choose(ctx, stage)
		if errors.Is(err, plugins.ErrMissing) && len(e.Config.PluginPath) > 0 {
			awaited = append(awaited, stage.TypeSetting)
		}
		return plugin, err
	}
	c, problems = Load(ctx, e.Config, raw, lookup)
	if err := problems.Err(); err != nil && len(awaited) == 0 && k.Refuse(c.Program, err) {
		// What arrived while the connector was down must not replace a good plugin either.
		if before, found := Load(ctx, e.Config, raw, lookup); found.Err() == nil {
			c, problems = before, found
		}
	}
	for i, p := range problems {
		if slices.Contains(awaited, p.Setting) {
			problems[i].Warning, problems[i].Message = true, p.Message+" (the connector waits for it)"
			missing = errors.Join(missing, problems[i])
		}
	}
	return c, problems, missing
}

// Define returns the part of a definition that follows from a config. c is what was read from raw.
func Define(c *config.Connector, raw map[string]string) cluster.Definition {
	d := cluster.Definition{Config: raw, Type: "sink", MaxTasks: c.Tasks, Target: cluster.Running}
	if c.Source != nil {
		d.Type = "source"
	}
	return d
}
