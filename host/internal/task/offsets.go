package task

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/host/internal/delivery"
	"github.com/ferrule-connect/ferrule/internal/kafka"
)

type partition struct {
	topic  string
	number int32
}

// progress is how far a partition has got since the task was given it.
type progress struct {
	stream    *delivery.Stream[*kgo.Record]
	committed int64 // the offset after the last record committed, or 0; guarded by offsets.committing
}

// offsets follows which partitions a sink owns, and commits them.
type offsets struct {
	*sink
	// committing keeps an older commit from landing after a newer one.
	committing sync.Mutex

	mu    sync.Mutex
	owned map[partition]*progress
}

func (o *offsets) stream(p partition) *delivery.Stream[*kgo.Record] {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.owned[p] == nil {
		o.owned[p] = &progress{stream: o.queue.Open()}
	}
	return o.owned[p].stream
}

func (o *offsets) revoked(_ context.Context, client *kgo.Client, partitions map[string][]int32) {
	o.finish(client, o.release(among(partitions)))
}

// lost gives up at once, since another member may be writing these partitions' records already.
func (o *offsets) lost(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
	o.drain(o.release(among(partitions)), 0)
}

// leave finishes every partition, and leaves the group.
func (o *offsets) leave() {
	o.finish(o.client, o.release(func(partition) bool { return true }))
	o.leaveGroup(o.client)
}

func among(partitions map[string][]int32) func(partition) bool {
	return func(p partition) bool { return slices.Contains(partitions[p.topic], p.number) }
}

func (o *offsets) release(which func(partition) bool) (released []*progress) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for p, progress := range o.owned {
		if which(p) {
			released = append(released, progress)
			delete(o.owned, p)
		}
	}
	return released
}

func (o *offsets) drain(partitions []*progress, patience time.Duration) {
	var streams []*delivery.Stream[*kgo.Record]
	for _, p := range partitions {
		streams = append(streams, p.stream)
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	o.queue.Drain(ctx, streams)
}

func (o *offsets) finish(client *kgo.Client, partitions []*progress) {
	o.drain(partitions, o.grace())
	o.committing.Lock()
	defer o.committing.Unlock()
	o.commit(client, partitions)
}

func (o *offsets) commitAll() {
	o.committing.Lock()
	defer o.committing.Unlock()
	o.mu.Lock()
	owned := slices.Collect(maps.Values(o.owned))
	o.mu.Unlock()
	o.commit(o.client, owned)
}

// commit is called with o.committing held. A commit that fails costs repeats, never a record.
func (o *offsets) commit(client *kgo.Client, partitions []*progress) {
	var moved []*progress
	var records []*kgo.Record
	for _, p := range partitions {
		if safe, ok := o.queue.Safe(p.stream); ok && safe.Offset+1 != p.committed {
			moved, records = append(moved, p), append(records, safe)
		}
	}
	if len(records) == 0 {
		return
	}
	// A stop does not cut this short: the request might still land, and after the last one.
	ctx, cancel := context.WithTimeout(context.Background(), o.worker.CommitTimeout)
	defer cancel()
	err := client.CommitRecords(ctx, records...)
	switch o.stats.Committed(err); {
	case kafka.Refused(err):
		o.fail(fmt.Errorf("committing offsets: %w", err))
	case err != nil:
		o.Log.Warn("offsets are not committed yet", "error", err)
	default:
		for i, p := range moved {
			p.committed = records[i].Offset + 1
		}
	}
}
