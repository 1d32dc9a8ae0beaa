// Package cluster holds what workers agree on: which connectors there are, who runs which task, how each is doing, and
// how far sources have got. A standalone worker is a cluster of one, in memory. Otherwise Kafka is the only coordinator:
// its group protocol decides membership, compacted topics hold the rest, and workers never talk to each other.
package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/sync/errgroup"

	"github.com/ferrule-connect/ferrule/host/internal/tick"
)

// A Runner runs this worker's tasks. None of its methods waits for a task.
type Runner interface {
	// Assign passes every connector, with the tasks that this worker is to run. If cutOff is true, other workers may already run them.
	// It is also called when the rollouts have changed.
	Assign(work map[string]Work, cutOff bool)
	// Held returns, by connector, the tasks that are assigned to this worker or have not stopped yet.
	Held() map[string][]int
	// Report returns this worker's status for a connector, or false if it holds none of the connector's tasks.
	Report(connector string) (Report, bool)
	// TakeTopics returns, by connector, the topics that have been used since the last call.
	TakeTopics() map[string][]string
}

// Work is a connector, and those of its tasks that a worker is to run.
type Work struct {
	Definition
	IDs []int
	// RenewsOffsets says that the connector is stopped, and that this worker keeps its offsets from expiring.
	RenewsOffsets bool
}

// A Worker is one member of the cluster.
type Worker struct {
	ID   string `json:"id"`   // differs for each start
	Name string `json:"name"` // Connect's worker_id: the address of its REST API
}

// Options describe this worker.
type Options struct {
	Name   string
	Runner Runner
	Log    hclog.Logger
	// LogLevel, if set, is called for each [Cluster.SetLogLevel].
	LogLevel func(logger, level string)
	// Group is nil for a standalone worker, whose sources keep their offsets in OffsetFile, or else in StateDir.
	Group      *Group
	OffsetFile string
	StateDir   string
}

// A Cluster is one worker's view of the cluster. It is safe for concurrent use.
type Cluster struct {
	options           Options
	self              Worker
	configs, statuses *table
	offsets           offsetStore
	group             *member // nil when standalone

	ready                                     chan struct{} // closed once the tables are read, and may be written
	workChanged, reportsChanged, tasksChanged tick.Signal
	rolloutChanges                            chan rolloutChange

	mu   sync.Mutex
	plan plan // has no workers while this one is out of the group
}

// New returns a Cluster. It makes no connections until [Cluster.Run] is called.
func New(o Options) *Cluster {
	c := &Cluster{
		options: o, self: Worker{ID: rand.Text(), Name: o.Name}, ready: make(chan struct{}),
		workChanged: make(tick.Signal, 1), reportsChanged: make(tick.Signal, 1), tasksChanged: make(tick.Signal, 1),
		rolloutChanges: make(chan rolloutChange),
	}
	c.configs, c.statuses = newTable(c.workChanged.Send), newTable(func() {})
	if o.Group == nil {
		c.offsets = &fileOffsets{path: o.OffsetFile}
		if o.OffsetFile == "" {
			c.offsets = &stateOffsets{dir: o.StateDir, offsets: map[string]map[string]string{}}
		}
		return c
	}
	offsets := newTable(func() {})
	c.configs.topic = &topic{Group: o.Group, Topic: o.Group.Configs, log: o.Log}
	c.statuses.topic = &topic{Group: o.Group, Topic: o.Group.Statuses, log: o.Log}
	offsets.topic = &topic{Group: o.Group, Topic: o.Group.Offsets, log: o.Log}
	c.offsets = topicOffsets{offsets}
	c.group = &member{Cluster: c, Group: o.Group, tables: []*table{c.configs, c.statuses, offsets}}
	return c
}

// Run takes part in the cluster until ctx ends or a fatal error occurs. It then calls stop, which must end the tasks.
// It leaves the group only after that, so that no other worker starts the tasks before they have committed.
func (c *Cluster) Run(ctx context.Context, stop func()) error {
	defer c.offsets.close()
	defer stop()
	if c.group != nil {
		defer c.group.close()
		if err := c.group.open(ctx); err != nil {
			return unlessStopped(ctx, err)
		}
	}
	partsCtx, cancelParts := context.WithCancel(context.WithoutCancel(ctx))
	defer cancelParts()
	parts, partsCtx := errgroup.WithContext(partsCtx)
	if c.group != nil {
		c.group.start(partsCtx, parts)
	}
	parts.Go(func() error { c.share(partsCtx); return nil })
	parts.Go(func() error { c.writeRollouts(partsCtx); return nil })
	parts.Go(func() error { return c.dispatchWork(partsCtx) })
	select {
	case <-ctx.Done():
	case <-partsCtx.Done():
	}
	stop()
	cancelParts()
	return parts.Wait()
}

func unlessStopped(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		err = nil
	}
	return err
}

// dispatchWork gives the runner its work whenever the definitions or the plan change.
func (c *Cluster) dispatchWork(ctx context.Context) error {
	if c.group != nil {
		if err := c.group.load(ctx); err != nil {
			return unlessStopped(ctx, err)
		}
	}
	levels := under[logLevel](c.configs, loggerKey)
	c.assign()
	close(c.ready)
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-c.workChanged:
		}
		levels = c.followLogLevels(levels)
		c.assign()
	}
}

func (c *Cluster) assign() {
	c.mu.Lock()
	defer c.mu.Unlock()
	definitions := c.Definitions()
	if c.group == nil {
		c.plan = balance([]claim{{Worker: c.self}}, taskCounts(definitions))
	}
	leads := len(c.plan.Workers) > 0 && c.plan.Workers[0].ID == c.self.ID
	work := map[string]Work{}
	for name, d := range definitions {
		w := Work{Definition: d, RenewsOffsets: leads && d.Target == Stopped}
		for id := range d.Tasks() {
			if c.plan.owner(name, id).ID == c.self.ID {
				w.IDs = append(w.IDs, id)
			}
		}
		work[name] = w
	}
	c.options.Runner.Assign(work, len(c.plan.Workers) == 0)
	c.NoteChange()
}

// follow adopts a plan. It returns after the runner has its new work, so that the next claim includes this plan's tasks.
func (c *Cluster) follow(p plan) {
	c.mu.Lock()
	c.plan = p
	c.mu.Unlock()
	c.assign()
}

func (c *Cluster) currentPlan() plan {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.plan
}

// NoteChange tells the cluster that a task has changed its state. The runner calls it.
func (c *Cluster) NoteChange() {
	c.reportsChanged.Send()
	c.tasksChanged.Send()
}

// Ready is closed once the connectors are known. Until then, only [Cluster.Health] may be called.
func (c *Cluster) Ready() <-chan struct{} { return c.ready }

// Sync returns once this worker has read everything that any worker wrote before the call.
func (c *Cluster) Sync(ctx context.Context) error {
	return errors.Join(c.configs.sync(ctx), c.statuses.sync(ctx))
}

// ErrStarting is returned by [Cluster.Health] until the worker has read the connectors and joined the group.
var ErrStarting = errors.New("the worker is still starting")

// Health returns nil when the worker can run tasks and take requests.
func (c *Cluster) Health() error {
	select {
	case <-c.ready:
	default:
		return ErrStarting
	}
	if c.group != nil && len(c.currentPlan().Workers) == 0 {
		return c.group.cutOffReason()
	}
	return nil
}

// Self returns this worker.
func (c *Cluster) Self() Worker { return c.self }

// Workers returns all members, the leader first, or none while this one is out of the group.
func (c *Cluster) Workers() []Worker { return c.currentPlan().Workers }
