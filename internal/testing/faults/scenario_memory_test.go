//go:build real

package faults

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/internal/testing/guesttest"
)

func (s *scenario) testCompressedJSONBacklog() {
	s.testCompressedBacklog(14_000_000, func(n int) []byte {
		const format = `{"id":%d,"customer":"customer-%03d","status":"confirmed","currency":"EUR","amount":%d.50,"channel":"web","country":"DE","priority":false}`
		return fmt.Appendf(nil, format, n, n%1000, n%100)
	})
}

func (s *scenario) testCompressedPaddingBacklog() {
	padding := strings.Repeat("x", 2000)
	s.testCompressedBacklog(4_000_000, func(n int) []byte {
		return fmt.Appendf(nil, `{"id":%d,"padding":"%s"}`, n, padding)
	})
}

// testCompressedBacklog starts a connector on a backlog that is small on the wire, and large once it is decompressed.
// Each value must start with {"id":N and a comma.
func (s *scenario) testCompressedBacklog(compressedBytes int64, value func(n int) []byte) {
	s.input.partitions = 12
	s.kafka.createTopics(s.input, s.target)
	written := new(writtenBytes)
	producer := connect(s.t, s.kafka.cluster, kgo.ProducerBatchCompression(kgo.ZstdCompression()), kgo.WithHooks(written),
		kgo.ManualFlushing(), kgo.MaxBufferedRecords(100_000))
	sent := 0
	for written.compressed.Load() < compressedBytes {
		// Each flush writes one full batch to each partition.
		acknowledged := kgo.AbortingFirstErrPromise(producer.client)
		for range int(s.input.partitions) * 900_000 / (len(value(sent)) + 10) {
			record := &kgo.Record{Topic: s.input.name, Partition: int32(sent) % s.input.partitions, Value: value(sent)}
			producer.client.Produce(s.t.Context(), record, acknowledged.Promise())
			sent++
		}
		must(s.t, producer.client.Flush(s.t.Context()))
		must(s.t, acknowledged.Err())
	}
	s.t.Logf("the backlog has %d records, in %.1f MB that decompress to %d MB", sent, float64(written.compressed.Load())/1e6, written.uncompressed.Load()/1e6)

	// Compressing the output spares the broker's disk.
	s.start(config{"producer.override.compression.type": "lz4"})
	s.awaitCommitted(sent)
	s.expectPeakBelow(300 * mebibyte)

	arrived := make([]bool, sent)
	s.kafka.scan([]string{s.target.name}, func(r *kgo.Record) {
		id, _, _ := bytes.Cut(bytes.TrimPrefix(r.Value, []byte(`{"id":`)), []byte(","))
		n, err := strconv.Atoi(string(id))
		must(s.t, err)
		arrived[n] = true
	})
	if missing := slices.Index(arrived, false); missing >= 0 {
		s.t.Errorf("record %d has not arrived", missing)
	}
}

// testGrowingRecords has one stage pad each of 500 tiny records to 50 kB, and the next to 1 MB.
// With two builds of the plugin, the stages run in different instances. With one, they share a call.
func (s *scenario) testGrowingRecords(secondVersion string) {
	const records = 500
	s.kafka.createTopics(s.input, s.target)
	s.send(0, slices.Repeat([]string{`{"do":"pad","n":50000}`}, records)...)
	s.startWorker(s.installPlugins(guesttest.Probe(s.t, "1"), guesttest.Probe(s.t, "2")))
	s.createConnector(config{
		"value.converter": "JsonConverter", "value.converter.schemas.enable": "false", "producer.override.compression.type": "lz4",
		"transforms": "a,b", "transforms.a.type": "Probe", "transforms.a.plugin.version": "1",
		"transforms.b.type": "Probe", "transforms.b.plugin.version": secondVersion,
	})
	s.awaitCommitted(records)
	s.expectPeakBelow(300 * mebibyte)
	arrived := 0
	s.kafka.scan([]string{s.target.name}, func(r *kgo.Record) {
		if len(r.Value) > 1_000_000 {
			arrived++
		}
	})
	if arrived != records {
		s.t.Errorf("%d of %d records have arrived with their padding", arrived, records)
	}
}

// writtenBytes is a hook that adds up the sizes of the batches that a client produces.
type writtenBytes struct {
	compressed   atomic.Int64
	uncompressed atomic.Int64
}

func (w *writtenBytes) OnProduceBatchWritten(_ kgo.BrokerMetadata, _ string, _ int32, batch kgo.ProduceBatchMetrics) {
	w.compressed.Add(int64(batch.CompressedBytes))
	w.uncompressed.Add(int64(batch.UncompressedBytes))
}

// A tiny guest starts with 2 MiB of memory, which it grows in pages of 64 KiB.
const (
	// growOnce makes a guest 240 MiB large at its first call, and writes to all of the new memory. Address 0 notes that it has done so.
	growOnce = `
		i32.const 0 i32.load i32.eqz if
			i32.const 3808 memory.grow drop
			i32.const 2097152 i32.const 1 i32.const 249561088 memory.fill
			i32.const 0 i32.const 1 i32.store
		end`
	// leak grows a guest by 1 MiB at a time, and writes to that memory. It traps at the first write after the host has refused.
	leak = `
		i32.const 2097152 local.set b
		loop
			i32.const 16 memory.grow drop
			local.get b i32.const 1 i32.const 1048576 memory.fill
			local.get b i32.const 1048576 i32.add local.set b
			br 0
		end`
)

// withTinyGuest makes a connector run the guest that [scenario.installTinyGuest] installs.
var withTinyGuest = config{"transforms": "tiny", "transforms.tiny.type": "Tiny"}

// installTinyGuest installs a guest that runs some code for each batch, and returns the worker's settings for it.
func (s *scenario) installTinyGuest(code string) config {
	settings := s.installPlugins(guesttest.Tiny{Version: "1", Before: code}.Native())
	// On a busy machine, writing to that much new memory can take longer than a call's default timeout.
	return settings.with(config{"plugin.call.timeout.ms": "60000"})
}

// testLargeGuests runs guests that together want almost three times the worker's memory, beside one that wants little.
func (s *scenario) testLargeGuests() {
	const setting = "worker.memory.max.bytes"
	const limit = 1024 * mebibyte
	largeInput := topic{name: s.name + "-large-input", partitions: 1}
	largeTarget := topic{name: s.name + "-large-target", partitions: 1}
	s.kafka.createTopics(s.input, s.target, s.dlq, largeInput, largeTarget)
	s.startWorker(s.installTinyGuest(growOnce).with(config{setting: strconv.Itoa(limit)}))
	s.createConnector(withSieve)
	s.send(0, numbers(0, 10)...)
	s.expectValues(s.target, numbers(0, 10)...)

	var large []string
	for i := range 12 {
		name := fmt.Sprint(s.name, "-large-", i)
		s.worker.create(copyConfig(name, largeInput.name, largeTarget.name).with(withTinyGuest).with(s.withDLQ()))
		large = append(large, name)
	}
	s.kafka.produce(&kgo.Record{Topic: largeInput.name, Value: []byte("grow")})
	for _, name := range large {
		await(s.t, name+" has failed or committed its record", func() bool {
			return s.worker.checkState(name, "FAILED") == nil || s.kafka.committedSum("connect-"+name, largeInput.name) == 1
		})
	}
	failed := 0
	for _, name := range large {
		status := s.worker.status(name)
		if status.At("tasks/0/state") != "FAILED" {
			continue
		}
		failed++
		if trace := status.At("tasks/0/trace"); !strings.Contains(trace, setting) {
			s.t.Errorf("the trace of %s does not name %s: %s", name, setting, trace)
		}
	}
	// Guests get half of the limit, which has room for two of these.
	if failed < len(large)-2 || failed == len(large) {
		s.t.Errorf("%d of %d tasks with large guests have failed, want all but one or two", failed, len(large))
	}
	if letters := s.values(s.dlq); len(letters) > 0 {
		s.t.Errorf("the DLQ has %d records, but the lack of memory is no record's fault", len(letters))
	}

	s.send(0, numbers(10, 20)...)
	s.expectValues(s.target, numbers(0, 20)...)
	s.expectNoRestart()
	s.expectPeakBelow(limit)
}

// testLeakingGuest lets several instances in a row leak up to the default limit of one instance, which is 256 MiB.
func (s *scenario) testLeakingGuest() {
	s.kafka.createTopics(s.input, s.target, s.dlq)
	s.startWorker(s.installTinyGuest(leak))
	s.createConnector(withTinyGuest, s.withDLQ())
	s.send(0, numbers(0, 3)...)
	s.expectValues(s.dlq, numbers(0, 3)...)
	s.expectPeakBelow(400 * mebibyte)
}
