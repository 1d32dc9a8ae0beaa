// Package tick runs periodic work.
package tick

import (
	"context"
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
