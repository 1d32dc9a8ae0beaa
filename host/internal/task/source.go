package task

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/host/internal/cluster"
	"github.com/ferrule-connect/ferrule/host/internal/delivery"
	"github.com/ferrule-connect/ferrule/internal/kafka"
	"github.com/ferrule-connect/ferrule/internal/kafkawrite"
)

// A source is a task that writes to Kafka at least once, in the order in which it reads.
type source struct {
	*intake
	plan   connector.SourcePlan
	queue  *delivery.Queue[*connector.Input]
	stored map[string]*connector.Input // belongs to commit, as does cursor
	cursor cluster.Cursor              // nil after a failure

	mu      sync.Mutex
	streams map[string]*delivery.Stream[*connector.Input] // by the source's partition
}

func (s *source) run(ctx context.Context) error {
	writer, err := kafkawrite.NewWriter(s.connector.Producer, s.Task.Task)
	if err != nil {
		return err
	}
	defer writer.Close()
	s.queue = newQueue(s.reporter, delivery.Outlet{Name: "kafka", Writer: writer, InFlight: 1, Batch: kafkawrite.Batch}, s.reportInput, s.settle)
	defer s.queue.Close()
	s.streams, s.stored = map[string]*delivery.Stream[*connector.Input]{}, map[string]*connector.Input{}

	var committer sync.WaitGroup
	committer.Go(func() { every(ctx, s.worker.CommitInterval, s.commit) })
	for ctx.Err() == nil {
		if err := s.step(ctx); err != nil && ctx.Err() == nil {
			s.fail(err)
		}
	}
	committer.Wait()

	patience, cancel := context.WithTimeout(context.Background(), s.grace())
	defer cancel()
	s.queue.Drain(patience, slices.Collect(maps.Values(s.streams)))
	s.commit()
	return nil
}

// step takes one batch from the reader to the queue.
func (s *source) step(ctx context.Context) error {
	s.queue.WaitForRoom(ctx)
	entries, _, err := s.read(ctx)
	for i := range entries {
		entries[i].Stream = s.stream(entries[i].Source.Partition)
	}
	taken := s.queue.Add(entries)
	for _, e := range entries[:taken] {
		if s.plan.SettleEarly && e.Failure == nil {
			s.settle(e.Source)
		}
	}
	return err
}

func (s *source) stream(partition string) *delivery.Stream[*connector.Input] {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.streams[partition] == nil {
		s.streams[partition] = s.queue.Open()
	}
	return s.streams[partition]
}

// commit stores how far each partition is safe. One that fails costs repeats, never a record.
func (s *source) commit() {
	moved, offsets := map[string]*connector.Input{}, map[string]string{}
	s.mu.Lock()
	for partition, stream := range s.streams {
		if safe, ok := s.queue.Safe(stream); ok && safe != s.stored[partition] {
			moved[partition], offsets[partition] = safe, safe.Offset
		}
	}
	s.mu.Unlock()
	if len(moved) == 0 || !s.plan.StoresOffsets {
		return
	}
	err := s.store(offsets)
	switch s.stats.Committed(err); {
	case kafka.Refused(err):
		s.fail(fmt.Errorf("storing offsets: %w", err))
	case err != nil:
		s.closeCursor()
		s.Log.Warn("offsets are not stored yet", "error", err)
	default:
		maps.Copy(s.stored, moved)
	}
}

func (s *source) store(offsets map[string]string) (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), s.worker.CommitTimeout)
	defer cancel()
	if s.cursor == nil {
		if s.cursor, _, err = s.cluster.OpenOffsets(ctx, s.connector.Name, s.ID); err != nil {
			return err
		}
	}
	return s.cursor.Put(ctx, offsets)
}

func (s *source) closeCursor() {
	if s.cursor != nil {
		s.cursor.Close()
		s.cursor = nil
	}
}
