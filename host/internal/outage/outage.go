// Package outage waits out the failures that pass.
package outage

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/hashicorp/go-hclog"

	"github.com/ferrule-connect/ferrule/host/connector"
)

// reminder is how often an outage that goes on is logged.
const reminder = 10 * time.Second

// An Outage waits out the passing failures of one service, and logs them
// without flooding, however many callers meet them. It is safe for concurrent use.
type Outage struct {
	log     hclog.Logger
	service string

	mu       sync.Mutex
	since    time.Time // zero while all is well
	loggedAt time.Time
	logged   bool // whether the log has heard of this outage
}

// New returns an Outage for the named service.
func New(log hclog.Logger, service string) *Outage { return &Outage{log: log, service: service} }

// Retry calls try until it returns anything but a [connector.PassingError], or ctx ends.
func (o *Outage) Retry(ctx context.Context, try func() error) error {
	delays := backoff.ExponentialBackOff{InitialInterval: 50 * time.Millisecond, Multiplier: 1.5, RandomizationFactor: 0.2, MaxInterval: time.Second}
	for failed := false; ; failed = true {
		err := try()
		if _, passing := errors.AsType[*connector.PassingError](err); !passing {
			if failed && err == nil {
				o.over()
			}
			return err
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		o.note(err)
		select {
		case <-time.After(delays.NextBackOff()):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (o *Outage) note(err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.since.IsZero() {
		o.since = time.Now()
	}
	if time.Since(o.loggedAt) >= reminder {
		o.loggedAt, o.logged = time.Now(), true
		o.log.Warn("retrying; nothing is lost, and nothing is committed meanwhile", "service", o.service, "for", time.Since(o.since).Round(time.Second), "error", err)
	}
}

func (o *Outage) over() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.logged {
		o.log.Info("answering again", "service", o.service, "after", time.Since(o.since).Round(time.Millisecond))
	}
	o.since, o.logged = time.Time{}, false
}
