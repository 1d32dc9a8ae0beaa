package delivery

import (
	"fmt"
	"slices"
	"sync"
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
	last    *lane   // the one of those that was last added to, or nil
	spare   []*lane // for use again
}

// A lane's entries are those from next on. Those before are being written, or have been.
type lane struct {
	name    string
	entries []entry
	next    int
	// first is the memory of entries until it has more. Where each key has a lane, most never do.
	first [1]entry
}

// An entry is one message of a record. It has the stream too, because the record is reused as soon as it is finished.
type entry struct {
	message *connector.Message
	record  *Record
	stream  *Stream
}

func (o *outlet) add(r *Record, m *connector.Message) {
	l := o.last
	if l == nil || l.name != m.Lane {
		l = o.lane(m.Lane)
		o.last = l
	}
	l.entries = append(l.entries, entry{m, r, r.Stream})
	r.unacknowledged++
	r.Stream.busy++
}

// lane returns the lane of that name, which it starts if there is none.
func (o *outlet) lane(name string) *lane {
	l := o.lanes[name]
	if l != nil {
		return l
	}
	if last := len(o.spare) - 1; last >= 0 {
		l, o.spare = o.spare[last], o.spare[:last]
	} else {
		l = &lane{}
		l.entries = l.first[:0]
	}
	l.name = name
	o.lanes[name] = l
	o.ready = append(o.ready, l)
	return l
}

// maxSpareEntries bounds the small lanes that are kept, beyond one for each writer.
const maxSpareEntries = 1024

// retire ends a lane that is empty.
func (o *outlet) retire(l *lane) {
	delete(o.lanes, l.name)
	if o.last == l {
		o.last = nil
	}
	if cap(l.entries) <= 4*o.to.Batch && len(o.spare) < max(o.to.InFlight, maxSpareEntries/cap(l.entries)) {
		l.name, l.first[0] = "", entry{}
		o.spare = append(o.spare, l)
	}
}

// hasRoomToWait reports whether the lanes that are ready have much less than one write takes.
func (o *outlet) hasRoomToWait() bool {
	if len(o.ready) > o.to.InFlight {
		return false
	}
	queued := 0
	for _, l := range o.ready {
		queued += len(l.entries) - l.next
	}
	return queued < o.to.Batch*3/4
}

// readyLanesPerWriter is enough to keep the writers busy while the task prepares its next batch.
const readyLanesPerWriter = 8

// isSaturated reports whether more messages would only wait longer, and take memory meanwhile. That is never
// the case for an outlet that takes batches, whose writes grow with what is queued.
func (o *outlet) isSaturated() bool {
	return o.to.Batch == 1 && len(o.ready) >= readyLanesPerWriter*o.to.InFlight
}

// takeReady returns the lane that has waited longest.
func (o *outlet) takeReady() *lane {
	wasSaturated := o.isSaturated()
	l := o.ready[0]
	o.ready[0] = nil
	o.ready = o.ready[1:]
	if wasSaturated && !o.isSaturated() {
		o.queue.tracker.changed.Broadcast()
	}
	return l
}

// dispatch starts writers for the lanes that are ready.
func (o *outlet) dispatch() {
	for range min(len(o.ready), o.to.InFlight-o.writers) {
		o.writers++
		o.queue.writers.Go(o.work)
	}
}

var spareMessages = sync.Pool{New: func() any { return new([]connector.Message) }}

// work is a writer's goroutine. It ends when no lane is ready.
func (o *outlet) work() {
	tracker := o.queue.tracker
	tracker.mu.Lock()
	defer tracker.mu.Unlock()
	messages := spareMessages.Get().(*[]connector.Message)
	defer spareMessages.Put(messages)
	for len(o.ready) > 0 {
		l := o.takeReady()
		o.deliver(o.take(l), messages)
		if l.next >= len(l.entries)-l.next {
			l.entries, l.next = slices.Delete(l.entries, 0, l.next), 0
		}
		if len(l.entries) > 0 {
			o.ready = append(o.ready, l)
		} else {
			o.retire(l)
		}
	}
	o.writers--
}

// take cuts entries off the start of l. They are of streams that end together, so that ending a stream cancels no other's write.
func (o *outlet) take(l *lane) []entry {
	queued := l.entries[l.next:]
	n, size := 0, 0
	for n < min(len(queued), o.to.Batch) && (queued[n].stream == queued[0].stream || queued[n].stream.ctx == queued[0].stream.ctx) {
		if n > 0 && o.to.Joins != nil && !o.to.Joins(queued[0].message, queued[n].message, n, size) {
			break
		}
		size += queued[n].message.Size
		n++
	}
	l.next += n
	return queued[:n:n]
}

// purge drops the queued entries of streams that have been cancelled.
func (o *outlet) purge() {
	for _, l := range o.lanes {
		queued := slices.DeleteFunc(l.entries[l.next:], func(e entry) bool {
			cancelled := e.stream.ctx.Err() != nil
			if cancelled {
				e.stream.busy--
			}
			return cancelled
		})
		l.entries = l.entries[:l.next+len(queued)]
	}
}

// deliver sees entries through to their end. messages is the memory for what is being written.
func (o *outlet) deliver(entries []entry, messages *[]connector.Message) {
	if len(entries) == 0 {
		return
	}
	q := o.queue
	write := func(part []entry) error { return o.write(part, messages) }
	err := search(entries, write, func(e entry, err error) error {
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
		if e.stream.busy == 0 {
			q.tracker.changed.Broadcast()
		}
	}
	clear(entries) // They share their memory with the rest of the lane.
}

// write writes those of the entries that come before any record that ends the task. It lets go of the lock meanwhile.
func (o *outlet) write(entries []entry, memory *[]connector.Message) error {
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
	messages := (*memory)[:0]
	for i := range entries {
		messages = append(messages, *entries[i].message)
	}
	*memory = messages
	defer clear(messages)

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
