package host

import (
	"context"
	"io"

	"github.com/ferrule-connect/ferrule/host/internal/cluster"
	"github.com/ferrule-connect/ferrule/host/internal/config"
	"github.com/ferrule-connect/ferrule/host/internal/dryrun"
	"github.com/ferrule-connect/ferrule/host/internal/supervisor"
)

// TryOptions say what [Worker.Try] reads and writes.
type TryOptions struct {
	// In holds one record's value a line; with Envelope, one record a line as `kcat -J` prints it.
	In       io.Reader
	Envelope bool
	// Out gets one line of JSON for each result.
	Out io.Writer
}

// Try takes records through a connector's converters, transforms and mapper,
// and prints what becomes of each. It returns how many failed.
func (w *Worker) Try(ctx context.Context, raw map[string]string, o TryOptions) (failed int, err error) {
	if err := w.problems.Err(); err != nil {
		return 0, err
	}
	c, problems := w.dryEnvironment().LoadAlone(ctx, raw)
	if err := problems.Err(); err != nil {
		return 0, err
	}
	return dryrun.Lines(ctx, c, o.In, o.Envelope, o.Out)
}

// dryEnvironment returns the worker's environment, with converters that change nothing outside.
func (w *Worker) dryEnvironment() supervisor.Environment {
	context := w.config.Context
	context.DryRun = true
	e := w.environment()
	e.Config, _ = config.ParseWorker(w.options.Config, context) // Its problems are the worker's own.
	return e
}

// parseForTry reads a config for a dry run with the plugins that serve the connector, which a rollback may have chosen.
func (w *Worker) parseForTry(ctx context.Context, d cluster.Definition) (*config.Connector, error) {
	return w.dryEnvironment().LoadServing(ctx, d)
}
