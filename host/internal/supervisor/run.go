package supervisor

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"time"

	"github.com/ferrule-connect/ferrule/host/internal/metrics"
	"github.com/ferrule-connect/ferrule/host/internal/outage"
	"github.com/ferrule-connect/ferrule/host/internal/pipeline"
	"github.com/ferrule-connect/ferrule/host/internal/rollout"
	"github.com/ferrule-connect/ferrule/host/internal/task"
)

// A run lasts from reading a connector's config until none of its tasks runs.
type run struct {
	ctx     context.Context
	notices map[string]string // what each task shows in its status, by source

	// These describe what the tasks were last given.
	program *pipeline.Program
	slots   map[*pipeline.Stage]rollout.Slot
	gate    *gate // once it is closing, they must be given a program again
	trial   trial
	// held is the crash for which the tasks wait, and waiting is any other reason why they do.
	held    string
	waiting error
	// rotations are the stages whose values from config providers have changed, by name.
	rotations map[string]*rotation
}

func (r *run) showNotices(stats *metrics.Task) {
	for source, message := range r.notices {
		showNotice(stats, source, message)
	}
}

func showNotice(stats *metrics.Task, source, message string) {
	if message == "" {
		stats.ClearNotice(source)
	} else {
		stats.Notice(source, message)
	}
}

// begin starts a run, unless the config is refused or a plugin is missing. It reports outages in stats while it waits.
func (s *supervisor) begin(ctx context.Context, stats *metrics.Task) error {
	c := s.set.Config.ParseConnector(s.order.Config)
	for _, t := range s.slots {
		t.stats.RewriteError(s.hidden) // The last error may quote a secret that the new config no longer has.
	}
	s.use(c)
	s.observed = c
	if err := c.Err(); err != nil {
		return err
	}
	s.failure = nil
	s.publish()

	p, err := s.prepare(ctx, stats)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err == nil:
		s.missing, s.awaitsArrival = nil, false
		return s.launch(ctx, p, stats)
	}
	notReady, isNotReady := errors.AsType[*rollout.NotReadyError](err)
	_, isMissing := errors.AsType[*missingError](err)
	if !isNotReady && !isMissing && !s.awaitsArrival {
		s.missing = nil
		return err
	}
	isNews := s.missing == nil || s.missing.Error() != err.Error()
	switch {
	case !isNews:
	case isNotReady && notReady.IsBrief:
		s.log.Debug("waiting for a plugin", "reason", err)
	case isNotReady || isMissing:
		s.log.Warn("waiting for a plugin", "reason", err)
	default:
		s.log.Error("the plugin that has arrived is refused", "reason", err)
	}
	s.missing, s.awaitsArrival = err, s.awaitsArrival || isMissing
	s.retryAfter(err)
	return nil
}

// A missingError says that a stage's type has no build yet.
type missingError struct{ error }

// prepare brings the connector's rollout up to date, and returns a planner for it once its program can run.
func (s *supervisor) prepare(ctx context.Context, stats *metrics.Task) (*planner, error) {
	err := stats.Outages.For(outage.Brokers).Retry(ctx, func() error { return s.set.Builds.Prepare(ctx, s.connector) })
	if err != nil {
		return nil, err
	}
	if s.seen.Generation == 0 {
		s.seen = s.set.Cluster.Rollout(s.name)
	}
	p, err := s.advance(ctx)
	// The build that serves may start while a new one waits for other workers, but not while that is only being compiled.
	notReady, isNotReady := errors.AsType[*rollout.NotReadyError](err)
	if isNotReady && (notReady.IsBrief || !s.isConfigured(p)) {
		return nil, err
	}
	s.retryAfter(err)
	state, configureErr := p.current.Configure(p.catalog, p.config, time.Now())
	if configureErr != nil {
		return nil, configureErr
	}
	b := p.bind(ctx, state)
	if b.notReady != nil {
		return nil, b.notReady
	}
	if !s.isConfigured(p) {
		b = p.check(ctx, state)
	}
	problems, missing := s.set.problemsOf(s.connector, b)
	switch {
	case problems.Err() != nil:
		return nil, problems.Err()
	case missing != nil:
		return nil, &missingError{missing}
	case !s.isConfigured(p):
		return nil, cmp.Or(err, errors.New("the connector's plugins could not be chosen"))
	default:
		return p, nil
	}
}

func (s *supervisor) launch(ctx context.Context, p *planner, stats *metrics.Task) error {
	c := s.connector
	if c.Tasks != s.order.MaxTasks {
		s.resize(ctx)
	}
	s.publish()
	notices, err := task.Begin(ctx, s.set.Config, c, stats.Outages, s.log)
	if err != nil || ctx.Err() != nil {
		return err
	}

	r := &run{notices: map[string]string{}, program: p.bind(ctx, p.current).program, gate: &gate{}, rotations: map[string]*rotation{}}
	maps.Copy(r.notices, notices)
	r.slots, _ = p.slots(p.current)
	r.gate.close()
	s.run = r
	s.mu.Lock()
	r.ctx, s.abandon = context.WithCancelCause(s.set.ctx)
	s.mu.Unlock()
	// Waiting out an outage may have taken long, so the rollout is read again.
	if err := s.follow(ctx); err != nil {
		s.end()
		return err
	}
	s.log.Info("connector started", "tasks", len(s.slots))
	return nil
}

func (s *supervisor) end() {
	s.mu.Lock()
	s.abandon(nil)
	s.mu.Unlock()
	// The status of failed tasks still lists their plugins.
	s.plugins = withAccess(s.plugins, s.run.program, s.connector)
	s.run = nil
	s.gate.Store(nil)
	s.log.Info("connector stopped")
}

// newProcessor starts instances of the run's program for one task.
func (r *run) newProcessor(stats *metrics.Task) (pipeline.Processor, error) {
	chain, err := r.program.Start(r.ctx, stats)
	if err != nil {
		return nil, err
	}
	chain.Try(r.trial.shared)
	return gated{chain, r.gate}, nil
}
