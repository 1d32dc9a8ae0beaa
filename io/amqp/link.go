package amqp

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/Azure/go-amqp"
	"github.com/hashicorp/go-hclog"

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
	link    *link
	message *amqp.Message
	since   time.Time

	// The link's lock guards the rest.
	outcome outcome
	reason  string // for a rejection
	settled bool   // the host has settled it, but the broker may not have been told yet
}

// A link is one connection with its one receiver, and the goroutine that sends the outcomes of its messages to the broker.
type link struct {
	source   *source
	conn     *connection
	session  *amqp.Session
	receiver *amqp.Receiver

	alive  context.Context // cancelled, with the reason as its cause, when the link must close
	end    context.CancelCauseFunc
	wake   chan struct{}
	closed chan struct{}

	mu       sync.Mutex
	open     []*delivery     // in order, starting at the oldest that the host has not settled
	answers  []*delivery     // settled by the host, and not yet sent to the broker
	cleared  chan struct{}   // gets a signal when open becomes empty
	stranded []*amqp.Message // settled by the broker, and not yet read when the link closed
}

// drainTimeout limits the wait for messages that are in transit when a link closes. The library requests a drain with a
// credit of zero. Artemis then stops sending, but never confirms the drain.
const drainTimeout = 200 * time.Millisecond

var (
	errStopped       = errors.New("the link is closed")
	errCommitTimeout = errors.New("the link is closed until Kafka answers (kafka.commit.timeout.ms)")
)

func (s *source) openLink(ctx context.Context, task connector.Task) (_ *link, expiry time.Time, err error) {
	l := &link{source: s, wake: make(chan struct{}, 1), closed: make(chan struct{}), cleared: make(chan struct{}, 1)}
	l.conn, expiry, err = s.connect(ctx, s.nameFor(task.ID, "amqp.container.id", "amqp.container.id.prefix"))
	if err != nil {
		return nil, expiry, err
	}
	l.session, l.receiver, err = s.attach(ctx, l.conn, task.ID)
	if err != nil {
		_ = l.conn.client.Close() // The error from attach is the one to report.
		return nil, expiry, err
	}
	l.alive, l.end = context.WithCancelCause(context.Background())
	go l.serve(task.Log)
	return l, expiry, nil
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
	now := time.Now()
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, m := range messages {
		deliveries[i] = delivery{link: l, message: m, since: now}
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

// oldest returns when the oldest unsettled message was passed to the host, and whether there is one.
func (l *link) oldest() (time.Time, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.open) == 0 {
		return time.Time{}, false
	}
	return l.open[0].since, true
}

// awaitHost waits until the host has settled all its messages. The host can do that even after the link has closed.
func (l *link) awaitHost(ctx context.Context) error {
	for {
		if _, holds := l.oldest(); !holds {
			return nil
		}
		select {
		case <-l.cleared:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (l *link) serve(log hclog.Logger) {
	defer close(l.closed)
	defer l.shutDown()
	timeout := l.source.duration("kafka.commit.timeout.ms")
	watchdog := time.NewTimer(timeout)
	defer watchdog.Stop()
	for {
		select {
		case <-l.alive.Done():
			return
		case <-l.wake:
			n, err := l.answer()
			if err == nil && n > 0 {
				err = l.receiver.IssueCredit(uint32(n))
			}
			if err != nil {
				l.end(err)
			}
		case <-watchdog.C:
			left := timeout
			if since, holds := l.oldest(); holds {
				left -= time.Since(since)
			}
			watchdog.Reset(left)
			if left <= 0 {
				// This is logged here, because the task may be blocked on Kafka and would not see the error until the
				// outage ends.
				log.Warn("Kafka has not answered within kafka.commit.timeout.ms, so the unacknowledged messages go back to the broker", "waited", timeout)
				l.end(errCommitTimeout)
				return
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
				err = l.receiver.RejectMessage(context.Background(), d.message, &amqp.Error{Condition: amqp.ErrCondDecodeError, Description: d.reason})
			} else {
				err = l.receiver.AcceptMessage(context.Background(), d.message)
			}
		}
	})
	return len(answers), cmp.Or(err, writeErr)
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
	if l.source.qos == atMostOnce {
		// The broker has already settled these messages, so they cannot be released.
		l.stranded = unread
		held, unread = nil, nil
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
