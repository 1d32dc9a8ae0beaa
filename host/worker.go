// Package host is Ferrule's worker: it runs connectors, and owns their Kafka
// clients, offsets, retries and plugins. It names no connector; give it the classes to offer.
package host

import (
	"context"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/host/internal/builds"
	"github.com/ferrule-connect/ferrule/host/internal/config"
	"github.com/ferrule-connect/ferrule/host/internal/loglevel"
	"github.com/ferrule-connect/ferrule/host/internal/plugins"
	"github.com/ferrule-connect/ferrule/host/internal/sandbox"
	"github.com/ferrule-connect/ferrule/host/internal/supervisor"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

// A Problem is something wrong with one setting. Unless it is a warning, the config cannot run.
type Problem = settings.Problem

// Options describe a worker.
type Options struct {
	Config  map[string]string // as in a worker's properties file
	Classes []connector.Class
	Log     hclog.Logger // nothing is logged when it is nil; the REST API can change its level
	// Adjust, if set, changes a copy of each connector's config before it is read. The config is stored and shown as it was given.
	Adjust func(config map[string]string) error
}

// A Worker checks, tries and runs connectors.
type Worker struct {
	options  Options
	config   *config.Worker
	problems settings.Problems
	plugins  *plugins.Registry
	builds   *builds.Manager
	levels   *loglevel.Levels
}

// New reads the worker's config and loads the plugin folders. It connects to
// nothing. A worker whose problems hold an error can validate, but not run.
func New(ctx context.Context, o Options) (*Worker, []Problem) {
	if o.Log == nil {
		o.Log = hclog.NewNullLogger()
	}
	levels := loglevel.New(o.Log)
	o.Log = levels.Logger()
	w := &Worker{options: o, levels: levels}
	w.config, w.problems = config.ParseWorker(o.Config, config.Context{Classes: o.Classes, Log: o.Log, Adjust: o.Adjust})
	engine := sandbox.NewEngine(w.config.Limits, w.config.CacheDir, w.config.CacheBytes, o.Log)
	w.plugins = plugins.New(engine, w.config.PluginPath, o.Log)
	w.plugins.Scan(ctx)
	w.builds = builds.New(w.config, w.plugins, o.Log)
	w.config.ModuleClasses = w.builds.Classes
	return w, w.problems
}

// Validate returns every problem in a connector's config. It connects to nothing.
func (w *Worker) Validate(ctx context.Context, raw map[string]string) []Problem {
	_, problems := w.environment().LoadAlone(ctx, raw)
	return problems
}

// Probe is Validate, and then tries the connection if the config asks for that.
func (w *Worker) Probe(ctx context.Context, raw map[string]string) []Problem {
	c, problems := w.environment().LoadAlone(ctx, raw)
	return probe(ctx, c, problems)
}

// Preflight is Probe with the plugins that [Worker.Run] would take: it knows which the connector
// ran last, and only warns of one that is missing. It changes nothing.
func (w *Worker) Preflight(ctx context.Context, raw map[string]string) []Problem {
	c, problems, _ := w.environment().Parse(ctx, raw)
	return probe(ctx, c, problems)
}

func probe(ctx context.Context, c *config.Connector, problems settings.Problems) []Problem {
	if prober, ok := c.Source.(connector.Prober); ok && problems.Err() == nil {
		problems.Add(c.Report(settings.FromError(prober.Probe(ctx)))...)
	}
	return problems
}

func (w *Worker) environment() supervisor.Environment {
	return supervisor.Environment{Config: w.config, Plugins: w.plugins, Builds: w.builds, Levels: w.levels}
}
