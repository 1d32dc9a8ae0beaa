package supervisor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ferrule-connect/ferrule/host/internal/builds"
	"github.com/ferrule-connect/ferrule/host/internal/config"
	"github.com/ferrule-connect/ferrule/host/internal/pipeline"
	"github.com/ferrule-connect/ferrule/host/internal/rollout"
)

// pollInterval is how often a rollout that waits is looked at again.
const pollInterval = 250 * time.Millisecond

// use makes c the connector as it was last read.
func (s *supervisor) use(c *config.Connector) {
	s.connector, s.lastSeen = c, c.Resolved.Config
	s.accepted = nil
}

// follow makes the rollout agree with the config and the catalog, and the running tasks with the rollout.
// After any error but ctx's, the tasks cannot go on, and the caller stops them.
func (s *supervisor) follow(ctx context.Context) error {
	err := s.recordVerdict(ctx)
	var p *planner
	if err == nil {
		p, err = s.advance(ctx)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil && !rollout.IsNotReady(err) {
		return err
	}
	r := s.run
	if r.gate.isClosing() && r.held == "" && r.waiting == nil {
		r.waiting = err
	}
	s.retryAfter(errors.Join(err, r.waiting, s.recordPasses(ctx)))
	if p != nil {
		s.noteRollout(p, err)
	}
	return nil
}

// retryAfter has the supervisor wake soon, if err says that something is not ready.
func (s *supervisor) retryAfter(err error) {
	if rollout.IsNotReady(err) {
		s.retry = time.After(pollInterval)
	}
}

// isConfigured reports whether the rollout has a slot for each stage of the config that this worker has.
func (s *supervisor) isConfigured(p *planner) bool {
	_, isComplete := p.slots(p.current)
	return isComplete && p.current.Revision == s.order.Revision
}

// advance takes the rollout's next steps. Before each, it gives the running tasks what the rollout names.
// It returns a planner for the latest state, also with an error.
func (s *supervisor) advance(ctx context.Context) (*planner, error) {
	s.prepared = nil
	for {
		p := s.set.newPlanner(ctx, s.connector, s.order.Revision, s.set.Builds.State(), s.set.Builds.Polling())
		if s.run != nil {
			p.rotations = s.run.rotations
			if err := s.obey(ctx, p); err != nil {
				return p, err
			}
		}
		if len(p.unserved) > 0 {
			return p, p.verdict(p.bind(ctx, p.current))
		}
		next, err := p.current.Next(p.catalog, p.config, time.Now(), func(proposed rollout.Connector) error { return s.judge(ctx, p, proposed) })
		if ctx.Err() != nil {
			return p, ctx.Err()
		}
		if next.Is(p.current) {
			return p, err
		}
		err = s.set.Builds.Replace(ctx, s.name, s.order.Revision, p.current, next)
		hasLostRace := errors.Is(err, builds.ErrOutdated) && !s.set.Cluster.Rollout(s.name).Is(p.current)
		if err != nil && !hasLostRace {
			return p, notRecorded(err)
		}
	}
}

func notRecorded(err error) error {
	return &rollout.NotReadyError{Reason: fmt.Sprintf("which builds are to serve cannot be stored yet: %v", err), IsBrief: errors.Is(err, builds.ErrOutdated)}
}

// maxAccepted is more than one rollout proposes at a time.
const maxAccepted = 16

// judge is the [rollout.Check] of a supervisor. It lets a new build serve only once every worker that runs the
// connector is ready for it. So no task has to wait, and a worker that cannot get the build stops no records.
func (s *supervisor) judge(ctx context.Context, p *planner, proposed rollout.Connector) error {
	// Starting the plugins takes time, and a rollout that waits for other workers asks again and again.
	if !slices.ContainsFunc(s.accepted, func(accepted rollout.Connector) bool { return p.namesTheSame(accepted, proposed) }) {
		if err := p.verdict(p.check(ctx, proposed)); err != nil {
			return err
		}
		s.accepted = append(s.accepted[max(0, len(s.accepted)-maxAccepted):], proposed)
	}
	if p.current.Revision != s.order.Revision {
		return nil // The tasks of every worker wait for the new config anyway.
	}
	status, _ := s.set.Cluster.Status(s.name)
	var err error
	for _, slot := range proposed.Slots {
		build := slot.Serving.Build
		if before, exists := p.current.Slot(slot.Stage); !exists || before.Serving.Build == build {
			continue
		}
		if !slices.Contains(s.prepared, build.Hash) {
			s.prepared = append(s.prepared, build.Hash)
		}
		others := slices.DeleteFunc(status.Unprepared(build.Hash), func(worker string) bool { return worker == s.set.Cluster.Self().Name })
		if len(others) > 0 {
			err = &rollout.NotReadyError{Reason: fmt.Sprintf("%v is not ready on %s", build, strings.Join(others, ", "))}
		}
	}
	return err
}

// obey gives the running tasks the program that the rollout names, or makes them wait.
func (s *supervisor) obey(ctx context.Context, p *planner) error {
	r, state := s.run, p.current
	r.held, r.waiting = state.Held(), nil
	if r.held == "" && s.connector.Hold {
		r.held = r.failedRotation()
	}
	if !s.isConfigured(p) {
		r.held = ""
		r.gate.close()
		return nil
	}
	slots, _ := p.slots(state)
	if r.held != "" {
		r.gate.close()
		s.noteEvents(state)
		return nil
	}
	if !r.gate.isClosing() && r.gate.epoch == state.Epoch {
		r.slots = slots
		r.endTrials()
		s.noteEvents(state)
		return nil
	}

	b := p.bind(ctx, state)
	err := p.verdict(b)
	var next trial
	if err == nil {
		next, err = s.newTrial(ctx, p, b.program, slots)
	}
	if err != nil {
		r.gate.close()
		if !rollout.IsNotReady(err) {
			return err
		}
		r.waiting = err // A newer build may still end the wait.
		return nil
	}
	r.program, r.slots, r.trial = b.program, slots, next
	old := r.gate
	defer old.close()
	r.gate = s.newGate(state.Epoch)
	s.gate.Store(r.gate)
	if err := s.install(); err != nil {
		return s.hidden(err)
	}
	s.accepted = nil
	s.noteEvents(state)
	return nil
}

// install gives every running task new instances of the run's program. Each takes them before its next batch.
func (s *supervisor) install() error {
	slots := s.runningSlots()
	processors := make([]pipeline.Processor, 0, len(slots))
	for _, t := range slots {
		processor, err := s.run.newProcessor(t.stats)
		if err != nil {
			for _, started := range processors {
				started.Close()
			}
			return err
		}
		processors = append(processors, processor)
	}
	for i, t := range slots {
		t.task.Swap(processors[i])
	}
	return nil
}
