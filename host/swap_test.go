package host_test

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ferrule-connect/ferrule/internal/testing/guesttest"
	"github.com/ferrule-connect/ferrule/internal/testing/kafkatest"
)

// load sends a few records each millisecond until it is stopped, which returns how many it has sent.
func (s *site) load() (stop func() int64) {
	ctx, cancel := context.WithCancel(s.t.Context())
	client := kafkatest.Connect(s.t, s.Addr, kgo.ProducerLinger(0)).Client
	var sent int64
	var sender sync.WaitGroup
	sender.Go(func() {
		for tick := time.Tick(time.Millisecond); ctx.Err() == nil; <-tick {
			records := make([]*kgo.Record, 10)
			for i := range records {
				records[i] = &kgo.Record{Topic: "in", Value: []byte(`{"k":"a"}`)}
			}
			if err := client.ProduceSync(context.Background(), records...).FirstErr(); err != nil {
				s.t.Error(err)
				return
			}
			sent += int64(len(records))
		}
	})
	stop = func() int64 {
		cancel()
		sender.Wait()
		client.Close()
		return sent
	}
	s.t.Cleanup(func() { stop() })
	return stop
}

// A footprint is what the process holds.
type footprint struct{ heap, code, guests, goroutines int64 }

// mapped adds up the process's anonymous mappings that have these permissions. Only Linux lists them.
func mapped(permissions string) (bytes int64) {
	mappings, _ := os.ReadFile("/proc/self/maps")
	for _, m := range regexp.MustCompile(`(?m)^([0-9a-f]+)-([0-9a-f]+) `+permissions+` \S+ 00:00 0 *$`).FindAllStringSubmatch(string(mappings), -1) {
		start, _ := strconv.ParseInt(m[1], 16, 64)
		end, _ := strconv.ParseInt(m[2], 16, 64)
		bytes += end - start
	}
	return bytes
}

// footprint first frees what is the test's own: the records in the broker, and the log.
func (s *site) footprint(delivered int64) footprint {
	var offsets kadm.Offsets
	offsets.AddOffset("in", 0, delivered, -1)
	if _, err := s.Admin.DeleteRecords(s.t.Context(), offsets); err != nil {
		s.t.Fatal(err)
	}
	s.log.reset()
	for range 3 { // Machine code is freed by a finalizer.
		runtime.GC()
	}
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	// Machine code and the address space that guests reserve are outside Go's heap.
	return footprint{int64(stats.HeapAlloc), mapped("r.xp"), mapped("---p"), int64(runtime.NumGoroutine())}
}

// It measures the whole process, so it does not run beside other tests. Every tenth build is an Extism plugin.
func TestAThousandSwapsUnderLoad(t *testing.T) {
	const swaps, warm = 1000, 200
	s, sink := newStampSite(t)
	s.put("Tiny", tiny{Version: "0"}.Native())
	var watched atomic.Bool
	s.broker.ControlKey(kmsg.DescribeGroups.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		watched.Store(true)
		return nil, nil, false
	})
	s.run(stamping("plugin.trial.records=20"))
	kafkatest.Eventually(t, "the watchdog has made its connections", watched.Load)
	var sent int64
	swap := func(from, to int) footprint {
		stop := s.load()
		for i := from; i <= to; i++ {
			version := strconv.Itoa(i)
			if i%10 == 5 {
				s.put("Tiny", tiny{Version: version}.Extism())
			} else {
				s.put("Tiny", tiny{Version: version}.Native())
			}
			sink.await(func(now *sighting) bool { return now.version == version })
		}
		sent += stop()
		s.AwaitCommitted("connect-c", sent)
		return s.footprint(sent)
	}
	early, late := swap(0, warm), swap(warm+1, swaps)

	// The sink has checked each offset. One run for each version means that none came back after the next had served.
	seen := sink.await(func(*sighting) bool { return true })
	t.Logf("%d records; after %d swaps %+v, and after %d %+v", seen.records, warm, early, swaps, late)
	if seen.records != sent || seen.versions != swaps+1 {
		t.Errorf("%d of %d records came, in %d runs of one version", seen.records, sent, seen.versions)
	}
	// One page of code for each swap would be 3 MB, and one instance in a hundred 2 GiB of address space. The broker's own heap grows a little with time.
	if late.heap > early.heap+8<<20 || late.code > early.code+1<<20 || late.guests > early.guests+1<<30 || late.goroutines > early.goroutines+5 {
		t.Errorf("the process has grown from %+v to %+v", early, late)
	}
}

// BenchmarkSwapGap reports the longest wait between two writes to a sink, from when a build is put in the folder until it serves,
// with nothing cached. Records come each millisecond. The control is the same measure over as long a time, with no swap in it.
func BenchmarkSwapGap(b *testing.B) {
	probes := [][]byte{guesttest.Probe(b, "0"), guesttest.Probe(b, "1")}
	for _, c := range []struct {
		name, typeName string
		build          func(version int) []byte
	}{
		{"tiny", "Tiny", func(v int) []byte { return tiny{Version: strconv.Itoa(v)}.Native() }},
		{"extism", "Tiny", func(v int) []byte { return tiny{Version: strconv.Itoa(v)}.Extism() }},
		{fmt.Sprintf("go-%.1fMB", float64(len(probes[0]))/1e6), "Probe", func(v int) []byte { return probes[v] }},
	} {
		b.Run(c.name, func(b *testing.B) {
			s, sink := newStampSite(b)
			s.put("Tiny", c.build(0))
			s.run(stamping("transforms.t.type=" + c.typeName))
			s.load()
			// gapUntil ends a little after done holds, so that it covers the freeing of the old version.
			gapUntil := func(done func(*sighting) bool) time.Duration {
				end := sink.await(done).last.Add(20 * time.Millisecond)
				return sink.await(func(now *sighting) bool {
					if now.last.After(end) {
						now.gap = 0
					}
					return now.last.After(end)
				}).gap
			}
			gapUntil(func(now *sighting) bool { return now.records > 1000 })
			var gaps, controls []time.Duration
			for b.Loop() {
				next, start := (len(gaps)+1)%2, time.Now()
				s.put("Tiny", c.build(next))
				gaps = append(gaps, gapUntil(func(now *sighting) bool { return now.version == strconv.Itoa(next) }))
				end := time.Now().Add(time.Since(start) - 20*time.Millisecond)
				controls = append(controls, gapUntil(func(now *sighting) bool { return now.last.After(end) }))
			}
			slices.Sort(gaps)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(gaps[len(gaps)/2].Seconds()*1e3, "median-gap-ms")
			b.ReportMetric(slices.Max(gaps).Seconds()*1e3, "longest-gap-ms")
			b.ReportMetric(slices.Max(controls).Seconds()*1e3, "control-gap-ms")
		})
	}
}
