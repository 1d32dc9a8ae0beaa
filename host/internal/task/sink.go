package task

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/host/internal/delivery"
	"github.com/ferrule-connect/ferrule/host/internal/pipeline"
	"github.com/ferrule-connect/ferrule/internal/kafkaconf"
)

// A sink is a task that reads from Kafka.
type sink struct {
	*Task
	fail    func(error)
	queue   *delivery.Queue[*kgo.Record]
	offsets *offsets
	client  *kgo.Client

	// These are reused from batch to batch.
	entries  []delivery.Entry[*kgo.Record]
	items    []pipeline.Item
	headers  []pipeline.WireHeader
	messages []connector.Message
}

// A failure keeps the first reason that a task has to end.
type failure struct {
	once sync.Once
	err  error
	stop context.CancelFunc
}

func (f *failure) set(err error) {
	f.once.Do(func() { f.err = err })
	f.stop()
}

func (f *failure) get() error {
	f.set(nil)
	return f.err
}

func runSink(ctx context.Context, t *Task) error {
	ctx, stop := context.WithCancel(ctx)
	failed := &failure{stop: stop}
	s := &sink{Task: t, fail: failed.set}
	if err := s.run(ctx); ctx.Err() == nil {
		failed.set(err)
	}
	return failed.get()
}

func (s *sink) run(ctx context.Context) error {
	writer, err := s.connector.Sink.Open(s.log)
	if err != nil {
		return err
	}
	defer writer.Close()
	deadLetters, err := s.openDeadLetters(ctx)
	if err != nil {
		return err
	}
	if deadLetters.Writer != nil {
		defer deadLetters.Writer.Close()
	}

	plan, reporter := s.connector.Sink.Plan(), &reporter{Task: s.Task}
	defer reporter.flush()
	s.queue = delivery.NewQueue(delivery.Options[*kgo.Record]{
		Sink:        delivery.Outlet{Name: plan.Label, Writer: writer, InFlight: plan.InFlight, Batch: plan.Batch},
		DeadLetters: deadLetters,
		Tolerate:    s.connector.Errors.Tolerate,
		Report:      reporter.report,
		Fail:        s.fail,
		MaxBytes:    s.worker.MaxPending,
		Log:         s.log,
	})
	defer s.queue.Close()

	s.offsets = &offsets{sink: s, owned: map[partition]*progress{}}
	// Closing a client waits for a rebalance in progress, unless its context has ended.
	clientCtx, endClient := context.WithCancel(context.WithoutCancel(ctx))
	defer endClient()
	s.client, err = kgo.NewClient(append(s.connector.Consumer.Options(s.id),
		kgo.WithContext(clientCtx),
		kgo.WithLogger(kafkaconf.Logger(s.log)),
		kafkaconf.WatchRefusals(s.fail),
		kgo.ConsumeTopics(s.connector.Topics.Names...),
		// A transaction's marker takes an offset, so the end of a partition cannot be committed without it.
		kgo.KeepControlRecords(),
		kgo.BlockRebalanceOnPoll(),
		kgo.OnPartitionsAssigned(s.offsets.assigned),
		kgo.OnPartitionsRevoked(s.offsets.revoked),
		kgo.OnPartitionsLost(s.offsets.lost),
	)...)
	if err != nil {
		return err
	}

	var background sync.WaitGroup
	background.Go(func() { s.offsets.commitRegularly(ctx) })
	background.Go(func() { s.followPattern(ctx) })
	for ctx.Err() == nil {
		if err := s.step(ctx); err != nil && ctx.Err() == nil {
			s.fail(err)
		}
	}
	background.Wait()
	s.offsets.leave()
	endClient()
	s.client.Close()
	return nil
}

// step takes one batch from Kafka to the queue.
func (s *sink) step(ctx context.Context) error {
	s.queue.WaitForRoom(ctx)
	// A rebalance waits only until each record is tied to its partition's stream. If the
	// partition is revoked after that, the stream ends, and the queue leaves the record out.
	fetches := s.client.PollRecords(ctx, s.connector.Consumer.MaxPollRecords)
	s.entries = s.entries[:0]
	fetches.EachPartition(func(p kgo.FetchTopicPartition) {
		if len(p.Records) > 0 {
			stream := s.offsets.stream(partition{p.Topic, p.Partition})
			for _, r := range p.Records {
				s.entries = append(s.entries, delivery.Entry[*kgo.Record]{Stream: stream, Source: r})
			}
		}
	})
	s.client.AllowRebalance()
	if err := s.checkFetches(ctx, fetches); err != nil || len(s.entries) == 0 {
		return err
	}

	s.items, s.headers = s.items[:0], s.headers[:0]
	for i := range s.entries {
		if e := &s.entries[i]; !e.Source.Attrs.IsControl() {
			s.items = append(s.items, s.item(e.Source))
			e.Size = s.items[len(s.items)-1].Wire.Size()
		}
	}
	outcomes, err := s.process(ctx, s.items)
	if err != nil {
		return err
	}

	s.messages = s.messages[:0]
	for i := range s.entries {
		e := &s.entries[i]
		if e.Source.Attrs.IsControl() {
			continue
		}
		first := len(s.messages)
		var failure *pipeline.Failure
		if s.messages, failure = Prepare(s.messages, s.connector, position(e.Source), &outcomes[0]); failure != nil {
			e.Failure = failure
		}
		e.Messages, outcomes = s.messages[first:], outcomes[1:]
	}
	s.queue.Add(s.entries)
	return nil
}

func position(r *kgo.Record) connector.Position {
	return connector.Position{Topic: r.Topic, Partition: r.Partition, Offset: r.Offset}
}

func (s *sink) item(r *kgo.Record) pipeline.Item {
	first := len(s.headers)
	for _, h := range r.Headers {
		s.headers = append(s.headers, pipeline.WireHeader{Name: h.Key, Value: h.Value})
	}
	return pipeline.FromWire(
		abi.Record{Topic: r.Topic, Partition: r.Partition, Offset: r.Offset, Timestamp: max(r.Timestamp.UnixMilli(), abi.None)},
		pipeline.Wire{Key: r.Key, Value: r.Value, Headers: s.headers[first:]})
}

// checkFetches returns an error when waiting cannot cure what a poll reports. The client retries the rest itself.
func (s *sink) checkFetches(ctx context.Context, fetches kgo.Fetches) error {
	for _, f := range fetches.Errors() {
		err := f.Err
		if f.Topic != "" {
			err = fmt.Errorf("%s[%d]: %w", f.Topic, f.Partition, err)
		}
		_, session := errors.AsType[*kgo.ErrGroupSession](err)
		_, truncated := errors.AsType[*kgo.ErrDataLoss](err)
		switch {
		case ctx.Err() != nil:
		case kafkaconf.Refused(err) || isFinal(err) || !session && !truncated && !isKafkaError(err):
			return fmt.Errorf("reading from Kafka: %w", err)
		default:
			s.log.Warn("reading from Kafka; retrying", "error", err)
		}
	}
	return nil
}
