package host

import (
	"context"
	"net/http"

	"github.com/ferrule-connect/ferrule/host/internal/cluster"
	"github.com/ferrule-connect/ferrule/host/internal/config"
	"github.com/ferrule-connect/ferrule/host/internal/loglevel"
	"github.com/ferrule-connect/ferrule/host/internal/rest"
	"github.com/ferrule-connect/ferrule/host/internal/supervisor"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

// serve answers on the listeners until stop is called.
func (w *Worker) serve(listeners *rest.Listeners, c *cluster.Cluster, tasks *supervisor.Set, metrics http.Handler, started, stopping <-chan struct{}) (stop func()) {
	log := w.options.Log.Named(loglevel.REST)
	return listeners.Serve(rest.New(rest.Options{
		Config: w.config, Cluster: c, Plugins: w.plugins, Builds: w.builds, Levels: w.levels, Metrics: metrics, Log: log,
		Check: w.check, CheckRollout: w.environment().CheckRollout, ParseForTry: w.parseForTry, RecentInputs: tasks.RecentInputs,
		Started: started, Stopping: stopping,
	}), log)
}

// check is [Worker.Probe] with the cluster's builds, and also returns the connector.
// A config in a request may not name a plugin that has yet to arrive, because the caller can be told at once.
func (w *Worker) check(ctx context.Context, raw map[string]string) (*config.Connector, settings.Problems) {
	c, problems := w.environment().Load(ctx, raw)
	return c, probe(ctx, c, problems)
}

// setLogLevel applies a log level that was set for the whole cluster.
func (w *Worker) setLogLevel(logger, level string) {
	if err := w.levels.Set(logger, level); err != nil {
		w.options.Log.Warn("a log level stays as it was", "logger", logger, "error", err)
	}
}
