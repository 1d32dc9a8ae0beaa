package pipeline

import (
	"sync"
	"time"
)

// idleAfter is how long a chain has had no batch when it frees the instances of the bundled plugins.
// The next batch starts new ones, which takes a few milliseconds. Other plugins keep their
// instances, because they may hold state that their results depend on.
const idleAfter = 5 * time.Minute

// An idleness calls a function when its owner has not worked for some time.
type idleness struct {
	// working is held while the owner works, and while the function runs.
	working sync.Mutex
	after   time.Duration
	timer   *time.Timer
}

func newIdleness(after time.Duration, release func()) *idleness {
	i := &idleness{after: after}
	i.timer = time.AfterFunc(after, func() {
		if i.working.TryLock() {
			defer i.working.Unlock()
			release()
		}
	})
	return i
}

func (i *idleness) begin() { i.working.Lock() }

func (i *idleness) end() {
	i.timer.Reset(i.after)
	i.working.Unlock()
}

// stop is end for an owner that will not work again.
func (i *idleness) stop() {
	i.timer.Stop()
	i.working.Unlock()
}

func (c *Chain) stopBundled() {
	for _, g := range c.guests {
		if g.isBundled() {
			g.stop()
		}
	}
}
