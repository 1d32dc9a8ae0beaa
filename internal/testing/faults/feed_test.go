//go:build real

package faults

import (
	"bytes"
	"cmp"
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

	"github.com/ferrule-connect/ferrule/internal/testing/peer"
)

const (
	partitions = 4
	keys       = 16

	// One input in so many is planted to be filtered, to fail in the plugin, and to be too large for the other side.
	dropEvery  = 47
	failEvery  = 53
	largeEvery = 2999
	// sizeLimit is the most that an output topic or the gateway takes. A producer does not know it.
	sizeLimit = 100_000

	// A feed sends inputsPerSecond, in one write for each feedInterval unless it has an interval of its own.
	inputsPerSecond = 100
	feedInterval    = 200 * time.Millisecond
	// maxLead is how far a feed gets ahead of its slowest reader, so that a busy machine only makes a run longer.
	maxLead = 600
)

func isLarge(n int) bool { return n%largeEvery == largeEvery-1 }

// action returns what the plugin is to do with an input.
func action(n int) string {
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
	return fmt.Appendf(nil, `{"n":%d,"k":"k%d","do":%q,"by":"","pad":%q}`, n, n%keys, action(n), pad)
}

// inputNumber returns the number of the input that has exactly this text, if there is one.
func inputNumber(text []byte) (n int, ok bool) {
	_, err := fmt.Sscanf(string(text), `{"n":%d`, &n)
	return n, err == nil && bytes.Equal(text, input(n))
}

// A feed sends numbered inputs, each exactly once, at a steady rate and in bursts.
type feed struct {
	write    func(ctx context.Context, from, until int) error
	interval time.Duration
	readers  []*route

	sent    atomic.Int64 // It counts the inputs that are being written too.
	burst   atomic.Int64 // how many more inputs the next write has
	writing sync.Mutex   // Whoever holds it keeps the feed from writing.
	stop    func()       // It returns once the last write is acknowledged.
	sentAt  []time.Time  // when the write of each input began; guarded by writing
}

func (f *feed) count() int { return int(f.sent.Load()) }

// start starts the feed, or starts it again after a stop.
func (f *feed) start(t *testing.T) {
	var running sync.WaitGroup
	flowing, cancel := context.WithCancel(t.Context())
	f.stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(f.stop)
	interval := cmp.Or(f.interval, feedInterval)
	perWrite := int(inputsPerSecond * interval / time.Second)
	running.Go(func() {
		for ; flowing.Err() == nil; time.Sleep(interval) {
			if f.isTooFarAhead() {
				continue
			}
			burst := int(f.burst.Swap(0))
			if err := f.send(t.Context(), perWrite+burst); err != nil && t.Context().Err() == nil {
				t.Errorf("feeding: %v", err)
				return
			}
		}
	})
}

func (f *feed) isTooFarAhead() bool {
	return slices.ContainsFunc(f.readers, func(r *route) bool {
		reached, _ := r.output.latest()
		return f.count() > reached+maxLead
	})
}

// send writes the next n inputs.
func (f *feed) send(ctx context.Context, n int) error {
	f.writing.Lock()
	defer f.writing.Unlock()
	ctx, cancel := context.WithTimeout(ctx, *outage+timeout)
	defer cancel()
	until := int(f.sent.Add(int64(n)))
	f.sentAt = append(f.sentAt, slices.Repeat([]time.Time{time.Now()}, n)...)
	return f.write(ctx, until-n, until)
}

// An inputTopic is a topic with its feed. Input n goes to partition n % partitions.
type inputTopic struct {
	kafka *kafkaClient
	topic topic
	feed  *feed
	// first is the input at offset 0 of partition 0. It is above 0 once the topic has been created again.
	first int
}

func newInputTopic(kafka *kafkaClient, name string) *inputTopic {
	in := &inputTopic{kafka: kafka, topic: topic{name: name, partitions: partitions}}
	in.feed = &feed{write: in.write}
	kafka.createTopics(in.topic)
	return in
}

// write relies on its producer's idempotence while a broker restarts.
func (in *inputTopic) write(ctx context.Context, from, until int) error {
	var records []*kgo.Record
	for n := from; n < until; n++ {
		records = append(records, &kgo.Record{Topic: in.topic.name, Partition: int32(n % partitions), Key: fmt.Append(nil, "k", n%keys), Value: input(n)})
	}
	return in.kafka.client.ProduceSync(ctx, records...).FirstErr()
}

// settledBy returns the number of the first input that a sink has not committed.
func (in *inputTopic) settledBy(connector string) int {
	offsets := in.kafka.committed("connect-"+connector, in.topic.name)
	next := make([]int, partitions)
	for p := range next {
		next[p] = in.first + p + partitions*int(offsets[int32(p)])
		if next[p] >= in.feed.count()+partitions {
			// An offset past the partition's end belongs to the deleted topic, and settles nothing in this one.
			next[p] = in.first + p
		}
	}
	return slices.Min(next)
}

func newFileFeed(t *testing.T, path string) *feed {
	file, err := os.Create(path)
	must(t, err)
	t.Cleanup(func() { file.Close() })
	return &feed{write: func(_ context.Context, from, until int) error {
		var lines []byte
		for n := from; n < until; n++ {
			lines = append(lines, input(n)...)
			lines = append(lines, '\n')
		}
		_, err := file.Write(lines)
		return err
	}}
}

// A queue is the test's own connection to a queue of RabbitMQ. A send that failed could still have arrived, so
// its feed must not write while the broker restarts.
type queue struct {
	broker *peer.AMQPBroker
	name   string

	conn    *amqp.Conn
	session *amqp.Session
	sender  *amqp.Sender
}

func (q *queue) connect(t *testing.T) {
	var err error
	q.conn, err = q.broker.Dial(t.Context())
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

// countRemaining counts the messages in the queue, by taking them up to one that it sends itself.
func (q *queue) countRemaining(t *testing.T) int {
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	defer cancel()
	must(t, q.sender.Send(ctx, &amqp.Message{Value: true}, nil))
	receiver, err := q.session.NewReceiver(ctx, q.broker.Prefix+q.name, &amqp.ReceiverOptions{Credit: credit})
	must(t, err)
	for n := 0; ; n++ {
		m, err := receiver.Receive(ctx, nil)
		must(t, err)
		must(t, receiver.AcceptMessage(ctx, m))
		if _, isEnd := m.Value.(bool); isEnd {
			return n
		}
	}
}
