package task

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/host/internal/delivery"
	"github.com/ferrule-connect/ferrule/host/internal/outage"
	"github.com/ferrule-connect/ferrule/host/internal/pipeline"
	"github.com/ferrule-connect/ferrule/host/internal/sandbox"
	"github.com/ferrule-connect/ferrule/internal/kafkawrite"
)

const (
	// countInterval is how often the log gets the count of failed records, when it does not get each one.
	countInterval = 10 * time.Second
	// maxLogged is how much of a key or value errors.log.include.messages logs.
	maxLogged = 1024
)

// A reporter applies the error policy: it logs failed records, and makes their dead letters. It handles one record at a time.
type reporter struct {
	*Task
	deadLetters delivery.Outlet // has no writer when there is no dead letter topic
	unlogged    int
	loggedAt    time.Time
}

// openReporter makes sure of the dead letter topic.
func (t *Task) openReporter(ctx context.Context) (*reporter, error) {
	topic := t.connector.Errors.DeadLetterTopic
	if topic == "" {
		return &reporter{Task: t}, nil
	}
	const name = "dead letter queue"
	err := outage.New(t.Log, name).Retry(ctx, func() error { return kafkawrite.Classify(t.createDeadLetterTopic(ctx, topic)) })
	if err != nil {
		return nil, fmt.Errorf("the dead letter topic %s cannot be created: %w; create it, or check errors.deadletterqueue.topic.replication.factor", topic, err)
	}
	writer, err := kafkawrite.NewWriter(t.connector.Producer, t.Task)
	return &reporter{Task: t, deadLetters: delivery.Outlet{Name: name, Writer: writer, InFlight: 1, Batch: kafkawrite.Batch}}, err
}

func (r *reporter) close() {
	if r.flush(); r.deadLetters.Writer != nil {
		_ = r.deadLetters.Writer.Close() // Whatever counted has been acknowledged.
	}
}

func newQueue[S any](r *reporter, to delivery.Outlet, report func(S, error) (connector.Message, error)) *delivery.Queue[S] {
	return delivery.NewQueue(delivery.Options[S]{Sink: to, DeadLetters: r.deadLetters, Report: report, Fail: r.fail, MaxBytes: r.worker.MaxPending, Log: r.Log})
}

func (t *Task) createDeadLetterTopic(ctx context.Context, topic string) error {
	admin, err := kadm.NewOptClient(t.connector.Admin.Options(t.ID)...)
	if err != nil {
		return err
	}
	defer admin.Close()
	// Asking first spares a principal that may write the topic the right to create it.
	topics, err := admin.ListTopics(ctx, topic)
	if err != nil || topics.Has(topic) {
		return err
	}
	created, err := admin.CreateTopic(ctx, 1, t.connector.Errors.ReplicationFactor, nil, topic)
	if errors.Is(err, kerr.TopicAlreadyExists) {
		return nil
	}
	if created.ErrMessage != "" {
		return fmt.Errorf("%w (%s)", err, created.ErrMessage)
	}
	return err
}

func (r *reporter) reportRecord(record *kgo.Record, cause error) (connector.Message, error) {
	letter := kgo.Record{Key: record.Key, Value: record.Value, Headers: slices.Clip(record.Headers)}
	if record.Timestamp.UnixMilli() >= 0 {
		letter.Timestamp = record.Timestamp
	}
	return r.report(&letter, fmt.Sprintf("%s[%d]@%d", record.Topic, record.Partition, record.Offset), cause,
		header{"topic", record.Topic}, header{"partition", strconv.Itoa(int(record.Partition))}, header{"offset", strconv.FormatInt(record.Offset, 10)})
}

func (r *reporter) reportInput(in *connector.Input, cause error) (connector.Message, error) {
	return r.report(&kgo.Record{Value: in.Raw}, in.Origin, cause, header{"origin", in.Origin})
}

type header struct{ name, value string }

// report finishes the dead letter, which holds the record as it was read. It returns an error if the task is not to go on.
func (r *reporter) report(record *kgo.Record, where string, cause error, place ...header) (connector.Message, error) {
	failure, ok := errors.AsType[*pipeline.Failure](cause)
	if !ok {
		failure = writeFailure(r.connector, cause)
	}
	err := fmt.Errorf("%s: %w", where, failure)

	switch policy := r.connector.Errors; {
	case policy.Log:
		args := []any{"stage", failure.Stage, "error", err}
		if policy.LogContent {
			args = append(args, "timestamp", max(record.Timestamp.UnixMilli(), abi.None), "key", excerpt(record.Key), "value", excerpt(record.Value))
		}
		r.Log.Error("record failed", args...)
	case policy.Tolerate:
		if r.unlogged++; time.Since(r.loggedAt) >= countInterval {
			r.flush()
		}
	}
	if r.connector.Errors.Tolerate {
		err = nil
	}
	return r.deadLetter(record, failure, place), err
}

// flush logs the count of failed records, so that errors.tolerance=all never passes one over in silence.
func (r *reporter) flush() {
	if r.unlogged > 0 {
		r.Log.Warn("records failed and were passed over; set errors.log.enable=true to see why", "count", r.unlogged, "dead_letter_topic", r.connector.Errors.DeadLetterTopic)
		r.unlogged, r.loggedAt = 0, time.Now()
	}
}

func excerpt(p []byte) string { return string(p[:min(len(p), maxLogged)]) }

func (r *reporter) deadLetter(letter *kgo.Record, failure *pipeline.Failure, place []header) connector.Message {
	letter.Topic, letter.Partition = r.connector.Errors.DeadLetterTopic, abi.None
	size := 0 // The record itself is counted already.
	if r.connector.Errors.ContextHeaders {
		trace := failure.Error()
		if crash, ok := errors.AsType[*sandbox.Crash](failure); ok && crash.Trace != "" {
			trace += "\n" + crash.Trace
		}
		for _, h := range slices.Concat(place, []header{
			{"connector.name", r.connector.Name},
			{"task.id", strconv.Itoa(r.ID)},
			{"stage", failure.Stage},
			{"class.name", failure.Class},
			{"exception.class.name", "org.apache.kafka.connect.errors.DataException"},
			{"exception.message", failure.Error()},
			{"exception.stacktrace", trace},
		}) {
			letter.Headers = append(letter.Headers, kgo.RecordHeader{Key: "__connect.errors." + h.name, Value: []byte(h.value)})
			size += len(h.value)
		}
	}
	return connector.Message{Size: size, Payload: letter}
}
