package amqp

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/ferrule-connect/ferrule/host/connector"
)

// A writer sends a task's messages. Each call of Write has a connection to itself. So it can end a wait by closing
// the socket without harm to another call, and it knows which messages a closed link may be about.
type writer struct {
	sink *sink
	task connector.Task

	mu     sync.Mutex
	idle   []*sender // There are no more senders than the host makes calls at once.
	opened int       // counts the attempts to open one
}

// Write sends those of the messages that the broker has not accepted yet.
func (w *writer) Write(ctx context.Context, messages []connector.Message) error {
	var pending []*outgoing
	for _, m := range messages {
		o := m.Payload.(*outgoing)
		if o.refusal != nil {
			return &connector.RecordError{Err: o.refusal}
		}
		if !o.accepted {
			pending = append(pending, o)
		}
	}
	// A sender stops early when its token is about to expire, and then the next one sends the rest.
	for len(pending) > 0 {
		s, err := w.takeSender(ctx)
		if err != nil {
			return err
		}
		err = s.send(ctx, pending)
		w.putSender(s)
		if err != nil {
			return err
		}
		pending = slices.DeleteFunc(pending, func(o *outgoing) bool { return o.accepted })
	}
	return nil
}

// takeSender returns an idle sender that still works, or else opens one.
func (w *writer) takeSender(ctx context.Context) (*sender, error) {
	for s := w.takeIdle(); s != nil; s = w.takeIdle() {
		if s.isUsable() {
			return s, nil
		}
		s.close()
	}
	// Some brokers allow only one connection for each container id.
	w.mu.Lock()
	w.opened++
	name := fmt.Sprintf("%s-%d-%d", w.sink.name, w.task.ID, w.opened)
	w.mu.Unlock()

	s, err := w.sink.openSender(ctx, name)
	if err == nil {
		w.task.Log.Debug("attached", "broker", w.sink.broker.address, "target", w.sink.target, "container", name)
	}
	return s, err
}

// takeIdle returns the sender that was used last, or nil if none is idle.
func (w *writer) takeIdle() *sender {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.idle) == 0 {
		return nil
	}
	last := len(w.idle) - 1
	s := w.idle[last]
	w.idle = slices.Delete(w.idle, last, last+1)
	return s
}

// putSender keeps a sender for the next write, or closes it if it cannot be used again.
func (w *writer) putSender(s *sender) {
	if !s.isUsable() {
		s.close()
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.idle = append(w.idle, s)
}

func (w *writer) Close() error {
	var closing sync.WaitGroup
	for s := w.takeIdle(); s != nil; s = w.takeIdle() {
		closing.Go(s.close)
	}
	closing.Wait()
	return nil
}
