//go:build real

package faults

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/ferrule-connect/ferrule/internal/testing/peer"
)

// reportDeadline is how soon a worker promises to show that a task makes no progress.
const reportDeadline = 30 * time.Second

// testStallIsReported gives a task records that it cannot deliver, because its target topic does not exist.
func (s *scenario) testStallIsReported() {
	s.kafka.createTopics(s.input)
	s.start()
	s.worker.awaitState(s.name, "RUNNING")

	// A task with no work is not stalled, however long it has been idle.
	for idle := time.Now(); time.Since(idle) < reportDeadline; time.Sleep(time.Second) {
		must(s.t, s.checkNoStall())
	}

	s.send(0, numbers(0, 10)...)
	sent := time.Now()
	s.await(reportDeadline, func() error {
		status := s.worker.status(s.name)
		if status.At("tasks/0/stall/since") == "" || status.At("tasks/0/stall/reason") == "" {
			return errors.New("the status has no stall with since and reason")
		}
		if seconds, _ := s.taskMetric("ferrule_task_stalled_seconds"); seconds <= 0 {
			return errors.New("ferrule_task_stalled_seconds is not above 0")
		}
		return s.worker.checkState(s.name, "RUNNING")
	})
	s.t.Logf("the stall showed after %.0f s: %s", time.Since(sent).Seconds(), s.worker.status(s.name).At("tasks/0/stall/reason"))

	s.kafka.createTopics(s.target)
	s.expectValues(s.target, numbers(0, 10)...)
	s.await(timeout, s.checkNoStall)
}

func (s *scenario) checkNoStall() error {
	status := s.worker.status(s.name)
	seconds, _ := s.taskMetric("ferrule_task_stalled_seconds")
	if status.At("tasks/0/stall") != "" || seconds != 0 {
		return fmt.Errorf("the task is shown as stalled, for %v s: %s", seconds, status.Text)
	}
	return nil
}

func (s *scenario) testLagOfPausedAndFailedSinks() {
	const lag = "ferrule_task_lag_records"
	s.kafka.createTopics(s.input, s.target)
	s.startWithSieve()
	s.send(0, numbers(0, 10)...)
	s.awaitCommitted(10)

	s.pause()
	s.send(0, numbers(10, 17)...)
	s.awaitMetric(lag, 7)
	s.resume()
	s.awaitCommitted(17)
	s.awaitMetric(lag, 0)

	s.send(0, failing(1))
	s.worker.awaitState(s.name, "FAILED")
	s.send(0, numbers(17, 21)...)
	s.awaitMetric(lag, 5)
}

// testFrozenBroker suspends a broker of its own. The connections stay open, so only a timeout can tell the worker.
func (shared *scenarios) testFrozenBroker(t *testing.T) {
	own := &scenarios{binary: shared.binary, cluster: peer.KafkaCluster(t, nil)}
	copies := []*scenario{own.newScenario(t, "at-least-once"), own.newScenario(t, "exactly-once")}
	for _, s := range copies {
		s.kafka.createTopics(s.input, s.target)
		s.start()
		s.send(0, numbers(0, 10)...)
		s.awaitCommitted(10)
	}

	own.cluster.Brokers[0].Pause(t, func() {
		frozen := time.Now()
		for _, s := range copies {
			s.await(reportDeadline-time.Since(frozen), func() error {
				if s.worker.status(s.name).At("tasks/0/outage/since") == "" {
					return fmt.Errorf("the status of the %s task has no outage", s.config["delivery.guarantee"])
				}
				return nil
			})
		}
		t.Logf("both tasks showed the outage after %.0f s", time.Since(frozen).Seconds())
	})

	for _, s := range copies {
		s.send(0, numbers(10, 20)...)
		s.expectValues(s.target, numbers(0, 20)...)
		s.await(timeout, func() error {
			if s.worker.status(s.name).At("tasks/0/outage") != "" {
				return errors.New("the status still has an outage")
			}
			return s.worker.checkState(s.name, "RUNNING")
		})
	}
}
