// Package task runs one task of a connector: it reads, takes each batch through
// the pipeline, hands the results to delivery, and commits what is safe.
package task

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/host/internal/config"
	"github.com/ferrule-connect/ferrule/host/internal/offsetfile"
)

// A Task is one share of a connector's work.
type Task struct {
	connector.Task
	worker    *config.Worker
	connector *config.Connector
	store     *offsetfile.Store // nil unless a source stores offsets

	release // belongs to Run
	next    chan release

	stop    context.CancelFunc
	failing sync.Once
	failure error
}

// New returns a task. Give it a chain with [Task.Swap] before it runs.
func New(id int, w *config.Worker, c *config.Connector, store *offsetfile.Store, log hclog.Logger) *Task {
	return &Task{Task: connector.Task{ID: id, Log: log.With("task", id)}, worker: w, connector: c, store: store, next: make(chan release, 1)}
}

// Run works until ctx ends, which is no error, or until the task fails. Either way it drains and commits first.
func (t *Task) Run(ctx context.Context) error {
	t.release = <-t.next
	defer func() { t.chain.Close() }()
	ctx, t.stop = context.WithCancel(ctx)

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

// withGrace returns a context that outlasts ctx by the time that work in hand gets to finish.
func (t *Task) withGrace(ctx context.Context) (context.Context, context.CancelFunc) {
	working, end := context.WithCancel(context.WithoutCancel(ctx))
	forget := context.AfterFunc(ctx, func() { time.AfterFunc(t.worker.DrainTimeout, end) })
	return working, func() { forget(); end() }
}

// regularly calls f at each commit interval until ctx ends.
func (t *Task) regularly(ctx context.Context, f func()) {
	ticker := time.NewTicker(t.worker.CommitInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			f()
		}
	}
}
