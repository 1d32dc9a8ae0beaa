// Package kafkawrite writes records to Kafka as a connector.Writer.
package kafkawrite

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/semaphore"

	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/kafka"
)

const (
	// Batch is how many records are worth writing at once.
	Batch = 2000
	// InFlight is how many lanes are worth writing at once.
	InFlight = 32
	// alone is the whole of a writer's traffic.
	alone = 1 << 30
)

// refusals are the answers that a record itself can bring about.
var refusals = []error{
	kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.InvalidRecord, kerr.InvalidTimestamp, kerr.InvalidTopicException,
}

// written is the context of a payload that Kafka has acknowledged. It keeps the
// record from being doubled when its batch is tried again for another's sake.
var written = context.WithoutCancel(context.Background())

// A Writer writes payloads of type *kgo.Record.
type Writer struct {
	client  *kgo.Client
	refused context.Context
	// When a broker refuses a batch, the client fails everything that it holds for that
	// partition, other lanes' records too. A record is blamed only when it held this alone.
	traffic *semaphore.Weighted
	rounds  *rounds
}

// Options returns what a client that [Send] uses needs.
func Options(c *kafka.Config, task connector.Task) []kgo.Opt {
	options := append(c.Options(task.ID), kgo.WithLogger(kafka.Logger(task.Log)), kgo.RecordPartitioner(ownPartitionFirst{c.Partitioner}))
	if task.Retrying != nil {
		options = append(options, kafka.WatchConnections(task.Retrying))
	}
	return options
}

// NewWriter makes a task's producer. It does not connect yet.
func NewWriter(c *kafka.Config, task connector.Task) (*Writer, error) {
	refused, refuse := context.WithCancelCause(context.Background())
	rounds := newRounds()
	client, err := kgo.NewClient(slices.Concat(Options(c, task), rounds.options(), []kgo.Opt{kafka.WatchRefusals(refuse)})...)
	if err != nil {
		return nil, err
	}
	rounds.start(client)
	return &Writer{client: client, refused: refused, traffic: semaphore.NewWeighted(alone), rounds: rounds}, nil
}

// Write implements [connector.Writer].
func (w *Writer) Write(ctx context.Context, messages []connector.Message) error {
	return w.WriteFor(ctx, len(messages), messages)
}

// WriteFor is Write for messages that stand for so many of the host's, which is what a refusal would be blamed on.
func (w *Writer) WriteFor(ctx context.Context, blamed int, messages []connector.Message) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(w.refused, cancel)()

	err := w.send(ctx, 1, messages)
	if _, refused := errors.AsType[*connector.RecordError](err); refused && blamed == 1 {
		err = w.send(ctx, alone, messages)
	}
	if err != nil && w.refused.Err() != nil {
		return context.Cause(w.refused)
	}
	return err
}

func (w *Writer) send(ctx context.Context, share int64, messages []connector.Message) error {
	if err := w.traffic.Acquire(ctx, share); err != nil {
		return err
	}
	defer w.traffic.Release(share)
	return sendRuns(ctx, w.client, messages, w.rounds)
}

// Send writes the messages that are not yet written, and says what kind of failure the first was.
// Later records may get past a batch that the broker refuses, which does no harm in a transaction. A [Writer] lets none.
func Send(ctx context.Context, client *kgo.Client, messages []connector.Message) error {
	return sendRuns(ctx, client, messages, atOnce{client})
}

func sendRuns(ctx context.Context, client *kgo.Client, messages []connector.Message, pace pace) error {
	// The client refuses a record that is too large and goes on with the next, which would overtake it. So such a one ends a run.
	limit := int(client.OptValue(kgo.ProducerBatchMaxBytes).(int32))
	for len(messages) > 0 {
		known := ""
		n := 1 + slices.IndexFunc(messages, func(m connector.Message) bool {
			r := m.Payload.(*kgo.Record)
			isNew := r.Topic != known && pace.isNew(r.Topic)
			known = r.Topic
			return isNew || MayNotFit(r, limit)
		})
		if n == 0 {
			n = len(messages)
		}
		if err := sendRun(ctx, client, messages[:n], pace); err != nil {
			return err
		}
		pace.written(known)
		messages = messages[n:]
	}
	return nil
}

// MayNotFit reports whether a record, with the most that its framing can add, is larger than max.request.size.
func MayNotFit(r *kgo.Record, limit int) bool {
	const framing, headerFraming = 128, 10
	size := framing + len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += headerFraming + len(h.Key) + len(h.Value)
	}
	return size > limit
}

// Written reports whether Kafka has acknowledged a payload.
func Written(r *kgo.Record) bool { return r.Context == written }

// Unsend makes messages count as not written, after their transaction has been aborted.
func Unsend(messages []connector.Message) {
	for _, m := range messages {
		m.Payload.(*kgo.Record).Context = nil
	}
}

// Close implements [connector.Writer].
func (w *Writer) Close() error {
	w.rounds.stop()
	w.client.Close()
	return nil
}

func classify(topic string, err error) error {
	if strings.Contains(err.Error(), "invalid record partitioning choice") { // The client has only its words for this.
		err = errors.New("it lacks the partition that a record asks for; add partitions, or unset target.keep.partition")
	}
	err = fmt.Errorf("topic %s: %w", topic, err)
	if slices.ContainsFunc(refusals, func(refusal error) bool { return errors.Is(err, refusal) }) {
		return &connector.RecordError{Err: err}
	}
	return Classify(err)
}

// Classify marks an error from Kafka as passing, unless waiting cannot cure it.
func Classify(err error) error {
	if answer, ok := errors.AsType[*kerr.Error](err); err == nil || kafka.Refused(err) || ok && !answer.Retriable {
		return err
	}
	return &connector.TemporaryError{Err: err}
}
