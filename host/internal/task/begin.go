package task

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/host/internal/config"
	"github.com/ferrule-connect/ferrule/host/internal/metrics"
	"github.com/ferrule-connect/ferrule/internal/kafkawrite"
)

// startFormat is the version of a startMark. Every later release must read every earlier one.
const startFormat = 1

// startPatience bounds one attempt at resolving a starting state.
const startPatience = time.Minute

// A startMark says that a group has had its starting state. Offsets alone cannot: Kafka expires them, and a
// topic that does not exist yet has none. Taking "latest" a second time would skip whatever came in between.
type startMark struct {
	Format     int    `json:"format"`
	Generation string `json:"generation"`
}

// Begin does what must be done once before a connector's tasks start. It waits out outages.
func Begin(ctx context.Context, w *config.Worker, c *config.Connector, stats *metrics.Task, log hclog.Logger) error {
	if c.Sink == nil {
		return nil
	}
	// The starting state comes first, so that "latest" does not move on while the other side is down.
	plan, t := c.Sink.Plan(), New(0, w, c, nil, stats, log)
	if plan.Start != nil {
		err := t.ensureStartTopic(ctx)
		if err == nil {
			err = t.kafka().Retry(ctx, func() error { return t.storeStart(ctx, plan.Start) })
		}
		if err != nil {
			return fmt.Errorf("storing the starting state in the group %s and the topic %s: %w", c.Consumer.Group, w.StartTopic, err)
		}
	}
	if starter, ok := c.Sink.(connector.Starter); ok {
		startup := connector.Startup{Log: log}
		if err := t.kafka().Retry(ctx, func() (err error) {
			startup.IsHome, err = t.identifyHome(ctx)
			return kafkawrite.Classify(err)
		}); err != nil {
			return err
		}
		return stats.Outages.For(plan.Label).Retry(ctx, func() error { return starter.Start(ctx, startup) })
	}
	return nil
}

// identifyHome goes by topic ids as well, which are random: clusters that are made from one image often share their own id.
func (t *Task) identifyHome(ctx context.Context) (func(string, [][16]byte) bool, error) {
	admin, err := kadm.NewOptClient(t.connector.Consumer.OptionsWithoutGroup(t.ID)...)
	if err != nil {
		return nil, err
	}
	defer admin.Close()
	home, homeTopics, err := kafkawrite.Identify(ctx, admin)
	return func(cluster string, topics [][16]byte) bool {
		return cluster == home && (len(homeTopics) == 0 || slices.ContainsFunc(topics, func(id [16]byte) bool { return slices.Contains(homeTopics, id) }))
	}, err
}

func (t *Task) ensureStartTopic(ctx context.Context) error {
	return t.ensureTopic(ctx, t.worker.StartTopic, -1, map[string]*string{"cleanup.policy": new("compact")})
}

func (t *Task) storeStart(ctx context.Context, start *connector.Start) error {
	ctx, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	client, err := kgo.NewClient(t.connector.Consumer.OptionsWithoutGroup(t.ID)...)
	if err != nil {
		return err
	}
	defer client.Close()
	admin, group := kadm.NewClient(client), t.connector.Consumer.Group

	mark, err := t.readMark(ctx, client)
	if err != nil || mark != nil && mark.Generation == start.Generation {
		return err
	}
	committed, err := admin.FetchOffsets(ctx, group)
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return kafkawrite.Classify(err)
	}
	// A group that has offsets and no mark has been running under another program, or died just before its mark.
	if mark != nil || len(committed) == 0 {
		if err := t.commitStart(ctx, client, start); err != nil {
			return err
		}
	}
	value, _ := json.Marshal(startMark{startFormat, start.Generation}) // A number and a string always encode.
	return t.writeMark(ctx, value)
}

// writeMark removes the group's when value is nil.
func (t *Task) writeMark(ctx context.Context, value []byte) error {
	writer, err := kafkawrite.NewWriter(t.connector.Producer, t.Task)
	if err != nil {
		return err
	}
	defer writer.Close()
	return writer.Write(ctx, []connector.Message{kafkawrite.Message("", t.worker.StartTopic, 0, abi.None, &connector.Wire{Key: []byte(t.connector.Consumer.Group), Value: value})})
}

// readMark returns nil when the group has none.
func (t *Task) readMark(ctx context.Context, client *kgo.Client) (mark *startMark, _ error) {
	topic := t.worker.StartTopic
	first, end, err := bounds(ctx, kadm.NewClient(client), topic)
	if err != nil {
		return nil, kafkawrite.Classify(err)
	}
	err = readRange(ctx, client, topic, first, end, func(r *kgo.Record) error {
		if string(r.Key) != t.connector.Consumer.Group {
			return nil
		}
		if mark = nil; r.Value != nil && (json.Unmarshal(r.Value, &mark) != nil || mark == nil || mark.Format != startFormat) {
			return fmt.Errorf("%s[0]@%d is not a starting state that this Ferrule can read; upgrade it", topic, r.Offset)
		}
		return nil
	})
	return mark, err
}

func (t *Task) commitStart(ctx context.Context, client *kgo.Client, start *connector.Start) error {
	topics, err := t.matchingTopics(ctx, client)
	if err != nil || len(topics) == 0 {
		return kafkawrite.Classify(err)
	}
	admin := kadm.NewClient(client)
	var listed kadm.ListedOffsets
	switch {
	case start.Latest:
		// What an open transaction commits later is new, though it stands before the end.
		listed, err = admin.ListCommittedOffsets(ctx, topics...)
	case start.Time.IsZero():
		listed, err = admin.ListStartOffsets(ctx, topics...)
	default:
		listed, err = admin.ListOffsetsAfterMilli(ctx, start.Time.UnixMilli(), topics...)
	}
	if err == nil {
		err = listed.Error()
	}
	offsets := kadm.Offsets{}
	listed.Each(func(o kadm.ListedOffset) { offsets.AddOffset(o.Topic, o.Partition, o.Offset, -1) })
	if err == nil {
		err = admin.CommitAllOffsets(ctx, t.connector.Consumer.Group, offsets)
	}
	if slices.ContainsFunc([]error{kerr.UnknownMemberID, kerr.RebalanceInProgress, kerr.IllegalGeneration}, func(busy error) bool { return errors.Is(err, busy) }) {
		return &connector.TemporaryError{Err: errors.New("the group still has members; the starting state is stored once they have left")}
	}
	if err == nil {
		t.Log.Info("starting state stored", "topics", topics)
	}
	return kafkawrite.Classify(err)
}
