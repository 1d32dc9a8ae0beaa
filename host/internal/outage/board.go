package outage

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
)

// Brokers is the service under which a sink shows that the brokers which it reads from do not answer.
const Brokers = "kafka brokers"

// A Board holds the outages of one task. It is safe for concurrent use.
type Board struct {
	log     hclog.Logger
	failed  func(error)
	retries atomic.Int64

	mu      sync.Mutex
	outages map[string]*Outage
	cause   error
	causeAt time.Time
}

// NewBoard returns a board that calls failed with each failure. failed may be nil.
func NewBoard(log hclog.Logger, failed func(error)) *Board {
	return &Board{log: log, failed: failed, outages: map[string]*Outage{}}
}

// For returns the one Outage of a service.
func (b *Board) For(service string) *Outage {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.outages[service] == nil {
		b.outages[service] = &Outage{board: b, service: service}
	}
	return b.outages[service]
}

// Retrying records a failure that a client retries by itself. That failure explains a write with no answer; see [Outage.Await].
func (b *Board) Retrying(err error) {
	b.retries.Add(1)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.cause, b.causeAt = err, time.Now()
}

func (b *Board) causeSince(t time.Time) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.causeAt.Before(t) {
		return nil
	}
	return b.cause
}

// Retries counts the attempts that were made again.
func (b *Board) Retries() int64 { return b.retries.Load() }

// Oldest returns the outage that has gone on longest. since is zero when there is none.
func (b *Board) Oldest() (service string, since time.Time, last error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, o := range b.outages {
		o.mu.Lock()
		if !o.since.IsZero() && (since.IsZero() || o.since.Before(since)) {
			service, since, last = o.service, o.since, o.last
		}
		o.mu.Unlock()
	}
	return service, since, last
}

// Clear forgets the outages of a task that has ended.
func (b *Board) Clear() {
	b.mu.Lock()
	defer b.mu.Unlock()
	clear(b.outages)
}
