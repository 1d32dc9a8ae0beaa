package delivery

import (
	"fmt"
	"slices"
	"time"

	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/host/internal/outage"
)

// An outlet writes lanes of messages. Its methods are called with the tracker's lock held, unless they say otherwise.
type outlet struct {
	to      Outlet
	queue   *Queue
	outage  *outage.Outage
	lanes   map[string]*lane // those that have messages, or are being written
	ready   []*lane          // those of them that wait for a writer, oldest first
	writers int
}

type lane struct {
	name    string
	entries []entry
}

// An entry is one message of a record. It has the stream too, because the record is reused as soon as it is finished.
type entry struct {
	message connector.Message
	record  *Record
	stream  *Stream
}

func (o *outlet) add(r *Record, m connector.Message) {
	l := o.lanes[m.Lane]
	if l == nil {
		l = &lane{name: m.Lane}
		o.lanes[m.Lane] = l
		o.ready = append(o.ready, l)
	}
	l.entries = append(l.entries, entry{m, r, r.Stream})
	r.unacknowledged++
	r.Stream.busy++
}

// dispatch starts writers for the lanes that are ready.
func (o *outlet) dispatch() {
	for range min(len(o.ready), o.to.InFlight-o.writers) {
		o.writers++
		o.queue.writers.Go(o.work)
	}
}

// work is a writer's goroutine. It ends when no lane is ready.
func (o *outlet) work() {
	tracker := o.queue.tracker
	tracker.mu.Lock()
	defer tracker.mu.Unlock()
	for len(o.ready) > 0 {
		l := o.ready[0]
		o.ready[0] = nil
		o.ready = o.ready[1:]
		o.deliver(o.take(l))
		if len(l.entries) > 0 {
			o.ready = append(o.ready, l)
		} else {
			delete(o.lanes, l.name)
		}
	}
	o.writers--
}

// take cuts entries off the start of l. They are of streams that end together, so that ending a stream cancels no other's write.
func (o *outlet) take(l *lane) []entry {
	n := 0
	for n < min(len(l.entries), o.to.Batch) && l.entries[n].stream.ctx == l.entries[0].stream.ctx {
		n++
	}
	taken := l.entries[:n:n]
	l.entries = l.entries[n:]
	return taken
}

// purge drops the queued entries of streams that have been cancelled.
func (o *outlet) purge() {
	for _, l := range o.lanes {
		l.entries = slices.DeleteFunc(l.entries, func(e entry) bool {
			cancelled := e.stream.ctx.Err() != nil
			if cancelled {
				e.stream.busy--
			}
			return cancelled
		})
	}
}

// deliver sees entries through to their end.
func (o *outlet) deliver(entries []entry) {
	if len(entries) == 0 {
		return
	}
	q := o.queue
	err := search(entries, o.write, func(e entry, err error) error {
		if o == q.deadLetters {
			return err
		}
		q.reject(e.record, err)
		q.acknowledge(e.record)
		q.tracker.advance(e.stream)
		return nil
	})
	if err != nil && entries[0].stream.ctx.Err() == nil {
		// Nothing more may be written, because a later message of this lane would overtake these.
		q.tracker.abort()
		q.task.Fail(fmt.Errorf("%s: %w", o.to.Name, err))
	}
	for _, e := range entries {
		e.stream.busy--
	}
	clear(entries) // They share their memory with the rest of the lane.
	q.tracker.changed.Broadcast()
}

// write writes those of the entries that come before any record that ends the task. It lets go of the lock meanwhile.
func (o *outlet) write(entries []entry) error {
	q := o.queue
	tooLate := func(e entry) bool { return o == q.sink && e.record.number >= e.stream.stopAt }
	if slices.ContainsFunc(entries, tooLate) {
		entries = slices.DeleteFunc(slices.Clone(entries), tooLate)
	}
	if len(entries) == 0 {
		return nil
	}
	ctx := entries[0].stream.ctx
	if ctx.Err() != nil {
		return ctx.Err()
	}
	messages := make([]connector.Message, len(entries))
	for i := range entries {
		messages[i] = entries[i].message
	}

	readAt, sentAt := entries[0].record.batch.ReadAt, time.Now()
	q.tracker.mu.Unlock()
	err := o.outage.Retry(ctx, func() error {
		return o.outage.Await(func() error { return o.to.Writer.Write(ctx, messages) })
	})
	q.tracker.mu.Lock()
	if err != nil {
		return err
	}

	if o == q.sink {
		q.task.Stats.Acknowledged(len(entries), readAt, sentAt)
	} else {
		q.task.Stats.DeadLetters.Add(int64(len(entries)))
	}
	for _, e := range entries {
		q.acknowledge(e.record)
	}
	for _, e := range entries {
		q.tracker.advance(e.stream)
	}
	return nil
}
