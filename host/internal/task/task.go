// Package task runs one task of a connector: it reads, takes each batch through
// the pipeline, hands the results to delivery, and commits what is safe.
package task

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/host/internal/cluster"
	"github.com/ferrule-connect/ferrule/host/internal/config"
	"github.com/ferrule-connect/ferrule/host/internal/metrics"
)

// A Task is one share of a connector's work.
type Task struct {
	connector.Task
	worker    *config.Worker
	connector *config.Connector
	cluster   *cluster.Cluster
	stats     *metrics.Task

	firstRead sync.Map // the offset, by partition

	preparer Preparer // belongs to Run
	release           // and so does this
	next     chan release

	stop    context.CancelFunc
	cutOff  func() bool
	failing sync.Once
	failure error
}

// New returns a task. Give it a chain with [Task.Swap] before it runs.
func New(id int, w *config.Worker, c *config.Connector, home *cluster.Cluster, stats *metrics.Task, log hclog.Logger) *Task {
	return &Task{
		Task:   connector.Task{ID: id, Log: log, Retrying: stats.Outages.Retrying},
		worker: w, connector: c, cluster: home, stats: stats, next: make(chan release, 1),
	}
}

// ErrCutOff is a cause for the end of a context that stops a task without draining: another worker may be running it already.
var ErrCutOff = errors.New("the worker is cut off")

// Run works until ctx ends, which is no error, or until the task fails. Either way it drains and commits first.
func (t *Task) Run(ctx context.Context) error {
	t.take(<-t.next)
	defer func() { t.chain.Close() }()
	ctx, t.stop = context.WithCancel(ctx)
	t.cutOff = func() bool { return errors.Is(context.Cause(ctx), ErrCutOff) }

	var err error
	switch {
	case t.connector.Source != nil:
		err = runSource(ctx, t)
	case t.connector.Sink.Plan().ExactlyOnce:
		err = (&transactor{batcher: batcher{Task: t}}).run(ctx)
	default:
		err = (&sink{batcher: batcher{Task: t}}).run(ctx)
	}
	if ctx.Err() != nil {
		err = nil // Either it was told to stop, or the reason is known.
	}
	t.fail(err)
	return t.failure
}

// fail ends the task, and keeps the first reason that it is given.
func (t *Task) fail(err error) {
	t.failing.Do(func() { t.failure = err })
	t.stop()
}

// grace is the time that work in hand gets to finish.
func (t *Task) grace() time.Duration {
	if t.cutOff() {
		return 0
	}
	return t.worker.DrainTimeout
}

// withGrace returns a context that outlasts ctx by that time.
func (t *Task) withGrace(ctx context.Context) (context.Context, context.CancelFunc) {
	working, end := context.WithCancel(context.WithoutCancel(ctx))
	forget := context.AfterFunc(ctx, func() { time.AfterFunc(t.grace(), end) })
	return working, func() { forget(); end() }
}
