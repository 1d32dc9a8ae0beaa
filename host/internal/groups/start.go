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
}

// StoreStart makes one attempt to commit the sink's starting state, unless it has none or has had it already.
func (g Group) StoreStart(ctx context.Context) error {
	start := g.connector.Sink.Plan().Start
	if start == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if err := g.ensureStartTopic(ctx); err != nil {
		return err
	}
	marker, err := g.readStartMarker(ctx)
	if err != nil || marker != nil && marker.Generation == start.Generation {
		return err
	}
	err = g.withAdmin(func(admin *kadm.Client) error {
		committed, err := g.OffsetsWith(ctx, admin)
		// A group that has offsets and no marker has been running under another program, or has died just before its marker was stored.
		if err != nil || marker == nil && len(committed) > 0 {
			return err
		}
		return g.commitStart(ctx, admin, start)
	})
	if err != nil {
		return err
	}
	value, _ := json.Marshal(startMarker{startFormat, start.Generation}) // A number and a string always encode.
	return g.storeStartMarker(ctx, value)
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
		marker = nil
		if r.Value != nil && (json.Unmarshal(r.Value, &marker) != nil || marker == nil || marker.Format != startFormat) {
			return fmt.Errorf("%s[0]@%d is not a starting state that this Ferrule can read; upgrade it", topic, r.Offset)
		}
		return nil
	})
	return marker, err
}

func (g Group) commitStart(ctx context.Context, admin *kadm.Client, start *connector.Start) error {
	topics, err := g.Topics(ctx, admin)
	if err != nil || len(topics) == 0 {
		return err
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
		return err
	}
	offsets := kadm.Offsets{}
	listed.Each(func(o kadm.ListedOffset) { offsets.AddOffset(o.Topic, o.Partition, o.Offset, -1) })
	err = admin.CommitAllOffsets(ctx, g.name, offsets)
	if kafka.IsAny(err, kerr.UnknownMemberID, kerr.RebalanceInProgress, kerr.IllegalGeneration) {
		return &failure.TemporaryError{Err: errors.New("the group still has members; the starting state is stored once they have left")}
	}
	if err == nil {
		g.log.Info("starting state stored", "topics", topics.Names())
	}
	return kafka.Classify(err)
}
