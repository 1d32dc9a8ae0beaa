// Package task runs one task of a connector: it reads, takes each batch through
// the pipeline, hands the results to delivery, and commits what is safe.
package task

import (
	"context"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/host/internal/config"
	"github.com/ferrule-connect/ferrule/host/internal/pipeline"
)

// A Task is one share of a connector's work.
type Task struct {
	id        int
	worker    *config.Worker
	connector *config.Connector
	log       hclog.Logger

	chain *pipeline.Chain // belongs to Run
	next  atomic.Pointer[pipeline.Chain]
}

// New returns a task. Give it a chain with [Task.Swap] before it runs.
func New(id int, w *config.Worker, c *config.Connector, log hclog.Logger) *Task {
	return &Task{id: id, worker: w, connector: c, log: log.With("task", id)}
}

// Swap hands the task a chain, which takes over before its next batch.
func (t *Task) Swap(chain *pipeline.Chain) {
	if unused := t.next.Swap(chain); unused != nil {
		unused.Close()
	}
}

// Run works until ctx ends, which is no error, or until the task fails. Either way it drains and commits first.
func (t *Task) Run(ctx context.Context) error {
	t.chain = t.next.Swap(nil)
	defer func() { t.chain.Close() }()
	return runSink(ctx, t)
}

// process runs a batch through the newest chain.
func (t *Task) process(ctx context.Context, batch []pipeline.Item) ([]pipeline.Outcome, error) {
	if next := t.next.Swap(nil); next != nil {
		t.chain.Close()
		t.chain = next
	}
	return t.chain.Run(ctx, batch)
}

// Prepare appends the messages for one record's results. When the record has failed, or one result does, it appends none.
func Prepare(messages []connector.Message, c *config.Connector, origin connector.Position, o *pipeline.Outcome) ([]connector.Message, *pipeline.Failure) {
	first := len(messages)
	for i := range o.Results {
		m, err := c.Sink.Prepare(&connector.Record{Record: o.Results[i].Record, Origin: origin, Sequence: i})
		if err != nil {
			return messages[:first], &pipeline.Failure{Stage: pipeline.TaskPut, Class: c.Class, Err: err}
		}
		messages = append(messages, m)
	}
	return messages, o.Failure
}
