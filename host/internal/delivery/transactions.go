package delivery

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/host/internal/outage"
	"github.com/ferrule-connect/ferrule/internal/failure"
	"github.com/ferrule-connect/ferrule/internal/kafka"
)

// A Journal is the input's part of each transaction. It is what lets a task tell, after any failure, which records Kafka has.
type Journal interface {
	// Load reads what has been committed. It is called each time that a producer has taken the transactional id.
	Load(ctx context.Context) error
	// Commit marks the duplicates among the records, and commits the [Output] of the others together with
	// its own entries for them. After a [failure.RecordError], nothing is committed.
	Commit(ctx context.Context, producer Producer, records []*Record) error
}

// A Producer commits transactions, as [kafka.Transactor] does.
type Producer interface {
	Commit(ctx context.Context, records []*kgo.Record, offsets *kafka.MemberOffsets) error
	Broken() bool
	Close()
}

// Output returns what a transaction must hold for the records: each one's results, or else its dead letter.
func Output(records []*Record) []*kgo.Record {
	output := make([]*kgo.Record, 0, len(records))
	for _, r := range records {
		switch {
		case r.Duplicate:
		case r.DeadLetter != nil:
			output = append(output, r.DeadLetter.Payload.(*kgo.Record))
		case !r.Failed:
			for _, m := range r.Messages {
				output = append(output, m.Payload.(*kgo.Record))
			}
		}
	}
	return output
}

// Transactions is the [Delivery] that writes exactly once. One goroutine commits whatever is pending, one transaction
// after another. It keeps the records until they are committed, so the input never has to go back after an abort.
type Transactions struct {
	task     Task
	tracker  *Tracker
	journal  Journal
	open     func(context.Context) (Producer, error)
	interval time.Duration
	outage   *outage.Outage
	running  sync.WaitGroup
	producer Producer // belongs to the goroutine, and is nil when a new one is needed

	// The tracker's lock guards these.
	pending []*Record
	taken   int                // how many of them the goroutine is working on
	cancel  context.CancelFunc // ends that work
}

// NewTransactions starts the goroutine. It begins a transaction at most once in each interval, unless the task is waiting for it.
func NewTransactions(task Task, journal Journal, interval time.Duration, open func(context.Context) (Producer, error)) *Transactions {
	t := &Transactions{task: task, tracker: task.Tracker, journal: journal, open: open, interval: interval, outage: task.Stats.Outages.For("kafka")}
	t.tracker.mu.Lock()
	defer t.tracker.mu.Unlock()
	t.tracker.purge = t.purge
	t.running.Go(func() {
		err := t.outage.Retry(t.tracker.ctx, t.run)
		t.closeProducer()
		if t.tracker.ctx.Err() == nil {
			t.task.Fail(err)
		}
		t.tracker.abort()
		t.tracker.mu.Lock()
		defer t.tracker.mu.Unlock()
		t.purge()
	})
	return t
}

// Deliver implements [Delivery].
func (t *Transactions) Deliver(b *Batch) {
	t.tracker.mu.Lock()
	defer t.tracker.mu.Unlock()
	t.tracker.add(b, func(r *Record) {
		r.unacknowledged = 1
		if r.Stream.ctx.Err() == nil {
			r.Stream.busy++
			t.pending = append(t.pending, r)
		}
	})
}

// Close implements [Delivery].
func (t *Transactions) Close() {
	t.tracker.abort()
	t.running.Wait()
}

// purge drops the records of streams that have been cancelled. If the goroutine is working on one, it is told to stop and then purges again.
func (t *Transactions) purge() {
	cancelled := func(r *Record) bool { return r.Stream.ctx.Err() != nil }
	if slices.ContainsFunc(t.pending[:t.taken], cancelled) {
		t.cancel()
		return
	}
	t.pending = slices.DeleteFunc(t.pending, func(r *Record) bool {
		if !cancelled(r) {
			return false
		}
		r.Stream.busy--
		return true
	})
	t.tracker.changed.Broadcast()
}

// run commits transactions until one fails.
func (t *Transactions) run() error {
	for began := (time.Time{}); t.tracker.ctx.Err() == nil; {
		// This does not wait for records, because a new producer also finishes what the last one has left open.
		if err := t.ensureProducer(t.tracker.ctx); err != nil {
			return err
		}
		ctx, records := t.take(began.Add(t.interval))
		began = time.Now()
		err := search(records, func(some []*Record) error { return t.commit(ctx, some) }, func(r *Record, err error) error { return t.reject(ctx, r, err) })
		interrupted := ctx.Err() != nil
		t.putBack()
		if err != nil && !interrupted {
			return err
		}
	}
	return t.tracker.ctx.Err()
}

func (t *Transactions) ensureProducer(ctx context.Context) error {
	if t.producer != nil {
		return nil
	}
	return t.outage.Await(func() error {
		producer, err := t.open(ctx)
		if err != nil {
			return err
		}
		if err := t.journal.Load(ctx); err != nil {
			producer.Close()
			return err
		}
		t.producer = producer
		return nil
	})
}

func (t *Transactions) closeProducer() {
	if t.producer != nil {
		t.producer.Close()
		t.producer = nil
	}
}

// take waits for records, and then for more until the given time. The context ends if one of their streams is cancelled.
func (t *Transactions) take(until time.Time) (context.Context, []*Record) {
	tracker := t.tracker
	tracker.mu.Lock()
	defer tracker.mu.Unlock()
	if len(t.pending) == 0 {
		t.outage.Over()
	}
	tracker.wait(tracker.ctx, func() bool { return len(t.pending) > 0 })
	lingering, cancel := context.WithDeadline(tracker.ctx, until)
	defer cancel()
	tracker.wait(lingering, func() bool {
		return len(t.pending) == 0 || t.pending[0].Stream.closed || tracker.bytes >= tracker.maxBytes()/2
	})

	var ctx context.Context
	ctx, t.cancel = context.WithCancel(tracker.ctx)
	t.taken = len(t.pending)
	return ctx, slices.Clone(t.pending)
}

// putBack ends the work that take began. The records that were not committed stay pending.
func (t *Transactions) putBack() {
	t.tracker.mu.Lock()
	defer t.tracker.mu.Unlock()
	t.cancel()
	t.taken = 0
	t.purge()
}

// commit runs one transaction for records, which are the first that are pending.
func (t *Transactions) commit(ctx context.Context, records []*Record) error {
	t.tracker.mu.Lock()
	wanted := slices.DeleteFunc(slices.Clone(records), func(r *Record) bool { return r.number > r.Stream.stopAt })
	t.tracker.mu.Unlock()
	sentAt := time.Now()
	if len(wanted) > 0 {
		if err := t.attempt(ctx, wanted); err != nil {
			return err
		}
		t.count(wanted, sentAt)
	}

	t.tracker.mu.Lock()
	defer t.tracker.mu.Unlock()
	for _, r := range wanted {
		r.unacknowledged = 0
		t.task.Settle(r)
	}
	streams := make([]*Stream, len(records))
	for i, r := range records {
		streams[i] = r.Stream
	}
	t.pending = slices.Delete(t.pending, 0, len(records))
	t.taken -= len(records)
	for _, s := range streams {
		s.busy--
		t.tracker.advance(s)
	}
	t.tracker.changed.Broadcast()
	return nil
}

func (t *Transactions) attempt(ctx context.Context, records []*Record) error {
	if err := t.ensureProducer(ctx); err != nil {
		return err
	}
	err := t.outage.Await(func() error { return t.journal.Commit(ctx, t.producer, records) })
	if t.producer.Broken() {
		t.closeProducer()
	}
	if failure.IsRecord(err) {
		return err
	}
	t.task.Stats.Committed(err)
	if err == nil {
		t.outage.Over()
		return nil
	}
	for _, r := range records {
		r.InDoubt = true
	}
	return fmt.Errorf("a transaction failed: %w", err)
}

func (t *Transactions) count(records []*Record, sentAt time.Time) {
	results := 0
	for _, r := range records {
		switch {
		case r.Duplicate && !r.InDoubt:
		case r.DeadLetter != nil:
			t.task.Stats.DeadLetters.Add(1)
		case !r.Failed:
			results += len(r.Messages)
		}
	}
	if results > 0 {
		t.task.Stats.Acknowledged(results, records[0].batch.ReadAt, sentAt)
	}
}

// reject applies the error policy to a record that is refused alone, and commits its dead letter in its place.
func (t *Transactions) reject(ctx context.Context, r *Record, err error) error {
	if !r.Failed {
		t.tracker.mu.Lock()
		t.task.Reject(r, err)
		t.tracker.failed(r)
		t.tracker.mu.Unlock()
		err = t.commit(ctx, []*Record{r})
	}
	if failure.IsRecord(err) {
		return errors.New(deadLetterService + ": " + err.Error())
	}
	return err
}
