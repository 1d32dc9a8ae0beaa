package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

const maxTopicName = 249

var errTopicName = errors.New("a topic's name must have 1 to 249 letters, digits, dots, hyphens and underscores")

// CheckTopic refuses a name that Kafka would refuse. The error does not quote it, as it may come from a record.
func CheckTopic(name string) error {
	illegal := func(c rune) bool {
		return (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') && (c < '0' || c > '9') && c != '.' && c != '_' && c != '-'
	}
	if name == "" || name == "." || name == ".." || len(name) > maxTopicName || strings.ContainsFunc(name, illegal) {
		return errTopicName
	}
	return nil
}

// CreateTopic creates a topic, and passes on a refusal in the broker's words. It is no error if the topic exists.
// A count of -1 takes the broker's default.
func CreateTopic(ctx context.Context, admin *kadm.Client, topic string, partitions int32, replicas int16, configs map[string]*string) error {
	created, err := admin.CreateTopic(ctx, partitions, replicas, configs, topic)
	switch {
	case err == nil || errors.Is(err, kerr.TopicAlreadyExists):
		return nil
	case created.ErrMessage != "":
		return fmt.Errorf("%w (%s)", err, created.ErrMessage)
	default:
		return err
	}
}

// EnsureTopic makes one attempt to create a topic of one partition, unless it exists.
func (c *Config) EnsureTopic(ctx context.Context, owner Owner, topic string, replicas int16, configs map[string]*string) error {
	admin, err := c.NewAdmin(owner)
	if err != nil {
		return err
	}
	defer admin.Close()
	// Asking first means that a principal who may write the topic needs no right to create it.
	topics, err := admin.ListTopics(ctx, topic)
	if err == nil && !topics.Has(topic) {
		err = CreateTopic(ctx, admin, topic, 1, replicas, configs)
	}
	return Classify(err)
}

// Identify returns a cluster's id, and the ids of the topics that the client may see.
func Identify(ctx context.Context, admin *kadm.Client) (clusterID string, topicIDs [][16]byte, err error) {
	metadata, err := admin.Metadata(ctx)
	for _, t := range metadata.Topics {
		topicIDs = append(topicIDs, t.ID)
	}
	return metadata.Cluster, topicIDs, Classify(err)
}

// ListOffsets calls one of kadm's List methods, and returns an error if any partition has one.
func ListOffsets(ctx context.Context, list func(context.Context, ...string) (kadm.ListedOffsets, error), topics ...string) (kadm.ListedOffsets, error) {
	if len(topics) == 0 {
		return nil, nil // kadm would list every topic.
	}
	offsets, err := list(ctx, topics...)
	return offsets, Classify(cmp.Or(err, offsets.Error()))
}

// ReadTail calls each for the committed records among the last n offsets of a topic's first partition.
// It reports whether those were all of the partition's offsets.
func (c *Config) ReadTail(ctx context.Context, owner Owner, topic string, n int64, each func(*kgo.Record) error) (whole bool, err error) {
	err = c.read(ctx, owner, topic, each, func(start, end int64) int64 {
		whole = end-start <= n
		return end - n
	})
	return whole && err == nil, err
}

// ReadFrom calls each for the committed records of a topic's first partition, from an offset to the present end.
func (c *Config) ReadFrom(ctx context.Context, owner Owner, topic string, offset int64, each func(*kgo.Record) error) error {
	return c.read(ctx, owner, topic, each, func(int64, int64) int64 { return offset })
}

func (c *Config) read(ctx context.Context, owner Owner, topic string, each func(*kgo.Record) error, from func(start, end int64) int64) error {
	// A transaction's marker takes an offset, so the end cannot be reached without it.
	client, err := c.NewClient(owner, kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	if err != nil {
		return err
	}
	defer client.Close()
	admin := kadm.NewClient(client)
	starts, err := ListOffsets(ctx, admin.ListStartOffsets, topic)
	if err != nil {
		return err
	}
	ends, err := ListOffsets(ctx, admin.ListEndOffsets, topic)
	if err != nil {
		return err
	}

	start, end := starts[topic][0].Offset, ends[topic][0].Offset
	next := max(start, from(start, end))
	client.AddConsumePartitions(map[string]map[int32]kgo.Offset{topic: {0: kgo.NewOffset().At(next)}})
	for next < end {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return Classify(fmt.Errorf("reading %s: %w", topic, err))
		}
		for r := range fetches.RecordsAll() {
			next = r.Offset + 1
			if r.Attrs.IsControl() {
				continue
			}
			if err := each(r); err != nil {
				return err
			}
		}
	}
	return nil
}
