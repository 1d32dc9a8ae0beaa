package task

import (
	"context"
	"time"
)

var started = time.Now()

// every calls f at each interval until ctx ends. All tasks keep the same beat, since waking an idle process costs more than what they then do.
func every(ctx context.Context, interval time.Duration, f func()) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(interval - time.Since(started)%interval):
			f()
		}
	}
}
