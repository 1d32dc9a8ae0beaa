package kafka

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ferrule-connect/ferrule/internal/failure"
	"github.com/ferrule-connect/ferrule/internal/testing/kafkatest"
)

func TestABadTopicIsItsRecordsError(t *testing.T) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "good", "denied", "hidden"))
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Topic: "denied", Err: kerr.TopicAuthorizationFailed, Count: -1})
	hiding := cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Metadata}, Topic: "hidden", Err: kerr.TopicAuthorizationFailed, Count: -1})
	config, _ := Parse(Producer, map[string]string{"bootstrap.servers": cluster.ListenAddrs()[0], "metadata.max.age.ms": "20"})
	writer, err := config.NewWriter(Owner{})
	if err != nil {
		t.Fatal(err)
	}
	blamer := BlameTopics(writer)
	defer blamer.Close()
	now := time.Now()
	blamer.now = func() time.Time { return now }
	write := func(topics ...string) error {
		var records []*kgo.Record
		for _, topic := range topics {
			records = append(records, &kgo.Record{Topic: topic, Partition: -1})
		}
		return blamer.Write(t.Context(), records, len(records) == 1)
	}

	for _, topic := range []string{"denied", "denied", "hidden", "hidden"} {
		if err := write(topic); !failure.IsRecord(err) || !IsBadTopic(err) {
			t.Errorf("a topic that is %s: got %v, want a record error", topic, err)
		}
	}
	hiding.Remove()
	kafkatest.Eventually(t, "a topic that is granted takes records", func() bool { return write("hidden") == nil })
	for range 2 {
		if err := write("missing", "good"); !failure.IsTemporary(err) {
			t.Errorf("a topic that may be about to exist: got %v, want an outage", err)
		}
	}
	now = now.Add(missingTopicGrace)
	if err := write("missing"); !failure.IsRecord(err) || !IsBadTopic(err) {
		t.Errorf("a topic that stays missing: got %v, want a record error", err)
	}
	if err := write("good"); err != nil {
		t.Errorf("a topic that shared a write with the missing one: %v", err)
	}
	kafkatest.Connect(t, cluster.ListenAddrs()[0]).CreateTopic("missing", 1)
	if err := write("missing"); err != nil {
		t.Errorf("a topic that has been created: %v", err)
	}
}
