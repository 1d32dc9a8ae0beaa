package input

import (
	"context"
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/host/internal/config"
	"github.com/ferrule-connect/ferrule/host/internal/delivery"
	"github.com/ferrule-connect/ferrule/internal/kafka"
)

// A silentProducer never says how a transaction has ended. It notes how many records the last one had.
type silentProducer struct {
	delivery.Producer
	records int
}

func (p *silentProducer) Commit(_ context.Context, records []*kgo.Record, _ *kafka.MemberOffsets) error {
	p.records = len(records)
	return errors.New("no answer")
}

func TestRecordsInDoubtAreSkippedOnlyIfTheirTransactionWasCommitted(t *testing.T) {
	client, err := kgo.NewClient()
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	for _, c := range []struct {
		name      string
		committed int64
		want      int
	}{
		{"it was aborted", 10, 3},
		{"it was committed", 12, 1},
		{"the input has been truncated below the committed offset", 1000, 3},
	} {
		k := &kafkaInput{task: Task{Connector: &config.Connector{Consumer: &kafka.Config{}}, Tracker: delivery.NewTracker(nil)}, claims: map[partition]*claim{}}
		k.member.Store(&member{client: client})
		var records []*delivery.Record
		for offset := range int64(3) {
			records = append(records, &delivery.Record{Kafka: &kgo.Record{Topic: "in", Offset: 10 + offset}, Messages: []connector.Message{{Payload: &kgo.Record{}}}})
		}
		journal, producer := &offsetJournal{input: k}, &silentProducer{}
		_ = journal.Commit(t.Context(), producer, records[:2]) // The producer always fails.
		records[0].InDoubt, records[1].InDoubt = true, true
		journal.loaded = kadm.Offsets{}
		journal.loaded.AddOffset("in", 0, c.committed, -1)

		// A second failure must not change the answer.
		for range 2 {
			_ = journal.Commit(t.Context(), producer, records)
			if producer.records != c.want {
				t.Errorf("%s: %d records are written, want %d", c.name, producer.records, c.want)
			}
			records[2].InDoubt = true
		}
	}
}
