//go:build real

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/internal/kafkatest"
	"github.com/ferrule-connect/ferrule/internal/peer"
)

func TestRealTopicToTopicIsExactlyOnceThroughKills(t *testing.T) {
	const total, partitions, tooLarge, notJSON = 60_000, 4, 10_001, 40_002
	kafka := kafkatest.Connect(t, peer.Kafka(t, nil).Addr)
	kafka.CreateTopic("in", partitions)
	if _, err := kafka.Admin.CreateTopic(t.Context(), 3, 1, map[string]*string{"max.message.bytes": new("200000")}, "out"); err != nil {
		t.Fatal(err)
	}
	var records []*kgo.Record
	for n := range total {
		value := fmt.Sprintf(`{"n":%d,"card":"4111"}`, n)
		switch n {
		case tooLarge:
			value = fmt.Sprintf(`{"n":%d,"pad":%q}`, n, strings.Repeat("x", 300_000))
		case notJSON:
			value = "{"
		}
		records = append(records, &kgo.Record{Topic: "in", Partition: int32(n % partitions), Key: fmt.Append(nil, n%100), Value: []byte(value)})
	}
	args := []string{
		"run",
		writeFile(t, "worker.properties", "listeners=", "bootstrap.servers="+kafka.Addr, "consumer.session.timeout.ms=3000", "consumer.heartbeat.interval.ms=300"),
		writeFile(t, "copy.properties", "name=copy", "connector.class=KafkaSink", "topics=in", "target.topic=out", "tasks.max=2", "delivery.guarantee=exactly-once",
			"value.converter=JsonConverter", "value.converter.schemas.enable=false", "transforms=m", "transforms.m.type=MaskField$Value", "transforms.m.fields=card",
			"errors.tolerance=all", "errors.deadletterqueue.topic.name=dead", "errors.deadletterqueue.topic.replication.factor=1"),
	}

	// Each worker is killed as soon as it has written more, which is most likely within a transaction.
	written := func() (sum int64) {
		ends, _ := kafka.Admin.ListEndOffsets(t.Context(), "out")
		ends.Each(func(o kadm.ListedOffset) { sum += o.Offset })
		return sum
	}
	for third := range 3 {
		kafka.Produce(records[third*total/3 : (third+1)*total/3]...)
		before, worker := written(), start(t, args...)
		kafkatest.Eventually(t, "more is written", func() bool { return written() > before+8000 })
		worker.kill()
	}
	worker := start(t, args...)
	kafka.AwaitCommitted("connect-copy", total)
	worker.stop()

	// These mark the end, so that a record too many would be read as well.
	for partition := range int32(3) {
		kafka.Produce(&kgo.Record{Topic: "out", Partition: partition})
	}
	kafka.Produce(&kgo.Record{Topic: "dead"})
	upToMarks := func(marks int) func([]*kgo.Record) bool {
		return func(records []*kgo.Record) bool {
			seen := 0
			for _, r := range records {
				if r.Value == nil {
					seen++
				}
			}
			return seen == marks
		}
	}
	out, last := kafka.ConsumeUntil("out", upToMarks(3)), map[string]int{}
	for _, r := range out {
		var n int
		if _, err := fmt.Sscanf(string(r.Value), `{"n":%d,"card":""}`, &n); r.Value != nil && (err != nil || n < last[string(r.Key)]) {
			t.Fatalf("%.60s is wrong, doubled or out of order", r.Value)
		}
		last[string(r.Key)] = n + 1
	}
	dead := kafka.ConsumeUntil("dead", upToMarks(1))
	t.Logf("%d records are committed, of %d offsets written", len(out)-3, written())
	if len(out)-3 != total-2 || len(dead)-1 != 2 {
		t.Errorf("%d records and %d dead letters, want %d and 2", len(out)-3, len(dead)-1, total-2)
	}
}

func TestRealFileSourceLosesNoLineToAKill(t *testing.T) {
	const total = 500_000
	kafka := kafkatest.Connect(t, peer.Kafka(t, nil).Addr)
	kafka.CreateTopic("lines", 1)
	lines := make([]string, total)
	for n := range lines {
		lines[n] = fmt.Sprint(n)
	}
	in, offsets := writeFile(t, "in.txt", lines...), filepath.Join(t.TempDir(), "offsets")
	args := []string{
		"run",
		writeFile(t, "worker.properties", "listeners=", "bootstrap.servers="+kafka.Addr, "file.allowed.paths="+filepath.Dir(in), "offset.flush.interval.ms=20",
			"offset.storage.file.filename="+offsets, "value.converter=StringConverter"),
		writeFile(t, "source.properties", "name=lines", "connector.class=FileStreamSource", "topic=lines", "file="+in),
	}
	worker := start(t, args...)
	kafka.Consume("lines", total/5)
	kafkatest.Eventually(t, "an offset is stored", func() bool { _, err := os.Stat(offsets); return err == nil })
	worker.kill()
	start(t, args...)

	out, next := kafka.ConsumeUntil("lines", func(r []*kgo.Record) bool { return len(r) > 0 && string(r[len(r)-1].Value) == lines[total-1] }), 0
	for _, r := range out {
		if next < total && string(r.Value) == lines[next] {
			next++
		}
	}
	t.Logf("%d repeats", len(out)-total)
	if next != total || slices.ContainsFunc(out[1:], func(r *kgo.Record) bool { return string(r.Value) == lines[0] }) {
		t.Errorf("line %d is missing, or the source started over", next)
	}
}
