package kafka

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/internal/failure"
)

func kindOf(err error) string {
	switch {
	case failure.IsRecord(err):
		return "record"
	case failure.IsTemporary(err):
		return "temporary"
	default:
		return "fatal"
	}
}

func TestWhatKindOfFailureAnErrorIs(t *testing.T) {
	for _, c := range []struct {
		err                   error
		request, write, fetch string
	}{
		{kerr.NotLeaderForPartition, "temporary", "temporary", "temporary"},
		{kerr.UnknownTopicID, "temporary", "temporary", "temporary"},
		{kerr.IllegalGeneration, "temporary", "temporary", "temporary"},
		{kerr.ProducerFenced, "temporary", "temporary", "temporary"},
		{&kgo.ErrGroupSession{Err: context.DeadlineExceeded}, "temporary", "temporary", "temporary"},
		{errors.New("not from a broker"), "temporary", "temporary", "fatal"},
		{kerr.MessageTooLarge, "fatal", "record", "fatal"},
		{kerr.TopicAuthorizationFailed, "fatal", "fatal", "fatal"},
		{kerr.OffsetOutOfRange, "fatal", "fatal", "fatal"},
		{&kgo.ErrGroupSession{Err: kerr.FencedInstanceID}, "fatal", "fatal", "fatal"},
		{undecided("id", nil), "fatal", "fatal", "fatal"},
	} {
		err := fmt.Errorf("wrapped: %w", c.err)
		got := [...]string{kindOf(Classify(err)), kindOf(classifyWrite("t", err)), kindOf(ClassifyFetch(err))}
		if got != [...]string{c.request, c.write, c.fetch} {
			t.Errorf("%v: got %v", c.err, got)
		}
	}
}

func TestTheOutcomeOfTheLastTransaction(t *testing.T) {
	for _, c := range []struct {
		state   string
		timeout int32
		want    outcome
		fails   bool
	}{
		{"CompleteCommit", 60_000, committed, false},
		{"CompleteAbort", 60_000, aborted, false},
		{"Ongoing", 60_000, unknown, false},
		{"Empty", 60_000, unknown, false},
		{"Empty", 30_000, unknown, false}, // Another program has taken the id.
		{"Empty", 59_999, committed, false},
		{"Ongoing", 59_999, committed, false},
		{"CompleteCommit", 59_999, committed, false},
		{"CompleteAbort", 59_999, unknown, true},
		{"Empty", 59_998, aborted, false},
		{"Ongoing", 59_998, aborted, false},
	} {
		got, err := lastOutcome(kadm.DescribedTransaction{State: c.state, TimeoutMillis: c.timeout}, time.Minute)
		if got != c.want || (err != nil) != c.fails {
			t.Errorf("%s with a timeout of %d: got %d and %v", c.state, c.timeout, got, err)
		}
	}
}
