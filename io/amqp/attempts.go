package amqp

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
)

// A broker may discard a message that has come back too often: a RabbitMQ quorum queue does so after 20 returns. It does
// not always tell a consumer the count, and the consumer could not read it without using up an attempt. So a task that
// fails stores which message it gave back, and no task attaches once one message has had its attempts.
const (
	attemptsSetting = "amqp.consumer.max.attempts"
	// attemptsPrefix and a task's number name that task's entry among the connector's offsets.
	attemptsPrefix = "attempts of task "
	// maxStoredFailure is how many bytes of an error are stored.
	maxStoredFailure = 600
)

// attempts counts how often in a row a task has failed while the same message was its oldest unsettled one.
type attempts struct {
	Checksum string `json:"checksum"`
	Count    int64  `json:"count"`
	Failure  string `json:"failure"`
}

func attemptsPartition(task int) string { return attemptsPrefix + strconv.Itoa(task) }

// parseAttempts returns no attempts for a text that it cannot read.
func parseAttempts(text string) attempts {
	var a attempts
	if json.Unmarshal([]byte(text), &a) != nil {
		return attempts{}
	}
	return a
}

// checkAttempts returns an error if a message has had all of its attempts, in all tasks together.
func (s *source) checkAttempts(offsets map[string]string) error {
	counts := map[string]int64{}
	var most attempts
	for partition, text := range offsets {
		if !strings.HasPrefix(partition, attemptsPrefix) {
			continue
		}
		a := parseAttempts(text)
		counts[a.Checksum] += a.Count
		a.Count = counts[a.Checksum]
		if a.Count > most.Count {
			most = a
		}
	}
	if most.Count < s.settings.Int(attemptsSetting) {
		return nil
	}
	return fmt.Errorf("the same message has gone back to %s after %d failures, and the broker may discard it after more, so the task does not attach; "+
		"fix the cause, and then set %s=%d for one more attempt. The cause: %s",
		s.settings.String("amqp.source"), most.Count, attemptsSetting, most.Count+1, most.Failure)
}

// Finish implements [connector.Finisher].
func (r *reader) Finish(failure string) map[string]string {
	partition := attemptsPartition(r.task.ID)
	if failure != "" && r.link != nil && r.link.returned != "" && r.last == nil {
		next := attempts{Checksum: r.link.returned, Count: 1, Failure: shorten(failure, maxStoredFailure)}
		if next.Checksum == r.attempts.Checksum {
			next.Count += r.attempts.Count
		}
		text, _ := json.Marshal(next) // It is plain data, so this cannot fail.
		return map[string]string{partition: string(text)}
	}
	if r.attempts.Count > 0 && r.settledAny.Load() {
		return map[string]string{partition: ""}
	}
	return nil
}

func shorten(text string, size int) string {
	return strings.ToValidUTF8(text[:min(len(text), size)], "")
}
