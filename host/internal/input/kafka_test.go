package input

import (
	"errors"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/host/internal/delivery"
	"github.com/ferrule-connect/ferrule/host/internal/metrics"
)

func TestRewindsAndGapsAreNoticed(t *testing.T) {
	log := hclog.NewNullLogger()
	task := Task{Self: connector.Task{Log: log}, Stats: metrics.NewTask(log), Tracker: delivery.NewTracker(nil)}
	k := &kafkaInput{task: task, processed: map[partition]int64{}, claims: map[partition]*claim{}}
	// Each poll has one record from each of two partitions.
	for i, poll := range []struct {
		offsets  [2]int64
		logStart int64
		rewound  bool
		skipped  int64
	}{
		{offsets: [2]int64{5, 5}},
		{offsets: [2]int64{6, 9}}, // Compaction leaves holes.
		{offsets: [2]int64{7, 8}, rewound: true},
		{offsets: [2]int64{7, 9}, rewound: true}, // The fresh instances have seen 7 too.
		{offsets: [2]int64{10, 10}, logStart: 10, skipped: 2},
	} {
		var read []kgo.FetchTopicPartition
		for number, offset := range poll.offsets {
			fetched := kgo.FetchPartition{Partition: int32(number), LogStartOffset: poll.logStart, Records: []*kgo.Record{{Offset: offset}}}
			read = append(read, kgo.FetchTopicPartition{Topic: "in", FetchPartition: fetched})
		}
		if rewound, skipped := k.batchOf(read).Rewound, task.Stats.Latest().Skipped.Records; rewound != poll.rewound || skipped != poll.skipped {
			t.Errorf("poll %d: rewound is %v, and %d are skipped", i, rewound, skipped)
		}
	}
}

func TestReadingAheadStopsAtItsLimitUntilTheRecordsAreRead(t *testing.T) {
	client, err := kgo.NewClient()
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	r := &readAhead{limit: func() int { return 1 << 20 }, aim: func() int { return 1 << 20 }, maxFetch: 50 << 20, decompressor: kgo.DefaultDecompressor(), held: map[int32]int{}}
	r.OnFetchBatchRead(kgo.BrokerMetadata{NodeID: 1}, "in", 0, kgo.FetchBatchMetrics{NumRecords: 1, CompressedBytes: 20_000, UncompressedBytes: 2_000_000})
	if _, err := r.Decompress(nil, kgo.CodecNone); !errors.Is(err, errReadAheadFull) {
		t.Errorf("past the limit, got %v", err)
	}
	// The client holds no records, though it never fetches from that broker again.
	r.adapt(client)
	if _, err := r.Decompress(nil, kgo.CodecNone); err != nil {
		t.Errorf("with nothing held, got %v", err)
	}
	if next := client.OptValue(kgo.FetchMaxBytes).(int32); next < 5000 || next > 5500 {
		t.Errorf("the next fetch has %d bytes, want a hundredth of half the limit", next)
	}
}
