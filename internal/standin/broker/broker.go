// Package broker is a stand-in for a Kafka cluster of one broker: franz-go's kfake, which speaks the real protocol.
package broker

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// ClusterID is the cluster id of every stand-in.
const ClusterID = "stand-in"

// A Broker is a running stand-in. It creates a topic, with one partition, when a client asks for one.
type Broker struct{ *kfake.Cluster }

// Start listens on addr. With a dataDir, topics and offsets outlive the process.
func Start(addr, dataDir string, more ...kfake.Opt) (*Broker, error) {
	options := []kfake.Opt{
		kfake.NumBrokers(1), kfake.ClusterID(ClusterID), kfake.AllowAutoTopicCreation(), kfake.DefaultNumPartitions(1),
		kfake.ListenFn(func(network, _ string) (net.Listener, error) { return net.Listen(network, addr) }),
	}
	if dataDir != "" {
		options = append(options, kfake.DataDir(dataDir))
	}
	cluster, err := kfake.NewCluster(append(options, more...)...)
	if err != nil {
		return nil, err
	}
	// Configs that are written for a real cluster ask for three replicas.
	cluster.ControlKey(kmsg.CreateTopics.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		topics := request.(*kmsg.CreateTopicsRequest).Topics
		for i := range topics {
			topics[i].ReplicationFactor = min(topics[i].ReplicationFactor, 1)
		}
		return nil, nil, false
	})
	return &Broker{cluster}, nil
}

// Addr returns the host:port that the broker listens on.
func (b *Broker) Addr() string { return b.ListenAddrs()[0] }

// CreateTopics creates those of the topics that do not exist.
func (b *Broker) CreateTopics(ctx context.Context, topics ...string) error {
	admin, err := kadm.NewOptClient(kgo.SeedBrokers(b.Addr()))
	if err != nil {
		return err
	}
	defer admin.Close()
	for _, topic := range topics {
		if _, err := admin.CreateTopic(ctx, -1, -1, nil, topic); err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
			return fmt.Errorf("creating the topic %s: %w", topic, err)
		}
	}
	return nil
}
