package kafka

import (
	"context"
	"fmt"
	"runtime"
	"strconv"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ferrule-connect/ferrule/internal/failure"
	"github.com/ferrule-connect/ferrule/internal/testing/kafkatest"
)

// A refusal fails all that the client holds for the partition. Records that a lane gave it just after that must not get there first.
func TestNothingOvertakesTheRecordsOfARefusedBatch(t *testing.T) {
	const lanes, each = 4, 20_000
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "out"))
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	requests := 0
	cluster.ControlKey(int16(kmsg.Produce), func(r kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		requests++
		if requests%5 != 2 || requests > 50 {
			return nil, nil, false
		}
		request, response := r.(*kmsg.ProduceRequest), r.ResponseKind().(*kmsg.ProduceResponse)
		response.Topics = []kmsg.ProduceResponseTopic{{
			Topic: "out", TopicID: request.Topics[0].TopicID, Partitions: []kmsg.ProduceResponseTopicPartition{{ErrorCode: kerr.MessageTooLarge.Code}},
		}}
		return response, nil, true
	})
	client, _ := Parse(Producer, map[string]string{"bootstrap.servers": cluster.ListenAddrs()[0], "max.request.size": "2000"})
	writer, err := client.NewWriter(Owner{})
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()

	// This stands for the client's own loop, which now and then outlives a flush.
	var early sync.WaitGroup
	eager, calm := context.WithCancel(t.Context())
	defer early.Wait()
	defer calm()
	early.Go(func() {
		for ; eager.Err() == nil; runtime.Gosched() {
			_ = writer.client.Flush(eager)
		}
	})

	var writing sync.WaitGroup
	for lane := range lanes {
		records := make([]*kgo.Record, each)
		for n := range records {
			records[n] = &kgo.Record{Topic: "out", Key: fmt.Append(nil, lane), Value: fmt.Append(nil, n)}
		}
		writing.Go(func() {
			for refused := true; refused; {
				err := writer.Write(t.Context(), records, false)
				refused = failure.IsRecord(err)
				if err != nil && !refused {
					t.Error(err)
				}
			}
		})
	}
	writing.Wait()
	calm()

	due := map[string]int{}
	for _, r := range kafkatest.Connect(t, cluster.ListenAddrs()[0]).ConsumeUntil("out", func(r []*kgo.Record) bool { return len(r) >= lanes*each || t.Failed() }) {
		if lane := string(r.Key); string(r.Value) != strconv.Itoa(due[lane]) {
			t.Fatalf("lane %s has record %s where %d is due", lane, r.Value, due[lane])
		}
		due[string(r.Key)]++
	}
}
