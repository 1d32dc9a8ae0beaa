//go:build real

package faults

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/internal/testing/kafkatest"
	"github.com/ferrule-connect/ferrule/internal/testing/peer"
)

const (
	partitions, keys = 4, 16
	// One input in so many is planted to be filtered, to fail in the plugin, and to be too large for the other side.
	dropEvery, failEvery, largeEvery = 47, 53, 2999
	// sizeLimit is the most that an output topic or the gateway takes. A producer does not know it.
	sizeLimit = 100_000

	tick, perTick = 200 * time.Millisecond, 20
	// glance is the wait between two looks at an output or an offset.
	glance = 100 * time.Millisecond
	// maxLead is how far a feed gets ahead of its slowest reader, so that a busy machine makes a run longer and no more.
	maxLead = 600
)

func isLarge(n int) bool { return n%largeEvery == largeEvery-1 }

func told(n int) string {
	switch {
	case n%dropEvery == dropEvery-1:
		return "drop"
	case n%failEvery == failEvery-1:
		return "fail"
	default:
		return "pass"
	}
}

func input(n int) []byte {
	pad := ""
	if isLarge(n) {
		pad = strings.Repeat("x", sizeLimit)
	}
	return fmt.Appendf(nil, `{"n":%d,"k":"k%d","do":%q,"by":"","pad":%q}`, n, n%keys, told(n), pad)
}

// A feed sends numbered inputs, each exactly once, at a steady rate and in bursts.
type feed struct {
	write func(ctx context.Context, from, until int) error
	// sent counts the inputs that are being written too.
	sent, burst atomic.Int64
	// held keeps it from writing.
	held    sync.Mutex
	readers []*route
	stop    func()
}

func (f *feed) count() int { return int(f.sent.Load()) }

func (f *feed) start(t *testing.T) {
	var running sync.WaitGroup
	flowing, end := context.WithCancel(t.Context())
	f.stop = func() { end(); running.Wait() }
	t.Cleanup(f.stop)
	running.Go(func() {
		for ; flowing.Err() == nil; time.Sleep(tick) {
			if slices.ContainsFunc(f.readers, func(r *route) bool { reached, _ := r.output.latest(); return f.count() > reached+maxLead }) {
				continue
			}
			if err := f.send(t.Context(), perTick+int(f.burst.Swap(0))); err != nil && t.Context().Err() == nil {
				t.Errorf("feeding: %v", err)
				return
			}
		}
	})
}

func (f *feed) send(ctx context.Context, n int) error {
	ctx, cancel := context.WithTimeout(ctx, kafkatest.Patience)
	defer cancel()
	f.held.Lock()
	defer f.held.Unlock()
	until := int(f.sent.Add(int64(n)))
	return f.write(ctx, until-n, until)
}

// topicFeed relies on its producer's idempotence while the broker restarts.
func topicFeed(kafka *kafkatest.Cluster, topic string) *feed {
	kafka.CreateTopic(topic, partitions)
	return &feed{write: func(ctx context.Context, from, until int) error {
		var records []*kgo.Record
		for n := from; n < until; n++ {
			records = append(records, &kgo.Record{Topic: topic, Partition: int32(n % partitions), Key: fmt.Append(nil, "k", n%keys), Value: input(n)})
		}
		return kafka.Client.ProduceSync(ctx, records...).FirstErr()
	}}
}

func fileFeed(t *testing.T, path string) *feed {
	file, err := os.Create(path)
	must(t, err)
	t.Cleanup(func() { file.Close() })
	return &feed{write: func(_ context.Context, from, until int) error {
		var lines []byte
		for n := from; n < until; n++ {
			lines = append(append(lines, input(n)...), '\n')
		}
		_, err := file.Write(lines)
		return err
	}}
}

// A queue is the test's own connection to one of RabbitMQ's. A send that failed could have arrived, so
// its feed is held while the broker restarts.
type queue struct {
	broker *peer.AMQPBroker
	name   string

	conn    *amqp.Conn
	session *amqp.Session
	sender  *amqp.Sender
}

func (q *queue) connect(t *testing.T) {
	var err error
	q.conn, err = amqp.Dial(t.Context(), "amqp://"+q.broker.Addr, &amqp.ConnOptions{SASLType: amqp.SASLTypePlain(peer.AMQPUser, peer.AMQPPassword)})
	must(t, err)
	conn := q.conn
	t.Cleanup(func() { conn.Close() })
	q.session, err = conn.NewSession(t.Context(), nil)
	must(t, err)
	q.sender, err = q.session.NewSender(t.Context(), q.broker.Prefix+q.name, nil)
	must(t, err)
}

func (q *queue) write(ctx context.Context, from, until int) error {
	var receipts []amqp.SendReceipt
	for n := from; n < until; n++ {
		receipt, err := q.sender.SendWithReceipt(ctx, &amqp.Message{
			Header: &amqp.MessageHeader{Durable: true}, Value: string(input(n)),
			Properties: &amqp.MessageProperties{MessageID: fmt.Sprint(n), Subject: new(fmt.Sprint("k", n%keys))},
		}, nil)
		if err != nil {
			return err
		}
		receipts = append(receipts, receipt)
	}
	for _, receipt := range receipts {
		state, err := receipt.Wait(ctx)
		if _, accepted := state.(*amqp.StateAccepted); !accepted {
			return fmt.Errorf("%s answered %v: %w", q.name, state, err)
		}
	}
	return nil
}

// left counts the messages in the queue, by taking them up to one that it sends itself.
func (q *queue) left(t *testing.T) (n int) {
	ctx, cancel := context.WithTimeout(t.Context(), kafkatest.Patience)
	defer cancel()
	must(t, q.sender.Send(ctx, &amqp.Message{Value: true}, nil))
	receiver, err := q.session.NewReceiver(ctx, q.broker.Prefix+q.name, &amqp.ReceiverOptions{Credit: credit})
	must(t, err)
	for ; ; n++ {
		m, err := receiver.Receive(ctx, nil)
		must(t, err)
		must(t, receiver.AcceptMessage(ctx, m))
		if _, isEnd := m.Value.(bool); isEnd {
			return n
		}
	}
}
