package zeebe

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// An attemptID names one attempt at a job. A job that is failed can come back, with one retry fewer,
// before the reply to its failure does. That is another attempt, and not a repeat of the one that is held.
type attemptID struct {
	key     int64
	retries int32
}

// A heldJob is a job that a task has activated, and has not yet answered for.
type heldJob struct {
	attemptID
	// lockedUntil is when its lock ends, by this worker's clock.
	lockedUntil atomic.Pointer[time.Time]

	// failure is why the job is to be failed. If it is empty, the job is to be completed. It is set before the job is settled.
	failure string
	settled chan struct{}
}

// settle says that Kafka has all that it will get of the job. It does not wait.
func (j *heldJob) settle() { offer(j.settled, struct{}{}) }

// heldJobs are the jobs of one type that a task holds. It is safe for concurrent use.
type heldJobs struct {
	mu       sync.Mutex
	byID     map[attemptID]*heldJob
	released chan struct{}
}

func newHeldJobs() *heldJobs {
	return &heldJobs{byID: map[attemptID]*heldJob{}, released: make(chan struct{}, 1)}
}

// add notes an activation. A job that is held already has come again because its lock ran out, and only gets its new lock.
func (h *heldJobs) add(id attemptID, lockedUntil time.Time) (j *heldJob, isNew bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	j, isHeld := h.byID[id]
	if !isHeld {
		j = &heldJob{attemptID: id, settled: make(chan struct{}, 1)}
		h.byID[id] = j
	}
	j.lockedUntil.Store(&lockedUntil)
	return j, !isHeld
}

func (h *heldJobs) release(j *heldJob) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.byID, j.attemptID)
	offer(h.released, struct{}{})
}

// awaitRoom waits until fewer jobs than the limit are held, and returns how many more may be. One goroutine calls it.
func (h *heldJobs) awaitRoom(ctx context.Context, limit int) (int, error) {
	for {
		h.mu.Lock()
		room := limit - len(h.byID)
		h.mu.Unlock()
		if room > 0 {
			return room, nil
		}
		select {
		case <-h.released:
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
}

// offer sends a value unless the channel is full.
func offer[T any](to chan<- T, value T) {
	select {
	case to <- value:
	default:
	}
}
