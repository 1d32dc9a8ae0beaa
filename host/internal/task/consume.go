package task

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/host/internal/delivery"
	"github.com/ferrule-connect/ferrule/host/internal/pipeline"
	"github.com/ferrule-connect/ferrule/internal/kafka"
)

// A batcher takes the records of one poll through the pipeline. It reuses its memory from batch to batch.
type batcher struct {
	*Task
	entries  []delivery.Entry[*kgo.Record]
	items    []pipeline.Item
	headers  []connector.WireHeader
	messages []connector.Message
}

// consumerOptions are for a client that lasts until ctx ends.
func (t *Task) consumerOptions(ctx context.Context) []kgo.Opt {
	options, plan := t.connector.Consumer.Options(t.ID), t.connector.Sink.Plan()
	if plan.Start != nil {
		options = append(options, kgo.ConsumeStartOffset(kgo.NewOffset().AtStart()), kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()))
	}
	if plan.Budget > 0 {
		options = append(options, kgo.FetchMaxBytes(int32(plan.Budget)), kgo.MaxConcurrentFetches(1))
	}
	brokers := t.stats.Outages.For("kafka brokers")
	return append(options,
		kafka.WatchConnections(brokers.Note), kgo.WithHooks(brokerWatch{brokers}),
		kgo.WithContext(ctx),
		kgo.WithLogger(kafka.Logger(t.Log)),
		kafka.WatchRefusals(t.fail),
		kgo.ConsumeTopics(t.connector.Topics.Names...),
		// A transaction's marker takes an offset, so the end of a partition cannot be committed without it.
		kgo.KeepControlRecords(),
		kgo.OnPartitionsAssigned(func(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
			t.Log.Info("partitions assigned", "partitions", fmt.Sprint(partitions))
		}),
	)
}

func (t *Task) leaveGroup(client *kgo.Client) {
	ctx, cancel := context.WithTimeout(context.Background(), t.worker.CommitTimeout)
	defer cancel()
	if err := client.LeaveGroupContext(ctx); err != nil {
		t.Log.Warn("could not leave the group, so its partitions wait for the session to time out", "error", err)
	}
}

// convert fills in b.entries, whose sources are set.
func (b *batcher) convert(ctx context.Context) error {
	b.items, b.headers, b.messages = b.items[:0], b.headers[:0], b.messages[:0]
	now, bytes, last := time.Now(), 0, partition{}
	for i := range b.entries {
		if e := &b.entries[i]; !e.Source.Attrs.IsControl() {
			b.items = append(b.items, b.item(e.Source))
			e.Read, e.Size = now, b.items[len(b.items)-1].Wire.Size()
			if bytes += e.Size; last != (partition{e.Source.Topic, e.Source.Partition}) {
				last = partition{e.Source.Topic, e.Source.Partition}
				b.stats.Used(last.topic)
				b.firstRead.LoadOrStore(last, e.Source.Offset)
			}
		}
	}
	b.stats.Read.Add(int64(len(b.items)))
	b.stats.ReadBytes.Add(int64(bytes))
	outcomes, err := b.process(ctx, b.items)
	if err != nil {
		return err
	}
	for i := range b.entries {
		if e, first := &b.entries[i], len(b.messages); !e.Source.Attrs.IsControl() {
			b.preparer.record.ReadKey, b.preparer.record.ReadValue = e.Source.Key, e.Source.Value
			b.messages, e.Failure = b.preparer.Prepare(b.messages, b.connector, position(e.Source), &outcomes[0])
			e.Messages, outcomes = b.messages[first:], outcomes[1:]
		}
	}
	return nil
}

func position(r *kgo.Record) connector.Position {
	return connector.Position{Topic: r.Topic, Partition: r.Partition, Offset: r.Offset}
}

func (b *batcher) item(r *kgo.Record) pipeline.Item {
	first := len(b.headers)
	for _, h := range r.Headers {
		b.headers = append(b.headers, connector.WireHeader{Name: h.Key, Value: h.Value})
	}
	return pipeline.FromWire(
		abi.Record{Topic: r.Topic, Partition: r.Partition, Offset: r.Offset, Timestamp: max(r.Timestamp.UnixMilli(), abi.None)},
		connector.Wire{Key: r.Key, Value: r.Value, Headers: b.headers[first:]})
}

// checkFetches returns an error when waiting cannot cure what a poll reports. The client retries the rest itself.
func (t *Task) checkFetches(ctx context.Context, fetches kgo.Fetches) error {
	for _, f := range fetches.Errors() {
		err := f.Err
		if f.Topic != "" {
			err = fmt.Errorf("%s[%d]: %w", f.Topic, f.Partition, err)
		}
		_, session := errors.AsType[*kgo.ErrGroupSession](err)
		_, truncated := errors.AsType[*kgo.ErrDataLoss](err)
		switch {
		case ctx.Err() != nil:
		case kafka.Refused(err) || isFinal(err) || !session && !truncated && !isKafkaError(err):
			return fmt.Errorf("reading from Kafka: %w", err)
		default:
			t.Log.Warn("reading from Kafka; retrying", "error", err)
		}
	}
	return nil
}

func isKafkaError(err error) bool {
	_, ok := errors.AsType[*kerr.Error](err)
	return ok
}

// isFinal reports whether the brokers have refused the way in which the consumer is configured.
func isFinal(err error) bool {
	return slices.ContainsFunc([]error{
		kerr.OffsetOutOfRange, // reported only under auto.offset.reset=none
		kerr.InconsistentGroupProtocol, kerr.InvalidGroupID, kerr.InvalidSessionTimeout,
		kerr.FencedInstanceID, kerr.GroupMaxSizeReached, kerr.UnsupportedVersion, kerr.UnsupportedAssignor,
	}, func(final error) bool { return errors.Is(err, final) })
}
