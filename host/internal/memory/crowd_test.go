package memory

import (
	"runtime"
	"testing"
	"time"
)

func TestBusyTasksDivideTheirLimits(t *testing.T) {
	const limit = 8 << 20
	b, now := NewBudget(0), time.Unix(1000, 0)
	cores := runtime.GOMAXPROCS(0)
	tasks := make([]Activity, 100*cores)
	for _, step := range []struct {
		later      time.Duration
		busy, want int
	}{
		{0, cores, limit},
		{0, 4 * cores, limit / 4},
		{time.Second, 1, limit / 4}, // They still count in the next period.
		{time.Second, 1, limit},
		{time.Second, 100 * cores, minCrowded},
		{time.Hour, 0, limit},
	} {
		now = now.Add(step.later)
		for i := range 2 * step.busy {
			b.NoteBusy(&tasks[i/2], now)
		}
		if got := b.Crowded(limit, now); got != step.want {
			t.Errorf("%+v: got %d", step, got)
		}
		if got := b.Crowded(1000, now); got != 1000 {
			t.Errorf("%+v: a small limit has become %d", step, got)
		}
	}
}
