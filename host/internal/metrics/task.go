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

// UnknownLag is the lag of a source, and of a sink whose partitions have not been measured yet.
const UnknownLag = -1

// A Task holds the metrics of one task, which outlast its restarts. It is safe for concurrent use.
type Task struct {
	Read, ReadBytes, Written, Dropped, Errors, DeadLetters atomic.Int64
	Commits, CommitFailures, Restarts, Lag                 atomic.Int64
	Outages                                                *outage.Board

	labels          []string
	delivery, write prometheus.Observer // nil unless a registry shows the task

	mu         sync.Mutex
	latest     Latest
	state      string
	plugins    map[string]*plugin // by the module's name
	topics     map[string]bool
	notices    map[string]Notice // by source
	sampled    time.Time
	wasWritten int64
}

// Latest is what a task has last done.
type Latest struct {
	Acknowledged, Committed, Failed time.Time
	Error                           error   // the error at the time Failed
	Rate                            float64 // results acknowledged per second
	Stall                           Stall
	Skipped                         Skipped
}

// A Stall says that a task has work and makes no progress. Since is zero when there is no stall.
// Its JSON form, like that of [Skipped], is stored in the status topic and shown by the REST API.
type Stall struct {
	Since  time.Time `json:"since"`
	Reason string    `json:"reason"`
}

// Skipped counts the offsets that Kafka deleted before the task had read them. At and Reason describe the latest gap.
type Skipped struct {
	Records int64     `json:"records"`
	At      time.Time `json:"at"`
	Reason  string    `json:"reason"`
}

type plugin struct {
	took                  time.Duration
	calls, crashes, bytes int64
}

// NewTask returns metrics that no registry shows; see [Registry.AddTask].
func NewTask(log hclog.Logger) *Task {
	t := &Task{plugins: map[string]*plugin{}, topics: map[string]bool{}, notices: map[string]Notice{}, sampled: time.Now()}
	t.Outages = outage.NewBoard(log, t.Failed)
	t.Lag.Store(UnknownLag)
	return t
}

// Acknowledged notes a write that has succeeded. readAt is when its oldest record was read.
func (t *Task) Acknowledged(results int, readAt, sentAt time.Time) {
	now := time.Now()
	t.Written.Add(int64(results))
	if t.delivery != nil {
		t.delivery.Observe(now.Sub(readAt).Seconds())
		t.write.Observe(now.Sub(sentAt).Seconds())
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.latest.Acknowledged = now
}

// SetStall records the stall that the watchdog has found. A zero Stall clears it.
func (t *Task) SetStall(stall Stall) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.latest.Stall = stall
}

// Skip notes a gap in the task's input.
func (t *Task) Skip(records int64, reason string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.latest.Skipped = Skipped{Records: t.latest.Skipped.Records + records, At: time.Now(), Reason: reason}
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
	t.latest.Committed = time.Now()
}

// Failed notes an error of any kind.
func (t *Task) Failed(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.latest.Failed, t.latest.Error = time.Now(), err
}

// RewriteError changes the last error, which may be nil.
func (t *Task) RewriteError(change func(error) error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.latest.Error = change(t.latest.Error)
}

// Called notes a call into a plugin, and the size of its memory afterwards.
func (t *Task) Called(name string, took time.Duration, memory int64, crashed bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.plugins[name] == nil {
		t.plugins[name] = &plugin{}
	}
	p := t.plugins[name]
	p.calls++
	p.took += took
	p.bytes = memory
	if crashed {
		p.crashes++
	}
}

// Used notes a topic that the task reads or writes.
func (t *Task) Used(topic string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.topics[topic] = true
}

// TakeTopics returns the topics that were used since the last call.
func (t *Task) TakeTopics() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	defer clear(t.topics)
	return slices.Collect(maps.Keys(t.topics))
}

// SetState records the task's state, which is one of Connect's.
func (t *Task) SetState(state string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.state = state
}

// Ended clears the metrics that apply only while the task runs.
func (t *Task) Ended() {
	t.SetStall(Stall{})
	t.Outages.Clear()
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, p := range t.plugins {
		p.bytes = 0
	}
}

// Latest returns what the task has last done.
func (t *Task) Latest() Latest {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.latest
}

func (t *Task) sample(now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	written := t.Written.Load()
	t.latest.Rate = float64(written-t.wasWritten) / now.Sub(t.sampled).Seconds()
	t.wasWritten, t.sampled = written, now
}
