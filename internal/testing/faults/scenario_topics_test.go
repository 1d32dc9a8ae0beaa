//go:build real

package faults

import (
	"fmt"
	"net/http"
	"strings"
)

// testInputRecreated checks that a running task reads a new input topic from its start, although auto.offset.reset says latest.
func (s *scenario) testInputRecreated() {
	s.kafka.createTopics(s.input, s.target)
	s.start(fromLatest)
	before := s.sendUntilOneArrives(0)

	// The new topic is at once longer than the old one, so the old offset is valid in it and would skip records.
	s.kafka.recreateTopics(s.input)
	after := numbers(0, len(before)+500)
	s.send(0, after...)
	s.expectValues(s.target, append(before, after...)...)
	s.awaitCommitted(len(after))
	s.expectNoRestart()
}

// sendUntilOneArrives gets a task that starts at the latest offset to deliver from a partition, and to commit all of it.
// It returns the values that the target then holds.
func (s *scenario) sendUntilOneArrives(partition int32) []string {
	s.t.Helper()
	sent := 0
	s.await(timeout, func() error {
		if len(s.values(s.target)) > 0 {
			return nil
		}
		s.send(partition, fmt.Sprint("first-", sent))
		sent++
		return fmt.Errorf("none of %d records has arrived", sent)
	})
	s.await(timeout, func() error {
		if got := s.kafka.committed(s.group, s.input.name)[partition]; got != s.endOffset(s.input, partition) {
			return fmt.Errorf("the committed offset %d is not the partition's end", got)
		}
		return nil
	})
	return s.values(s.target)
}

func (s *scenario) endOffset(of topic, partition int32) int64 {
	s.t.Helper()
	ends, err := s.kafka.admin.ListEndOffsets(s.t.Context(), of.name)
	must(s.t, err)
	must(s.t, ends.Error())
	return ends[of.name][partition].Offset
}

func (s *scenario) testTargetRecreated() {
	s.kafka.createTopics(s.input, s.target)
	s.start()
	s.send(0, numbers(0, 10)...)
	s.expectValues(s.target, numbers(0, 10)...)
	s.awaitCommitted(10)

	s.kafka.recreateTopics(s.target)
	s.send(0, numbers(10, 20)...)
	s.expectValues(s.target, numbers(10, 20)...)
	s.awaitCommitted(20)
	s.expectNoRestart()
}

func (s *scenario) testDLQRecreated() {
	s.kafka.createTopics(s.input, s.target, s.dlq)
	s.startWithSieve(s.withDLQ())
	s.send(0, failing(1), "1")
	s.expectValues(s.dlq, failing(1))
	s.awaitCommitted(2)

	s.kafka.recreateTopics(s.dlq)
	s.send(0, failing(2), "2")
	s.expectValues(s.dlq, failing(2))
	s.expectValues(s.target, "1", "2")
	s.awaitCommitted(4)
	s.expectNoRestart()
}

// expectNoRestart checks that the task is RUNNING, and that it has never been restarted.
func (s *scenario) expectNoRestart() {
	s.t.Helper()
	must(s.t, s.worker.checkState(s.name, "RUNNING"))
	if restarts, _ := s.taskMetric("ferrule_task_restarts_total"); restarts != 0 {
		s.t.Errorf("the task was restarted %v times", restarts)
	}
}

// testSlowTopicsRegex gives a connector a pattern that backtracks for longer than anyone would wait.
func (s *scenario) testSlowTopicsRegex() {
	s.kafka.createTopics(topic{name: "p" + strings.Repeat("a1", 27), partitions: 1}, s.target)
	delete(s.config, "topics")
	s.start(config{"topics.regex": `p([a-z0-9]+[.-]?)+\.events`})

	s.await(timeout, func() error { return s.worker.checkState(s.name, "FAILED") })
	if trace := s.worker.status(s.name).At("tasks/0/trace"); !strings.Contains(trace, "topics.regex") {
		s.t.Errorf("the trace does not name topics.regex: %s", trace)
	}
	s.worker.api.Want(http.StatusNoContent, "DELETE /connectors/"+s.name, nil)
	s.worker.api.Want(http.StatusNotFound, "GET /connectors/"+s.name+"/status", nil)

	// SIGTERM comes while the pattern is being matched again.
	s.createConnector()
	s.worker.stop()
}
