package host

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrule-connect/ferrule/host/internal/config"
	"github.com/ferrule-connect/ferrule/host/internal/offsetfile"
	"github.com/ferrule-connect/ferrule/host/internal/pipeline"
	"github.com/ferrule-connect/ferrule/host/internal/registry"
	"github.com/ferrule-connect/ferrule/host/internal/task"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

// running is one run of a connector's tasks.
type running struct {
	log     hclog.Logger
	tasks   []*task.Task
	program *pipeline.Program // the one that the tasks were last given

	stop context.CancelFunc
	done chan struct{} // closed when every task has ended
	errs []error       // by task; read them once done is closed
}

func startTasks(ctx context.Context, w *config.Worker, c *config.Connector, store *offsetfile.Store, log hclog.Logger) (*running, error) {
	if err := task.Begin(ctx, w, c, log); err != nil {
		return nil, err
	}
	r := &running{log: log, done: make(chan struct{}), errs: make([]error, c.Tasks)}
	for id := range c.Tasks {
		r.tasks = append(r.tasks, task.New(id, w, c, store, log))
	}
	if err := r.install(ctx, c.Program); err != nil {
		return nil, err
	}
	ctx, r.stop = context.WithCancel(ctx)
	log.Info("connector started", "tasks", c.Tasks)
	var tasks sync.WaitGroup
	for id, t := range r.tasks {
		tasks.Go(func() {
			if r.errs[id] = t.Run(ctx); r.errs[id] != nil {
				log.Error("task failed", "task", id, "error", r.errs[id])
			}
		})
	}
	go func() {
		defer close(r.done)
		tasks.Wait()
	}()
	return r, nil
}

// end stops the tasks, waits for them, and returns the error of each that failed.
func (r *running) end() []error {
	r.stop()
	<-r.done
	for _, t := range r.tasks {
		t.Swap(nil) // It may hold a chain that it never took.
	}
	r.log.Info("connector stopped")
	return slices.DeleteFunc(r.errs, func(err error) bool { return err == nil })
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

// noFallback keeps each stage on the plugin that it has, unless one has arrived since.
// A masking step must not vanish, or fall back to other code, because a file was deleted.
func (r *running) noFallback(lookup pipeline.Lookup) pipeline.Lookup {
	return func(ctx context.Context, s *pipeline.Stage) (registry.Plugin, error) {
		current, inUse := r.program.Serving(s.Role, s.Type)
		found, err := lookup(ctx, s)
		if !inUse || err == nil && found.Arrival >= current.Arrival {
			return found, err
		}
		if err == nil {
			err = errors.New("its file is gone or no longer serves this type")
		}
		r.log.Warn("keeping the plugin in use until a new one arrives", "stage", s.String(), "plugin", current.Module.String(), "reason", err)
		return current, nil
	}
}

// reload moves the connector to the plugins that have arrived, if they take its settings.
func (r *running) reload(ctx context.Context, lookup pipeline.Lookup, report func(settings.Problems) settings.Problems) {
	next, problems := r.program.Bind(ctx, r.noFallback(lookup))
	changes := next.Changes(r.program)
	if problems.Err() == nil && len(changes) == 0 {
		return
	}
	problems = report(append(problems, next.Check(ctx)...))
	err := problems.Err()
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
