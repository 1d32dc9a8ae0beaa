// Package tick runs background and periodic work.
package tick

import (
	"context"
	"sync"
	"time"
)

var started = time.Now()

// Every calls f at each interval until ctx ends. All callers tick at the same moments,
// because waking an idle process costs more than the work that they then do.
func Every(ctx context.Context, interval time.Duration, f func()) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(interval - time.Since(started)%interval):
			f()
		}
	}
}

// Go calls f in a goroutine. stop cancels f's context, and waits until f has returned.
func Go(ctx context.Context, f func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { f(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}

// A Signal wakes one goroutine, which then looks at everything that may have changed. Make it with a capacity of 1.
type Signal chan struct{}

// Send does not wait. If the last signal is still unread, its reader will see this change too.
func (s Signal) Send() {
	select {
	case s <- struct{}{}:
	default:
	}
}
