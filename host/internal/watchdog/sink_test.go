package watchdog

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

func TestWhichPartitionsCountAsStalled(t *testing.T) {
	// Each case gives one task's two partitions, and how far the first is delivered, at look number n.
	type state struct {
		first, second reading
		delivered     int64
	}
	for _, c := range []struct {
		name    string
		at      func(n int64) state
		stalled bool
	}{
		{"nothing to read", func(int64) state { return state{first: reading{committed: 5, readable: 5}} }, false},
		{"records that wait", func(int64) state { return state{first: reading{committed: 5, readable: 6}} }, true},
		{"slow progress", func(n int64) state { return state{first: reading{committed: n, readable: 100}} }, false},
		{"delivered, and not yet committed", func(int64) state { return state{first: reading{committed: 5, readable: 6}, delivered: 6} }, false},
		{"an open transaction upstream", func(int64) state { return state{first: reading{committed: 5, readable: 5, end: 9}} }, false},
		{"one waits while the other keeps up", func(n int64) state {
			return state{first: reading{readable: 1}, second: reading{committed: 50_000*n - 100, readable: 50_000 * n}}
		}, true},
		{"one waits while the other catches up", func(n int64) state {
			return state{first: reading{readable: 1}, second: reading{committed: 1000 * n, readable: 1_000_000}}
		}, false},
	} {
		var waits map[partition]waiting
		var before map[partition]reading
		var since time.Time
		now := time.Now()
		for n := range int64(5) {
			s := c.at(n + 1)
			readings, delivered := map[partition]reading{{"in", 0}: s.first, {"in", 1}: s.second}, kadm.Offsets{}
			delivered.AddOffset("in", 0, s.delivered, -1)
			now = now.Add(interval)
			next, stalls := findStalls(waits, before, readings, delivered, now)
			waits, before, since = next, readings, stalls[0].Since
		}
		if stalled := !since.IsZero() && now.Sub(since) >= stallAfter; stalled != c.stalled {
			t.Errorf("%s: stalled is %v", c.name, stalled)
		}
	}
}
