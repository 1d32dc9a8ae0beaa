package memory

import (
	"runtime"
	"sync"
	"time"
)

// A task that is alone needs megabytes on their way to keep a core busy while it waits for the network. When more tasks are busy than
// there are cores, one works while another waits, and more memory would make none of them faster. So they divide it.

// busyPeriod is how long a task counts as busy after it has read records: for the rest of one period, and all of the next.
const busyPeriod = time.Second

// minCrowded is the least that a limit shrinks to.
const minCrowded = 256 << 10

// A crowd counts the tasks that are busy.
type crowd struct {
	mu            sync.Mutex
	period        int64
	current, last int // the tasks that have been busy in that period, and in the one before
}

// advance moves on to the period of now. The caller holds c.mu.
func (c *crowd) advance(now time.Time) {
	period := now.UnixNano() / int64(busyPeriod)
	switch period {
	case c.period, c.period - 1: // A caller may have read the clock just before another.
	case c.period + 1:
		c.period, c.current, c.last = period, 0, c.current
	default:
		c.period, c.current, c.last = period, 0, 0
	}
}

// An Activity is one task's part in the count. The zero value is ready for use.
type Activity struct{ period int64 }

// NoteBusy counts the task as busy.
func (b *Budget) NoteBusy(task *Activity, now time.Time) {
	c := &b.busy
	c.mu.Lock()
	defer c.mu.Unlock()
	c.advance(now)
	if task.period != c.period {
		task.period = c.period
		c.current++
	}
}

// Crowded returns what is left of one task's limit, in bytes, while others are busy too.
func (b *Budget) Crowded(limit int, now time.Time) int {
	c := &b.busy
	c.mu.Lock()
	defer c.mu.Unlock()
	c.advance(now)
	cores := runtime.GOMAXPROCS(0)
	busy := max(c.current, c.last, cores)
	return max(int(int64(limit)*int64(cores)/int64(busy)), min(limit, minCrowded))
}
