package supervisor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrule-connect/ferrule/host/internal/cluster"
	"github.com/ferrule-connect/ferrule/host/internal/config"
	"github.com/ferrule-connect/ferrule/host/internal/metrics"
	"github.com/ferrule-connect/ferrule/host/internal/task"
)

// A slot holds one of this worker's tasks, and outlasts the task's restarts.
type slot struct {
	id    int
	log   hclog.Logger
	stats *metrics.Task
	asked int // the count of requests to restart it that it has acted on

	task    *task.Task // nil unless it has been started, and not yet waited for
	cancel  context.CancelFunc
	ended   chan error
	started time.Time

	failure error
	due     time.Time     // when the policy restarts it, or zero
	delay   time.Duration // its last wait before a restart
}

func (t *slot) hasEnded() bool { return t.task != nil && len(t.ended) > 0 }

// clearFailure lets a task start again. If resetDelay is true, its next failure is followed by the shortest wait.
func (t *slot) clearFailure(resetDelay bool) {
	t.failure = nil
	t.due = time.Time{}
	if resetDelay {
		t.delay = 0
	}
}

func (t *slot) fail(err error, policy config.RestartPolicy) {
	t.stats.Failed(err)
	t.failure = err
	if policy.Min == 0 {
		return
	}
	if time.Since(t.started) >= policy.Max {
		t.delay = 0
	}
	t.delay = min(max(2*t.delay, policy.Min), policy.Max)
	t.due = time.Now().Add(t.delay)
}

// startIdleTasks starts each assigned task that is not running. A newer assignment cancels ctx.
func (s *supervisor) startIdleTasks(ctx context.Context) {
	idle := slices.DeleteFunc(slices.Clone(s.slots), func(t *slot) bool { return t.task != nil || t.failure != nil })
	if len(idle) == 0 || s.order.Target != cluster.Running {
		return
	}
	for _, t := range idle {
		t.started = time.Now()
	}
	if s.run == nil {
		s.failure = s.begin(ctx, idle[0].stats)
		if s.run == nil {
			if s.failure != nil && ctx.Err() == nil {
				s.failAll(idle)
			} else {
				s.failure = nil
			}
			return
		}
	}
	for _, t := range idle {
		if ctx.Err() != nil {
			break // The worker may have been cut off just before the run began.
		}
		processor, err := s.run.newProcessor(t.stats)
		if err != nil {
			s.failTask(t, err)
			continue
		}
		s.run.showNotices(t.stats)
		running, ended := task.New(t.id, s.set.Config, s.connector, s.set.Cluster, t.stats, t.log), make(chan error, 1)
		running.Swap(processor)
		if s.set.Config.Preview && s.connector.Source != nil {
			running.KeepInputs(&s.recent)
		}
		var ctx context.Context
		ctx, t.cancel = context.WithCancel(s.run.ctx)
		t.task, t.ended = running, ended
		go func() {
			ended <- running.Run(ctx)
			s.changed.Send()
		}()
		t.log.Debug("task started")
	}
	s.stop(nil)
}

func (s *supervisor) failAll(slots []*slot) {
	s.failure = s.hidden(s.failure)
	s.log.Error("connector failed to start", "error", s.failure)
	for _, t := range slots {
		var policy config.RestartPolicy
		if s.connector != nil {
			policy = s.connector.Restart
		}
		t.fail(s.failure, policy)
	}
}

func (s *supervisor) failTask(t *slot, err error) {
	if t.task == nil && s.run.ctx.Err() != nil {
		s.changed.Send() // The start was interrupted, which is no failure.
		return
	}
	t.fail(s.hidden(err), s.connector.Restart)
	if t.due.IsZero() {
		t.log.Error("task failed", "error", t.failure)
	} else {
		t.log.Error("task failed", "error", t.failure, "restart_in", t.delay)
	}
}

// stop stops the tasks, which drain at the same time, and waits for them. The run ends with its last task.
func (s *supervisor) stop(slots []*slot) {
	for _, t := range slots {
		if t.task != nil {
			t.cancel()
		}
	}
	for _, t := range slots {
		if t.task != nil {
			if err := <-t.ended; err != nil {
				s.failTask(t, err)
			}
			t.task.Swap(nil) // It may hold a chain that it never took.
			t.task = nil
			t.stats.Ended()
			t.log.Debug("task stopped")
		}
	}
	if s.run != nil && len(s.runningSlots()) == 0 {
		s.end()
	}
}

func (s *supervisor) runningSlots() []*slot {
	return slices.DeleteFunc(slices.Clone(s.slots), func(t *slot) bool { return t.task == nil })
}

// nextRestart returns when the restart policy restarts the next task, or zero if it restarts none.
func (s *supervisor) nextRestart() (next time.Time) {
	for _, t := range s.slots {
		if !t.due.IsZero() && (next.IsZero() || t.due.Before(next)) {
			next = t.due
		}
	}
	return next
}

// errors returns the failures of the tasks. It is called once serve has returned.
func (s *supervisor) errors() (errs []error) {
	if s.failure != nil {
		return []error{fmt.Errorf("connector %q: %w", s.name, s.failure)}
	}
	for _, t := range s.slots {
		if t.failure != nil {
			errs = append(errs, fmt.Errorf("connector %q: %w", s.name, t.failure))
		}
	}
	return errs
}
