//go:build real

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/internal/guesttest"
	"github.com/ferrule-connect/ferrule/internal/kafkatest"
	"github.com/ferrule-connect/ferrule/internal/peer"
	"github.com/ferrule-connect/ferrule/internal/standin/gateway"
)

// A ledger checks each request as it reaches the gateway, before deduplication.
type ledger struct {
	t *testing.T

	mu        sync.Mutex
	seen      map[string]bool
	next      map[string]int    // by key: the sequence number that is due
	version   map[string]string // by key: the plugin version of its latest record
	byVersion map[string]int
	repeats   int
}

func (l *ledger) note(_ context.Context, m gateway.Message) error {
	var v struct {
		Sequence      int
		Card, Version string
	}
	err := json.Unmarshal(m.Variables, &v)
	l.mu.Lock()
	defer l.mu.Unlock()
	key := m.CorrelationKey
	switch {
	case l.t.Failed():
	case err != nil || v.Card != "****":
		l.t.Errorf("%s has the variables %s", m.MessageID, m.Variables)
	case l.seen[m.MessageID]:
		l.repeats++
	case v.Sequence != l.next[key] || v.Version < l.version[key]:
		l.t.Errorf("key %s: got record %d from version %s, but %d is due and version %s came before", key, v.Sequence, v.Version, l.next[key], l.version[key])
	default:
		l.seen[m.MessageID], l.version[key] = true, v.Version
		l.next[key]++
		l.byVersion[v.Version]++
	}
	return nil
}

func (l *ledger) await(n int) {
	l.t.Helper()
	kafkatest.Eventually(l.t, fmt.Sprint(n, " records are delivered"), func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		return len(l.seen) >= n || l.t.Failed()
	})
}

func TestRealKafkaToZeebeThroughAKillAndASwap(t *testing.T) {
	const total, partitions, keys = 100_000, 6, 600
	kafka := kafkatest.Connect(t, peer.Kafka(t, nil).Addr)
	kafka.CreateTopic("orders", partitions)
	sent := 0
	send := func(upTo int) {
		var records []*kgo.Record
		for ; sent < upTo; sent++ {
			records = append(records, &kgo.Record{Topic: "orders", Partition: int32(sent % partitions), Value: fmt.Appendf(nil,
				`{"messageName":"m","correlationKey":"k%d","sequence":%d,"card":"4111111111111111"}`, sent%keys, sent/keys)})
		}
		kafka.Produce(records...)
	}

	l := &ledger{t: t, seen: map[string]bool{}, next: map[string]int{}, version: map[string]string{}, byVersion: map[string]int{}}
	zeebe, err := gateway.Start("127.0.0.1:0", gateway.Options{Intercept: l.note})
	if err != nil {
		t.Fatal(err)
	}
	defer zeebe.Close()

	plugin, next := filepath.Join(t.TempDir(), "probe.wasm"), guesttest.Probe(t, "2")
	guesttest.Install(t, plugin, guesttest.Probe(t, "1"))
	args := []string{
		"run",
		writeFile(t, "worker.properties", "listeners=", "bootstrap.servers="+kafka.Addr, "plugin.path="+filepath.Dir(plugin), "offset.flush.interval.ms=100",
			"consumer.session.timeout.ms=6000", "consumer.heartbeat.interval.ms=500"),
		writeFile(t, "orders.properties", "name=orders", "connector.class=io.zeebe.kafka.connect.ZeebeSinkConnector", "topics=orders", "tasks.max=3",
			"zeebe.client.gateway.address="+zeebe.Addr(), "zeebe.client.security.plaintext=true", "zeebe.client.requestTimeout=30000",
			"value.converter=org.apache.kafka.connect.json.JsonConverter", "value.converter.schemas.enable=false",
			"transforms=mask,probe", "transforms.probe.type=Probe",
			"transforms.mask.type=org.apache.kafka.connect.transforms.MaskField$Value", "transforms.mask.fields=card", "transforms.mask.replacement=****"),
	}

	send(60_000)
	worker := start(t, args...)
	l.await(35_000)
	worker.kill()
	committed := int(kafka.Committed("connect-orders"))
	l.mu.Lock()
	uncommitted := len(l.seen) - committed
	l.mu.Unlock()

	worker = start(t, args...)
	l.await(45_000)
	guesttest.Install(t, plugin, next)
	// The rest trickles in while the new version compiles, so that it takes over under load however quick the machine is.
	for swapped := false; sent < 90_000 && !swapped; time.Sleep(50 * time.Millisecond) {
		send(sent + 100)
		l.mu.Lock()
		swapped = l.byVersion["2"] > 0
		l.mu.Unlock()
	}
	worker.await("plugin swapped")
	send(total)
	l.await(total)
	kafka.AwaitCommitted("connect-orders", total)
	worker.stop()

	zeebe.Close()
	t.Logf("%d delivered, by version %v; at the kill %d were committed and %d more delivered; %d repeats", len(l.seen), l.byVersion, committed, uncommitted, l.repeats)
	// Only what the kill caught uncommitted may come again, with the requests that were on their way: 64 for each task.
	if len(l.seen) != total || l.byVersion["1"] == 0 || l.byVersion["2"] == 0 || l.repeats > uncommitted+3*64 || l.repeats > total/5 {
		t.Fail()
	}
}

func (p *process) kill() {
	p.t.Helper()
	if err := p.Process.Kill(); err != nil {
		p.t.Fatal(err)
	}
	_ = p.Wait() // It says "killed".
}
