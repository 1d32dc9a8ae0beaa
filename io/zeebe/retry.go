package zeebe

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// newRetryDelays returns the waits between a source's attempts. The host cannot retry for it, because its requests run beside Read.
func newRetryDelays() *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{InitialInterval: 50 * time.Millisecond, Multiplier: 2, RandomizationFactor: 0.2, MaxInterval: 2 * time.Second}
}

// pause waits for d, or until ctx ends.
func pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
