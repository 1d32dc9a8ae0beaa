package amqp

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/ferrule-connect/ferrule/host/connector"
)

type outcome uint8

const (
	accept outcome = iota
	reject
	release
)

// A delivery is one message that has been passed to the host.
type delivery struct {
	link     *link
	message  *amqp.Message
	raw      []byte
	tooLarge bool // and so raw is empty

	// The link's lock guards the rest.
	outcome outcome
	reason  string // for a rejection
	settled bool   // the host has settled it, but the broker may not have been told yet
}

// A link is one connection with its one receiver, and the goroutine that sends the outcomes of its messages to the broker.
type link struct {
	source              *source
	conn                *connection
	session             *amqp.Session
	receiver            *amqp.Receiver
	isRabbit, isRabbit3 bool
	window              int // how many messages may be unsettled

	alive  context.Context // cancelled, with the reason as its cause, when the link must close
	end    context.CancelCauseFunc
	wake   chan struct{}
	closed chan struct{}
	// returned is the checksum of the oldest message that went back to the broker when the link closed, or empty.
	returned string

	mu       sync.Mutex
	open     []*delivery     // in order, starting at the oldest that the host has not settled
	answers  []*delivery     // settled by the host, and not yet sent to the broker
	cleared  chan struct{}   // gets a signal when open becomes empty
	stranded []*amqp.Message // settled by the broker, and not yet read when the link closed
}

// drainTimeout limits the wait for messages that are in transit when a link closes. The library requests a drain with a
// credit of zero. Artemis then stops sending, but never confirms the drain.
const drainTimeout = 200 * time.Millisecond

// firstWindow is a new link's credit. Each settled message adds one, up to the configured credit. A broker may count
// every return of a message toward its delivery limit, so a task that fails at once must hold no other message.
const firstWindow = 1

// deadLetterCondition is the only condition on which Azure Service Bus moves a rejected message to its dead letter queue.
// RabbitMQ and Artemis treat all conditions alike.
const deadLetterCondition = "com.microsoft:dead-letter"

var errStopped = errors.New("the link is closed")

func (s *source) openLink(ctx context.Context, task connector.Task, streamOffset uint64) (_ *link, err error) {
	l := &link{source: s, window: firstWindow, wake: make(chan struct{}, 1), closed: make(chan struct{}), cleared: make(chan struct{}, 1)}
	l.conn, err = s.broker.connect(ctx, s.nameFor(task.ID, "amqp.container.id", "amqp.container.id.prefix"))
	if err != nil {
		return nil, err
	}
	l.session, l.receiver, err = s.attach(ctx, l.conn, task.ID, streamOffset)
	if err != nil {
		_ = l.conn.client.Close() // The error from attach is the one to report.
		return nil, err
	}
	l.alive, l.end = context.WithCancelCause(context.Background())
	l.isRabbit = l.conn.isProduct("rabbitmq")
	l.isRabbit3 = l.conn.isRabbit3()
	go l.serve()
	return l, nil
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// track records that messages are being passed to the host.
func (l *link) track(messages []*amqp.Message) []delivery {
	deliveries := make([]delivery, len(messages))
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, m := range messages {
		raw, whole := unwrap(m)
		m.Data = nil
		deliveries[i] = delivery{link: l, message: m, raw: raw, tooLarge: !whole}
		l.open = append(l.open, &deliveries[i])
	}
	return deliveries
}

func (d *delivery) decide(o outcome, reason string) {
	d.link.mu.Lock()
	defer d.link.mu.Unlock()
	d.outcome = o
	d.reason = reason
}

func (d *delivery) settle() {
	l := d.link
	l.mu.Lock()
	defer l.mu.Unlock()
	// The broker would redeliver a released message at once, so it is released only when the link closes.
	if d.settled || d.outcome == release {
		return
	}
	d.settled = true
	l.answers = append(l.answers, d)
	signal(l.wake)
	for len(l.open) > 0 && l.open[0].settled {
		l.open[0] = nil
		l.open = l.open[1:]
	}
	if len(l.open) == 0 {
		signal(l.cleared)
	}
}

// holdsAny reports whether the host has a message that it has not settled.
func (l *link) holdsAny() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.open) > 0
}

// awaitHost waits until the host has settled all its messages. The host can do that even after the link has closed.
func (l *link) awaitHost(ctx context.Context) error {
	for {
		if !l.holdsAny() {
			return nil
		}
		select {
		case <-l.cleared:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// serve keeps the link open however long Kafka takes. Closing it would use up a delivery attempt of each message that it holds.
func (l *link) serve() {
	defer close(l.closed)
	defer l.shutDown()
	for {
		select {
		case <-l.alive.Done():
			return
		case <-l.wake:
			n, err := l.answer()
			if err == nil && n > 0 {
				growth := min(n, l.source.credit-l.window)
				l.window += growth
				err = l.receiver.IssueCredit(uint32(n + growth))
			}
			if err != nil {
				l.end(err)
			}
		}
	}
}

// answer sends the broker the outcomes of the messages that the host has settled, and returns their number. The
// connection's write timeout limits how long it takes.
func (l *link) answer() (n int, err error) {
	l.mu.Lock()
	answers := make([]delivery, len(l.answers))
	for i, d := range l.answers {
		answers[i] = *d
	}
	l.answers = nil
	l.mu.Unlock()

	writeErr := l.conn.socket.join(func() {
		for i := 0; i < len(answers) && err == nil; i++ {
			if d := &answers[i]; d.outcome == reject {
				err = l.receiver.RejectMessage(context.Background(), d.message, rejection(d.reason))
			} else {
				err = l.receiver.AcceptMessage(context.Background(), d.message)
			}
		}
	})
	return len(answers), cmp.Or(err, writeErr)
}

func rejection(reason string) *amqp.Error {
	return &amqp.Error{
		Condition: deadLetterCondition, Description: reason,
		Info: map[string]any{"DeadLetterReason": "Rejected by Ferrule", "DeadLetterErrorDescription": reason},
	}
}

// shutDown releases the unsettled messages and closes the connection. It ignores errors, because a broker takes its
// messages back when a connection ends in any case. Releasing is still better, since some brokers otherwise count a
// failed delivery, and discard a message after too many of those.
//
// It never closes the link itself, since that would delete a durable subscription.
func (l *link) shutDown() {
	ctx, cancel := context.WithTimeout(context.Background(), l.source.duration("amqp.consumer.close.timeout"))
	defer cancel()
	defer l.conn.client.Close()
	defer context.AfterFunc(ctx, func() { _ = l.conn.client.Close() })()

	_, _ = l.answer()
	draining, stopDraining := context.WithTimeout(ctx, drainTimeout)
	_ = l.receiver.DrainCredit(draining, nil)
	stopDraining()
	var unread []*amqp.Message
	for m := l.receiver.Prefetched(); m != nil; m = l.receiver.Prefetched() {
		unread = append(unread, m)
	}
	_, _ = l.answer()

	l.mu.Lock()
	var held []*amqp.Message
	for _, d := range l.open {
		if !d.settled {
			held = append(held, d.message)
		}
	}
	switch {
	case l.source.qos == atMostOnce:
		// The broker has already settled these messages, so they cannot be released.
		l.stranded = unread
		held, unread = nil, nil
	case len(held) > 0:
		l.returned = checksum(l.open[0].raw)
	case len(unread) > 0:
		raw, _ := unwrap(unread[0])
		l.returned = checksum(raw)
	}
	l.mu.Unlock()
	for _, m := range slices.Concat(held, unread) {
		_ = l.receiver.ReleaseMessage(ctx, m)
	}
	// The broker's answer to this shows that it has read everything before it.
	_ = l.session.Close(ctx)
}

// close returns the messages that the broker has already settled, but that the host never received.
func (l *link) close() []*amqp.Message {
	l.end(errStopped)
	<-l.closed
	stranded := l.stranded
	l.stranded = nil
	return stranded
}
