package supervisor

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrule-connect/ferrule/host/internal/cluster"
	"github.com/ferrule-connect/ferrule/host/internal/config"
	"github.com/ferrule-connect/ferrule/host/internal/rollout"
	"github.com/ferrule-connect/ferrule/host/internal/sample"
	"github.com/ferrule-connect/ferrule/host/internal/task"
	"github.com/ferrule-connect/ferrule/host/internal/tick"
	"github.com/ferrule-connect/ferrule/host/internal/watchdog"
)

// An order is the work that the cluster has assigned to a supervisor.
type order struct {
	cluster.Work
	deleted bool
}

// A supervisor runs this worker's share of one connector.
type supervisor struct {
	set  *Set
	name string
	log  hclog.Logger

	changed tick.Signal
	gate    atomic.Pointer[gate] // the run's
	recent  sample.Recent        // a source's latest inputs, which outlast the failure of its tasks

	// Only the goroutine that runs serve uses these fields.
	order         order // the last order that it has acted on
	slots         []*slot
	connector     *config.Connector // as it was last read
	observed      *config.Connector // what the watchdog goes by; read even while the connector is paused
	lastSeen      map[string]string // the config as the providers last filled it in
	nextReload    time.Time         // when the providers are asked again
	run           *run              // nil while no task runs
	failure       error             // why it could not start
	missing       error             // the plugin that it waits for
	awaitsArrival bool              // whether a stage's type had no build at all
	renewing      *config.Connector // whose offsets are being renewed
	stopRenewing  func()

	// So does it these, which are about the connector's rollout.
	seen          rollout.Connector   // the state whose events have been noted
	accepted      []rollout.Connector // proposed states that the plugins have accepted
	prepared      []string            // the hashes of the new builds among them
	retry         <-chan time.Time    // set while the rollout waits for something that sends no signal
	pendingSince  time.Time
	plugins       []cluster.Plugin
	reloads       []cluster.Reload
	noticeSources []string
	warned        map[string]bool

	mu        sync.Mutex
	wanted    order
	announced rollout.Connector       // the rollout as the cluster last passed it
	taken     []int                   // the tasks that serve may be running
	interrupt context.CancelFunc      // ends a start, which may be waiting out an outage
	abandon   context.CancelCauseFunc // ends the run
	view      view
}

func newSupervisor(set *Set, name string) *supervisor {
	s := &supervisor{
		set: set, name: name, changed: make(tick.Signal, 1),
		interrupt: func() {}, abandon: func(error) {}, stopRenewing: func() {},
	}
	hideSecrets := func(err error) error { return hide(s.currentView().connector, err) }
	s.log = set.Levels.HidingLogger(hideSecrets).With("connector", name)
	return s
}

func (s *supervisor) assign(next order, state rollout.Connector, cutOff bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if cutOff {
		s.abandon(task.ErrCutOff) // serve may be busy, and this cannot wait.
	}
	if !reflect.DeepEqual(next, s.wanted) {
		s.wanted = next
		s.interrupt()
		s.changed.Send()
	}
	if !state.Is(s.announced) {
		s.announced = state
		s.gate.Load().noteEpoch(state.Epoch)
		s.changed.Send()
	}
}

func (s *supervisor) held() []int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.wanted.IDs, s.taken))))
}

// takeOrder returns the latest order, and a context that the next order cancels.
func (s *supervisor) takeOrder() (order, context.Context) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.interrupt()
	var ctx context.Context
	ctx, s.interrupt = context.WithCancel(s.set.ctx)
	s.taken = slices.Concat(s.taken, s.wanted.IDs)
	return s.wanted, ctx
}

// serve returns when the worker stops, or the connector is deleted.
func (s *supervisor) serve() {
	stopWatching := tick.Go(s.set.ctx, func(ctx context.Context) { watchdog.Run(ctx, s.set.Config, s.log, s.watched) })
	defer stopWatching()
	defer func() { s.stopRenewing() }()
	defer func() { s.stop(s.slots) }()
	for s.set.ctx.Err() == nil {
		next, ctx := s.takeOrder()
		s.applyOrder(ctx, next)
		s.followOrStop(ctx)
		s.startIdleTasks(ctx)
		s.keepOffsets()
		s.publish()
		if next.deleted {
			s.forget()
			if s.set.retire(s) {
				return
			}
		}
		s.wait()
	}
}

// followOrStop keeps a run up to date with the rollout. If that fails it stops the tasks, and their next start reports why.
func (s *supervisor) followOrStop(ctx context.Context) {
	if s.run == nil {
		return
	}
	if err := s.follow(ctx); err != nil && ctx.Err() == nil {
		s.log.Warn("the tasks cannot swap their plugins, so they are restarted", "reason", err)
		s.stop(s.slots)
	}
}

// applyOrder stops the tasks that the order ends, and makes a slot ready for each task that it asks for.
func (s *supervisor) applyOrder(ctx context.Context, next order) {
	last := s.order
	isReconfigured := next.Revision != last.Revision
	needsRestart := isReconfigured && (s.run == nil || !s.swapStages(next.Config))
	restartAll := needsRestart || next.Restarts != last.Restarts && s.run == nil && (s.failure != nil || s.missing != nil)
	stopAll := next.Target != cluster.Running || s.run != nil && s.run.ctx.Err() != nil
	gone := func(t *slot) bool { return !slices.Contains(next.IDs, t.id) }
	asked := func(t *slot) bool { return t.asked != next.TaskRestarts[t.id] }
	s.stop(slices.DeleteFunc(slices.Clone(s.slots), func(t *slot) bool { return !restartAll && !stopAll && !gone(t) && !asked(t) && !t.hasEnded() }))

	s.order = next
	s.slots = slices.DeleteFunc(s.slots, func(t *slot) bool {
		if gone(t) {
			s.set.metrics.RemoveTask(t.stats)
		}
		return gone(t)
	})
	for _, t := range s.slots {
		if asked(t) || !t.due.IsZero() && !t.due.After(time.Now()) {
			t.stats.Restarts.Add(1)
			t.clearFailure(asked(t))
		} else if restartAll || isReconfigured {
			t.clearFailure(true)
		}
		t.asked = next.TaskRestarts[t.id]
	}
	for _, id := range next.IDs {
		if !slices.ContainsFunc(s.slots, func(t *slot) bool { return t.id == id }) {
			log := s.log.With("task", id)
			s.slots = append(s.slots, &slot{id: id, log: log, asked: next.TaskRestarts[id], stats: s.set.metrics.AddTask(s.name, id, log)})
		}
	}
	if needsRestart {
		s.observed = nil
	}
	if needsRestart || len(s.slots) == 0 {
		s.recent.Clear()
	}
	if s.observed == nil && (len(s.slots) > 0 || next.RenewsOffsets) && next.Target != cluster.Running {
		s.observed = s.set.Config.ParseConnector(next.Config)
	}
	if restartAll || len(s.slots) == 0 {
		s.failure, s.missing, s.awaitsArrival = nil, nil, false
	}
	if len(s.slots) == 0 {
		s.seen = rollout.Connector{}
	}
	if s.run != nil && (next.Restarts != last.Restarts || !maps.Equal(next.TaskRestarts, last.TaskRestarts)) {
		s.reconfigure(ctx)
	}
}

// wait returns when there may be something to do.
func (s *supervisor) wait() {
	var reload, due <-chan time.Time
	if s.connector != nil && s.connector.Reload && len(s.slots) > 0 {
		reload = time.After(time.Until(s.nextReload))
	}
	if next := s.nextRestart(); !next.IsZero() {
		due = time.After(time.Until(next))
	}
	select {
	case <-s.set.ctx.Done():
	case <-s.changed:
	case <-due:
	case <-s.retry:
	case <-reload:
		s.nextReload = time.Now().Add(s.set.Config.ReloadInterval)
		s.reconfigure(s.set.ctx)
	}
	s.retry = nil
}

// resize tells the cluster that a provider's value has changed the number of tasks.
func (s *supervisor) resize(ctx context.Context) {
	errOutdated := errors.New("the connector has changed")
	err := s.set.Cluster.Update(ctx, s.name, func(d *cluster.Definition) (*cluster.Definition, error) {
		if d == nil || d.Revision != s.order.Revision {
			return nil, errOutdated
		}
		d.MaxTasks = s.connector.Tasks
		return d, nil
	})
	if err != nil && ctx.Err() == nil && !errors.Is(err, errOutdated) {
		s.log.Warn("the number of tasks stays as it was", "error", err)
	}
}

// forget drops what is kept of a deleted connector, so that the next connector of its name takes the deployed builds.
func (s *supervisor) forget() {
	s.connector, s.plugins, s.reloads = nil, nil, nil
	s.set.metrics.RemoveConnector(s.name)
	s.set.Builds.Forget(s.name)
}
