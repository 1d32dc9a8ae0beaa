//go:build real

package faults

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// backlog is what waits for each connector.
	backlog = 1024 * mebibyte
	// maxGrowth is what all connectors together may add to the worker's memory.
	maxGrowth = 400 * mebibyte
)

// testMemory keeps the sinks down while a large backlog builds up, and checks that the worker stops reading it.
func (e *environment) testMemory(t *testing.T) {
	s := e.newSuite(t, "memory", 1, nil)
	s.addZeebeSink()
	s.addKafkaSink()
	s.addConfluentSink()
	s.addFileSink()
	s.addFileSource("file-source")
	s.start()
	for _, f := range s.feeds {
		f.stop()
	}
	w := s.firstWorker()
	before := w.residentBytes()
	peak := before
	readBefore := w.readCounts()
	read := readBefore

	value := fmt.Appendf(nil, `{"n":0,"k":"k0","do":"pass","by":"","pad":%q}`, strings.Repeat("x", 2000))
	file, err := os.OpenFile(filepath.Join(s.dir, "file-source.txt"), os.O_WRONLY|os.O_APPEND, 0)
	must(t, err)
	defer file.Close()
	s.withSinksDown(func() {
		const portion = 4000
		lines := bytes.Repeat(append(slices.Clip(value), '\n'), portion)
		for written := 0; written < backlog; written += len(lines) {
			records := make([]*kgo.Record, portion)
			for i := range records {
				records[i] = &kgo.Record{Topic: s.name, Partition: int32(i % partitions), Value: value}
			}
			s.kafka.produce(records...)
			_, err := file.Write(lines)
			must(t, err)
			peak = max(peak, w.residentBytes())
		}
		// Watch the worker until its tasks have read nothing more for two seconds.
		lastRead := time.Now()
		for time.Since(lastRead) < 2*time.Second && peak-before <= maxGrowth {
			if now := w.readCounts(); !slices.Equal(now, read) {
				read = now
				lastRead = time.Now()
			}
			peak = max(peak, w.residentBytes())
			time.Sleep(pollInterval)
		}
		for _, r := range s.routes {
			w.awaitState(r.name, "RUNNING")
		}
		w.kill()
	})

	// The feeds leave fewer records than this unread, so a task that has read as many has reached the backlog.
	const minRead = 100
	readKibibytes := make([]int, len(read))
	for i := range read {
		readKibibytes[i] = (read[i] - readBefore[i]) * len(value) / 1024
		if read[i]-readBefore[i] < minRead {
			t.Errorf("task %d has not begun on its backlog", i)
		}
	}
	t.Logf("with %d MiB waiting for each of %d connectors, they read %v KiB, and the worker grew from %d to %d MiB",
		backlog/mebibyte, len(read), readKibibytes, before/mebibyte, peak/mebibyte)
	if peak-before > maxGrowth {
		t.Errorf("it may grow by %d MiB", maxGrowth/mebibyte)
	}
}

// residentBytes returns the worker's resident set size.
func (w *worker) residentBytes() int {
	out, err := exec.Command("ps", "-o", "rss=", "-p", strconv.Itoa(w.process.Pid())).Output()
	must(w.t, err)
	kibibytes, err := strconv.Atoi(strings.TrimSpace(string(out)))
	must(w.t, err)
	return kibibytes << 10
}

// readCounts returns how many records each task has read.
func (w *worker) readCounts() (counts []int) {
	for text := range strings.FieldsSeq(w.api.Call("GET /ferrule/connectors", nil).At("connectors/*/tasks/*/read")) {
		count, err := strconv.ParseFloat(text, 64)
		must(w.t, err)
		counts = append(counts, int(count))
	}
	return counts
}
