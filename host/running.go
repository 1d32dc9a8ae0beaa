package host

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrule-connect/ferrule/host/internal/config"
	"github.com/ferrule-connect/ferrule/host/internal/pipeline"
	"github.com/ferrule-connect/ferrule/host/internal/registry"
	"github.com/ferrule-connect/ferrule/host/internal/task"
)

// running is a connector with its tasks.
type running struct {
	name    string
	log     hclog.Logger
	tasks   []*task.Task
	program *pipeline.Program // the one that the tasks were last given
}

func newRunning(w *config.Worker, c *config.Connector, log hclog.Logger) *running {
	r := &running{name: c.Name, log: log.With("connector", c.Name)}
	for id := range c.Tasks {
		r.tasks = append(r.tasks, task.New(id, w, c, r.log))
	}
	return r
}

func (r *running) run(ctx context.Context) error {
	r.log.Info("connector started", "tasks", len(r.tasks))
	errs := make([]error, len(r.tasks))
	var tasks sync.WaitGroup
	for id, t := range r.tasks {
		tasks.Go(func() {
			if err := t.Run(ctx); err != nil {
				r.log.Error("task failed", "task", id, "error", err)
				errs[id] = fmt.Errorf("connector %q: %w", r.name, err)
			}
		})
	}
	tasks.Wait()
	r.log.Info("connector stopped")
	return errors.Join(errs...)
}

// install gives every task a chain of the program, or none of them.
func (r *running) install(ctx context.Context, program *pipeline.Program) error {
	chains := make([]*pipeline.Chain, 0, len(r.tasks))
	for range r.tasks {
		chain, err := program.Start(ctx)
		if err != nil {
			for _, started := range chains {
				started.Close()
			}
			return err
		}
		chains = append(chains, chain)
	}
	for i, t := range r.tasks {
		t.Swap(chains[i])
	}
	r.program = program
	return nil
}

// reload moves the connector to the plugins that have arrived, if they take its settings.
func (r *running) reload(ctx context.Context, lookup pipeline.Lookup) {
	next, problems := r.program.Bind(ctx, func(ctx context.Context, s *pipeline.Stage) (registry.Plugin, error) {
		current, _ := r.program.Plugin(s)
		found, err := lookup(ctx, s)
		if err == nil && found.Arrival >= current.Arrival {
			return found, nil
		}
		// A masking step must not vanish, or fall back to other code, because a file was deleted.
		if err == nil {
			err = errors.New("its file is gone or no longer serves this type")
		}
		r.log.Warn("keeping the plugin in use until a new one arrives", "stage", s.String(), "plugin", current.Module.String(), "reason", err)
		return current, nil
	})
	err, changes := problems.Err(), next.Changes(r.program)
	if err == nil && len(changes) == 0 {
		return
	}
	if err == nil {
		err = r.install(ctx, next)
	}
	switch {
	case ctx.Err() != nil:
	case err != nil:
		r.log.Error("new plugin refused; the running one stays", "reason", err)
	default:
		for _, change := range changes {
			r.log.Info("plugin swapped", "now", change)
		}
		for _, warning := range problems {
			r.log.Warn(warning.Error())
		}
	}
}

// close frees the chains that no task has taken.
func (r *running) close() {
	for _, t := range r.tasks {
		t.Swap(nil)
	}
}
