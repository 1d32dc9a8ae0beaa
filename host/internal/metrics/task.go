package metrics

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/ferrule-connect/ferrule/host/internal/outage"
)

// UnknownLag is the lag of a source, and of a task that does not run.
const UnknownLag = -1

// A Task is the figures of one task, which outlast its restarts. It is safe for concurrent use.
type Task struct {
	Read, ReadBytes, Written, Dropped, Errors, DeadLetters atomic.Int64
	Commits, CommitFailures, Restarts, Lag                 atomic.Int64
	Outages                                                *outage.Board

	labels          []string
	delivery, write prometheus.Observer

	mu         sync.Mutex
	seen       Moments
	state      string
	plugins    map[string]*plugin // by the module's name
	topics     map[string]bool
	sampled    time.Time
	wasWritten int64
}

// Moments are what a task has last done.
type Moments struct {
	Acknowledged, Committed, Failed time.Time
	Error                           error   // at Failed
	Rate                            float64 // of results acknowledged, a second
}

type plugin struct {
	took                  time.Duration
	calls, crashes, bytes int64
}

// NewTask returns figures that no registry shows; see [Registry.AddTask].
func NewTask(log hclog.Logger) *Task {
	t := &Task{plugins: map[string]*plugin{}, topics: map[string]bool{}, sampled: time.Now()}
	t.Outages = outage.NewBoard(log, t.Failed)
	t.Lag.Store(UnknownLag)
	return t
}

// Acknowledged notes a write that has succeeded, whose oldest record was read at the first time, and which was sent at the second.
func (t *Task) Acknowledged(read, sent time.Time) {
	now := time.Now()
	t.delivery.Observe(now.Sub(read).Seconds())
	t.write.Observe(now.Sub(sent).Seconds())
	t.mu.Lock()
	defer t.mu.Unlock()
	t.seen.Acknowledged = now
}

// Committed notes an attempt to store offsets.
func (t *Task) Committed(err error) {
	if err != nil {
		t.CommitFailures.Add(1)
		t.Failed(err)
		return
	}
	t.Commits.Add(1)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.seen.Committed = time.Now()
}

// Failed notes an error of any kind.
func (t *Task) Failed(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.seen.Failed, t.seen.Error = time.Now(), err
}

// RewriteError changes the last error, which may be nil.
func (t *Task) RewriteError(change func(error) error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.seen.Error = change(t.seen.Error)
}

// Called notes a call into a plugin, and the size of its memory afterwards.
func (t *Task) Called(name string, took time.Duration, memory int64, crashed bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.plugins[name] == nil {
		t.plugins[name] = &plugin{}
	}
	p := t.plugins[name]
	if p.calls, p.took, p.bytes = p.calls+1, p.took+took, memory; crashed {
		p.crashes++
	}
}

// Used notes a topic that the task reads or writes.
func (t *Task) Used(topic string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.topics[topic] = true
}

// TakeTopics returns those that were used since the last call.
func (t *Task) TakeTopics() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	defer clear(t.topics)
	return slices.Collect(maps.Keys(t.topics))
}

// SetState takes one of Connect's states.
func (t *Task) SetState(state string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.state = state
}

// Ended drops what holds only while the task runs.
func (t *Task) Ended() {
	t.Lag.Store(UnknownLag)
	t.Outages.Clear()
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, p := range t.plugins {
		p.bytes = 0
	}
}

// Moments returns them as they are now.
func (t *Task) Moments() Moments {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.seen
}

func (t *Task) sample(now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	written := t.Written.Load()
	t.seen.Rate, t.wasWritten, t.sampled = float64(written-t.wasWritten)/now.Sub(t.sampled).Seconds(), written, now
}
