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
	mebibyte = 1 << 20
	// backlog is what waits for each connector, and maxGrowth what all of them together may add to the worker's memory.
	backlog, maxGrowth = 1024 * mebibyte, 400 * mebibyte
)

func (s *stage) testMemory(t *testing.T) {
	g := s.rig(t, "memory", 1)
	g.zeebeSink()
	g.kafkaSink()
	g.confluentSink()
	g.fileSink()
	g.fileSource()
	g.start()
	for _, f := range g.feeds {
		f.stop()
	}
	before, readBefore := g.worker.resident(), g.worker.read()
	peak, read := before, readBefore

	value := fmt.Appendf(nil, `{"n":0,"k":"k0","do":"pass","by":"","pad":%q}`, strings.Repeat("x", 2000))
	file, err := os.OpenFile(filepath.Join(g.dir, "in.txt"), os.O_WRONLY|os.O_APPEND, 0)
	must(t, err)
	defer file.Close()
	g.withSinksDown(func() {
		const portion = 4000
		lines := bytes.Repeat(append(slices.Clip(value), '\n'), portion)
		for written := 0; written < backlog; written += len(lines) {
			records := make([]*kgo.Record, portion)
			for i := range records {
				records[i] = &kgo.Record{Topic: g.name, Partition: int32(i % partitions), Value: value}
			}
			g.kafka.Produce(records...)
			_, err := file.Write(lines)
			must(t, err)
			peak = max(peak, g.worker.resident())
		}
		for moved := time.Now(); time.Since(moved) < 2*time.Second && peak-before <= maxGrowth; time.Sleep(glance) {
			if now := g.worker.read(); !slices.Equal(now, read) {
				read, moved = now, time.Now()
			}
			peak = max(peak, g.worker.resident())
		}
		for _, r := range g.routes {
			g.awaitTasks(r, func(states []string) bool { return slices.Equal(states, []string{"RUNNING"}) })
		}
		g.worker.Kill(t)
	})

	for i := range read {
		if read[i] = (read[i] - readBefore[i]) * len(value) / mebibyte; read[i] == 0 {
			t.Errorf("task %d has not begun on its backlog", i)
		}
	}
	t.Logf("with %d MiB waiting for each of %d connectors, they read %v MiB, and the worker grew from %d to %d MiB", backlog/mebibyte, len(read), read, before/mebibyte, peak/mebibyte)
	if peak-before > maxGrowth {
		t.Errorf("it may grow by %d MiB", maxGrowth/mebibyte)
	}
}

// resident returns the bytes of the worker's memory.
func (w worker) resident() int {
	out, err := exec.Command("ps", "-o", "rss=", "-p", strconv.Itoa(w.Pid())).Output()
	must(w.t, err)
	kibibytes, err := strconv.Atoi(strings.TrimSpace(string(out)))
	must(w.t, err)
	return kibibytes << 10
}

// read returns how many records each task has read.
func (w worker) read() (counts []int) {
	for text := range strings.FieldsSeq(w.api().Call("GET /ferrule/connectors", nil).At("connectors/*/tasks/*/read")) {
		count, err := strconv.ParseFloat(text, 64)
		must(w.t, err)
		counts = append(counts, int(count))
	}
	return counts
}
