package kafkawrite

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/host/connector"
)

// Message copies a record into a message. A partition or timestamp of [abi.None] leaves that to the producer.
func Message(lane, topic string, partition int32, timestamp int64, w *connector.Wire) connector.Message {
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
	return connector.Message{Lane: lane, Size: cap(memory), Payload: r}
}

// Forward is [Message] for a sink's result. A key and value that are both untouched are not copied.
func Forward(lane, topic string, partition int32, r *connector.Record) connector.Message {
	if !isSame(r.Wire.Key, r.ReadKey) || !isSame(r.Wire.Value, r.ReadValue) {
		return Message(lane, topic, partition, r.Timestamp, &r.Wire)
	}
	m := Message(lane, topic, partition, r.Timestamp, &connector.Wire{Headers: r.Wire.Headers})
	payload := m.Payload.(*kgo.Record)
	payload.Key, payload.Value, m.Size = r.Wire.Key, r.Wire.Value, r.Wire.Size()
	return m
}

// isSame reports whether a and b are the same memory, or both have none.
func isSame(a, b []byte) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }
