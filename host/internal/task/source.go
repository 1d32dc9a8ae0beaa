package task

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/host/internal/delivery"
	"github.com/ferrule-connect/ferrule/host/internal/outage"
	"github.com/ferrule-connect/ferrule/host/internal/pipeline"
	"github.com/ferrule-connect/ferrule/internal/kafkawrite"
)

// A source is a task that writes to Kafka, in the order in which it reads.
type source struct {
	*Task
	queue  *delivery.Queue[*connector.Input]
	stored map[string]*connector.Input // belongs to commit

	mu      sync.Mutex
	streams map[string]*delivery.Stream[*connector.Input] // by the source's partition
}

func (s *source) run(ctx context.Context) error {
	var offsets map[string]string
	if s.connector.Source.Plan().StoresOffsets {
		offsets = s.store.Get(s.connector.Name)
	}
	reader, err := s.connector.Source.Open(s.Task.Task, offsets)
	if err != nil {
		return err
	}
	defer reader.Close()
	writer, err := kafkawrite.NewWriter(s.connector.Producer, s.Task.Task)
	if err != nil {
		return err
	}
	defer writer.Close()
	reporter, err := s.openReporter(ctx)
	if err != nil {
		return err
	}
	defer reporter.close()

	s.queue = newQueue(reporter, delivery.Outlet{Name: "kafka", Writer: writer, InFlight: 1, Batch: kafkawrite.Batch}, reporter.reportInput)
	defer s.queue.Close()
	s.streams, s.stored = map[string]*delivery.Stream[*connector.Input]{}, map[string]*connector.Input{}

	var committer sync.WaitGroup
	committer.Go(func() { s.regularly(ctx, s.commit) })
	for upstream := outage.New(s.Log, "source"); ctx.Err() == nil; {
		s.queue.WaitForRoom(ctx)
		var inputs []connector.Input
		err := upstream.Retry(ctx, func() (err error) {
			inputs, err = reader.Read(ctx)
			return err
		})
		if err == nil {
			err = s.add(ctx, inputs)
		}
		if err != nil && ctx.Err() == nil {
			s.fail(err)
		}
	}
	committer.Wait()

	patience, cancel := context.WithTimeout(context.Background(), s.worker.DrainTimeout)
	defer cancel()
	s.queue.Drain(patience, slices.Collect(maps.Values(s.streams)))
	s.commit()
	return nil
}

// add takes one batch from the reader to the queue.
func (s *source) add(ctx context.Context, inputs []connector.Input) error {
	entries := make([]delivery.Entry[*connector.Input], len(inputs))
	items := make([]pipeline.Item, 0, len(inputs))
	for i := range inputs {
		in := &inputs[i]
		item, failure := Admit(s.connector, in)
		if entries[i] = (delivery.Entry[*connector.Input]{Stream: s.stream(in.Partition), Source: in, Size: len(in.Raw), Failure: failure}); failure == nil {
			items = append(items, item)
		}
	}
	outcomes, err := s.process(ctx, items)
	if err != nil {
		return err
	}
	messages := make([]connector.Message, 0, len(items))
	for i := range entries {
		if e, first := &entries[i], len(messages); e.Failure == nil {
			messages, e.Failure = Prepare(messages, s.connector, connector.Position{}, &outcomes[0])
			e.Messages, outcomes = messages[first:], outcomes[1:]
		}
	}
	s.queue.Add(entries)
	return nil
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
	if len(moved) == 0 || !s.connector.Source.Plan().StoresOffsets {
		return
	}
	if err := s.store.Put(s.connector.Name, offsets); err != nil {
		s.Log.Warn("offsets are not stored yet", "error", err)
		return
	}
	maps.Copy(s.stored, moved)
}
