//go:build real

package faults

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/internal/testing/guesttest"
	"github.com/ferrule-connect/ferrule/internal/testing/peer"
)

// TestRealScenarios runs short tests that each put one standalone worker into one kind of trouble. They share a broker.
func TestRealScenarios(t *testing.T) {
	shared := &scenarios{
		binary: ferruleBinary(t),
		cluster: peer.KafkaCluster(t, map[string]string{
			// One minute is the shortest retention that Kafka allows.
			"offsets.retention.minutes":           "1",
			"offsets.retention.check.interval.ms": "1000",
		}),
	}
	runTogether(t, map[string]func(*testing.T){
		"input topic recreated":     shared.forEachGuarantee((*scenario).testInputRecreated),
		"target topic recreated":    shared.forEachGuarantee((*scenario).testTargetRecreated),
		"DLQ topic recreated":       shared.forEachGuarantee((*scenario).testDLQRecreated),
		"start offsets":             shared.forEachGuarantee((*scenario).testStartOffsetsAreCommitted),
		"offsets outlive a pause":   shared.forEachGuarantee((*scenario).testOffsetsOutliveAPause),
		"offsets outlive a stop":    shared.once((*scenario).testOffsetsOutliveAStop),
		"offsets outlive a failure": shared.forEachGuarantee((*scenario).testOffsetsOutliveAFailure),
		"records deleted in pause":  shared.forEachGuarantee((*scenario).testRecordsDeletedWhilePaused),
		"records deleted in outage": shared.forEachGuarantee((*scenario).testRecordsDeletedWhileRunning),
		"offset past the end":       shared.once((*scenario).testOffsetPastTheEndIsRefused),
		"slow topics.regex":         shared.once((*scenario).testSlowTopicsRegex),
		"stall":                     shared.forEachGuarantee((*scenario).testStallIsReported),
		"lag":                       shared.once((*scenario).testLagOfPausedAndFailedSinks),
		"frozen broker":             shared.testFrozenBroker,
		// These keep a core busy, so they take turns.
		"memory": func(t *testing.T) {
			t.Run("compressed JSON", shared.once((*scenario).testCompressedJSONBacklog))
			t.Run("compressed padding", shared.once((*scenario).testCompressedPaddingBacklog))
			t.Run("growing records", shared.once(func(s *scenario) { s.testGrowingRecords("2") }))
			t.Run("growing records in one call", shared.once(func(s *scenario) { s.testGrowingRecords("1") }))
			t.Run("large guests", shared.once((*scenario).testLargeGuests))
			t.Run("leaking guest", shared.once((*scenario).testLeakingGuest))
		},
	})
}

// scenarios holds what the scenarios share.
type scenarios struct {
	binary  string
	cluster *peer.Cluster
	count   atomic.Int64 // It gives each scenario's topics and connectors names of their own.
}

// once returns a test that runs a scenario with at-least-once delivery.
func (shared *scenarios) once(test func(*scenario)) func(*testing.T) {
	return func(t *testing.T) { test(shared.newScenario(t, "at-least-once")) }
}

// forEachGuarantee returns a test that runs a scenario with at-least-once and with exactly-once delivery.
func (shared *scenarios) forEachGuarantee(test func(*scenario)) func(*testing.T) {
	return func(t *testing.T) {
		subtests := map[string]func(*testing.T){}
		for _, guarantee := range []string{"at-least-once", "exactly-once"} {
			subtests[guarantee] = func(t *testing.T) { test(shared.newScenario(t, guarantee)) }
		}
		runTogether(t, subtests)
	}
}

// A scenario is one worker with a connector that copies an input topic to a target topic.
type scenario struct {
	t      *testing.T
	binary string
	kafka  *kafkaClient
	worker *worker

	name   string // of the connector
	group  string // the connector's consumer group
	config config // the connector's
	input  topic
	target topic
	dlq    topic
}

func (shared *scenarios) newScenario(t *testing.T, guarantee string) *scenario {
	name := fmt.Sprintf("s%02d", shared.count.Add(1))
	s := &scenario{
		t:      t,
		binary: shared.binary,
		kafka:  connect(t, shared.cluster),
		name:   name,
		group:  "connect-" + name,
		input:  topic{name: name + "-input", partitions: 1},
		target: topic{name: name + "-target", partitions: 1},
		dlq:    topic{name: name + "-dlq", partitions: 1},
	}
	s.config = copyConfig(name, s.input.name, s.target.name).with(config{"delivery.guarantee": guarantee})
	return s
}

// Settings that scenarios add to a connector's config.
var (
	fromLatest = config{"consumer.override.auto.offset.reset": "latest"}
	// withSieve adds a transform that fails the values from [failing], and leaves numbers as they are.
	withSieve = config{"value.converter": "StringConverter", "transforms": "sieve", "transforms.sieve.type": "Sieve"}
)

// failing returns a value that is a record's error in a connector that has [withSieve].
func failing(n int) string { return fmt.Sprintf(`{"do":"fail","n":%d}`, n) }

// withDLQ returns the settings that send failed records to the scenario's DLQ topic.
func (s *scenario) withDLQ() config {
	return config{"errors.tolerance": "all", "errors.deadletterqueue.topic.name": s.dlq.name}
}

// startWorker starts the scenario's worker, with no connector.
func (s *scenario) startWorker(settings config) {
	s.worker = startWorker(s.t, s.binary, "the worker", workerConfig(s.kafka.cluster).with(settings))
	s.worker.awaitReady()
}

// installPlugins puts the sieve and some more plugins into a new folder, and returns the worker's setting for that folder.
func (s *scenario) installPlugins(more ...[]byte) config {
	dir := s.t.TempDir()
	for i, wasm := range append(more, guesttest.Build(s.t, "testdata/guests/sieve", "version=1")) {
		guesttest.Install(s.t, filepath.Join(dir, fmt.Sprint("plugin-", i, ".wasm")), wasm)
	}
	return config{"plugin.path": dir}
}

// startWithSieve is [scenario.start] for a connector that has [withSieve].
func (s *scenario) startWithSieve(settings ...config) {
	s.startWorker(s.installPlugins())
	s.createConnector(append(settings, withSieve)...)
}

// start starts a worker with default settings, and creates the connector with some more settings.
func (s *scenario) start(settings ...config) {
	s.startWorker(nil)
	s.createConnector(settings...)
}

func (s *scenario) createConnector(settings ...config) {
	for _, more := range settings {
		s.config = s.config.with(more)
	}
	s.worker.create(s.config)
}

func (s *scenario) pause() {
	s.t.Helper()
	s.worker.api.Want(http.StatusAccepted, "PUT /connectors/"+s.name+"/pause", nil)
	s.worker.awaitState(s.name, "PAUSED")
}

func (s *scenario) resume() {
	s.t.Helper()
	s.worker.api.Want(http.StatusAccepted, "PUT /connectors/"+s.name+"/resume", nil)
}

// numbers returns the numbers from one up to another, as values of records.
func numbers(from, until int) []string {
	var values []string
	for n := from; n < until; n++ {
		values = append(values, strconv.Itoa(n))
	}
	return values
}

// send writes values to a partition of the input topic.
func (s *scenario) send(partition int32, values ...string) {
	s.t.Helper()
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, &kgo.Record{Topic: s.input.name, Partition: partition, Value: []byte(value)})
	}
	s.kafka.produce(records...)
}

// values returns the committed values that a topic holds.
func (s *scenario) values(of topic) []string {
	s.t.Helper()
	var values []string
	s.kafka.scan([]string{of.name}, func(r *kgo.Record) { values = append(values, string(r.Value)) })
	return values
}

// await is [awaitNoError] that also shows the connector's status when it gives up. It polls slowly, since many scenarios run at once.
func (s *scenario) await(limit time.Duration, check func() error) {
	s.t.Helper()
	err := poll(limit, func() error {
		err := check()
		if err != nil {
			time.Sleep(400 * time.Millisecond)
		}
		return err
	})
	if err != nil {
		s.t.Fatalf("gave up after %v: %v; the status is %s", limit, err, s.worker.status(s.name).Text)
	}
}

// awaitValue waits until a topic holds a value, and returns all of its values.
func (s *scenario) awaitValue(in topic, value string) []string {
	s.t.Helper()
	var values []string
	s.await(timeout, func() error {
		values = s.values(in)
		if !slices.Contains(values, value) {
			return fmt.Errorf("%s has %d records, and %q is not among them", in.name, len(values), value)
		}
		return nil
	})
	return values
}

// expectValues waits until the last of the values is in a topic, and checks that the topic holds exactly those values.
func (s *scenario) expectValues(in topic, want ...string) {
	s.t.Helper()
	if got := s.awaitValue(in, want[len(want)-1]); !slices.Equal(got, want) {
		s.t.Fatalf("%s holds %v, want %v", in.name, got, want)
	}
}

// awaitCommitted waits until the sum of the connector's committed offsets is want.
func (s *scenario) awaitCommitted(want int) {
	s.t.Helper()
	s.await(timeout, func() error {
		if got := s.kafka.committedSum(s.group, s.input.name); got != want {
			return fmt.Errorf("the committed offsets add up to %d, want %d", got, want)
		}
		return nil
	})
}

// taskMetric returns a metric of the connector's task 0, and whether the worker has it.
func (s *scenario) taskMetric(name string) (value float64, found bool) {
	s.t.Helper()
	for line := range strings.Lines(s.worker.api.Want(http.StatusOK, "GET /metrics", nil).Text) {
		series, text, _ := strings.Cut(line, " ")
		if strings.HasPrefix(series, name+"{") && strings.Contains(series, `connector="`+s.name+`"`) && strings.Contains(series, `task="0"`) {
			value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
			must(s.t, err)
			return value, true
		}
	}
	return 0, false
}

// awaitMetric waits until a metric of the connector's task 0 has a value.
func (s *scenario) awaitMetric(name string, want int) {
	s.t.Helper()
	s.await(timeout, func() error {
		if got, found := s.taskMetric(name); !found || got != float64(want) {
			return fmt.Errorf("%s is %v (present: %v), want %d", name, got, found, want)
		}
		return nil
	})
}

var peakPattern = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// expectPeakBelow checks the largest resident set size that the worker has had.
func (s *scenario) expectPeakBelow(limit int) {
	s.t.Helper()
	peak := s.worker.residentBytes() // Only Linux keeps the peak.
	if runtime.GOOS == "linux" {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.worker.process.Pid()))
		must(s.t, err)
		match := peakPattern.FindSubmatch(status)
		if match == nil {
			s.t.Fatal("the worker has exited")
		}
		kibibytes, err := strconv.Atoi(string(match[1]))
		must(s.t, err)
		peak = kibibytes << 10
	}
	s.t.Logf("the worker's memory peaked at %d MiB", peak/mebibyte)
	if peak >= limit {
		s.t.Errorf("it must stay below %d MiB", limit/mebibyte)
	}
}

// committedSum returns the sum of a group's offsets for a topic.
func (k *kafkaClient) committedSum(group, topic string) int {
	var total int64
	for _, offset := range k.committed(group, topic) {
		total += offset
	}
	return int(total)
}

// runTogether runs all the subtests at the same time. They mostly wait, and t.Parallel would run only as many as there are cores.
func runTogether(t *testing.T, subtests map[string]func(*testing.T)) {
	var running sync.WaitGroup
	for name, subtest := range subtests {
		running.Go(func() { t.Run(name, subtest) })
	}
	running.Wait()
}
