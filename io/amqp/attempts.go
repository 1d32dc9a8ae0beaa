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
	// maxCounted is how many messages a task keeps a count for. Tasks that share a queue fail on each other's messages.
	maxCounted = 32
)

// attempts counts how often a task has failed while one message was its oldest unsettled one.
type attempts struct {
	Checksum string `json:"checksum"`
	Count    int64  `json:"count"`
	Failure  string `json:"failure"`
}

func attemptsPartition(task int) string { return attemptsPrefix + strconv.Itoa(task) }

// parseAttempts returns a task's counts, with the latest failure last. It returns none for a text that it cannot read.
func parseAttempts(text string) []attempts {
	var counted []attempts
	if json.Unmarshal([]byte(text), &counted) != nil {
		return nil
	}
	return counted
}

// countFailure returns the counts after one more failure on the message with the given checksum.
func countFailure(counted []attempts, checksum, failure string) []attempts {
	latest := attempts{Checksum: checksum, Count: 1, Failure: shorten(failure, maxStoredFailure)}
	var result []attempts
	for _, a := range counted {
		if a.Checksum == checksum {
			latest.Count += a.Count
		} else {
			result = append(result, a)
		}
	}
	result = append(result, latest)
	return result[max(0, len(result)-maxCounted):]
}

// checkAttempts returns an error if a message has had all of its attempts, in all tasks together.
func (s *source) checkAttempts(offsets map[string]string) error {
	counts := map[string]int64{}
	var most attempts
	for partition, text := range offsets {
		if !strings.HasPrefix(partition, attemptsPrefix) {
			continue
		}
		for _, a := range parseAttempts(text) {
			counts[a.Checksum] += a.Count
			a.Count = counts[a.Checksum]
			if a.Count > most.Count {
				most = a
			}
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
		text, _ := json.Marshal(countFailure(r.attempts, r.link.returned, failure)) // It is plain data, so this cannot fail.
		return map[string]string{partition: string(text)}
	}
	if len(r.attempts) > 0 && r.settledAny.Load() {
		return map[string]string{partition: ""}
	}
	return nil
}

func shorten(text string, size int) string {
	return strings.ToValidUTF8(text[:min(len(text), size)], "")
}
