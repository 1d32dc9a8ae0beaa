package kafka

import (
	"context"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// written is the context of a record that Kafka has acknowledged. It keeps the record from
// being duplicated when its batch is tried again because another record was refused.
var written = context.WithoutCancel(context.Background())

// Written reports whether Kafka has acknowledged a record.
func Written(r *kgo.Record) bool { return r.Context == written }

// MayNotFit reports whether a record, with the most that its framing can add, is larger than max.request.size.
func MayNotFit(r *kgo.Record, limit int) bool {
	const framing, headerFraming = 128, 10
	size := framing + len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += headerFraming + len(h.Key) + len(h.Value)
	}
	return size > limit
}

// Send writes copies of the records, and returns the first failure, classified.
// Later records may get past a batch that the broker refuses. Use a [Writer] where that matters.
func Send(ctx context.Context, client *kgo.Client, records []*kgo.Record) error {
	return sender{client: client, pace: atOnce{client}}.send(ctx, clone(records))
}

// clone copies records for a caller who may use them again after it has stopped waiting for the client.
func clone(records []*kgo.Record) []*kgo.Record {
	copies, pointers := make([]kgo.Record, len(records)), make([]*kgo.Record, len(records))
	for i, r := range records {
		copies[i], pointers[i] = *r, &copies[i]
	}
	return pointers
}

// A sender gives records to a client, and waits for the answers. If the context ends first,
// the client may still write to the records, so the caller must not use them again.
type sender struct {
	client *kgo.Client
	pace   pace
	// reached, if not nil, gets each partition that a record was meant for.
	reached kadm.TopicsSet
}

// send cuts the records into runs. The client refuses a record that is too large and goes on
// with the next, which would overtake it. So a record that may be too large ends its run.
func (s sender) send(ctx context.Context, records []*kgo.Record) error {
	limit := int(s.client.OptValue(kgo.ProducerBatchMaxBytes).(int32))
	for len(records) > 0 {
		lastTopic := ""
		n := 1 + slices.IndexFunc(records, func(r *kgo.Record) bool {
			isNew := r.Topic != lastTopic && s.pace.isNew(r.Topic)
			lastTopic = r.Topic
			return isNew || MayNotFit(r, limit)
		})
		if n == 0 {
			n = len(records)
		}
		if err := s.sendRun(ctx, records[:n]); err != nil {
			return err
		}
		s.pace.written(lastTopic)
		records = records[n:]
	}
	return nil
}

func (s sender) sendRun(ctx context.Context, records []*kgo.Record) error {
	if slices.ContainsFunc(records, Written) {
		records = slices.DeleteFunc(slices.Clone(records), Written)
	}
	if len(records) == 0 {
		return nil
	}
	if err := s.pace.begin(ctx); err != nil {
		return err
	}
	wanted, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	stopWatching := context.AfterFunc(ctx, func() {
		s.pace.awaitSending()
		giveUp()
	})
	defer stopWatching()
	a := &answers{awaited: len(records), all: make(chan struct{})}
	note := a.note
	prefetchKeys(records)
	partitions := make([]int32, len(records)) // as they are asked for; the client writes its choice over them
	for i, r := range records {
		partitions[i] = r.Partition
		s.client.Produce(wanted, r, note)
	}
	s.pace.end(ctx)

	select {
	case <-a.all:
	case <-wanted.Done(): // The client does not give up a record that is in flight, whatever its context says.
		return ctx.Err()
	}
	for i := 0; i < len(records) && s.reached != nil; i++ {
		if r := records[i]; r.Partition >= 0 && (i == 0 || r.Partition != records[i-1].Partition || r.Topic != records[i-1].Topic) {
			s.reached.Add(r.Topic, r.Partition)
		}
	}
	for i := 0; i < len(records) && a.first != nil; i++ {
		if r := records[i]; !Written(r) {
			r.Context, r.Partition = nil, partitions[i]
		}
	}
	return a.first
}

// prefetchKeys reads a byte of each key. The client hashes the keys one at a time, and would wait for the memory of each in turn.
// Here the processor fetches many at once, which saves a twentieth of the time that it takes to copy a topic.
//
//go:noinline
func prefetchKeys(records []*kgo.Record) (sum byte) {
	for _, r := range records {
		if len(r.Key) > 0 {
			sum += r.Key[0]
		}
	}
	return sum
}

// answers collects what the client says of a run of records.
type answers struct {
	mu      sync.Mutex
	awaited int
	all     chan struct{} // closed with the last answer
	first   error
}

func (a *answers) note(r *kgo.Record, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err == nil {
		r.Context = written
	} else if a.first == nil {
		a.first = classifyWrite(r.Topic, err)
	}
	a.awaited--
	if a.awaited == 0 {
		close(a.all)
	}
}
