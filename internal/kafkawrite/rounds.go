package kafkawrite

import (
	"context"
	"math"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/semaphore"
)

// A pace decides when a client sends a run of records, which it is given between begin and end.
type pace interface {
	begin(context.Context) error
	end(context.Context)
	// isNew reports whether a record of this topic must end its run. It is so until written is told of the topic.
	isNew(topic string) bool
	written(topic string)
}

// atOnce leaves it to the client.
type atOnce struct{ client *kgo.Client }

func (atOnce) begin(context.Context) error { return nil }
func (atOnce) isNew(string) bool           { return false }
func (atOnce) written(string)              {}

// No more is coming until the run is answered, so lingering would only add a wait. With an ended context, Flush sends and does not wait.
func (a atOnce) end(ctx context.Context) {
	ended, end := context.WithCancel(ctx)
	end()
	_ = a.client.Flush(ended)
}

// rounds has a client either take records or send them, never both. Otherwise:
//
//  1. A lane gives the client the first half of a run.
//  2. The broker refuses a batch, of any lane, and the client fails all that it holds for that partition.
//  3. The lane gives it the second half, which is written before the first is tried again.
type rounds struct {
	client *kgo.Client
	turn   *semaphore.Weighted // shared by the lanes that give, and held alone while the client sends
	due    chan struct{}
	loaded sync.Map // the topics whose partitions the client knows
	stop   func()
}

// roundOptions lift the buffer's limits, at which a client that sends only when told to would fail a record. The host bounds what it writes.
var roundOptions = []kgo.Opt{kgo.ManualFlushing(), kgo.MaxBufferedRecords(math.MaxInt32), kgo.MaxBufferedBytes(0)}

func startRounds(client *kgo.Client) *rounds {
	ctx, cancel := context.WithCancel(context.Background())
	var sender sync.WaitGroup
	r := &rounds{client: client, turn: semaphore.NewWeighted(alone), due: make(chan struct{}, 1), stop: func() { cancel(); sender.Wait() }}
	sender.Go(func() {
		for {
			select {
			case <-r.due:
			case <-ctx.Done():
			}
			if r.turn.Acquire(ctx, alone) != nil {
				return
			}
			_ = client.Flush(ctx) // It fails only when ctx has ended.
			r.turn.Release(alone)
		}
	})
	return r
}

func (r *rounds) begin(ctx context.Context) error { return r.turn.Acquire(ctx, 1) }

func (r *rounds) end(context.Context) {
	r.turn.Release(1)
	select {
	case r.due <- struct{}{}:
	default:
	}
}

// The client keeps a new topic's records aside, and takes them in when it has learnt the partitions, which may be while it sends.
func (r *rounds) isNew(topic string) bool {
	_, loaded := r.loaded.Load(topic)
	return !loaded
}

func (r *rounds) written(topic string) { r.loaded.LoadOrStore(topic, true) }
