package host

import (
	"context"
	"slices"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/internal/config"
	"github.com/ferrule-connect/ferrule/host/internal/convert"
	"github.com/ferrule-connect/ferrule/host/internal/plugins"
	"github.com/ferrule-connect/ferrule/host/internal/provider"
)

// A Description documents something that has settings.
type Description struct {
	// Kind is "settings" for a group of the host's own, "connector", "converter", or a plugin's role.
	Kind     string
	Names    []string // its name, then its aliases
	Doc      string
	Settings []abi.Setting
}

// Describe lists the host's settings, and the connectors, converters and bundled plugins that it offers.
func (w *Worker) Describe(ctx context.Context) ([]Description, error) {
	workerSettings := slices.Clone(config.WorkerSettings)
	for _, c := range w.options.Classes {
		for _, s := range c.WorkerSettings {
			if !slices.ContainsFunc(workerSettings, func(other abi.Setting) bool { return other.Name == s.Name }) {
				workerSettings = append(workerSettings, s)
			}
		}
	}
	own := func(name, doc string, settings []abi.Setting) Description {
		return Description{"settings", []string{name}, doc, settings}
	}
	all := []Description{
		own("Worker", "These go in the worker's file, beside the Kafka clients' settings.", workerSettings),
		own("Distributed mode", "These go in the worker's file too.", config.GroupSettings),
		own("REST API", "These go in the worker's file too. [rest.md](rest.md#security) explains them.", config.RESTSettings),
		own("Config providers", "These go in the worker's file too.", provider.Settings),
		own("Every connector", "These go in a connector's file.", config.ConnectorSettings),
		own("Every sink", "These go in a sink connector's file.", config.SinkSettings),
		own("Every sink that writes to Kafka", "These let it write another format than it reads.", config.TargetSettings),
		own("Every lookup", "These go under `lookups.NAME.`. A lookup with a URL also takes the login, headers, TLS and limits of a sink that is a plugin there.", config.LookupSettings),
		own("Every transform", "These go under `transforms.ALIAS.`, with the transform's own. A predicate, under `predicates.ALIAS.`, has only `type`, `plugin.version` and `plugin.fields`.", config.StageSettings),
	}
	for _, c := range w.options.Classes {
		if c.ForModules && c.Role() == abi.Sink { // A source has the same settings, or fewer.
			all = append(all, own(c.Names[0], c.Doc, slices.Concat(config.ModuleSettings, c.Settings)))
		}
	}
	for _, c := range w.options.Classes {
		if !c.ForModules {
			all = append(all, Description{"connector", c.Names, c.Doc, c.Settings})
		}
	}
	for _, c := range convert.Classes() {
		all = append(all, Description{"converter", []string{c.Name}, c.Doc, c.Settings})
	}
	for _, role := range []abi.Role{abi.Sink, abi.Source, abi.Transform, abi.Predicate, abi.Mapper, abi.Decoder} {
		bundled, err := w.plugins.Bundled(ctx, role, plugins.Full)
		if err != nil {
			return nil, err
		}
		for _, p := range bundled {
			all = append(all, Description{string(role), p.Types, p.Doc, p.Settings})
		}
	}
	return all, nil
}
