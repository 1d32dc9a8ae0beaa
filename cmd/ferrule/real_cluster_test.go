//go:build real

package main

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/internal/testing/kafkatest"
	"github.com/ferrule-connect/ferrule/internal/testing/peer"
	"github.com/ferrule-connect/ferrule/internal/testing/resttest"
)

const (
	flowPartitions = 12
	// takeoverLimit tells a wait for the worker's session, of 10 s, from one for a consumer's usual 45 s. The log has the time itself.
	takeoverLimit = 30 * time.Second
)

// A flow sends numbered records to every partition of in-a and in-b, and checks what arrives in out-a and out-b.
type flow struct {
	t       *testing.T
	endLoad func()

	mu      sync.Mutex
	sent    int                  // to each partition
	next    map[string]int       // by partition: the number that is due
	arrived map[string]time.Time // by partition: when its last first delivery did
	longest time.Duration        // between two of those
	repeats int
}

func startFlow(t *testing.T, kafka *kafkatest.Cluster) *flow {
	f := &flow{t: t, next: map[string]int{}, arrived: map[string]time.Time{}}
	loading, endLoad := context.WithCancel(t.Context())
	var load, check sync.WaitGroup
	f.endLoad = func() { endLoad(); load.Wait() }
	t.Cleanup(func() { f.endLoad(); check.Wait() })
	load.Go(func() {
		for ticks := time.Tick(20 * time.Millisecond); loading.Err() == nil; <-ticks {
			var records []*kgo.Record
			for p := range 2 * flowPartitions {
				topic := "in-" + "ab"[p%2:][:1]
				records = append(records, &kgo.Record{Topic: topic, Partition: int32(p / 2), Key: []byte(strconv.Itoa(p)), Value: []byte(strconv.Itoa(f.sent))})
			}
			if err := kafka.Client.ProduceSync(t.Context(), records...).FirstErr(); err != nil && t.Context().Err() == nil {
				t.Error(err)
			}
			f.mu.Lock()
			f.sent++
			f.mu.Unlock()
		}
	})
	reader := kafkatest.Connect(t, kafka.Addr, kgo.ConsumeTopics("out-a", "out-b"), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	check.Go(func() {
		for t.Context().Err() == nil {
			reader.Client.PollFetches(t.Context()).EachRecord(f.note)
		}
	})
	return f
}

func (f *flow) note(r *kgo.Record) {
	f.mu.Lock()
	defer f.mu.Unlock()
	key := string(r.Key)
	switch n, _ := strconv.Atoi(string(r.Value)); {
	case f.t.Failed():
	case n > f.next[key] || n < f.next[key] && r.Topic == "out-b":
		f.t.Errorf("%s, key %s: record %d has come where %d is due", r.Topic, key, n, f.next[key])
	case n < f.next[key]:
		f.repeats++
	default:
		if last := f.arrived[key]; !last.IsZero() {
			f.longest = max(f.longest, time.Since(last))
		}
		f.next[key], f.arrived[key] = n+1, time.Now()
	}
}

// catchUp waits until every partition has delivered what is sent from now on, and returns the longest gap since the last call.
func (f *flow) catchUp(ahead int) time.Duration {
	f.t.Helper()
	f.mu.Lock()
	want := f.sent + ahead
	f.mu.Unlock()
	var longest time.Duration
	kafkatest.Eventually(f.t, "every partition flows", func() bool {
		f.mu.Lock()
		defer f.mu.Unlock()
		longest, f.longest = max(longest, f.longest), 0
		return f.t.Failed() || len(f.next) == 2*flowPartitions && slices.Min(slices.Collect(maps.Values(f.next))) >= want
	})
	return longest
}

type clusterWorker struct {
	*process
	api *resttest.Client
}

func (w clusterWorker) name() string { return strings.TrimPrefix(w.api.URL, "http://") }

// A placement is where a task runs, and since when.
type placement struct{ worker, started string }

// settled waits until the 12 tasks of a and b run, evenly spread over so many workers.
func (w clusterWorker) settled(workers int) (tasks map[string]placement) {
	w.t.Helper()
	kafkatest.Eventually(w.t, fmt.Sprint("the tasks run on ", workers, " workers"), func() bool {
		tasks = map[string]placement{}
		loads := map[string]int{}
		for _, name := range []string{"a", "b"} {
			a := w.api.Call("GET /ferrule/connectors/"+name, nil)
			for id := range 6 {
				if at := fmt.Sprint("tasks/", id, "/"); a.At(at+"state") == "RUNNING" {
					tasks[name+strconv.Itoa(id)] = placement{a.At(at + "worker_id"), a.At(at + "started")}
					loads[a.At(at+"worker_id")]++
				}
			}
		}
		return len(tasks) == 12 && len(loads) == workers && slices.Max(slices.Collect(maps.Values(loads))) == 12/workers
	})
	return tasks
}

func wantRestarted(t *testing.T, before, after map[string]placement, on string) {
	t.Helper()
	for task, was := range before {
		if now := after[task]; (now != was) != (was.worker == on || now.worker == on) {
			t.Errorf("task %s was at %v and is at %v, though only %s has come or gone", task, was, now, on)
		}
	}
}

func TestRealClusterSurvivesAKillAFreezeAndRestarts(t *testing.T) {
	kafka, dir := kafkatest.Connect(t, peer.Kafka(t, nil).Addr), t.TempDir()
	for _, topic := range []string{"in-a", "in-b", "out-a", "out-b", "lines"} {
		kafka.CreateTopic(topic, flowPartitions)
	}
	file := writeFile(t, "worker.properties", "bootstrap.servers="+kafka.Addr, "listeners=http://127.0.0.1:0", "group.id=ferrule", "file.allowed.paths="+dir,
		"key.converter=StringConverter", "value.converter=StringConverter",
		"config.storage.replication.factor=1", "status.storage.replication.factor=1", "offset.storage.replication.factor=1")
	join := func() clusterWorker {
		p := start(t, "run", file)
		return clusterWorker{p, resttest.Connect(t, p.await(`rest=(\S+)`)[1])}
	}
	w := []clusterWorker{join(), join(), join()}
	for _, one := range w {
		one.api.Await("/ferrule/workers", "workers/*/leader", "true false false")
	}
	for i, name := range []string{"a", "b"} {
		w[i].api.Want(http.StatusCreated, "PUT /connectors/"+name+"/config", map[string]any{
			"connector.class": "KafkaSink", "topics": "in-" + name, "tasks.max": 6, "target.topic": "out-" + name, "delivery.guarantee": []string{"at-least-once", "exactly-once"}[i],
		})
	}
	tasks, f := w[2].settled(3), startFlow(t, kafka)
	f.catchUp(100)

	// step checks that only the tasks of one worker have moved, as another sees it.
	step := func(what string, moved, witness clusterWorker, workers int) {
		t.Helper()
		after := witness.settled(workers)
		wantRestarted(t, tasks, after, moved.name())
		gap := f.catchUp(100)
		t.Logf("%s: the longest gap in a partition's flow was %v", what, gap.Round(100*time.Millisecond))
		if gap > takeoverLimit {
			t.Fail()
		}
		tasks = after
	}
	w[0].kill()
	step("a kill", w[0], w[1], 2)
	w[0] = join()
	step("a join", w[0], w[1], 3)

	signal := func(s syscall.Signal) {
		if err := w[1].Process.Signal(s); err != nil {
			t.Fatal(err)
		}
	}
	signal(syscall.SIGSTOP)
	step("a freeze", w[1], w[2], 2)
	signal(syscall.SIGCONT)
	w[1].await("cut off from the group")
	step("a thaw", w[1], w[2], 3)

	for i := range w {
		w[i].stop()
		step("a stop", w[i], w[(i+1)%3], 2)
		w[i] = join()
		step("a start", w[i], w[(i+1)%3], 3)
	}

	// Configs, a paused state and a source's offsets outlive all the workers.
	lines := filepath.Join(dir, "lines")
	write := func(text string) {
		if err := os.WriteFile(lines, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("one\n")
	w[0].api.Want(http.StatusCreated, "PUT /connectors/file/config", map[string]any{"connector.class": "FileStreamSource", "file": lines, "topic": "lines"})
	w[1].api.Await("/connectors/file/offsets", "offsets/0/offset/position", "4")
	w[2].api.Want(http.StatusAccepted, "PUT /connectors/file/pause", nil)
	configs := w[0].api.Want(http.StatusOK, "GET /connectors?expand=info", nil).Text
	for _, one := range w {
		one.stop()
	}
	write("one\ntwo\n")
	w = []clusterWorker{join(), join(), join()}
	w[0].api.Await("/connectors/file/status", "tasks/*/state", "PAUSED")
	if got := w[1].api.Want(http.StatusOK, "GET /connectors?expand=info", nil).Text; got != configs {
		t.Errorf("the configs were %s, and are %s", configs, got)
	}
	w[2].api.Want(http.StatusAccepted, "PUT /connectors/file/resume", nil)
	w[0].api.Await("/connectors/file/offsets", "offsets/0/offset/position", "8")
	if got := kafka.Consume("lines", 2); len(got) != 2 || string(got[0].Value) == string(got[1].Value) {
		t.Errorf("the source has written %d records, the first two %q and %q", len(got), got[0].Value, got[1].Value)
	}

	f.endLoad()
	f.catchUp(0)
	kafka.AwaitCommitted("connect-a", int64(f.sent*flowPartitions))
	kafka.AwaitCommitted("connect-b", int64(f.sent*flowPartitions))
	f.mu.Lock()
	defer f.mu.Unlock()
	t.Logf("%d records, none lost; %d repeats at least once, and none exactly once", 2*flowPartitions*f.sent, f.repeats)
}
