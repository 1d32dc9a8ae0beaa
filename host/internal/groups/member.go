package groups

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ferrule-connect/ferrule/internal/kafka"
)

// Metadata returns the text that is committed with each offset. It names the topic by its id, so that the offset is never
// applied to a new topic of the same name. It names the cluster too, because a mirror copies the text to a topic with another id.
func Metadata(clusterID string, topicID [16]byte) string {
	return fmt.Sprintf("ferrule/%s/%x", clusterID, topicID)
}

// IsOfOtherTopic reports whether an offset's metadata says that it was committed for another topic in this cluster.
func IsOfOtherTopic(metadata, clusterID string, topicID [16]byte) bool {
	committedFor, ours := strings.CutPrefix(metadata, "ferrule/"+clusterID+"/")
	hasIDs := topicID != [16]byte{} && strings.Trim(committedFor, "0") != ""
	return ours && hasIDs && metadata != Metadata(clusterID, topicID)
}

// Fetched returns the offsets in the answer that a member gets when it is assigned partitions. New brokers name topics by id alone.
func Fetched(response *kmsg.OffsetFetchResponse, topics kadm.TopicDetails) kadm.Offsets {
	names := map[[16]byte]string{}
	for name, topic := range topics {
		names[topic.ID] = name
	}
	offsets := kadm.Offsets{}
	for _, topic := range response.Groups[0].Topics {
		for _, p := range topic.Partitions {
			if p.ErrorCode != 0 || p.Offset < 0 {
				continue
			}
			offset := kadm.Offset{Topic: cmp.Or(topic.Topic, names[topic.TopicID]), Partition: p.Partition, At: p.Offset, LeaderEpoch: p.LeaderEpoch}
			if p.Metadata != nil {
				offset.Metadata = *p.Metadata
			}
			offsets.Add(offset)
		}
	}
	return offsets
}

// Commit commits offsets, with their metadata, as the member of the group that client is.
func Commit(ctx context.Context, client *kgo.Client, offsets kadm.Offsets) (err error) {
	positions := map[string]map[int32]kgo.EpochOffset{}
	for topic, partitions := range offsets {
		positions[topic] = map[int32]kgo.EpochOffset{}
		for number, o := range partitions {
			positions[topic][number] = kgo.EpochOffset{Offset: o.At, Epoch: o.LeaderEpoch}
		}
	}
	ctx = kgo.PreCommitFnContext(ctx, func(request *kmsg.OffsetCommitRequest) error {
		for _, topic := range request.Topics {
			for i, p := range topic.Partitions {
				topic.Partitions[i].Metadata = new(offsets[topic.Topic][p.Partition].Metadata)
			}
		}
		return nil
	})
	client.CommitOffsetsSync(ctx, positions, func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse, requestErr error) {
		err = requestErr
		if err != nil {
			return
		}
		for _, topic := range response.Topics {
			for _, p := range topic.Partitions {
				err = cmp.Or(err, kerr.ErrorForCode(p.ErrorCode))
			}
		}
	})
	return kafka.Classify(err)
}

// Renew keeps the offsets of a sink that does not run from expiring. It joins the group, commits the offsets as they are, and leaves.
// Kafka counts their age from when a classic group last had a member, and from their last commit in a group of the consumer protocol.
func (g Group) Renew(ctx context.Context, topics kadm.TopicDetails) error {
	ctx, done := context.WithCancelCause(ctx)
	defer done(nil)
	errRenewed := errors.New("renewed")
	client, err := g.connector.Consumer.NewClient(g.owner(),
		// It is not a static member, because it would take the place of a task that is starting.
		kgo.ConsumerGroup(g.name),
		kgo.DisableAutoCommit(),
		kgo.ConsumeTopics(topics.Names()...),
		kgo.OnOffsetsFetched(func(ctx context.Context, client *kgo.Client, fetched *kmsg.OffsetFetchResponse) error {
			done(cmp.Or(Commit(ctx, client, Fetched(fetched, topics)), errRenewed))
			return nil
		}),
		// It reads nothing.
		kgo.AdjustFetchOffsetsFn(func(context.Context, map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
			return nil, nil
		}),
	)
	if err != nil {
		return err
	}
	defer client.Close()
	<-ctx.Done()
	if err := context.Cause(ctx); !errors.Is(err, errRenewed) {
		return err
	}
	return nil
}

// Retention returns how long Kafka keeps the offsets of a group with no members. If the
// client may not read the brokers' settings, it takes that to be an hour. Kafka's default is a week.
func (Group) Retention(ctx context.Context, admin *kadm.Client) time.Duration {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	brokers, _ := admin.ListBrokers(ctx) // Either error leads to the hour.
	described, _ := admin.DescribeBrokerConfigs(ctx, brokers.NodeIDs()...)
	retention := time.Hour
	for _, broker := range described {
		for _, setting := range broker.Configs {
			if minutes, err := strconv.Atoi(setting.MaybeValue()); err == nil && setting.Key == "offsets.retention.minutes" {
				retention = time.Duration(minutes) * time.Minute
			}
		}
	}
	return retention
}
