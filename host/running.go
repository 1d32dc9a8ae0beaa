package host

import (
	"context"
	"slices"
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrule-connect/ferrule/host/internal/config"
	"github.com/ferrule-connect/ferrule/host/internal/keeper"
	"github.com/ferrule-connect/ferrule/host/internal/offsetfile"
	"github.com/ferrule-connect/ferrule/host/internal/pipeline"
	"github.com/ferrule-connect/ferrule/host/internal/task"
)

// running is one run of a connector's tasks.
type running struct {
	log       hclog.Logger
	tasks     []*task.Task
	connector *config.Connector
	keeper    *keeper.Keeper
	program   *pipeline.Program // the one that the tasks were last given
	trial     *task.Trial       // of that program, until its verdict is acted on

	stop context.CancelFunc
	done chan struct{} // closed when every task has ended
	errs []error       // by task; read them once done is closed
}

func startTasks(ctx context.Context, w *config.Worker, c *config.Connector, k *keeper.Keeper, store *offsetfile.Store, log hclog.Logger) (*running, error) {
	if err := task.Begin(ctx, w, c, log); err != nil {
		return nil, err
	}
	r := &running{log: log, connector: c, keeper: k, done: make(chan struct{}), errs: make([]error, c.Tasks)}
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
	r.conclude()
	for _, t := range r.tasks {
		t.Swap(nil, nil) // It may hold a chain that it never took.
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

	// What is about to serve is stored first, so that a kill cannot bring back what served before it.
	r.keeper.Serve(program)
	r.program, r.trial = program, nil
	if good, problems := program.Bind(ctx, r.keeper.LastGood); r.connector.TrialRecords > 0 && problems.Err() == nil && len(program.Changes(good)) > 0 {
		r.trial = task.NewTrial(good, r.connector.TrialRecords, r.connector.Hold)
	} else {
		r.keeper.Approve()
	}
	for i, t := range r.tasks {
		t.Swap(chains[i], r.trial)
	}
	return nil
}

// verdict is closed when there is one to act on.
func (r *running) verdict() <-chan struct{} {
	if r.trial == nil {
		return nil
	}
	return r.trial.Over()
}

// conclude acts on the trial's verdict, if there is one. The tasks have acted on it already.
func (r *running) conclude() {
	select {
	case <-r.verdict():
	default:
		return
	}
	switch failure := r.trial.Failure(); {
	case failure == nil:
		r.keeper.Approve()
		r.log.Info("the new plugin has passed its trial")
	case r.connector.Hold:
		r.log.Error("the new plugin crashes; holding, with nothing committed, until another arrives", "reason", failure)
	default:
		r.program = r.trial.Good
		r.keeper.RollBack(failure)
		r.log.Error("the new plugin crashes; rolled back to the last good one", "reason", failure)
	}
	r.trial = nil
}

// reload moves the connector to the plugins that have arrived, if they take its settings.
func (r *running) reload(ctx context.Context) {
	r.conclude()
	next, problems := r.program.Bind(ctx, r.keeper.Choose)
	changes := next.Changes(r.program)
	if problems.Err() == nil && len(changes) == 0 {
		r.keeper.Serve(r.program) // There may be more files that it outranks.
		return
	}
	problems = r.connector.Resolved.Report(append(problems, next.Check(ctx)...))
	err := problems.Err()
	if err == nil {
		err = r.install(ctx, next)
	}
	switch {
	case ctx.Err() != nil:
	case err != nil:
		r.keeper.Refuse(next, err)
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
