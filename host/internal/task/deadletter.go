package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/host/internal/delivery"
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
	deadLetters delivery.Outlet   // has no writer when there is no dead letter topic
	settler     connector.Settler // has the last word on an input, if the source has one
	unlogged    int
	loggedAt    time.Time
}

// openReporter makes sure of the dead letter topic.
func (t *Task) openReporter(ctx context.Context) (*reporter, error) {
	topic := t.connector.Errors.DeadLetterTopic
	if topic == "" {
		return &reporter{Task: t}, nil
	}
	if err := t.ensureTopic(ctx, topic, t.connector.Errors.ReplicationFactor, nil); err != nil {
		return nil, fmt.Errorf("the dead letter topic %s cannot be created: %w; create it, or check errors.deadletterqueue.topic.replication.factor", topic, err)
	}
	writer, err := kafkawrite.NewWriter(t.connector.Producer, t.Task)
	if err != nil {
		return nil, err
	}
	return &reporter{Task: t, deadLetters: delivery.Outlet{
		Name: "dead letter queue", Writer: writer, InFlight: 1, Batch: kafkawrite.Batch,
		Acknowledged: func(n int, _, _ time.Time) { t.stats.DeadLetters.Add(int64(n)) },
	}}, nil
}

func (t *Task) acknowledged(messages int, read, sent time.Time) {
	t.stats.Written.Add(int64(messages))
	t.stats.Acknowledged(read, sent)
}

func (r *reporter) close() {
	if r.flush(); r.deadLetters.Writer != nil {
		_ = r.deadLetters.Writer.Close() // Whatever counted has been acknowledged.
	}
}

func newQueue[S any](r *reporter, to delivery.Outlet, report func(S, error) (connector.Message, error), done func(S)) *delivery.Queue[S] {
	budget := r.worker.MaxPending
	if r.connector.Sink != nil {
		budget = cmp.Or(r.connector.Sink.Plan().Budget, budget)
	}
	to.Acknowledged = r.acknowledged
	return delivery.NewQueue(delivery.Options[S]{Sink: to, DeadLetters: r.deadLetters, Report: report, Done: done, Fail: r.fail, MaxBytes: budget, Outages: r.stats.Outages})
}

func (r *reporter) reportRecord(record *kgo.Record, cause error) (connector.Message, error) {
	letter := kgo.Record{Key: record.Key, Value: record.Value, Headers: slices.Clip(record.Headers)}
	if record.Timestamp.UnixMilli() >= 0 {
		letter.Timestamp = record.Timestamp
	}
	return r.report(&letter, fmt.Sprintf("%s[%d]@%d", record.Topic, record.Partition, record.Offset), r.failure(cause), r.connector.Errors.Tolerate,
		header{"topic", record.Topic}, header{"partition", strconv.Itoa(int(record.Partition))}, header{"offset", strconv.FormatInt(record.Offset, 10)})
}

func (r *reporter) reportInput(in *connector.Input, cause error) (connector.Message, error) {
	failure, goOn := r.failure(cause), r.connector.Errors.Tolerate
	if r.settler != nil {
		goOn = r.settler.Judge(in, connector.Failure{Err: failure, Declared: failure.Declared, Tolerated: goOn})
	}
	return r.report(&kgo.Record{Value: in.Raw}, in.Origin, failure, goOn, header{"origin", in.Origin})
}

func (r *reporter) failure(cause error) *pipeline.Failure {
	if failure, ok := errors.AsType[*pipeline.Failure](cause); ok {
		return failure
	}
	return writeFailure(r.connector, cause)
}

type header struct{ name, value string }

// report finishes the dead letter, which holds the record as it was read. It returns an error if the task is not to go on.
func (r *reporter) report(record *kgo.Record, where string, failure *pipeline.Failure, goOn bool, place ...header) (connector.Message, error) {
	err := fmt.Errorf("%s: %w", where, failure)
	r.stats.Errors.Add(1)
	r.stats.Failed(err)

	switch policy := r.connector.Errors; {
	case policy.Log:
		args := []any{"stage", failure.Stage, "error", r.connector.Hide(err.Error())}
		if policy.LogContent {
			args = append(args, "timestamp", max(record.Timestamp.UnixMilli(), abi.None), "key", excerpt(record.Key), "value", excerpt(record.Value))
		}
		r.Log.Error("record failed", args...)
	case goOn:
		if r.unlogged++; time.Since(r.loggedAt) >= countInterval {
			r.flush()
		}
	}
	if goOn {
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
		message := r.connector.Hide(failure.Error())
		trace := message
		if crash, ok := errors.AsType[*sandbox.Crash](failure); ok && crash.Trace != "" {
			trace += "\n" + r.connector.Hide(crash.Trace)
		}
		for _, h := range slices.Concat(place, []header{
			{"connector.name", r.connector.Name},
			{"task.id", strconv.Itoa(r.ID)},
			{"stage", failure.Stage},
			{"class.name", failure.Class},
			{"exception.class.name", "org.apache.kafka.connect.errors.DataException"},
			{"exception.message", message},
			{"exception.stacktrace", trace},
		}) {
			letter.Headers = append(letter.Headers, kgo.RecordHeader{Key: "__connect.errors." + h.name, Value: []byte(h.value)})
			size += len(h.value)
		}
	}
	return connector.Message{Size: size, Payload: letter}
}

// writeAlone writes a dead letter that belongs to no transaction, since its record is not to be acknowledged.
func (r *reporter) writeAlone(ctx context.Context, letter connector.Message) error {
	if r.deadLetters.Writer == nil {
		return nil
	}
	err := r.stats.Outages.For(r.deadLetters.Name).Retry(ctx, func() error { return r.deadLetters.Writer.Write(ctx, []connector.Message{letter}) })
	if err == nil {
		r.stats.DeadLetters.Add(1)
	}
	return err
}
