package delivery

import (
	"context"
	"math"
	"slices"
	"sync"
)

// A Tracker follows one task's records from their delivery until they are finished, which is when they are safe
// or given up. Its lock also guards the task's [Delivery]. It is safe for concurrent use.
type Tracker struct {
	maxBytes func() int
	ctx      context.Context
	abort    context.CancelFunc
	// purge has the delivery drop what it has queued for streams that have been cancelled.
	purge func()
	// isSaturated reports whether the delivery has so much waiting that more would not be written any sooner.
	isSaturated func() bool

	mu       sync.Mutex
	changed  sync.Cond // There is more room or more work, or a stream has become idle or has ended.
	bytes    int
	finished int64 // records
}

// NewTracker returns a tracker that makes the task wait while more than maxBytes are pending.
func NewTracker(maxBytes func() int) *Tracker {
	t := &Tracker{maxBytes: maxBytes, purge: func() {}, isSaturated: func() bool { return false }}
	t.changed.L = &t.mu
	t.ctx, t.abort = context.WithCancel(context.Background())
	return t
}

// A Stream is a run of records that are committed in order: one partition, for as long as the task owns it.
type Stream struct {
	// Incarnation is that of the partition's topic. The input sets it before it reads any record.
	Incarnation string
	// EndAtStart is where the partition ended when the stream's first record was fetched. No earlier owner can have read past it.
	EndAtStart int64

	ctx    context.Context // ends when its writes are cancelled
	cancel context.CancelFunc

	first, last *Record // those that are not yet safe, or come after one that is not
	count       int64   // of the records ever added
	safe        Position
	anySafe     bool
	busy        int   // writes that are queued or in progress
	closed      bool  // No record is added any more.
	stopAt      int64 // No result is written from this record on.
}

// Open starts a stream. [Tracker.Drain] ends it.
func (t *Tracker) Open() *Stream {
	s := &Stream{stopAt: math.MaxInt64}
	s.ctx, s.cancel = context.WithCancel(t.ctx)
	return s
}

// Sibling starts a stream that must be drained together with s. The records of both can then share a write.
func (s *Stream) Sibling() *Stream {
	return &Stream{ctx: s.ctx, cancel: s.cancel, stopAt: math.MaxInt64}
}

// Safe returns the position up to which everything in s is acknowledged downstream.
func (t *Tracker) Safe(s *Stream) (_ Position, ok bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return s.safe, s.anySafe
}

// Finished counts the records that are safe or have been given up.
func (t *Tracker) Finished() int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.finished
}

// WaitForRoom returns when less than the limit is pending and the delivery can use more, or when ctx has ended.
func (t *Tracker) WaitForRoom(ctx context.Context) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.wait(ctx, func() bool { return t.bytes < t.maxBytes() && !t.isSaturated() })
}

// Drain ends the streams. It lets their pending work finish until ctx ends, and
// cancels the rest. Once it returns, nothing of theirs is being written.
func (t *Tracker) Drain(ctx context.Context, streams []*Stream) {
	t.mu.Lock()
	defer t.mu.Unlock()
	idle := func() bool { return !slices.ContainsFunc(streams, func(s *Stream) bool { return s.busy > 0 }) }
	for _, s := range streams {
		s.closed = true
	}
	t.changed.Broadcast()
	t.wait(ctx, idle)

	for _, s := range streams {
		s.cancel()
	}
	// Their writes may be queued behind those of other streams, which an outage can hold up forever.
	t.purge()
	t.wait(context.Background(), idle)
	for _, s := range streams {
		for s.first != nil {
			s.first.batch.ownsArena = false
			t.pop(s)
		}
	}
	t.changed.Broadcast()
}

// The methods below are called with t.mu held.

func (t *Tracker) wait(ctx context.Context, done func() bool) {
	if done() {
		return
	}
	stop := context.AfterFunc(ctx, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.changed.Broadcast()
	})
	defer stop()
	for !done() && ctx.Err() == nil {
		t.changed.Wait()
	}
}

// add takes a batch over, and calls queue for each record that is to be written. The records
// of a stream that has ended are left out, so whoever reads that stream next gets them again.
func (t *Tracker) add(b *Batch, queue func(*Record)) {
	for i := range b.Records {
		b.bytes += overhead + b.Records[i].Size
	}
	for i := range b.Messages {
		b.bytes += overhead + b.Messages[i].Size
	}
	t.bytes += b.bytes
	b.unfinished = 1 // This keeps the batch from being reused during the loop.
	for i := range b.Records {
		r := &b.Records[i]
		s := r.Stream
		if s.closed {
			t.finished++
			continue
		}
		r.batch = b
		r.number = s.count
		s.count++
		b.unfinished++
		if s.first == nil {
			s.first = r
		} else {
			s.last.next = r
		}
		s.last = r
		if r.Failed {
			t.failed(r)
		}
		queue(r)
	}
	t.release(b)
	t.changed.Broadcast()
}

// failed takes note of what the error policy has decided for r.
func (t *Tracker) failed(r *Record) {
	if r.DeadLetter != nil {
		r.batch.bytes += overhead + r.DeadLetter.Size
		t.bytes += overhead + r.DeadLetter.Size
	}
	if r.Fatal {
		r.Stream.closed = true
		r.Stream.stopAt = min(r.Stream.stopAt, r.number)
	}
}

// advance finishes the records at the start of s that are safe. They must not be used after that.
func (t *Tracker) advance(s *Stream) {
	for s.first != nil && s.first.unacknowledged == 0 && !s.first.Fatal {
		// Only the last of a run needs its position worked out.
		if next := s.first.next; next == nil || next.unacknowledged > 0 || next.Fatal {
			s.safe, s.anySafe = s.first.Position(), true
		}
		t.pop(s)
	}
}

func (t *Tracker) pop(s *Stream) {
	r := s.first
	s.first = r.next
	if s.first == nil {
		s.last = nil
	}
	t.finished++
	t.release(r.batch)
}

func (t *Tracker) release(b *Batch) {
	b.unfinished--
	if b.unfinished == 0 {
		t.bytes -= b.bytes
		b.recycle()
		t.changed.Broadcast()
	}
}
