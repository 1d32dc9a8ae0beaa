package groups

import (
	"cmp"
	"context"
	"fmt"
	"strings"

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
	return ours && hasIDs && strings.TrimSuffix(metadata, laterTopicMark) != Metadata(clusterID, topicID)
}

// Fetched returns the offsets in the answer that a member gets when it is assigned partitions. New brokers name topics by id alone.
// An id that is not among topics is an error, because its partition would otherwise seem to have no offset.
func Fetched(response *kmsg.OffsetFetchResponse, topics kadm.TopicDetails) (kadm.Offsets, error) {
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
			if offset.Topic == "" {
				return nil, fmt.Errorf("the brokers do not describe a topic that the group has offsets for: %w", kerr.UnknownTopicOrPartition)
			}
			if p.Metadata != nil {
				offset.Metadata = *p.Metadata
			}
			offsets.Add(offset)
		}
	}
	return offsets, nil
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

// NewMember makes a client that joins the group. leave takes it out of the group, within offset.flush.timeout.ms, and closes it.
func (g Group) NewMember(owner kafka.Owner, options ...kgo.Opt) (client *kgo.Client, leave func(), err error) {
	// Closing a client waits for a rebalance in progress, unless the client's context has ended.
	clientCtx, cancelClient := context.WithCancel(context.Background())
	client, err = g.connector.Consumer.NewClient(owner, append(options, kgo.WithContext(clientCtx))...)
	if err != nil {
		cancelClient()
		return nil, nil, err
	}
	return client, func() {
		ctx, cancel := context.WithTimeout(context.Background(), g.worker.CommitTimeout)
		defer cancel()
		if err := client.LeaveGroupContext(ctx); err != nil {
			g.log.Warn("could not leave the group, so its partitions wait for the session to time out", "error", err)
		}
		cancelClient()
		client.Close()
	}, nil
}
