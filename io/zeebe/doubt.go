package zeebe

import (
	"sync"
	"sync/atomic"
	"time"
)

// Two replies do not say whether they are temporary: a refused login, and an internal error.
// The types in this file decide that from what happens next.

const (
	// loginTimeout is how long a gateway may refuse a login that it has accepted before. It also does that
	// while it cannot reach its identity provider's keys, or its database of users.
	loginTimeout = 5 * time.Minute
	// refusalGap is the longest time between two refusals that are counted as one outage.
	refusalGap = 2 * time.Minute
	// blameAfter is how long a message must go on failing, once another has passed, before the failure is its own.
	blameAfter = 15 * time.Second
)

// A loginHistory knows whether the gateway has accepted a connector's login, and since when it refuses it. It is safe for concurrent use.
type loginHistory struct {
	hasWorked atomic.Bool
	refusing  atomic.Bool

	mu          sync.Mutex
	first, last time.Time // refusals
}

func (h *loginHistory) accepted() {
	// Every message comes through here, and the loads spare the tasks a write to shared memory.
	if !h.hasWorked.Load() || h.refusing.Load() {
		h.hasWorked.Store(true)
		h.refusing.Store(false)
	}
}

// refused records a refusal, and reports whether to try again.
func (h *loginHistory) refused(now time.Time) (temporary bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	wasRefusing := h.refusing.Swap(true)
	if !wasRefusing || now.Sub(h.last) > refusalGap {
		h.first = now
	}
	h.last = now
	return h.hasWorked.Load() && now.Sub(h.first) < loginTimeout
}

// A failureHistory tells a message that Zeebe cannot process from an outage. It numbers a writer's
// internal errors, which gives an order to failures and successes. It is safe for concurrent use.
type failureHistory struct {
	count atomic.Int64
	// passedAfter is the count at the time when the latest accepted message was sent.
	passedAfter atomic.Int64
}

// A failureRun is the internal errors that one message has had in a row.
type failureRun struct {
	first, last int64 // their numbers
	// overtakenAt is when the run was first seen to be overtaken by a message that was sent after it began.
	overtakenAt time.Time
}

// passed records a success. countAtSend is what the count was when that message was sent.
func (h *failureHistory) passed(countAtSend int64) {
	// A concurrent call may store a lower number, which only delays the blame.
	if countAtSend > h.passedAfter.Load() {
		h.passedAfter.Store(countAtSend)
	}
}

// failed records an internal error, and reports whether the message is to blame. rejected says that a broker has
// tried this very message. Any other error may come from one broken partition, so it counts only while no other message fails.
func (h *failureHistory) failed(run *failureRun, rejected bool, now time.Time) (blamed bool) {
	number := h.count.Add(1)
	alone := number == run.last+1
	if run.first == 0 || !rejected && !alone {
		*run = failureRun{first: number}
	}
	run.last = number
	if run.overtakenAt.IsZero() && h.passedAfter.Load() >= run.first {
		run.overtakenAt = now
	}
	return !run.overtakenAt.IsZero() && now.Sub(run.overtakenAt) >= blameAfter
}
