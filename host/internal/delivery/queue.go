// Package delivery keeps the delivery rules, once for every connector: it writes
// messages in the order of their lanes, waits out outages, applies the error
// policy, and knows how far each input is safe to acknowledge.
package delivery

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/host/internal/outage"
)

// overhead is about what tracking one record or message takes, in bytes.
const overhead = 256

// An Outlet is somewhere to write, and how much it takes at once.
type Outlet struct {
	Name            string // for the log
	Writer          connector.Writer
	InFlight, Batch int
	// Acknowledged, if set, is told of each write that succeeds: its size, when its first record was read, and when it was sent.
	Acknowledged func(messages int, read, sent time.Time)
}

// Options configure a queue of records that came from sources of type S.
type Options[S any] struct {
	Sink Outlet
	// DeadLetters has no Writer when there is no dead letter queue.
	DeadLetters Outlet
	// Report is told of each record that fails, once. It returns the record's dead letter,
	// and an error if the task is not to go on. It must not call the queue.
	Report func(source S, cause error) (connector.Message, error)
	// Done, if set, is told of each record whose messages, or whose dead letter, are all acknowledged. It must not call the queue.
	Done func(source S)
	// Fail is told why the task must end, perhaps more than once. It must not call the queue.
	Fail func(error)
	// MaxBytes is the pending work above which WaitForRoom waits.
	MaxBytes int
	Outages  *outage.Board
}

// A Queue is one task's pending work. It is safe for concurrent use.
type Queue[S any] struct {
	options           Options[S]
	sink, deadLetters *outlet[S]
	ctx               context.Context
	abort             context.CancelFunc
	writers           sync.WaitGroup

	mu      sync.Mutex
	changed sync.Cond // work has been finished or given up
	pending int       // bytes
}

// A Stream is a run of records that are acknowledged in order: one partition, for as long as the task owns it.
type Stream[S any] struct {
	ctx    context.Context
	cancel context.CancelFunc

	first, last *record[S] // those that are not yet safe, or come after one that is not
	count       int64      // of records ever added
	safe        S          // the last record of the unbroken run that is safe
	anySafe     bool
	busy        int   // messages that are queued or being written
	closed      bool  // no record is added any more
	stopAt      int64 // no record is written from this one on
}

type record[S any] struct {
	stream *Stream[S]
	next   *record[S]
	source S
	read   time.Time
	number int64
	size   int
	unsafe int // messages and dead letters that are not yet acknowledged
	failed bool
	fatal  bool // It is never safe, dead letter or not, so that a restart meets it again, as in Connect.
}

// NewQueue returns an empty queue.
func NewQueue[S any](o Options[S]) *Queue[S] {
	q := &Queue[S]{options: o}
	q.changed.L = &q.mu
	q.ctx, q.abort = context.WithCancel(context.Background())
	q.sink, q.deadLetters = newOutlet(q, o.Sink), newOutlet(q, o.DeadLetters)
	return q
}

// Open starts a stream. [Queue.Drain] ends it.
func (q *Queue[S]) Open() *Stream[S] {
	s := &Stream[S]{stopAt: math.MaxInt64}
	s.ctx, s.cancel = context.WithCancel(q.ctx)
	return s
}

// An Entry is the next record of a stream, with what the pipeline made of it.
type Entry[S any] struct {
	Stream   *Stream[S]
	Source   S
	Read     time.Time
	Size     int // the bytes that Source holds on to
	Messages []connector.Message
	Failure  error
}

// Add queues the entries, and never waits. Those of a stream that has ended are
// left out, and so are never safe: whoever reads that stream next gets them again.
//
// It stops after an entry whose failure ends the task, and returns how many it has looked at.
func (q *Queue[S]) Add(entries []Entry[S]) int {
	q.mu.Lock()
	defer q.mu.Unlock()
	defer q.sink.dispatch()
	for i := range entries {
		e := &entries[i]
		s := e.Stream
		if s.closed {
			continue
		}
		r := &record[S]{stream: s, source: e.Source, read: e.Read, number: s.count}
		s.count++
		if s.first == nil {
			s.first = r
		} else {
			s.last.next = r
		}
		s.last = r
		q.charge(r, e.Size)

		for _, m := range e.Messages {
			q.sink.add(r, m)
		}
		if e.Failure != nil {
			q.reject(r, e.Failure)
		}
		q.finished(r)
		if q.advance(s); s.closed {
			return i + 1
		}
	}
	return len(entries)
}

func (q *Queue[S]) charge(r *record[S], size int) {
	r.size += size + overhead
	q.pending += size + overhead
}

// reject applies the error policy to a record.
func (q *Queue[S]) reject(r *record[S], cause error) {
	if r.failed {
		return
	}
	r.failed = true
	letter, err := q.options.Report(r.source, cause)
	if q.deadLetters.Writer != nil {
		q.deadLetters.add(r, letter)
		q.deadLetters.dispatch()
	}
	if err != nil {
		r.fatal = true
		r.stream.closed, r.stream.stopAt = true, min(r.stream.stopAt, r.number)
		q.options.Fail(err)
	}
}

func (q *Queue[S]) finished(r *record[S]) {
	if r.unsafe == 0 && q.options.Done != nil {
		q.options.Done(r.source)
	}
}

// advance lets go of the records at the start of a stream that are safe.
func (q *Queue[S]) advance(s *Stream[S]) {
	for ; s.first != nil && s.first.unsafe == 0 && !s.first.fatal; s.first = s.first.next {
		s.safe, s.anySafe = s.first.source, true
		q.pending -= s.first.size
	}
	q.changed.Broadcast()
}

// Safe returns the last record of s up to which everything is acknowledged downstream.
func (q *Queue[S]) Safe(s *Stream[S]) (source S, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return s.safe, s.anySafe
}

// WaitForRoom returns when less than MaxBytes is pending, or ctx has ended.
func (q *Queue[S]) WaitForRoom(ctx context.Context) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.wait(ctx, func() bool { return q.pending < q.options.MaxBytes })
}

// wait is called with q.mu held.
func (q *Queue[S]) wait(ctx context.Context, done func() bool) {
	if done() {
		return
	}
	defer context.AfterFunc(ctx, func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.changed.Broadcast()
	})()
	for !done() && ctx.Err() == nil {
		q.changed.Wait()
	}
}

// Drain ends the streams. It lets their pending work finish until ctx ends, and
// cancels the rest. Once it returns, none of their messages is being written.
func (q *Queue[S]) Drain(ctx context.Context, streams []*Stream[S]) {
	q.mu.Lock()
	defer q.mu.Unlock()
	idle := func() bool {
		for _, s := range streams {
			if s.busy > 0 {
				return false
			}
		}
		return true
	}
	for _, s := range streams {
		s.closed = true
	}
	q.wait(ctx, idle)

	for _, s := range streams {
		s.cancel()
	}
	// Their messages may be queued behind those of other streams, which an outage can hold up for ever.
	q.sink.purge()
	q.deadLetters.purge()
	q.wait(context.Background(), idle)

	for _, s := range streams {
		for ; s.first != nil; s.first = s.first.next {
			q.pending -= s.first.size
		}
	}
	q.changed.Broadcast()
}

// Close cancels whatever is still pending, and waits for the writes to return.
func (q *Queue[S]) Close() {
	q.abort()
	q.writers.Wait()
}
