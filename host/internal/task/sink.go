package task

import (
	"context"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/host/internal/delivery"
	"github.com/ferrule-connect/ferrule/internal/kafkawrite"
)

// A sink is a task that reads from Kafka, and delivers at least once.
type sink struct {
	batcher
	queue   *delivery.Queue[*kgo.Record]
	offsets *offsets
	client  *kgo.Client
}

func (s *sink) openWriter() (connector.Writer, error) {
	if s.connector.Sink.Plan().ToKafka {
		return kafkawrite.NewWriter(s.connector.Producer, s.Task.Task)
	}
	return s.connector.Sink.Open(s.Task.Task)
}

func (s *sink) run(ctx context.Context) error {
	writer, err := s.openWriter()
	if err != nil {
		return err
	}
	defer writer.Close()
	reporter, err := s.openReporter(ctx)
	if err != nil {
		return err
	}
	defer reporter.close()

	plan := s.connector.Sink.Plan()
	s.queue = newQueue(reporter, delivery.Outlet{Name: plan.Label, Writer: writer, InFlight: plan.InFlight, Batch: plan.Batch}, reporter.reportRecord, nil)
	defer s.queue.Close()
	s.offsets = &offsets{sink: s, owned: map[partition]*progress{}}

	// Closing a client waits for a rebalance in progress, unless its context has ended.
	clientCtx, endClient := context.WithCancel(context.WithoutCancel(ctx))
	defer endClient()
	s.client, err = kgo.NewClient(append(s.consumerOptions(clientCtx),
		kgo.BlockRebalanceOnPoll(),
		kgo.OnPartitionsRevoked(s.offsets.revoked),
		kgo.OnPartitionsLost(s.offsets.lost),
	)...)
	if err != nil {
		return err
	}

	var background sync.WaitGroup
	background.Go(func() { every(ctx, s.worker.CommitInterval, s.offsets.commitAll) })
	background.Go(func() { s.followLag(ctx, s.client) })
	background.Go(func() { s.followTopics(ctx, s.client) })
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

	if err := s.convert(ctx); err != nil {
		return err
	}
	s.queue.Add(s.entries)
	return nil
}
