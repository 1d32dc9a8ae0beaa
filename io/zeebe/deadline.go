package zeebe

import (
	"context"
	"sync"
	"time"
)

// deadlineSteps is how many deadlines there are within one timeout.
const deadlineSteps = 100

// deadlines gives the requests that start at about the same time one deadline, because a timer for each would
// cost a thirtieth of a task's time. No request gets less than its timeout, or more than a hundredth over it.
type deadlines struct {
	mu      sync.Mutex
	until   time.Time // when the current deadlines become too near for a new request
	current map[context.Context]context.Context
	// pending are the deadlines that may not have passed, oldest first.
	pending []deadline
}

type deadline struct {
	ctx    context.Context
	cancel context.CancelFunc
}

// An untoldDeadline is a context whose deadline grpc does not send as a header. That header differs in each request,
// so neither side can compress it. When the deadline passes, grpc still cancels the request at the gateway.
type untoldDeadline struct{ context.Context }

func (untoldDeadline) Deadline() (time.Time, bool) { return time.Time{}, false }

// after returns a context that ends with parent, or once the timeout is over.
func (d *deadlines) after(parent context.Context, timeout time.Duration) context.Context {
	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Until(d.until) < 0 {
		d.until = time.Now().Add(timeout / deadlineSteps)
		d.current = map[context.Context]context.Context{}
		for len(d.pending) > 0 && d.pending[0].ctx.Err() != nil {
			d.pending[0].cancel()
			d.pending = d.pending[1:]
		}
	}
	ctx := d.current[parent]
	if ctx == nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(parent, d.until.Add(timeout))
		ctx = untoldDeadline{ctx}
		d.current[parent] = ctx
		d.pending = append(d.pending, deadline{ctx, cancel})
	}
	return ctx
}

// close stops the timers.
func (d *deadlines) close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, p := range d.pending {
		p.cancel()
	}
}
