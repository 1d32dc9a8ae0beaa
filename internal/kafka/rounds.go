package kafka

import (
	"context"
	"math"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/semaphore"
)

// A pace decides when a client sends a run of records. The client is given the run between begin and end.
type pace interface {
	begin(context.Context) error
	end(context.Context)
	// awaitSending returns when the client may fail the records that it holds.
	awaitSending()
	// isNew reports whether a record of this topic must end its run. That is the case until written is called for the topic.
	isNew(topic string) bool
	written(topic string)
}

// atOnce lets the client send whenever it likes.
type atOnce struct{ client *kgo.Client }

func (atOnce) begin(ctx context.Context) error { return ctx.Err() }
func (atOnce) awaitSending()                   {}
func (atOnce) isNew(string) bool               { return false }
func (atOnce) written(string)                  {}

// end sends the run without lingering, because no more records come until it is answered.
// With a cancelled context, Flush sends and does not wait.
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
//
// Manual flushing alone does not prevent that: the client's loop can outlive a flush, and send the next round's first records early.
// So whatever could make it fail them, an answer or an ended context, waits until the round is being sent.
type rounds struct {
	turn   *semaphore.Weighted           // shared by the lanes that give, and held alone while the client sends
	full   atomic.Pointer[chan struct{}] // closed when this round takes no more
	due    chan struct{}
	loaded sync.Map // the topics whose partitions the client knows

	ctx    context.Context
	cancel context.CancelFunc
	sender sync.WaitGroup
}

func newRounds() *rounds {
	r := &rounds{turn: semaphore.NewWeighted(alone), due: make(chan struct{}, 1)}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	r.full.Store(new(make(chan struct{})))
	return r
}

// options lift the buffer's limits, at which a client that sends only when told to would fail a record. The host bounds what it writes.
func (r *rounds) options() []kgo.Opt {
	return []kgo.Opt{kgo.ManualFlushing(), kgo.MaxBufferedRecords(math.MaxInt32), kgo.MaxBufferedBytes(0), kgo.WithHooks(r)}
}

func (r *rounds) start(client *kgo.Client) {
	r.sender.Go(func() {
		for {
			select {
			case <-r.due:
			case <-r.ctx.Done():
			}
			if r.turn.Acquire(r.ctx, alone) != nil {
				return
			}
			close(*r.full.Load())
			_ = client.Flush(r.ctx) // It fails only when the context has ended.
			r.full.Store(new(make(chan struct{})))
			r.turn.Release(alone)
		}
	})
}

func (r *rounds) stop() {
	r.cancel()
	r.sender.Wait()
}

func (r *rounds) begin(ctx context.Context) error { return r.turn.Acquire(ctx, 1) }

func (r *rounds) end(context.Context) {
	r.turn.Release(1)
	r.askToSend()
}

func (r *rounds) askToSend() {
	select {
	case r.due <- struct{}{}:
	default:
	}
}

func (r *rounds) awaitSending() {
	full := *r.full.Load()
	select {
	case <-full:
		return
	default:
	}
	r.askToSend()
	select {
	case <-full:
	case <-r.ctx.Done():
	}
}

// OnBrokerE2E is called before the client acts on an answer, or on a request that got none.
func (r *rounds) OnBrokerE2E(_ kgo.BrokerMetadata, key int16, _ kgo.BrokerE2E) {
	if key == kmsg.Produce.Int16() {
		r.awaitSending()
	}
}

// isNew exists because the client keeps a new topic's records aside. It takes them in when it has
// learned the partitions, which may be while it sends.
func (r *rounds) isNew(topic string) bool {
	_, loaded := r.loaded.Load(topic)
	return !loaded
}

func (r *rounds) written(topic string) { r.loaded.LoadOrStore(topic, true) }
