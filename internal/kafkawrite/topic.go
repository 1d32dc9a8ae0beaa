package kafkawrite

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// CreateTopic passes on a refusal in the broker's words. It is no error that someone else was first. -1 takes the broker's default.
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

// Identify returns a cluster's id, and those of the topics that the client may see.
func Identify(ctx context.Context, admin *kadm.Client) (clusterID string, topicIDs [][16]byte, err error) {
	metadata, err := admin.Metadata(ctx)
	for _, t := range metadata.Topics {
		topicIDs = append(topicIDs, t.ID)
	}
	return metadata.Cluster, topicIDs, err
}
