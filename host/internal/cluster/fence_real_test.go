//go:build real

package cluster

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/internal/kafka"
	"github.com/ferrule-connect/ferrule/internal/testing/kafkatest"
	"github.com/ferrule-connect/ferrule/internal/testing/peer"
)

// A worker commits while the topic's broker is down, so that Kafka skips the marker. That worker never comes back.
func TestRealAnyWorkerFinishesAnAbandonedTransaction(t *testing.T) {
	brokers := peer.UnevenKafka(t)
	addr, flaky := brokers.Brokers[0].Addr, brokers.Brokers[peer.FlakyBroker-1]
	client, _ := kafka.Parse(kafka.Admin, map[string]string{"bootstrap.servers": addr})
	offsets := &topic{Group: &Group{ID: "g", Client: client}, Topic: Topic{Name: "g-offsets"}, log: hclog.NewNullLogger()}
	peer.CreateTopicOn(t, kafkatest.Connect(t, addr).Client, offsets.Name, peer.FlakyBroker)

	gone := kafkatest.Connect(t, addr, kgo.TransactionalID("g-offsets-deleted-0"), kgo.TransactionTimeout(5*time.Minute))
	if err := gone.Client.BeginTransaction(); err != nil {
		t.Fatal(err)
	}
	gone.Produce(offsets.records(changes{offsetKey + "deleted:file": "7"})...)
	flaky.Stop(t)
	if err := gone.Client.EndTransaction(t.Context(), kgo.TryCommit); err != nil {
		t.Fatal(err)
	}
	flaky.Start(t)
	brokers.AwaitInSync(t)
	if stable, err := kafka.ListOffsets(t.Context(), gone.Admin.ListCommittedOffsets, offsets.Name); err != nil || stable[offsets.Name][0].Offset != 0 {
		t.Fatalf("Kafka has not skipped the marker, so this test shows nothing: %v, %v", stable, err)
	}

	if err := offsets.connect(); err != nil {
		t.Fatal(err)
	}
	defer offsets.client.Close()
	ctx, cancel := context.WithCancel(t.Context())
	var reader sync.WaitGroup
	var read changes
	reader.Go(func() { _ = offsets.read(ctx, func(news changes) { read = news }) })
	err := offsets.sync(ctx)
	cancel()
	reader.Wait()
	if err != nil || len(read) != 1 {
		t.Errorf("got %v and %v", read, err)
	}
}
