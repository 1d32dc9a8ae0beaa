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
)

// A tally is what has arrived in one place.
type tally struct {
	mu       sync.Mutex
	arrivals []int
	reached  int    // the number after the highest
	version  string // of the plugin that passed that one
	damaged  []string
	stamped  []result // without the times of their sending
}

func (a *tally) add(n int, version string) {
	a.arrivals = append(a.arrivals, n)
	if n >= a.reached {
		a.reached = n + 1
		a.version = version
	}
}

// addResult notes a record that must be its input, with the plugin's stamp.
func (a *tally) addResult(text []byte) {
	var r struct {
		N         int
		K, Do, By string
	}
	err := json.Unmarshal(text, &r)
	a.mu.Lock()
	defer a.mu.Unlock()
	if err != nil || r.K != fmt.Sprint("k", r.N%keys) || r.Do != action(r.N) || r.By == "" {
		a.damaged = append(a.damaged, fmt.Sprintf("%.100q", text))
		return
	}
	a.add(r.N, r.By)
}

// addStamped notes a record that must be its input, with a header for the plugin's version and one for its setting.
func (a *tally) addStamped(record *kgo.Record) {
	var fields struct {
		N     int
		K, Do string
	}
	err := json.Unmarshal(record.Value, &fields)
	headers := map[string]string{}
	for _, h := range record.Headers {
		headers[h.Key] = string(h.Value)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if err != nil || fields.K != fmt.Sprint("k", fields.N%keys) || fields.Do != action(fields.N) {
		a.damaged = append(a.damaged, fmt.Sprintf("%.100q", record.Value))
		return
	}
	a.add(fields.N, headers["version"])
	a.stamped = append(a.stamped, result{input: fields.N, stamp: stamp{build: headers["version"], setting: headers[stampSetting]}, seen: time.Now()})
}

func (a *tally) results() []result {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.stamped)
}

// addLetter notes a dead letter, which must end with its input's exact bytes. An AMQP message has its other sections before them.
func (a *tally) addLetter(raw []byte) {
	text := raw[max(0, bytes.Index(raw, []byte(`{"n":`))):]
	n, ok := inputNumber(text)
	a.mu.Lock()
	defer a.mu.Unlock()
	if !ok {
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

// follow calls read in a loop, until read reports the end of its output or the test ends.
// The function that it returns tells read that the output will not grow any more, and waits for the loop.
func follow(t *testing.T, read func(ctx context.Context, ending bool) (atEnd bool)) (finish func()) {
	ending, end := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		for atEnd := false; !atEnd && t.Context().Err() == nil; {
			atEnd = read(t.Context(), ending.Err() != nil)
		}
	}()
	t.Cleanup(func() {
		end()
		<-done
	})
	return func() {
		end()
		select {
		case <-done:
		case <-time.After(timeout):
			t.Fatal("gave up reading an output to its end")
		}
	}
}

// A followedTopic passes each committed record of a topic to a function, as it arrives.
// A record with no value is the test's own, and one with the key "end" ends a partition.
type followedTopic struct {
	kafka *kafkaClient
	topic topic
	each  func(*kgo.Record)

	reader *kafkaClient
	wait   func()
}

// start starts reading at the topic's start.
func (f *followedTopic) start() {
	reader := connect(f.kafka.t, f.kafka.cluster, kgo.ConsumeTopics(f.topic.name), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	unfinished := f.topic.partitions
	f.reader = reader
	f.wait = follow(f.kafka.t, func(ctx context.Context, _ bool) bool {
		time.Sleep(pollInterval) // Fewer fetches leave more of the machine to the worker.
		reader.client.PollFetches(ctx).EachRecord(func(r *kgo.Record) {
			if r.Value != nil {
				f.each(r)
			} else if string(r.Key) == "end" {
				unfinished--
			}
		})
		return unfinished == 0
	})
}

// finish reads the topic to its end, and stops.
func (f *followedTopic) finish() {
	for p := range f.topic.partitions {
		f.kafka.produce(&kgo.Record{Topic: f.topic.name, Partition: p, Key: []byte("end")})
	}
	f.wait()
	f.reader.client.Close()
}

// followFile passes each whole line of a file to a function. A kill may leave half of one, which then comes again.
func followFile(t *testing.T, path string, each func([]byte)) (finish func()) {
	file, err := os.Create(path)
	must(t, err)
	t.Cleanup(func() { file.Close() })
	var rest []byte
	return follow(t, func(_ context.Context, ending bool) bool {
		time.Sleep(pollInterval)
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
