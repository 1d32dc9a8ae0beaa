// Package outage waits out temporary failures, and records them for status and metrics.
package outage

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/hashicorp/go-hclog"

	"github.com/ferrule-connect/ferrule/internal/failure"
)

const (
	// reminder is how often a continuing outage is logged.
	reminder = 10 * time.Second
	// silenceLimit is how long a write may go unanswered before that counts as an outage.
	silenceLimit = 5 * time.Second
)

// An Outage waits out the temporary failures of one service, and logs them
// without flooding, however many callers meet them. It is safe for concurrent use.
type Outage struct {
	board   *Board
	service string

	mu       sync.Mutex
	since    time.Time // zero while there is no outage
	last     error
	waiting  int // callers that are waiting for it to end
	loggedAt time.Time
	logged   bool     // whether this outage has been logged
	alarms   []*alarm // those that are not in use
}

// New returns an Outage for the named service, on a board of its own.
func New(log hclog.Logger, service string) *Outage { return NewBoard(log, nil).For(service) }

// Retry calls try until it returns anything but a [failure.TemporaryError], or ctx ends.
func (o *Outage) Retry(ctx context.Context, try func() error) (err error) {
	delays := backoff.ExponentialBackOff{InitialInterval: 50 * time.Millisecond, Multiplier: 1.5, RandomizationFactor: 0.2, MaxInterval: time.Second}
	for failed := false; ; failed = true {
		err = try()
		if !failure.IsTemporary(err) {
			return err
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if !failed {
			o.enter()
			defer func() { o.leave(err == nil) }()
		}
		o.Note(err)
		select {
		case <-time.After(delays.NextBackOff()):
			o.board.retries.Add(1)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Await calls write, and reports an outage while that takes too long. A Kafka client retries by itself, and returns no error meanwhile.
func (o *Outage) Await(write func() error) error {
	a := o.takeAlarm()
	err := write()
	if !a.timer.Stop() {
		a.done <- err
		return err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.alarms = append(o.alarms, a)
	return err
}

// An alarm goes off when one write has had no answer for too long. One that has not gone off is used again.
type alarm struct {
	timer *time.Timer
	done  chan error
}

func (o *Outage) takeAlarm() *alarm {
	o.mu.Lock()
	defer o.mu.Unlock()
	if last := len(o.alarms) - 1; last >= 0 {
		a := o.alarms[last]
		o.alarms = o.alarms[:last]
		a.timer.Reset(silenceLimit)
		return a
	}
	done := make(chan error)
	return &alarm{time.AfterFunc(silenceLimit, func() { o.reportSilence(done) }), done}
}

// reportSilence shows an outage until the write is done.
func (o *Outage) reportSilence(done <-chan error) {
	began := time.Now().Add(-silenceLimit)
	o.enter()
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		silence := errors.New("a write has had no answer")
		if cause := o.board.causeSince(began); cause != nil {
			silence = fmt.Errorf("%w: %w", silence, cause)
		}
		o.note(silence, began)
		select {
		case err := <-done:
			o.leave(err == nil)
			return
		case <-ticker.C:
		}
	}
}

func (o *Outage) enter() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.waiting++
}

// leave ends the outage if the caller was the last one that was waiting.
func (o *Outage) leave(answered bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.waiting--
	if o.waiting == 0 {
		o.logged = o.logged && answered
		o.end()
	}
}

// Note records a failure that someone else retries. Call [Outage.Over] once that has worked.
func (o *Outage) Note(err error) { o.note(err, time.Now()) }

func (o *Outage) note(err error, since time.Time) {
	if o.board.failed != nil {
		o.board.failed(err)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.last = err
	if o.since.IsZero() {
		o.since = since
	}
	if time.Since(o.loggedAt) >= reminder {
		o.loggedAt, o.logged = time.Now(), true
		o.board.log.Warn("retrying; nothing is lost, and nothing is committed meanwhile", "service", o.service, "for", time.Since(o.since).Round(time.Second), "error", err)
	}
}

// Over ends the outage. A long-running attempt calls it as soon as the service has answered.
func (o *Outage) Over() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.end()
}

func (o *Outage) end() {
	if o.logged {
		o.board.log.Info("answering again", "service", o.service, "after", time.Since(o.since).Round(time.Millisecond))
	}
	o.since, o.logged = time.Time{}, false
}
