// Package task runs one task of a connector. Every kind of connector goes through its one loop:
//
//	Input.Read -> Batch -> Processor.Process -> error policy -> Delivery.Deliver -> Input.Commit
package task

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/host/internal/cluster"
	"github.com/ferrule-connect/ferrule/host/internal/config"
	"github.com/ferrule-connect/ferrule/host/internal/delivery"
	"github.com/ferrule-connect/ferrule/host/internal/input"
	"github.com/ferrule-connect/ferrule/host/internal/memory"
	"github.com/ferrule-connect/ferrule/host/internal/metrics"
	"github.com/ferrule-connect/ferrule/host/internal/pipeline"
	"github.com/ferrule-connect/ferrule/host/internal/sample"
	"github.com/ferrule-connect/ferrule/host/internal/tick"
)

// ErrCutOff is a cause for the end of a context. It stops a task without draining, because another worker may be running it already.
var ErrCutOff = errors.New("the worker is cut off")

// errStopping ends a batch early.
var errStopping = errors.New("the task is stopping")

// A Task is one share of a connector's work.
type Task struct {
	self      connector.Task
	worker    *config.Worker
	connector *config.Connector
	cluster   *cluster.Cluster
	stats     *metrics.Task
	tracker   *delivery.Tracker
	next      chan pipeline.Processor // takes over before the next batch
	recent    *sample.Recent          // nil unless a source's inputs are kept for previews

	// These belong to Run.
	processor pipeline.Processor
	preparer  Preparer
	policy    *policy
	input     input.Input
	delivery  delivery.Delivery
	activity  memory.Activity

	// newest is the connector's own plugin in the processor that was handed over last.
	newest atomic.Pointer[pipeline.Plugin]

	read    atomic.Int64 // records, with transactions' markers
	opened  atomic.Bool  // whether input is set
	stop    context.CancelFunc
	failing sync.Once
	failure error
}

// New returns a task. Give it a processor with [Task.Swap] before it runs.
func New(id int, w *config.Worker, c *config.Connector, home *cluster.Cluster, stats *metrics.Task, log hclog.Logger) *Task {
	maxPending := w.MaxPending
	if c.Sink != nil {
		maxPending = cmp.Or(c.Sink.Plan().Budget, maxPending)
	}
	notice := func(source, message string) { stats.Notice(source, message) }
	t := &Task{
		self:   connector.Task{ID: id, Count: c.Tasks, Log: log, Retrying: stats.Outages.Retrying, Notice: notice},
		worker: w, connector: c, cluster: home, stats: stats,
		tracker:  delivery.NewTracker(func() int { return min(w.Memory.Crowded(maxPending, time.Now()), w.Memory.Share().Pending) }),
		next:     make(chan pipeline.Processor, 1),
		preparer: Preparer{Connector: c},
	}
	t.self.Plugins = plugins{t}
	return t
}

// KeepInputs makes a source's task add what it reads to recent. Call it before the task runs.
func (t *Task) KeepInputs(recent *sample.Recent) { t.recent = recent }

// Swap hands the task a processor, which takes over before the next batch.
// With nil, it only frees one that the task has not taken. One goroutine calls it.
func (t *Task) Swap(next pipeline.Processor) {
	select {
	case unused := <-t.next:
		unused.Close()
	default:
	}
	if next != nil {
		plugin, _ := next.Plugin() // It is the newest even if it is held.
		t.newest.Store(plugin)
		t.next <- next
	}
}

// Progress returns how many records the task has read and finished, and how far its partitions are delivered. Any goroutine may call it.
func (t *Task) Progress() (read, finished int64, delivered kadm.Offsets) {
	if t.opened.Load() {
		delivered = t.input.Delivered()
	}
	return t.read.Load(), t.tracker.Finished(), delivered
}

// Refresh has a sink look for new partitions. Any goroutine may call it.
func (t *Task) Refresh() {
	if t.opened.Load() {
		t.input.Refresh()
	}
}

// Run works until ctx ends, which is no error, or until the task fails. Either way it drains and commits first.
// It also returns nil when the task is to be started again, because the plugin that has made its pending requests is replaced.
func (t *Task) Run(ctx context.Context) error {
	defer t.worker.Memory.AddTask()()
	t.processor = <-t.next
	defer func() { t.processor.Close() }()
	err := t.work(ctx)
	if !errors.Is(err, connector.ErrPluginReplaced) {
		return err
	}
	// The end of the task must not come before the supervisor has stored the trial's verdict.
	if _, err := t.self.Plugins.Current(ctx); err == nil {
		t.self.Log.Info("the task starts again from its last commit, so that the new plugin makes its pending requests")
	}
	return nil
}

func (t *Task) work(ctx context.Context) error {
	ctx, t.stop = context.WithCancel(ctx)
	defer t.stop()

	if err := t.open(ctx); err != nil {
		t.failUnlessStopped(ctx, err)
	} else {
		t.loop(ctx)
	}
	return t.finalFailure()
}

// finalFailure returns why the task has failed, or nil. It is for a task that has ended, since it keeps later failures out.
func (t *Task) finalFailure() error {
	t.fail(nil) // This waits for a failure that another goroutine is reporting.
	return t.failure
}

func (t *Task) loop(ctx context.Context) {
	var committer sync.WaitGroup
	committer.Go(func() { tick.Every(ctx, t.worker.CommitInterval, t.input.Commit) })
	for ctx.Err() == nil {
		t.failUnlessStopped(ctx, t.step(ctx))
	}
	committer.Wait()
	t.input.Close()
	t.delivery.Close()
	t.policy.logCount()
}

// step takes one batch from the input to the delivery.
func (t *Task) step(ctx context.Context) error {
	t.tracker.WaitForRoom(ctx)
	batch, err := t.input.Read(ctx)
	if err != nil || batch == nil {
		return err
	}
	t.read.Add(int64(len(batch.Records)))
	t.worker.Memory.NoteBusy(&t.activity, batch.ReadAt)
	if t.recent != nil {
		t.recent.Add(batch.Records)
	}
	if batch.Rewound {
		t.processor.Restart()
	}
	items := t.preparer.items(batch, t.stats)
	defer t.preparer.forget()

	done := 0
	emit := func(outcomes []pipeline.Outcome) error {
		part := batch.Part(done, done+len(outcomes))
		done += len(outcomes)
		t.deliver(part, outcomes)
		if done == len(items) {
			return nil
		}
		t.tracker.WaitForRoom(ctx)
		if ctx.Err() != nil {
			return errStopping
		}
		return nil
	}
	for held := false; ; held = true {
		if err := t.takeNewest(ctx, held); err != nil {
			return err
		}
		if err := t.processor.Process(ctx, items[done:], emit); !errors.Is(err, pipeline.ErrHeld) {
			return err
		}
	}
}

// takeNewest replaces the processor if another has been handed over. It waits for one if the current one is held.
func (t *Task) takeNewest(ctx context.Context, held bool) error {
	if !held && len(t.next) == 0 {
		return nil
	}
	select {
	case next := <-t.next:
		t.processor.Close()
		t.processor = next
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// deliver applies the error policy to the outcomes, and hands the batch over. It leaves out what follows a record that ends the task.
func (t *Task) deliver(batch *delivery.Batch, outcomes []pipeline.Outcome) {
	settleEarly := t.connector.Source != nil && t.connector.Source.Plan().SettleEarly
	var dropped int64
	for i := range outcomes {
		r, o := &batch.Records[i], &outcomes[i]
		if err := t.preparer.messages(batch, r, o); err != nil {
			t.policy.apply(r, err)
		} else if len(o.Results) == 0 && !isMarker(r) {
			dropped++
		}
		if r.Fatal {
			clear(batch.Records[i+1:])
			batch.Records = batch.Records[:i+1]
			break
		}
		if settleEarly && !r.Failed {
			t.input.Settle(r)
		}
	}
	t.stats.Dropped.Add(dropped)
	if t.connector.Source != nil {
		noteTopics(t.stats, batch.Messages)
	}
	t.delivery.Deliver(batch)
}

// fail ends the task, and keeps the first reason that it is given.
func (t *Task) fail(err error) {
	t.failing.Do(func() { t.failure = err })
	t.stop()
}

// failUnlessStopped ignores an error that comes after the task was told to stop, or after it has failed.
func (t *Task) failUnlessStopped(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil {
		t.fail(err)
	}
}

// grace returns how long pending records may take to finish.
func (t *Task) grace(ctx context.Context) time.Duration {
	if errors.Is(context.Cause(ctx), ErrCutOff) {
		return 0
	}
	return t.worker.DrainTimeout
}
