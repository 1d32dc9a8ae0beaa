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

	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/host/internal/delivery"
	"github.com/ferrule-connect/ferrule/host/internal/outage"
	"github.com/ferrule-connect/ferrule/host/internal/pipeline"
	"github.com/ferrule-connect/ferrule/host/internal/sandbox"
	"github.com/ferrule-connect/ferrule/internal/kafkaconf"
	"github.com/ferrule-connect/ferrule/internal/kafkawrite"
)

const (
	deadLetterBatch = 500
	// countInterval is how often the log gets the count of failed records, when it does not get each one.
	countInterval = 10 * time.Second
	// maxLogged is how much of a key or value errors.log.include.messages logs.
	maxLogged = 1024
)

// openDeadLetters makes sure of the dead letter topic. The outlet has no writer when there is none.
func (t *Task) openDeadLetters(ctx context.Context) (delivery.Outlet, error) {
	topic := t.connector.Errors.DeadLetterTopic
	if topic == "" {
		return delivery.Outlet{}, nil
	}
	name := "dead letter queue"
	err := outage.New(t.log, name).Retry(ctx, func() error { return kafkawrite.Classify(t.createDeadLetterTopic(ctx, topic)) })
	if err != nil {
		return delivery.Outlet{}, fmt.Errorf("the dead letter topic %s cannot be created: %w; create it, or check errors.deadletterqueue.topic.replication.factor", topic, err)
	}
	writer, err := kafkawrite.NewWriter(append(t.connector.Producer.Options(t.id), kgo.WithLogger(kafkaconf.Logger(t.log)))...)
	return delivery.Outlet{Name: name, Writer: writer, InFlight: 1, Batch: deadLetterBatch}, err
}

func (t *Task) createDeadLetterTopic(ctx context.Context, topic string) error {
	admin, err := kadm.NewOptClient(t.connector.Admin.Options(t.id)...)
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

// A reporter logs failed records and makes their dead letters. The queue calls it for one record at a time.
type reporter struct {
	*Task
	unlogged int
	loggedAt time.Time
}

func (r *reporter) report(record *kgo.Record, cause error) (connector.Message, error) {
	failure, ok := errors.AsType[*pipeline.Failure](cause)
	if !ok {
		failure = &pipeline.Failure{Stage: pipeline.TaskPut, Class: r.connector.Class, Err: cause}
	}
	err := fmt.Errorf("%s[%d]@%d: %w", record.Topic, record.Partition, record.Offset, failure)

	switch policy := r.connector.Errors; {
	case policy.Log:
		args := []any{"stage", failure.Stage, "error", err}
		if policy.LogContent {
			args = append(args, "timestamp", record.Timestamp.UnixMilli(), "key", excerpt(record.Key), "value", excerpt(record.Value))
		}
		r.log.Error("record failed", args...)
	case policy.Tolerate:
		if r.unlogged++; time.Since(r.loggedAt) >= countInterval {
			r.flush()
		}
	}
	return r.deadLetter(record, failure), err
}

// flush logs the count of failed records, so that errors.tolerance=all never passes one over in silence.
func (r *reporter) flush() {
	if r.unlogged > 0 {
		r.log.Warn("records failed and were passed over; set errors.log.enable=true to see why", "count", r.unlogged, "dead_letter_topic", r.connector.Errors.DeadLetterTopic)
		r.unlogged, r.loggedAt = 0, time.Now()
	}
}

func excerpt(p []byte) string { return string(p[:min(len(p), maxLogged)]) }

func (r *reporter) deadLetter(record *kgo.Record, failure *pipeline.Failure) connector.Message {
	letter := kgo.Record{Topic: r.connector.Errors.DeadLetterTopic, Key: record.Key, Value: record.Value, Headers: slices.Clip(record.Headers)}
	if record.Timestamp.UnixMilli() >= 0 {
		letter.Timestamp = record.Timestamp
	}
	if r.connector.Errors.ContextHeaders {
		trace := failure.Error()
		if crash, ok := errors.AsType[*sandbox.Crash](failure); ok && crash.Trace != "" {
			trace += "\n" + crash.Trace
		}
		for _, h := range [][2]string{
			{"topic", record.Topic},
			{"partition", strconv.Itoa(int(record.Partition))},
			{"offset", strconv.FormatInt(record.Offset, 10)},
			{"connector.name", r.connector.Name},
			{"task.id", strconv.Itoa(r.id)},
			{"stage", failure.Stage},
			{"class.name", failure.Class},
			{"exception.class.name", "org.apache.kafka.connect.errors.DataException"},
			{"exception.message", failure.Error()},
			{"exception.stacktrace", trace},
		} {
			letter.Headers = append(letter.Headers, kgo.RecordHeader{Key: "__connect.errors." + h[0], Value: []byte(h[1])})
		}
	}
	return kafkawrite.Message("", letter)
}
