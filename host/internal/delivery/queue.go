package delivery

import (
	"cmp"
	"sync"
	"time"

	"github.com/ferrule-connect/ferrule/host/connector"
)

// An Outlet is somewhere to write, and how much it takes at once. A limit of 0 means 1.
type Outlet struct {
	Name            string // for errors and outages
	Writer          connector.Writer
	InFlight, Batch int
	// Joins is [connector.SinkPlan.Joins].
	Joins func(first, next *connector.Message, count, size int) bool
}

// A Queue is the [Delivery] that writes at least once. It writes several lanes at a time, each in order.
type Queue struct {
	task              Task
	tracker           *Tracker
	sink, deadLetters *outlet
	writers           sync.WaitGroup
	lingering         *time.Timer // nil unless messages wait for more
}

// NewQueue returns an empty queue, which closes the writers when it is closed. deadLetters has no writer when there is no DLQ.
func NewQueue(task Task, sink, deadLetters Outlet) *Queue {
	q := &Queue{task: task, tracker: task.Tracker}
	deadLetters.Name = deadLetterService
	q.sink, q.deadLetters = q.newOutlet(sink), q.newOutlet(deadLetters)
	q.tracker.mu.Lock()
	defer q.tracker.mu.Unlock()
	q.tracker.isSaturated = q.sink.isSaturated
	q.tracker.purge = func() {
		q.sink.purge()
		q.deadLetters.purge()
	}
	return q
}

func (q *Queue) newOutlet(to Outlet) *outlet {
	to.InFlight, to.Batch = max(to.InFlight, 1), max(to.Batch, 1)
	to.Name = cmp.Or(to.Name, "sink")
	return &outlet{to: to, queue: q, outage: q.task.Stats.Outages.For(to.Name), lanes: map[string]*lane{}}
}

// Deliver implements [Delivery].
func (q *Queue) Deliver(b *Batch) {
	q.tracker.mu.Lock()
	defer q.tracker.mu.Unlock()
	b.ownsArena = true
	moreFollows := b.MoreFollows // The batch may be used again as soon as it is added.
	q.tracker.add(b, func(r *Record) {
		for i := range r.Messages {
			q.sink.add(r, &r.Messages[i])
		}
		if r.DeadLetter != nil {
			q.deadLetters.add(r, r.DeadLetter)
		}
		if r.unacknowledged == 0 {
			q.task.Settle(r)
			q.tracker.advance(r.Stream)
		}
	})
	if moreFollows && q.sink.hasRoomToWait() {
		q.linger()
	} else {
		q.stopLingering()
		q.sink.dispatch()
	}
	q.deadLetters.dispatch()
}

// lingerTime is the longest that messages wait for the next batch's. A write costs much the same however many it has,
// and nothing waits unless the task has a backlog.
const lingerTime = 5 * time.Millisecond

// linger dispatches the sink's lanes after lingerTime, unless they are waiting already.
func (q *Queue) linger() {
	if q.lingering != nil {
		return
	}
	q.writers.Add(1)
	q.lingering = time.AfterFunc(lingerTime, func() {
		defer q.writers.Done()
		q.tracker.mu.Lock()
		defer q.tracker.mu.Unlock()
		q.lingering = nil
		q.sink.dispatch()
	})
}

func (q *Queue) stopLingering() {
	if q.lingering != nil && q.lingering.Stop() {
		q.lingering = nil
		q.writers.Done()
	}
}

// reject applies the error policy to a record, the first time that one of its messages is refused.
func (q *Queue) reject(r *Record, cause error) {
	if r.Failed {
		return
	}
	q.task.Reject(r, cause)
	q.tracker.failed(r)
	if r.DeadLetter != nil {
		q.deadLetters.add(r, r.DeadLetter)
		q.deadLetters.dispatch()
	}
}

// acknowledge is called for each of a record's messages that needs no more writing.
func (q *Queue) acknowledge(r *Record) {
	r.unacknowledged--
	if r.unacknowledged == 0 {
		q.task.Settle(r)
	}
}

// Close implements [Delivery].
func (q *Queue) Close() {
	q.tracker.abort()
	q.writers.Wait()
	for _, o := range []*outlet{q.sink, q.deadLetters} {
		if o.to.Writer != nil {
			_ = o.to.Writer.Close() // Whatever counts has been acknowledged.
		}
	}
}
