// Package watchdog watches the progress of one connector's tasks from the outside, whatever state they are in.
// It compares the end of the input with each task's position, so it needs no check for each cause of a stall.
package watchdog

import (
	"context"
	"fmt"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/ferrule-connect/ferrule/host/internal/config"
	"github.com/ferrule-connect/ferrule/host/internal/metrics"
	"github.com/ferrule-connect/ferrule/host/internal/tick"
)

const (
	// interval is how often the watchdog looks, and how long it waits for Kafka's answers.
	interval = 5 * time.Second
	// stallAfter is how long work must have waited before the task counts as stalled.
	// With one interval to see the work and one to see that it still waits, a stall shows within 25 seconds.
	stallAfter = 15 * time.Second
)

// A Task is one of the connector's tasks on this worker.
type Task struct {
	ID    int
	Stats *metrics.Task
	Log   hclog.Logger
	// Running says that the task should be making progress, as it has since Started.
	Running bool
	Started time.Time
	// Loop is nil while the task does not run.
	Loop Loop
}

// A Loop is a task that runs.
type Loop interface {
	Progress() (read, finished int64, delivered kadm.Offsets)
	// Refresh is called when a partition has records, and no member of the group has it.
	Refresh()
}

// A watchdog watches one connector.
type watchdog struct {
	worker  *config.Worker
	log     hclog.Logger
	sink    *sinkWatch // nil unless the connector is a sink with a usable config
	pending map[int]waiting
}

// waiting says since when some work has been waiting at the same position. since is zero when there is no work.
type waiting struct {
	position int64
	since    time.Time
}

// update returns the state after another look.
func (w waiting) update(position int64, hasWork bool, now time.Time) waiting {
	switch {
	case !hasWork:
		return waiting{position: position}
	case w.since.IsZero() || position != w.position:
		return waiting{position, now}
	default:
		return w
	}
}

// Run watches until ctx ends. current returns the connector's config, which may be nil, and its tasks as they are now.
func Run(ctx context.Context, worker *config.Worker, log hclog.Logger, current func() (*config.Connector, []Task)) {
	w := &watchdog{worker: worker, log: log, pending: map[int]waiting{}}
	defer w.follow(nil)
	tick.Every(ctx, interval, func() {
		c, tasks := current()
		if len(tasks) == 0 {
			c = nil
		}
		w.follow(c)
		w.look(ctx, tasks)
	})
}

// follow switches to another config.
func (w *watchdog) follow(c *config.Connector) {
	if w.sink != nil && w.sink.connector != c {
		w.sink.close()
		w.sink = nil
	}
	if w.sink == nil && c != nil && c.Sink != nil {
		w.sink = newSinkWatch(w.worker, c, w.log)
	}
}

func (w *watchdog) look(ctx context.Context, tasks []Task) {
	now := time.Now()
	stalls, pending, delivered := map[int]metrics.Stall{}, map[int]waiting{}, kadm.Offsets{}
	for _, t := range tasks {
		if t.Loop == nil {
			continue
		}
		read, finished, offsets := t.Loop.Progress()
		offsets.Each(delivered.Add)
		pending[t.ID] = w.pending[t.ID].update(finished, read > finished, now)
		stalls[t.ID] = metrics.Stall{Since: pending[t.ID].since, Reason: fmt.Sprintf("%d records have been read, and none of them gets through", read-finished)}
	}
	w.pending = pending

	if w.sink != nil {
		for id, stall := range w.sink.look(ctx, tasks, delivered, now) {
			if stalls[id].Since.IsZero() {
				stalls[id] = stall
			}
		}
	}
	for _, t := range tasks {
		report(t, stalls[t.ID])
	}
}

// report shows a stall that has lasted long enough, and logs its start and its end.
func report(t Task, stall metrics.Stall) {
	if !stall.Since.IsZero() && stall.Since.Before(t.Started) {
		stall.Since = t.Started
	}
	stalled := t.Running && !stall.Since.IsZero() && time.Since(stall.Since) >= stallAfter-interval/10
	if !stalled {
		stall = metrics.Stall{}
	}
	wasStalled := !t.Stats.Latest().Stall.Since.IsZero()
	t.Stats.SetStall(stall)
	if stalled && !wasStalled {
		t.Log.Warn("the task has work and makes no progress", "reason", stall.Reason)
	} else if wasStalled && !stalled && t.Running {
		t.Log.Info("the task makes progress again")
	}
}
