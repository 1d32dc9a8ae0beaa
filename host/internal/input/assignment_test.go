package input

import (
	"testing"
	"time"

	"github.com/ferrule-connect/ferrule/internal/kafka"
)

func TestWhereAPartitionStarts(t *testing.T) {
	const fails = -2
	earliest, latest, none := kafka.OffsetReset{}, kafka.OffsetReset{Latest: true}, kafka.OffsetReset{Fail: true}
	// The partition has the offsets from 10 up to 50.
	at := func(committed int64) situation { return situation{committed: committed, first: 10, end: 50, reset: 50} }
	for _, c := range []struct {
		name      string
		situation situation
		reset     kafka.OffsetReset
		want      int64
		warns     bool
	}{
		{"a committed offset", at(20), latest, 20, false},
		{"one at the end", at(50), none, 50, false},
		{"no offset", at(unknown), earliest, 10, false},
		{"no offset, and latest", at(unknown), latest, 50, false},
		{"no offset, and a duration", situation{committed: unknown, first: 10, end: 50, reset: 30}, kafka.OffsetReset{Lookback: time.Hour}, 30, false},
		{"no offset, and none", at(unknown), none, fails, false},
		{"retention has passed the offset", at(5), latest, 10, false},
		{"the same, and none", at(5), none, fails, false},
		{"an offset past the end", at(51), latest, 10, true},
		{"an offset of a deleted topic", situation{committed: 20, end: 50, reset: 50, ofOldTopic: true}, latest, 0, true},
		{"a partition that is newer than the task", situation{committed: unknown, end: 50, reset: 50, isNew: true}, latest, 0, false},
		{"no leader", situation{committed: 20, first: unknown, end: unknown}, earliest, 20, false},
		{"no leader and no offset", situation{committed: unknown, first: unknown, end: unknown}, earliest, unknown, false},
		{"the same, and latest", situation{committed: unknown, first: unknown, end: unknown, reset: unknown}, latest, fails, false},
	} {
		got, warning, err := c.situation.start(c.reset)
		if err != nil {
			got = fails
		}
		if got != c.want || (warning != "") != c.warns {
			t.Errorf("%s: got %d, %q and %v; want %d", c.name, got, warning, err, c.want)
		}
	}
}
