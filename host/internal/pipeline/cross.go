package pipeline

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/internal/sandbox"
)

// recordsPerPardon is how many records must pass for one crash to be forgiven.
const recordsPerPardon = 10

var errNotRun = errors.New("an earlier record failed")

// A crashMeter tells a few bad records from a bad plugin, which would otherwise
// send a whole topic to the dead letter queue, one slow search at a time.
type crashMeter struct {
	limit int // 0 for none
	debt  int
}

func (m *crashMeter) passed(records int) { m.debt = max(0, m.debt-records) }

func (m *crashMeter) crashed() (tooOften bool) {
	m.debt += recordsPerPardon
	return m.limit > 0 && m.debt > m.limit*recordsPerPardon
}

// cross gets an answer for each record. A crash is a record's fault only when the
// record causes it alone on a fresh instance, so that neither a slow batch, nor
// what an earlier record left behind, nor a starved process costs a record.
func (c *Chain) cross(ctx context.Context, k *call, records []abi.Record, answers []sandbox.Answer) error {
	alone := -1 // the index of a suspect, once there is one
	for at := 0; at < len(records); {
		end := len(records)
		switch {
		case at < alone:
			end = alone
		case at == alone:
			end = at + 1
			if k.guest.used {
				k.guest.stop()
			}
		}
		if err := k.guest.start(ctx); err != nil {
			return err
		}
		fresh, began := !k.guest.used, time.Now()
		n, err := k.process(ctx, records[at:end], answers[at:end], &c.arena)
		crash, crashed := errors.AsType[*sandbox.Crash](err)
		if c.stats != nil {
			c.stats.Called(k.guest.module.Manifest.Name, time.Since(began), k.guest.instance.MemoryBytes(), crashed)
		}
		if err == nil {
			c.crashes.passed(n)
			at += n
			continue
		}

		if k.guest.stop(); !crashed {
			return err
		}
		err = fmt.Errorf("plugin %v: %w", k.guest.module, crash)
		switch {
		case c.wary:
			return err
		case c.crashes.crashed():
			return fmt.Errorf("%w; it keeps crashing (plugin.max.crashes), so fix or replace it", err)
		case n == 1 && fresh:
			answers[at] = sandbox.Answer{Verdict: abi.Failed, Step: max(crash.Step, 0), Err: err}
			for at++; c.program.StopAtFailure && at < len(records); at++ {
				answers[at] = sandbox.Answer{Verdict: abi.Failed, Err: errNotRun}
			}
		case crash.Record >= 0:
			alone = at + crash.Record
		default:
			alone = at + n/2
		}
	}
	return nil
}

func (k *call) process(ctx context.Context, records []abi.Record, answers []sandbox.Answer, arena *sandbox.Arena) (int, error) {
	g := k.guest
	// Handles belong to an instance, and this may be a new one.
	k.Steps = k.Steps[:0]
	for _, s := range k.steps {
		k.Steps = append(k.Steps, sandbox.Step{Stage: g.configured[s.Stage].Handle, Guard: g.configured[s.Guard].Handle, Negate: s.Negate})
	}
	g.used = true
	return g.instance.Process(ctx, &k.Call, records, answers, arena)
}

// retry asks again about the records that failed for now, until errors.retry.timeout is over.
func (c *Chain) retry(ctx context.Context, k *call) error {
	if c.program.RetryTimeout == 0 {
		return nil
	}
	deadline := time.Now().Add(c.program.RetryTimeout)
	delays := backoff.ExponentialBackOff{InitialInterval: min(300*time.Millisecond, c.program.RetryMaxDelay), Multiplier: 2, MaxInterval: c.program.RetryMaxDelay}
	for {
		var places []int
		var records []abi.Record
		for j := range c.answers {
			if c.answers[j].Verdict == abi.FailedForNow {
				places, records = append(places, j), append(records, c.views[j])
			}
		}
		delay := delays.NextBackOff()
		if c.program.RetryTimeout > 0 {
			delay = min(delay, time.Until(deadline))
		}
		if len(places) == 0 || delay < 0 || c.program.RetryTimeout > 0 && delay == 0 {
			return nil
		}
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return ctx.Err()
		}
		answers := make([]sandbox.Answer, len(records))
		if err := c.cross(ctx, k, records, answers); err != nil {
			return err
		}
		for i, j := range places {
			c.answers[j] = answers[i]
		}
	}
}
