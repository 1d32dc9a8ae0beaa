// Package kafkawrite writes records to Kafka as a connector.Writer.
package kafkawrite

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/kafkaconf"
)

// refusals are the answers that a record itself can bring about.
var refusals = []error{
	kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.InvalidRecord, kerr.InvalidTimestamp, kerr.InvalidTopicException,
}

type payload struct {
	record kgo.Record
	// written keeps a record from being doubled when its batch is tried again for another's sake.
	written atomic.Bool
}

// Message wraps a record, whose memory must be its own.
func Message(lane string, r kgo.Record) connector.Message {
	size := len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += len(h.Key) + len(h.Value)
	}
	return connector.Message{Lane: lane, Size: size, Payload: &payload{record: r}}
}

// A Writer writes what [Message] has wrapped.
type Writer struct {
	Client  *kgo.Client
	refused context.Context
}

// NewWriter makes a client from the options. It does not connect yet.
func NewWriter(options ...kgo.Opt) (*Writer, error) {
	refused, refuse := context.WithCancelCause(context.Background())
	client, err := kgo.NewClient(append(slices.Clip(options), kafkaconf.WatchRefusals(refuse))...)
	return &Writer{client, refused}, err
}

// Write implements [connector.Writer].
func (w *Writer) Write(ctx context.Context, messages []connector.Message) error {
	answers := make(chan error, len(messages))
	sent := 0
	for _, m := range messages {
		p := m.Payload.(*payload)
		if p.written.Load() {
			continue
		}
		sent++
		record := p.record // The client writes to the record that it is given.
		w.Client.Produce(ctx, &record, func(r *kgo.Record, err error) {
			p.written.Store(err == nil)
			answers <- classify(r.Topic, err)
		})
	}
	// The client does not give up a record that is in flight, whatever its context says.
	var first error
	for range sent {
		select {
		case err := <-answers:
			if first == nil {
				first = err
			}
		case <-w.refused.Done():
			return context.Cause(w.refused)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return first
}

// Close implements [connector.Writer].
func (w *Writer) Close() error {
	w.Client.Close()
	return nil
}

func classify(topic string, err error) error {
	if err == nil {
		return nil
	}
	err = fmt.Errorf("topic %s: %w", topic, err)
	if slices.ContainsFunc(refusals, func(refusal error) bool { return errors.Is(err, refusal) }) {
		return &connector.RecordError{Err: err}
	}
	return Classify(err)
}

// Classify marks an error from Kafka as passing, unless waiting cannot cure it.
func Classify(err error) error {
	if answer, ok := errors.AsType[*kerr.Error](err); err == nil || kafkaconf.Refused(err) || ok && !answer.Retriable {
		return err
	}
	return &connector.PassingError{Err: err}
}
