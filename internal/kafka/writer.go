package kafka

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/semaphore"

	"github.com/ferrule-connect/ferrule/internal/failure"
)

const (
	// Batch is how many records are worth writing at once.
	Batch = 2000
	// InFlight is how many lanes are worth writing at once.
	InFlight = 32
	// alone is the weight of a semaphore that excludes every other holder.
	alone = 1 << 30
)

// A Writer writes records at least once, and lets none overtake a record that has failed. It is safe for concurrent use.
type Writer struct {
	config  *Config
	owner   Owner
	refused context.Context // ends when a broker refuses the connection

	// traffic is shared by the writes. It is held alone to replace the client, and to blame a record:
	// when a broker refuses a batch, the client fails all that it holds for that partition, also for other lanes.
	traffic *semaphore.Weighted
	client  *kgo.Client
	rounds  *rounds
	// stale says that the client knows a topic which has been deleted. It would never write to a new topic of that name.
	stale atomic.Bool
}

// NewWriter makes a producer. It does not connect yet.
func (c *Config) NewWriter(owner Owner) (*Writer, error) {
	refused, refuse := context.WithCancelCause(context.Background())
	owner.Refused = refuse
	w := &Writer{config: c, owner: owner, refused: refused, traffic: semaphore.NewWeighted(alone)}
	return w, w.replaceClient()
}

// replaceClient makes a new client, which takes a new producer id. Purging the topic from the old client
// would restart its sequence numbers, and a broker that still has the topic could then drop records as duplicates.
func (w *Writer) replaceClient() error {
	rounds := newRounds()
	client, err := w.config.NewClient(w.owner, rounds.options()...)
	if err != nil {
		return err
	}
	if w.client != nil {
		w.Close()
	}
	rounds.start(client)
	w.client, w.rounds = client, rounds
	return nil
}

// Write makes one attempt at the records that are not yet written. A caller who would blame
// a refusal on these very records sets blame, and the refusal is then confirmed with no other traffic.
func (w *Writer) Write(ctx context.Context, records []*kgo.Record, blame bool) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(w.refused, cancel)()

	share := int64(1)
	if w.stale.Load() {
		share = alone
	}
	err := w.send(ctx, share, records)
	if blame && failure.IsRecord(err) {
		err = w.send(ctx, alone, records)
	}
	if err != nil && w.refused.Err() != nil {
		return context.Cause(w.refused)
	}
	return err
}

func (w *Writer) send(ctx context.Context, share int64, records []*kgo.Record) error {
	if err := w.traffic.Acquire(ctx, share); err != nil {
		return err
	}
	defer w.traffic.Release(share)
	if share == alone && w.stale.Swap(false) {
		if err := w.replaceClient(); err != nil {
			return err
		}
	}
	err := sender{client: w.client, pace: w.rounds}.send(ctx, records)
	if errors.Is(err, kerr.UnknownTopicID) {
		w.stale.Store(true)
	}
	return err
}

// Close gives up what is not written. No call of Write may be in progress.
func (w *Writer) Close() {
	w.rounds.stop()
	w.client.Close()
}
