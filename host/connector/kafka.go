package connector

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/internal/kafka"
)

// KafkaMessage copies a record into a message. A partition or timestamp of -1 leaves the choice to the producer.
func KafkaMessage(lane, topic string, partition int32, timestamp int64, w *Wire) Message {
	memory := make([]byte, 0, w.Size())
	clone := func(p []byte) []byte {
		if p == nil {
			return nil
		}
		memory = append(memory, p...)
		return slices.Clip(memory[len(memory)-len(p):])
	}
	r := &kgo.Record{Topic: topic, Partition: partition, Key: clone(w.Key), Value: clone(w.Value)}
	if timestamp >= 0 {
		r.Timestamp = time.UnixMilli(timestamp)
	}
	for _, h := range w.Headers {
		r.Headers = append(r.Headers, kgo.RecordHeader{Key: h.Name, Value: clone(h.Value)})
	}
	return Message{Lane: lane, Size: cap(memory), Payload: r}
}

// KafkaMessage makes the message for a sink's result. If the key and value are both untouched, they are not copied.
func (r *Record) KafkaMessage(lane, topic string, partition int32) Message {
	if !isSame(r.Wire.Key, r.ReadKey) || !isSame(r.Wire.Value, r.ReadValue) {
		return KafkaMessage(lane, topic, partition, r.Timestamp, &r.Wire)
	}
	m := KafkaMessage(lane, topic, partition, r.Timestamp, &Wire{Headers: r.Wire.Headers})
	payload := m.Payload.(*kgo.Record)
	payload.Key, payload.Value = r.Wire.Key, r.Wire.Value
	m.Size = r.Wire.Size()
	return m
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

type kafkaWriter struct{ producer *kafka.Writer }

func (w kafkaWriter) Write(ctx context.Context, messages []Message) error {
	records := make([]*kgo.Record, len(messages))
	for i, m := range messages {
		records[i] = m.Payload.(*kgo.Record)
	}
	return w.producer.Write(ctx, records, len(records) == 1)
}

func (w kafkaWriter) Close() error {
	w.producer.Close()
	return nil
}
