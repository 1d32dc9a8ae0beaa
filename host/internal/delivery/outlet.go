package delivery

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/host/internal/outage"
)

// An outlet writes lanes of messages: several lanes at once, each in order. The queue's lock guards it.
type outlet[S any] struct {
	Outlet
	queue   *Queue[S]
	outage  *outage.Outage
	lanes   map[string]*lane[S] // those that have messages, or are being written
	ready   []*lane[S]          // those of them that wait for a writer, oldest first
	writers int
}

type lane[S any] struct {
	name     string
	messages []message[S]
}

type message[S any] struct {
	connector.Message
	of *record[S]
}

func newOutlet[S any](q *Queue[S], o Outlet) *outlet[S] {
	return &outlet[S]{Outlet: o, queue: q, outage: q.options.Outages.For(o.Name), lanes: map[string]*lane[S]{}}
}

func (o *outlet[S]) add(r *record[S], m connector.Message) {
	l := o.lanes[m.Lane]
	if l == nil {
		l = &lane[S]{name: m.Lane}
		o.lanes[m.Lane], o.ready = l, append(o.ready, l)
	}
	l.messages = append(l.messages, message[S]{m, r})
	r.unsafe++
	r.stream.busy++
	o.queue.charge(r, m.Size)
}

// dispatch starts writers for the lanes that are ready. A writer ends when none is.
func (o *outlet[S]) dispatch() {
	for range min(len(o.ready), o.InFlight-o.writers) {
		o.writers++
		o.queue.writers.Go(o.work)
	}
}

func (o *outlet[S]) work() {
	q := o.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(o.ready) > 0 {
		l := o.ready[0]
		o.ready[0], o.ready = nil, o.ready[1:]
		batch := o.take(l)
		o.deliver(batch)
		clear(batch) // It shares its memory with the rest of the lane.
		if len(l.messages) > 0 {
			o.ready = append(o.ready, l)
		} else {
			delete(o.lanes, l.name)
		}
	}
	o.writers--
}

// take cuts messages of one stream off the start of l, so that ending the stream cancels their write and no other.
func (o *outlet[S]) take(l *lane[S]) (batch []message[S]) {
	n := 0
	for n < min(len(l.messages), o.Batch) && l.messages[n].of.stream == l.messages[0].of.stream {
		n++
	}
	batch, l.messages = l.messages[:n:n], l.messages[n:]
	return batch
}

// giveUp reports whether m is no longer to be written, and if so, stops counting it. Its record stays unsafe.
func (o *outlet[S]) giveUp(m message[S]) bool {
	s := m.of.stream
	if s.ctx.Err() == nil && (o != o.queue.sink || m.of.number < s.stopAt) {
		return false
	}
	s.busy--
	o.queue.changed.Broadcast()
	return true
}

func (o *outlet[S]) purge() {
	for _, l := range o.lanes {
		l.messages = slices.DeleteFunc(l.messages, o.giveUp)
	}
}

// deliver sees a batch through to its end. It lets go of the lock while it writes.
func (o *outlet[S]) deliver(batch []message[S]) {
	if batch = slices.DeleteFunc(batch, o.giveUp); len(batch) == 0 {
		return
	}
	q, stream := o.queue, batch[0].of.stream
	q.mu.Unlock()
	err := o.write(stream.ctx, batch)
	q.mu.Lock()

	_, refused := errors.AsType[*connector.RecordError](err)
	switch {
	case refused && len(batch) > 1:
		o.deliver(batch[:len(batch)/2])
		o.deliver(batch[len(batch)/2:])
		return
	case refused && o == q.sink:
		q.reject(batch[0].of, err)
		err = nil
	case err != nil && stream.ctx.Err() == nil:
		// Nothing more may be written: a later message of this lane would overtake these.
		q.abort()
		q.options.Fail(fmt.Errorf("%s: %w", o.Name, err))
	}
	for _, m := range batch {
		if stream.busy--; err == nil {
			m.of.unsafe--
			q.finished(m.of)
		}
	}
	q.advance(stream)
}

func (o *outlet[S]) write(ctx context.Context, batch []message[S]) error {
	messages := make([]connector.Message, len(batch))
	for i := range batch {
		messages[i] = batch[i].Message
	}
	sent := time.Now()
	err := o.outage.Retry(ctx, func() error {
		return o.outage.Await(func() error { return o.Writer.Write(ctx, messages) })
	})
	if err == nil && o.Acknowledged != nil {
		o.Acknowledged(len(batch), batch[0].of.read, sent)
	}
	return err
}
