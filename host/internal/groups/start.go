package groups

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/failure"
	"github.com/ferrule-connect/ferrule/internal/kafka"
)

// startFormat is the version of a startMarker. Every later release must read every earlier one.
const startFormat = 1

// startTimeout bounds one attempt at storing a starting state.
const startTimeout = time.Minute

// A startMarker says that a group has had its starting state. Offsets alone cannot say that: Kafka expires them, and a
// topic that does not exist yet has none. Taking "latest" a second time would skip whatever came in between.
type startMarker struct {
	Format     int    `json:"format"`
	Generation string `json:"generation"`
	// State is the starting state that was in the config then. It is empty in a marker that an earlier release stored.
	State string `json:"state,omitempty"`
	// Skipped is how many offsets lay before that state, over all partitions.
	Skipped int64 `json:"skipped,omitempty"`
}

// StartNotices are what the user should know of a sink's starting state. Each may be empty.
type StartNotices struct {
	Skipped string // the start has skipped records
	Changed string // the config has another starting state than the one that was applied
}

func stateOf(start *connector.Start) string {
	switch {
	case start.Latest:
		return "latest"
	case start.Time.IsZero():
		return "earliest"
	default:
		return start.Time.UTC().Format(time.RFC3339Nano)
	}
}

func (m *startMarker) notices(start *connector.Start) (n StartNotices) {
	if m.Skipped > 0 {
		n.Skipped = fmt.Sprintf("the start at %s skipped %d records that the topics already held, counted by their offsets; "+
			"to send everything from the beginning, set starting.state=earliest and give starting.state.generation a new value", m.State, m.Skipped)
	}
	if wanted := stateOf(start); wanted != m.State {
		n.Changed = fmt.Sprintf("starting.state was changed from %s to %s, which has no effect, because the connector has started already; "+
			"to discard its offsets and start again at %[2]s, give starting.state.generation a new value; otherwise change it back", m.State, wanted)
	}
	return n
}

// StoreStart makes one attempt to commit the sink's starting state, unless it has none or has had it already.
func (g Group) StoreStart(ctx context.Context) (StartNotices, error) {
	start := g.connector.Sink.Plan().Start
	if start == nil {
		return StartNotices{}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if err := g.ensureStartTopic(ctx); err != nil {
		return StartNotices{}, err
	}
	stored, err := g.readStartMarker(ctx)
	if err != nil {
		return StartNotices{}, err
	}
	hasStarted := stored != nil && stored.Generation == start.Generation
	if hasStarted && stored.State != "" {
		return stored.notices(start), nil
	}
	// A marker that lacks the state is stored again with it, so that a later change is noticed.
	marker := startMarker{Format: startFormat, Generation: start.Generation, State: stateOf(start)}
	if !hasStarted {
		marker.Skipped, err = g.applyStart(ctx, start, stored != nil)
		if err != nil {
			return StartNotices{}, err
		}
	}
	value, _ := json.Marshal(marker) // Numbers and strings always encode.
	return marker.notices(start), g.storeStartMarker(ctx, value)
}

// applyStart commits the starting state, and returns how many offsets it skips.
func (g Group) applyStart(ctx context.Context, start *connector.Start, hasMarker bool) (skipped int64, err error) {
	err = g.withAdmin(func(admin *kadm.Client) error {
		committed, err := g.OffsetsWith(ctx, admin)
		// A group that has offsets and no marker has been running under another program, or has died just before its marker was stored.
		if err != nil || !hasMarker && len(committed) > 0 {
			return err
		}
		skipped, err = g.commitStart(ctx, admin, start)
		return err
	})
	return skipped, err
}

func (g Group) ensureStartTopic(ctx context.Context) error {
	return g.connector.Admin.EnsureTopic(ctx, g.owner(), g.worker.StartTopic, -1, map[string]*string{"cleanup.policy": new("compact")})
}

// storeStartMarker records that the group's starting offsets are set. A nil value deletes the marker.
func (g Group) storeStartMarker(ctx context.Context, value []byte) error {
	return g.writeToStartTopic(ctx, &kgo.Record{Key: []byte(g.name), Value: value})
}

func (g Group) writeToStartTopic(ctx context.Context, records ...*kgo.Record) error {
	for _, r := range records {
		r.Topic = g.worker.StartTopic
	}
	writer, err := g.connector.Producer.NewWriter(g.owner())
	if err != nil {
		return err
	}
	defer writer.Close()
	return writer.Write(ctx, records, false)
}

// readStartMarker returns nil when the group has no marker.
func (g Group) readStartMarker(ctx context.Context) (marker *startMarker, err error) {
	topic := g.worker.StartTopic
	_, err = g.connector.Consumer.ReadTail(ctx, g.owner(), topic, math.MaxInt64, func(r *kgo.Record) error {
		if string(r.Key) != g.name {
			return nil
		}
		earlier := marker
		marker = nil
		if r.Value != nil && (json.Unmarshal(r.Value, &marker) != nil || marker == nil || marker.Format != startFormat) {
			return fmt.Errorf("%s[0]@%d is not a starting state that this Ferrule can read; upgrade it", topic, r.Offset)
		}
		// Workers that start a connector together each store a marker, but only the one that commits knows the count.
		if earlier != nil && marker != nil && earlier.Generation == marker.Generation {
			marker.Skipped = max(marker.Skipped, earlier.Skipped)
		}
		return nil
	})
	return marker, err
}

func (g Group) commitStart(ctx context.Context, admin *kadm.Client, start *connector.Start) (skipped int64, _ error) {
	topics, err := g.Topics(ctx, admin)
	if err != nil || len(topics) == 0 {
		return 0, err
	}
	earliest, err := kafka.ListOffsets(ctx, admin.ListStartOffsets, topics.Names()...)
	if err != nil {
		return 0, err
	}
	list := admin.ListStartOffsets
	if start.Latest {
		// What an open transaction commits later is new, though it stands before the end.
		list = admin.ListCommittedOffsets
	} else if !start.Time.IsZero() {
		list = func(ctx context.Context, topics ...string) (kadm.ListedOffsets, error) {
			return admin.ListOffsetsAfterMilli(ctx, start.Time.UnixMilli(), topics...)
		}
	}
	listed, err := kafka.ListOffsets(ctx, list, topics.Names()...)
	if err != nil {
		return 0, err
	}
	offsets := kadm.Offsets{}
	listed.Each(func(o kadm.ListedOffset) {
		offsets.AddOffset(o.Topic, o.Partition, o.Offset, -1)
		first, _ := earliest.Lookup(o.Topic, o.Partition)
		skipped += max(o.Offset-first.Offset, 0)
	})
	err = admin.CommitAllOffsets(ctx, g.name, offsets)
	if kafka.IsAny(err, kerr.UnknownMemberID, kerr.RebalanceInProgress, kerr.IllegalGeneration) {
		return 0, &failure.TemporaryError{Err: errors.New("the group still has members; the starting state is stored once they have left")}
	}
	if err == nil {
		g.log.Info("starting state stored", "topics", topics.Names(), "skipped", skipped)
	}
	return skipped, kafka.Classify(err)
}
