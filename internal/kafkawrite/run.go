package kafkawrite

import (
	"context"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/host/connector"
)

// answers collects what the client says of a run of records.
type answers struct {
	mu      sync.Mutex
	awaited int
	all     chan struct{} // closed with the last
	failed  map[*kgo.Record]bool
	first   error
}

func (a *answers) note(r *kgo.Record, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err != nil {
		if a.first == nil {
			a.first, a.failed = classify(r.Topic, err), map[*kgo.Record]bool{}
		}
		a.failed[r] = true
	}
	if a.awaited--; a.awaited == 0 {
		close(a.all)
	}
}

// spares hold the copies that the client is given, since it writes to a record. One comes back only when all of it is answered.
var spares = sync.Pool{New: func() any { return new([]kgo.Record) }}

func sendRun(ctx context.Context, client *kgo.Client, messages []connector.Message, pace pace) error {
	payloads := make([]*kgo.Record, 0, len(messages))
	for _, m := range messages {
		if p := m.Payload.(*kgo.Record); !Written(p) {
			payloads = append(payloads, p)
		}
	}
	if len(payloads) == 0 {
		return nil
	}
	a := &answers{awaited: len(payloads), all: make(chan struct{})}
	spare := spares.Get().(*[]kgo.Record)
	*spare = slices.Grow((*spare)[:0], len(payloads))[:len(payloads)]
	note, copies := a.note, *spare
	if err := pace.begin(ctx); err != nil {
		return err
	}
	wanted, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	defer context.AfterFunc(ctx, func() { pace.awaitSending(); giveUp() })()
	for i, p := range payloads {
		copies[i] = *p
		client.Produce(wanted, &copies[i], note)
	}
	pace.end(ctx)

	select {
	case <-a.all:
	case <-wanted.Done(): // The client does not give up a record that is in flight, whatever its context says.
		return ctx.Err()
	}
	for i, p := range payloads {
		if a.first == nil || !a.failed[&copies[i]] {
			p.Context = written
		}
	}
	clear(copies)
	spares.Put(spare)
	return a.first
}
