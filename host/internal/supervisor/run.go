package supervisor

import (
	"cmp"
	"context"

	"github.com/ferrule-connect/ferrule/host/internal/cluster"
	"github.com/ferrule-connect/ferrule/host/internal/keeper"
	"github.com/ferrule-connect/ferrule/host/internal/metrics"
	"github.com/ferrule-connect/ferrule/host/internal/pipeline"
	"github.com/ferrule-connect/ferrule/host/internal/task"
)

// A run lasts from reading a connector's config until none of its tasks runs.
type run struct {
	ctx     context.Context
	program *pipeline.Program // the one that the tasks were last given
	trial   *pipeline.Trial   // the program's trial, until it passes or is rolled back
	holding bool              // the trial has failed, and the tasks wait for another build
	notices map[string]string // what each task shows in its status, by source
}

func (r *run) showNotices(stats *metrics.Task) {
	for source, message := range r.notices {
		if message == "" {
			stats.ClearNotice(source)
		} else {
			stats.Notice(source, message)
		}
	}
}

// begin starts a run, unless the config is refused or a plugin is missing. It reports outages in stats while it waits.
func (s *supervisor) begin(ctx context.Context, stats *metrics.Task) error {
	if s.keeper == nil {
		k, err := keeper.Open(s.set.Config.StateDir, s.name, s.set.Plugins, s.set.Config.Query, s.log)
		if err != nil {
			return err
		}
		s.keeper = k
	}
	c, problems, missing := s.set.parse(ctx, s.order.Config, s.keeper)
	for _, t := range s.slots {
		t.stats.RewriteError(s.hidden) // The last error may quote a secret that the new config no longer has.
	}
	s.connector, s.observed = c, c
	s.lastSeen = c.Resolved.Config
	refusal := problems.Err()
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case refusal != nil && s.missing == nil:
		return refusal
	case refusal != nil:
		s.log.Error("the plugin that has arrived is refused", "reason", refusal)
	case missing != nil:
		s.log.Warn("waiting for a plugin")
	}
	s.missing = cmp.Or(refusal, missing)
	if s.missing == nil {
		return s.launch(ctx, stats)
	}
	return nil
}

func (s *supervisor) launch(ctx context.Context, stats *metrics.Task) error {
	c := s.connector
	s.failure = nil
	if c.Tasks != s.order.MaxTasks {
		s.resize(ctx)
	}
	s.publish()
	notices, err := task.Begin(ctx, s.set.Config, c, stats.Outages, s.log)
	if err != nil || ctx.Err() != nil {
		return err
	}

	s.run = &run{notices: notices}
	s.mu.Lock()
	s.run.ctx, s.abandon = context.WithCancelCause(s.set.ctx)
	s.mu.Unlock()
	s.serveWith(c.Program)
	s.log.Info("connector started", "tasks", len(s.slots))
	return nil
}

func (s *supervisor) end() {
	s.endTrial()
	s.mu.Lock()
	s.abandon(nil)
	s.mu.Unlock()
	s.run = nil
	s.log.Info("connector stopped")
}

// serveWith stores the program that is about to serve, and opens its trial. Storing it first means that a kill cannot bring back the old one.
func (s *supervisor) serveWith(program *pipeline.Program) {
	r := s.run
	s.keeper.Serve(program)
	r.program, r.trial, r.holding = program, nil, false
	if good, problems := program.Spec.Bind(r.ctx, s.keeper.LastGood); s.connector.TrialRecords > 0 && problems.Err() == nil && len(program.Changes(good)) > 0 {
		r.trial = pipeline.NewTrial(good, s.connector.TrialRecords, s.connector.Hold)
	} else if r.ctx.Err() == nil {
		s.keeper.Approve()
	}
}

// install gives every running task a chain of the program. If it fails, every task keeps its old chain.
func (s *supervisor) install(program *pipeline.Program) error {
	slots := s.runningSlots()
	chains := make([]*pipeline.Chain, 0, len(slots))
	for _, t := range slots {
		chain, err := program.Start(s.run.ctx, t.stats)
		if err != nil {
			for _, started := range chains {
				started.Close()
			}
			return err
		}
		chains = append(chains, chain)
	}
	s.serveWith(program)
	for i, t := range slots {
		t.task.Swap(s.run.trial.Wrap(chains[i]))
	}
	return nil
}

// verdict returns a channel that is closed when the trial has a verdict to act on.
func (r *run) verdict() <-chan struct{} {
	if r == nil || r.trial == nil || r.holding {
		return nil
	}
	return r.trial.Over()
}

// endTrial acts on the trial's verdict, if there is one. The tasks have acted on it already.
func (s *supervisor) endTrial() {
	r := s.run
	select {
	case <-r.verdict():
	default:
		return
	}
	switch failure := r.trial.Failure(); {
	case failure == nil:
		s.keeper.Approve()
		s.recordReloads(cluster.Passed, r.program, r.trial.Good, nil)
		s.log.Info("the new plugin has passed its trial")
		r.trial = nil
	case s.connector.Hold:
		s.recordReloads(cluster.Held, r.program, r.trial.Good, failure)
		s.log.Error("the new plugin crashes; holding, with nothing committed, until another arrives", "reason", failure)
		r.holding = true
	default:
		s.keeper.RollBack(s.hidden(failure))
		s.recordReloads(cluster.RolledBack, r.program, r.trial.Good, failure)
		s.log.Error("the new plugin crashes; rolled back to the last good one", "reason", failure)
		r.program, r.trial = r.trial.Good, nil
	}
}

// reload moves the connector to the plugins that have arrived, if they take its settings.
func (s *supervisor) reload() {
	s.endTrial()
	ctx, old := s.run.ctx, s.run.program
	next, problems := old.Spec.Bind(ctx, s.keeper.Choose)
	changes := next.Changes(old)
	if problems.Err() == nil && len(changes) == 0 {
		s.keeper.Serve(old) // The keeper notes any new file that the serving build outranks.
		return
	}
	problems = s.connector.Report(append(problems, next.Check(ctx)...))
	err := problems.Err()
	if err == nil {
		err = s.hidden(s.install(next))
	}
	switch {
	case ctx.Err() != nil:
	case err != nil:
		s.keeper.Refuse(next, err)
		s.recordReloads(cluster.Refused, next, old, err)
		s.log.Error("new plugin refused; the running one stays", "reason", err)
	default:
		s.recordReloads(cluster.Swapped, next, old, nil)
		for _, change := range changes {
			s.log.Info("plugin swapped", "now", change)
		}
		for _, warning := range problems {
			s.log.Warn(warning.Error())
		}
	}
}
