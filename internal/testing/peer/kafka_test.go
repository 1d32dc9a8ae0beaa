//go:build real

package peer_test

import (
	"errors"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/internal/testing/peer"
)

func TestRealBrokerServesOnlyTopicsThatWereCreated(t *testing.T) {
	broker := peer.Kafka(t, nil)
	client, err := kgo.NewClient(kgo.SeedBrokers(broker.Addr), kgo.AllowAutoTopicCreation(),
		kgo.MetadataMinAge(100*time.Millisecond), kgo.UnknownTopicRetries(10))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	if _, err := kadm.NewClient(client).CreateTopic(t.Context(), 1, 1, nil, "created"); err != nil {
		t.Fatal(err)
	}
	for topic, want := range map[string]error{"created": nil, "missing": kerr.UnknownTopicOrPartition} {
		if err := client.ProduceSync(t.Context(), &kgo.Record{Topic: topic}).FirstErr(); !errors.Is(err, want) {
			t.Errorf("writing to %s: got %v, want %v", topic, err, want)
		}
	}
}
