package connector

import (
	"context"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/internal/kafka"
)

// KafkaMessage copies a result into a message. A partition of -1, or no timestamp, leaves the choice to the producer.
// If the key and the value are both untouched, they are not copied.
func (r *Record) KafkaMessage(lane, topic string, partition int32) Message {
	w := &r.Wire
	payload := r.Arena.record()
	payload.Topic, payload.Partition = topic, partition
	if r.Timestamp >= 0 {
		payload.Timestamp = time.UnixMilli(r.Timestamp)
	}
	if isSame(w.Key, r.ReadKey) && isSame(w.Value, r.ReadValue) {
		payload.Key, payload.Value = w.Key, w.Value
	} else {
		payload.Key, payload.Value = r.Arena.clone(w.Key), r.Arena.clone(w.Value)
	}
	if len(w.Headers) > 0 {
		payload.Headers = r.Arena.cloneHeaders(w.Headers)
	}
	return Message{Lane: lane, Size: w.Size(), Payload: payload}
}

// isSame reports whether a and b are the same memory, or are both empty.
func isSame(a, b []byte) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }

// KafkaOwner returns the task as the owner of a Kafka client.
func (t Task) KafkaOwner() kafka.Owner {
	return kafka.Owner{Task: t.ID, Log: t.Log, Retrying: t.Retrying}
}

// NewKafkaWriter returns a writer for messages whose payload is a *kgo.Record.
func NewKafkaWriter(config *kafka.Config, task Task) (Writer, error) {
	producer, err := config.NewWriter(task.KafkaOwner())
	return kafkaWriter{producer}, err
}

// NewTopicBlamingWriter is [NewKafkaWriter] for a source whose plan has InputsNameTopics.
func NewTopicBlamingWriter(config *kafka.Config, task Task) (Writer, error) {
	producer, err := config.NewWriter(task.KafkaOwner())
	return kafkaWriter{kafka.BlameTopics(producer)}, err
}

type kafkaWriter struct {
	producer interface {
		Write(ctx context.Context, records []*kgo.Record, blame bool) error
		Close()
	}
}

var spareLists = sync.Pool{New: func() any { return new([]*kgo.Record) }}

func (w kafkaWriter) Write(ctx context.Context, messages []Message) error {
	spare := spareLists.Get().(*[]*kgo.Record)
	records := (*spare)[:0]
	for i := range messages {
		records = append(records, messages[i].Payload.(*kgo.Record))
	}
	err := w.producer.Write(ctx, records, len(records) == 1)
	clear(records)
	*spare = records
	spareLists.Put(spare)
	return err
}

func (w kafkaWriter) Close() error {
	w.producer.Close()
	return nil
}
