package groups

import (
	"context"
	"encoding/hex"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/internal/kafka"
)

const (
	// firstIDPrefix starts the key of a record in the start topic whose value is a topic's first id, in hexadecimal.
	// The topic's name follows. The other keys there are the names of groups.
	firstIDPrefix = "ferrule:first-topic-id:"
	// laterTopicMark ends the metadata of an offset whose topic is taken not to be the first of its name.
	laterTopicMark = "/later"
	// Unread is the metadata of an offset that was set by hand, in a partition where the group had none.
	Unread = "ferrule/unread"
)

// MarkLater adds to an offset's [Metadata] that its topic is not the first of its name.
func MarkLater(metadata string) string { return metadata + laterTopicMark }

// keepMarks gives offsets that are set by hand the metadata of those that they replace.
// Without it, records could get other ids than they had, or the ids of a deleted topic's records.
func (g Group) keepMarks(ctx context.Context, admin *kadm.Client, set kadm.Offsets) error {
	committed, err := g.OffsetsWith(ctx, admin)
	if err != nil {
		return err
	}
	metadata, err := admin.Metadata(ctx, set.TopicsSet().Topics()...)
	if err != nil {
		return kafka.Classify(err)
	}
	for _, o := range set.Sorted() {
		o.Metadata = Unread
		old, hasOffset := committed.Lookup(o.Topic, o.Partition)
		if hasOffset && !IsOfOtherTopic(old.Metadata, metadata.Cluster, metadata.Topics[o.Topic].ID) {
			o.Metadata = old.Metadata
		}
		set[o.Topic][o.Partition] = o
	}
	return nil
}

// FirstIDs returns the id that each of the topics had when any connector first asked, and stores those that are new.
// The group's offsets cannot hold that, because Kafka deletes them with their topic.
func (g Group) FirstIDs(ctx context.Context, topics kadm.TopicDetails) (map[string]kadm.TopicID, error) {
	c := g.connector
	if !slices.Equal(c.Consumer.Brokers, c.Producer.Brokers) || !slices.Equal(c.Consumer.Brokers, c.Admin.Brokers) {
		return nil, errors.New("the connector's consumer, producer and admin client do not have the same bootstrap.servers")
	}
	if err := g.ensureStartTopic(ctx); err != nil {
		return nil, err
	}
	first := map[string]kadm.TopicID{}
	_, err := c.Consumer.ReadTail(ctx, g.owner(), g.worker.StartTopic, math.MaxInt64, func(r *kgo.Record) error {
		name, isID := strings.CutPrefix(string(r.Key), firstIDPrefix)
		id, err := hex.DecodeString(string(r.Value))
		if isID && topics.Has(name) && err == nil && len(id) == len(kadm.TopicID{}) {
			first[name] = kadm.TopicID(id)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}

	var records []*kgo.Record
	for name, topic := range topics {
		if _, stored := first[name]; !stored {
			first[name] = topic.ID
			records = append(records, &kgo.Record{Key: []byte(firstIDPrefix + name), Value: hex.AppendEncode(nil, topic.ID[:])})
		}
	}
	if len(records) > 0 {
		err = g.writeToStartTopic(ctx, records...)
	}
	if err != nil {
		return nil, err
	}
	return first, nil
}
