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

// A delivery is one message that the host has been given.
type delivery struct {
	link    *link
	message *amqp.Message
	since   time.Time

	// The link's lock guards the rest.
	outcome outcome
	reason  string // for a rejection
	settled bool   // by the host; the broker may not have heard yet
}

// A link is one connection with its one receiver, and the goroutine that answers for its messages.
type link struct {
	*source
	conn     *connection
	session  *amqp.Session
	receiver *amqp.Receiver

	alive  context.Context // ends, with the reason, when the link is to close
	end    context.CancelCauseFunc
	wake   chan struct{}
	closed chan struct{}

	mu       sync.Mutex
	open     []*delivery     // from the oldest that the host has not settled
	answers  []*delivery     // settled, for the broker to hear of
	cleared  chan struct{}   // gets a signal when open becomes empty
	stranded []*amqp.Message // settled by the broker, and not yet read when the link closed
}

// drainPatience bounds the wait for messages that are on their way when a link closes. The library
// asks for a drain with a credit of zero, which stops Artemis from sending, but gets no answer from it.
const drainPatience = 200 * time.Millisecond

var (
	errStopped   = errors.New("the link is closed")
	errGivenBack = errors.New("the link is closed until Kafka answers (kafka.commit.timeout.ms)")
)

func (s *source) openLink(ctx context.Context, task connector.Task) (_ *link, expiry time.Time, err error) {
	l := &link{source: s, wake: make(chan struct{}, 1), closed: make(chan struct{}), cleared: make(chan struct{}, 1)}
	if l.conn, expiry, err = s.connect(ctx, s.nameFor(task.ID, "amqp.container.id", "amqp.container.id.prefix")); err != nil {
		return nil, expiry, err
	}
	if l.session, l.receiver, err = s.attach(ctx, l.conn, task.ID); err != nil {
		_ = l.conn.Close() // The attach has the better reason.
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

// hand notes messages as given to the host.
func (l *link) hand(messages []*amqp.Message) []delivery {
	deliveries, now := make([]delivery, len(messages)), time.Now()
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
	d.outcome, d.reason = o, reason
}

func (d *delivery) settle() {
	l := d.link
	l.mu.Lock()
	defer l.mu.Unlock()
	// A message that is released now would come straight back, so it waits for the link to close.
	if d.settled || d.outcome == release {
		return
	}
	d.settled, l.answers = true, append(l.answers, d)
	signal(l.wake)
	for len(l.open) > 0 && l.open[0].settled {
		l.open[0], l.open = nil, l.open[1:]
	}
	if len(l.open) == 0 {
		signal(l.cleared)
	}
}

// oldest returns since when the host has held a message, if it holds any.
func (l *link) oldest() (time.Time, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.open) == 0 {
		return time.Time{}, false
	}
	return l.open[0].since, true
}

// awaitHost waits until the host has settled all that it was given, which it can do after the link has closed.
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
	patience := l.duration("kafka.commit.timeout.ms")
	watchdog := time.NewTimer(patience)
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
			left := patience
			if since, holds := l.oldest(); holds {
				left -= time.Since(since)
			}
			if watchdog.Reset(left); left <= 0 {
				// The task may be waiting for Kafka too, and would then not hear of this until the outage is over.
				log.Warn("Kafka has not answered within kafka.commit.timeout.ms, so the messages in hand go back to the broker", "waited", patience)
				l.end(errGivenBack)
				return
			}
		}
	}
}

// answer tells the broker of the messages that the host has settled. The connection's write timeout bounds it.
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

// shutDown gives back what is not settled. Any step may fail: a broker takes its messages back
// when a connection ends anyhow, but some then count a failed delivery, and discard after too many.
//
// It never closes the link itself, since that would delete a durable subscription.
func (l *link) shutDown() {
	ctx, cancel := context.WithTimeout(context.Background(), l.duration("amqp.consumer.close.timeout"))
	defer cancel()
	defer l.conn.Close()
	defer context.AfterFunc(ctx, func() { _ = l.conn.Close() })()

	_, _ = l.answer()
	draining, stopDraining := context.WithTimeout(ctx, drainPatience)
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
	if l.qos == atMostOnce {
		l.stranded, held, unread = unread, nil, nil
	}
	l.mu.Unlock()
	for _, m := range slices.Concat(held, unread) {
		_ = l.receiver.ReleaseMessage(ctx, m)
	}
	// The broker's answer to this shows that it has read everything before it.
	_ = l.session.Close(ctx)
}

// close returns the messages that the broker has let go of, though the host never got them.
func (l *link) close() []*amqp.Message {
	l.end(errStopped)
	<-l.closed
	stranded := l.stranded
	l.stranded = nil
	return stranded
}
