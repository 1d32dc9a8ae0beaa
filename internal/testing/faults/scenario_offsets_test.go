//go:build real

package faults

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

// testStartOffsetsAreCommitted checks that a partition with no traffic keeps its starting point through a pause.
func (s *scenario) testStartOffsetsAreCommitted() {
	s.input.partitions = 2
	s.kafka.createTopics(s.input, s.target)
	s.send(1, "too early")
	s.start(fromLatest)
	before := s.sendUntilOneArrives(0)

	s.pause()
	if offsets := s.kafka.committed(s.group, s.input.name); offsets[1] != 1 {
		s.t.Errorf("the committed offsets are %v, want 1 for partition 1", offsets)
	}
	s.send(1, "while paused")
	s.resume()
	s.expectValues(s.target, append(before, "while paused")...)
}

func (s *scenario) testOffsetsOutliveAStop() {
	s.kafka.createTopics(s.input, s.target)
	s.start()
	s.send(0, numbers(0, 10)...)
	s.awaitCommitted(10)
	s.worker.api.Want(http.StatusNoContent, "PUT /connectors/"+s.name+"/stop", nil)
	s.expectOffsetsOutliveRetention()
}

func (s *scenario) testOffsetsOutliveAPause() {
	s.kafka.createTopics(s.input, s.target)
	s.start()
	s.send(0, numbers(0, 10)...)
	s.awaitCommitted(10)

	s.pause()
	s.expectOffsetsOutliveRetention()
	s.send(0, "10")
	s.resume()
	s.expectValues(s.target, numbers(0, 11)...)
}

func (s *scenario) testOffsetsOutliveAFailure() {
	s.kafka.createTopics(s.input, s.target)
	s.startWithSieve()
	s.send(0, numbers(0, 10)...)
	s.awaitCommitted(10)

	s.send(0, failing(1), "10")
	s.worker.awaitState(s.name, "FAILED")
	s.expectOffsetsOutliveRetention()
	s.worker.api.Want(http.StatusOK, "PATCH /connectors/"+s.name+"/config", config{"errors.tolerance": "all"})
	s.expectValues(s.target, numbers(0, 11)...)
}

// expectOffsetsOutliveRetention waits until Kafka would have deleted the connector's offsets, and checks that they are unchanged.
// To know when that is, it commits an offset for a group of its own a little later, and waits until Kafka deletes that one.
func (s *scenario) expectOffsetsOutliveRetention() {
	s.t.Helper()
	before := s.kafka.committed(s.group, s.input.name)
	time.Sleep(3 * time.Second)
	witness := s.name + "-witness"
	var offsets kadm.Offsets
	offsets.AddOffset(s.input.name, 0, 1, -1)
	must(s.t, s.kafka.admin.CommitAllOffsets(s.t.Context(), witness, offsets))
	s.await(timeout, func() error {
		left, err := s.kafka.admin.FetchOffsets(s.t.Context(), witness)
		if err == nil && len(left) > 0 {
			return fmt.Errorf("the offsets of %s have not expired", witness)
		}
		return err
	})
	if after := s.kafka.committed(s.group, s.input.name); !maps.Equal(after, before) {
		s.t.Errorf("the committed offsets were %v, and are now %v", before, after)
	}
}

// testRecordsDeletedWhilePaused checks that a task resumes at the log's start, although auto.offset.reset says latest.
func (s *scenario) testRecordsDeletedWhilePaused() {
	s.kafka.createTopics(s.input, s.target)
	s.start(fromLatest)
	before := s.sendUntilOneArrives(0)

	s.pause()
	committed := s.endOffset(s.input, 0)
	s.send(0, numbers(0, 30)...)
	warnings := s.countWarnings()
	s.deleteRecordsBefore(committed + 25)
	s.resume()
	s.expectValues(s.target, append(before, numbers(25, 30)...)...)
	s.expectSkipped(25, warnings)
}

// testRecordsDeletedWhileRunning deletes records that a task has not fetched yet, because it is waiting for its target topic.
func (s *scenario) testRecordsDeletedWhileRunning() {
	const sent = 3000
	s.kafka.createTopics(s.input)
	padding := strings.Repeat(" ", 10_000)
	for from := 0; from < sent; from += 500 {
		values := numbers(from, from+500)
		for i := range values {
			values[i] += padding
		}
		s.send(0, values...)
	}
	s.startWorker(config{"task.pending.max.bytes": "100000"})
	s.createConnector()
	s.await(timeout, func() error {
		if read, _ := s.taskMetric("ferrule_task_records_read_total"); read == 0 {
			return fmt.Errorf("%s has read nothing", s.name)
		}
		return nil
	})

	warnings := s.countWarnings()
	s.deleteRecordsBefore(sent - 10)
	s.kafka.createTopics(s.target)
	s.awaitCommitted(sent)
	var arrived []string
	for _, value := range s.values(s.target) {
		arrived = append(arrived, strings.TrimSpace(value))
	}
	// The task may deliver the records that it had fetched. Each of the others must be counted.
	fetched := len(arrived) - 10
	if want := slices.Concat(numbers(0, fetched), numbers(sent-10, sent)); !slices.Equal(arrived, want) || len(arrived) == sent {
		s.t.Fatalf("the target holds %v, want some of the first records and the last 10", arrived)
	}
	s.expectSkipped(sent-len(arrived), warnings)
}

func (s *scenario) deleteRecordsBefore(offset int64) {
	s.t.Helper()
	var offsets kadm.Offsets
	offsets.AddOffset(s.input.name, 0, offset, -1)
	responses, err := s.kafka.admin.DeleteRecords(s.t.Context(), offsets)
	must(s.t, err)
	must(s.t, responses.Error())
}

// countWarnings returns how many warnings in the worker's log name the input topic.
func (s *scenario) countWarnings() int {
	count := 0
	for line := range strings.Lines(s.worker.process.Logged()) {
		if strings.Contains(line, "[WARN]") && strings.Contains(line, s.input.name) {
			count++
		}
	}
	return count
}

// expectSkipped checks that the metrics, the status and the log all report a gap in the input.
func (s *scenario) expectSkipped(records, warningsBefore int) {
	s.t.Helper()
	s.awaitMetric("ferrule_task_records_skipped_total", records)
	s.await(timeout, func() error {
		status := s.worker.status(s.name)
		count := strconv.Itoa(records)
		if status.At("tasks/0/skipped/records") != count || !strings.Contains(status.At("tasks/0/trace"), count) {
			return fmt.Errorf("the status does not say in skipped and in trace that %d records were skipped", records)
		}
		return s.worker.checkState(s.name, "RUNNING")
	})
	if s.countWarnings() == warningsBefore {
		s.t.Errorf("no new warning in the log names %s", s.input.name)
	}
}

func (s *scenario) testOffsetPastTheEndIsRefused() {
	s.kafka.createTopics(s.input, s.target)
	s.start()
	s.send(0, numbers(0, 10)...)
	s.awaitCommitted(10)
	s.worker.api.Want(http.StatusNoContent, "PUT /connectors/"+s.name+"/stop", nil)

	patch := func(offset, wantStatus, wantCommitted int) {
		s.t.Helper()
		body := fmt.Sprintf(`{"offsets": [{"partition": {"kafka_topic": %q, "kafka_partition": 0}, "offset": {"kafka_offset": %d}}]}`, s.input.name, offset)
		s.worker.api.Want(wantStatus, "PATCH /connectors/"+s.name+"/offsets", body)
		s.awaitCommitted(wantCommitted)
	}
	patch(4, http.StatusOK, 4)
	patch(11, http.StatusBadRequest, 4)
	patch(10, http.StatusOK, 10)
}
