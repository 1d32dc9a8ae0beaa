package input

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/host/internal/cluster"
	"github.com/ferrule-connect/ferrule/host/internal/delivery"
	"github.com/ferrule-connect/ferrule/internal/failure"
)

// A sourceInput reads from a source connector's reader.
type sourceInput struct {
	task    Task
	plan    connector.SourcePlan
	reader  connector.Reader
	settler connector.Settler // the reader, if it is one
	ledger  delivery.Journal
	// reconnected says that the reader has had an outage since its last inputs, so it may give some of them again.
	reconnected bool

	// uncommitted counts the inputs with offsets that an exactly-once source has read since Read last committed.
	uncommitted int

	// committing guards the cursor and the stored offsets.
	committing sync.Mutex
	cursor     cluster.Cursor // nil after a failure
	stored     map[string]string

	mu      sync.Mutex
	first   *delivery.Stream // of which the others are siblings
	streams map[string]*delivery.Stream
}

func openSource(ctx context.Context, t Task) (_ Input, err error) {
	s := &sourceInput{task: t, plan: t.Connector.Source.Plan(), first: t.Tracker.Open(), streams: map[string]*delivery.Stream{}, stored: map[string]string{}}
	var offsets map[string]string
	if s.plan.StoresOffsets {
		err = t.retry(ctx, func() (err error) {
			s.cursor, offsets, err = t.Cluster.OpenOffsets(ctx, t.Connector.Name, t.Self.ID)
			return err
		})
	}
	if err == nil && s.plan.ExactlyOnce != nil {
		s.ledger, err = openLedger(ctx, t, *s.plan.ExactlyOnce)
	}
	if err == nil {
		s.reader, err = t.Connector.Source.Open(t.Self, offsets)
	}
	if err != nil {
		s.closeCursor()
		return nil, err
	}
	s.settler, _ = s.reader.(connector.Settler)
	return s, nil
}

func (s *sourceInput) Read(ctx context.Context) (*delivery.Batch, error) {
	var inputs []connector.Input
	err := s.task.Stats.Outages.For("source").Retry(ctx, func() (err error) {
		inputs, err = s.reader.Read(ctx)
		s.reconnected = s.reconnected || failure.IsTemporary(err)
		return err
	})
	if err != nil || len(inputs) == 0 {
		return nil, err
	}
	if err := s.keepOffsetsWithinLedger(ctx, inputs); err != nil {
		return nil, err
	}
	batch := delivery.NewBatch()
	batch.Rewound = s.reconnected
	s.reconnected = false

	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range inputs {
		in := &inputs[i]
		if s.streams[in.Partition] == nil {
			s.streams[in.Partition] = s.first.Sibling()
		}
		batch.Records = append(batch.Records, delivery.Record{Stream: s.streams[in.Partition], Input: in})
	}
	return batch, nil
}

// keepOffsetsWithinLedger commits before the stored offsets fall so far behind that the ledger would forget the ids
// of inputs which a restart reads again. It leaves half of the ledger for the inputs that are not yet settled.
func (s *sourceInput) keepOffsetsWithinLedger(ctx context.Context, inputs []connector.Input) error {
	hasOffset := func(in connector.Input) bool { return in.Offset != "" }
	if s.plan.ExactlyOnce == nil || !slices.ContainsFunc(inputs, hasOffset) {
		return nil
	}
	s.uncommitted += len(inputs)
	if s.uncommitted <= s.plan.ExactlyOnce.MaxIDs/2 {
		return nil
	}
	s.uncommitted = len(inputs)
	return s.task.Stats.Outages.For("offsets").Retry(ctx, func() error {
		if s.commitSafe() {
			return nil
		}
		return &failure.TemporaryError{Err: errors.New("exactly-once delivery reads no more until the offsets are committed")}
	})
}

func (s *sourceInput) Judge(r *delivery.Record, f connector.Failure) bool {
	if s.settler == nil {
		return f.Tolerated
	}
	return s.settler.Judge(r.Input, f)
}

func (s *sourceInput) Settle(r *delivery.Record) {
	switch {
	case s.settler == nil:
	case r.Fatal:
		s.settler.Refuse(r.Input)
	default:
		s.settler.Settle(r.Input)
	}
}

func (s *sourceInput) currentStreams() map[string]*delivery.Stream {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.streams)
}

func (s *sourceInput) Commit() { s.commitSafe() }

// commitSafe stores the offsets that are safe, and reports whether that has worked.
func (s *sourceInput) commitSafe() bool {
	s.committing.Lock()
	defer s.committing.Unlock()
	safeOffsets := map[string]string{}
	for name, stream := range s.currentStreams() {
		if safe, ok := s.task.Tracker.Safe(stream); ok && safe.Source != s.stored[name] {
			safeOffsets[name] = safe.Source
		}
	}
	return s.commit(safeOffsets)
}

func (s *sourceInput) commit(offsets map[string]string) bool {
	if !s.plan.StoresOffsets || len(offsets) == 0 {
		return true
	}
	if !s.task.commit(func(ctx context.Context) error { return s.store(ctx, offsets) }) {
		s.closeCursor()
		return false
	}
	maps.Copy(s.stored, offsets)
	return true
}

func (s *sourceInput) store(ctx context.Context, offsets map[string]string) (err error) {
	if s.cursor == nil {
		s.cursor, _, err = s.task.Cluster.OpenOffsets(ctx, s.task.Connector.Name, s.task.Self.ID)
		if err != nil {
			return err
		}
	}
	return s.cursor.Put(ctx, offsets)
}

func (s *sourceInput) closeCursor() {
	if s.cursor != nil {
		s.cursor.Close()
		s.cursor = nil
	}
}

func (*sourceInput) Delivered() kadm.Offsets { return nil }

func (*sourceInput) Refresh() {}

func (s *sourceInput) Journal() delivery.Journal { return s.ledger }

func (s *sourceInput) Close() {
	s.task.drain(slices.Collect(maps.Values(s.currentStreams())), s.task.Grace())
	s.Commit()
	_ = s.reader.Close() // The other side takes back whatever is not settled.
	if finisher, ok := s.reader.(connector.Finisher); ok {
		var reason string
		if err := s.task.Failure(); err != nil {
			reason = s.task.Connector.Hide(err.Error())
		}
		s.commit(finisher.Finish(reason))
	}
	s.closeCursor()
}
