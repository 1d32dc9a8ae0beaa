//go:build real

package faults

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ferrule-connect/ferrule/internal/testing/kafkatest"
	"github.com/ferrule-connect/ferrule/internal/testing/peer"
)

// A kafkaClient is a test's own connection to the brokers. It goes through no proxy, and it waits out a restart.
type kafkaClient struct {
	t       *testing.T
	cluster *peer.Cluster
	client  *kgo.Client
	admin   *kadm.Client
}

func connect(t *testing.T, cluster *peer.Cluster, options ...kgo.Opt) *kafkaClient {
	defaults := []kgo.Opt{
		kgo.SeedBrokers(cluster.Addrs()...),
		kgo.RetryBackoffFn(func(int) time.Duration { return 200 * time.Millisecond }),
		kgo.AlwaysRetryEOF(),
		kgo.UnknownTopicRetries(-1),
		kgo.MetadataMinAge(pollInterval),
		kgo.ProducerBatchCompression(kgo.NoCompression()),
	}
	connection := kafkatest.Connect(t, cluster.Addrs()[0], append(defaults, options...)...)
	return &kafkaClient{t: t, cluster: cluster, client: connection.Client, admin: connection.Admin}
}

// A topic describes one that a test creates. It has the cluster's default replication factor.
type topic struct {
	name       string
	partitions int32
	configs    map[string]*string
}

// createTopics creates the topics, and waits until every broker knows them.
func (k *kafkaClient) createTopics(topics ...topic) {
	k.t.Helper()
	for _, topic := range topics {
		_, err := k.admin.CreateTopic(k.t.Context(), topic.partitions, -1, topic.configs, topic.name)
		must(k.t, err)
	}
	k.awaitTopics(topics, true)
}

// awaitTopics waits until every broker lists all of the topics, or none of them.
func (k *kafkaClient) awaitTopics(topics []topic, listed bool) {
	k.t.Helper()
	for _, broker := range k.cluster.Brokers {
		await(k.t, "every broker knows of the change to the topics", func() bool {
			metadata, err := broker.Metadata(k.t.Context())
			if err != nil {
				return false
			}
			for _, topic := range topics {
				found := slices.ContainsFunc(metadata.Topics, func(m kmsg.MetadataResponseTopic) bool { return *m.Topic == topic.name })
				if found != listed {
					return false
				}
			}
			return true
		})
	}
}

func (k *kafkaClient) produce(records ...*kgo.Record) {
	k.t.Helper()
	ctx, cancel := context.WithTimeout(k.t.Context(), timeout)
	defer cancel()
	must(k.t, k.client.ProduceSync(ctx, records...).FirstErr())
}

// committed returns a group's offset for each partition of a topic that has one. It returns none if Kafka does not answer.
func (k *kafkaClient) committed(group, topic string) map[int32]int64 {
	offsets, _ := k.admin.FetchOffsets(k.t.Context(), group)
	byPartition := map[int32]int64{}
	for partition, offset := range offsets[topic] {
		if offset.Err == nil && offset.At >= 0 {
			byPartition[partition] = offset.At
		}
	}
	return byPartition
}
