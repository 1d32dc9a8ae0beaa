package peer

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The ids of the brokers of [UnevenKafka].
const (
	SteadyBroker = 1
	FlakyBroker  = 2
)

// UnevenKafka starts two brokers. Transactions can still be ended while either is down, but
// each group's offsets are on only one of them. Use [CreateTopicOn] for topics of the same kind.
func UnevenKafka(t testing.TB) *Cluster {
	t.Helper()
	settings := map[string]string{"min.insync.replicas": "1", "transaction.state.log.min.isr": "1", "offsets.topic.replication.factor": "1"}
	return KafkaCluster(t, settings, settings)
}

// CreateTopicOn creates a topic of one partition, whose only replica is on that broker.
func CreateTopicOn(t testing.TB, client *kgo.Client, topic string, broker int32) {
	t.Helper()
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Topics = []kmsg.CreateTopicsRequestTopic{{
		Topic: topic, NumPartitions: -1, ReplicationFactor: -1,
		ReplicaAssignment: []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: []int32{broker}}},
	}}
	response, err := request.RequestWith(t.Context(), client)
	check(t, err)
	check(t, kerr.ErrorForCode(response.Topics[0].ErrorCode))
}
