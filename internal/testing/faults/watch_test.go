//go:build real

package faults

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/internal/testing/kafkatest"
)

// A tally is what has arrived in one place.
type tally struct {
	mu       sync.Mutex
	arrivals []int
	reached  int    // the number after the highest
	version  string // of the plugin that passed that one
	damaged  []string
}

func (a *tally) add(n int, version string) {
	if a.arrivals = append(a.arrivals, n); n >= a.reached {
		a.reached, a.version = n+1, version
	}
}

// result notes a record that must be its input, with the plugin's stamp.
func (a *tally) result(text []byte) {
	var r struct {
		N         int
		K, Do, By string
	}
	err := json.Unmarshal(text, &r)
	a.mu.Lock()
	defer a.mu.Unlock()
	if err != nil || r.K != fmt.Sprint("k", r.N%keys) || r.Do != told(r.N) || r.By == "" {
		a.damaged = append(a.damaged, fmt.Sprintf("%.100q", text))
		return
	}
	a.add(r.N, r.By)
}

// letter notes a dead letter, which must end with its input's very bytes. An AMQP message has its other sections before them.
func (a *tally) letter(raw []byte) {
	var n int
	text := raw[max(0, bytes.Index(raw, []byte(`{"n":`))):]
	_, err := fmt.Sscanf(string(text), `{"n":%d`, &n)
	a.mu.Lock()
	defer a.mu.Unlock()
	if err != nil || !bytes.Equal(text, input(n)) {
		a.damaged = append(a.damaged, fmt.Sprintf("%.100q", raw))
		return
	}
	a.add(n, "")
}

func (a *tally) latest() (reached int, version string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.reached, a.version
}

func (a *tally) all() (arrivals []int, damaged []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.arrivals), slices.Clone(a.damaged)
}

// follow calls read again and again. What it returns has it stop once read says that it is at the end.
func follow(t *testing.T, read func(ctx context.Context, ending bool) (atEnd bool)) (finish func()) {
	ending, end := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		for atEnd := false; !atEnd && t.Context().Err() == nil; {
			atEnd = read(t.Context(), ending.Err() != nil)
		}
	}()
	t.Cleanup(func() { end(); <-done })
	return func() {
		end()
		select {
		case <-done:
		case <-time.After(kafkatest.Patience):
			t.Fatal("gave up reading an output to its end")
		}
	}
}

// followTopic shows each committed record of a topic. A record with no value is the test's own, and one with the key "end" ends a partition.
func followTopic(t *testing.T, kafka *kafkatest.Cluster, topic string, partitions int32, each func(*kgo.Record)) (finish func()) {
	reader := kafkatest.Connect(t, kafka.Addr, kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), steadyRetries)
	open := partitions
	wait := follow(t, func(ctx context.Context, _ bool) bool {
		time.Sleep(glance) // Fewer fetches leave more of the machine to the worker.
		reader.Client.PollFetches(ctx).EachRecord(func(r *kgo.Record) {
			if r.Value != nil {
				each(r)
			} else if string(r.Key) == "end" {
				open--
			}
		})
		return open == 0
	})
	return func() {
		for p := range partitions {
			kafka.Produce(&kgo.Record{Topic: topic, Partition: p, Key: []byte("end")})
		}
		wait()
	}
}

// followFile shows each line of a file that is whole. A kill may leave half of one, which then comes again.
func followFile(t *testing.T, path string, each func([]byte)) (finish func()) {
	file, err := os.Create(path)
	must(t, err)
	t.Cleanup(func() { file.Close() })
	var rest []byte
	return follow(t, func(_ context.Context, ending bool) bool {
		time.Sleep(glance)
		more, err := io.ReadAll(file)
		if err != nil {
			t.Error(err)
		}
		rest = append(rest, more...)
		whole := bytes.LastIndexByte(rest, '\n') + 1
		for line := range bytes.Lines(rest[:whole]) {
			if bytes.HasSuffix(line, []byte("}\n")) {
				each(line)
			}
		}
		rest = rest[whole:]
		return ending
	})
}
