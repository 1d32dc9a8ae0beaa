package pipeline

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/internal/memory"
	"github.com/ferrule-connect/ferrule/host/internal/sandbox"
)

const (
	// recordsPerCrash is how many successful records take one crash off the counter.
	recordsPerCrash = 10
	// A call starts with firstLimit records. It then takes as many as should make an answer of answerBytes,
	// so that a plugin which makes large results from small records needs little memory of its own.
	firstLimit  = 8
	answerBytes = 2 << 20
)

// errNotRun is the failure of the records after one that ends the task. The task stops before it gets to them.
var errNotRun = errors.New("an earlier record failed")

// A crashCounter tells a few bad records from a bad plugin, which would otherwise send a whole topic to the DLQ,
// one slow search at a time. Each crash adds 1, and every [recordsPerCrash] successful records subtract 1.
type crashCounter struct {
	limit   int // 0 for none
	records int // how many successful records it would take to get back to 0
}

func (m *crashCounter) succeeded(records int) { m.records = max(0, m.records-records) }

func (m *crashCounter) crashed() (tooOften bool) {
	m.records += recordsPerCrash
	return m.limit > 0 && m.records > m.limit*recordsPerCrash
}

func isCrash(err error) bool {
	_, ok := errors.AsType[*sandbox.Crash](err)
	return ok
}

// cross gets answers for the first n records. Before each crossing, end says how far it may go, and tooMuch may fail those records.
//
// A crash is a record's fault only when the record causes it alone on a fresh instance. So no record
// is blamed for a slow batch, for what an earlier record left behind, or for a starved process.
func (c *Chain) cross(ctx context.Context, k *call, records []abi.Record, answers []sandbox.Answer, end func(answered int) int, tooMuch func() error) (n int, _ error) {
	suspect := -1 // the index of a record that is to run alone, once there is one
	for n < end(n) {
		to := end(n)
		if err := tooMuch(); err != nil {
			fail(answers[n:to], 0, err)
			return to, nil
		}
		to = min(to, n+k.limit)
		if n < suspect {
			to = min(to, suspect)
		} else if n == suspect {
			to = n + 1
			k.guest.stopIfUsed()
		}
		if err := k.guest.start(ctx); err != nil {
			return 0, err
		}
		fresh := !k.guest.used
		count, err := c.process(ctx, k, records[n:to], answers[n:to])
		if err == nil {
			c.crashes.succeeded(count)
			n += count
			continue
		}

		k.guest.stop()
		crash, crashed := errors.AsType[*sandbox.Crash](err)
		evicted := errors.Is(err, memory.ErrExhausted)
		if !crashed && !evicted {
			return 0, err
		}
		err = fmt.Errorf("plugin %v: %w", k.guest.module, err)
		isToBlame := crashed && count == 1 && fresh
		switch {
		case evicted && fresh || isToBlame && c.stopAtCrash:
			return 0, err
		case c.crashes.crashed():
			return 0, fmt.Errorf("%w; it keeps crashing (plugin.max.crashes), so fix or replace it", err)
		case evicted:
			c.program.Spec.Log.Warn("a plugin's instance is replaced, and loses what it has kept in memory", "reason", err)
		case isToBlame:
			fail(answers[n:n+1], max(crash.Step, 0), err)
			n++
			if c.program.Spec.Policy.StopAtFailure {
				fail(answers[n:], 0, errNotRun)
				return len(records), nil
			}
		case crash.Record >= 0:
			suspect = n + crash.Record
		default:
			suspect = n + count/2
		}
	}
	return n, nil
}

func fail(answers []sandbox.Answer, step int, err error) {
	for i := range answers {
		answers[i] = sandbox.Answer{Verdict: abi.Failed, Step: step, Err: err}
	}
}

// process makes one crossing with the first n of the records.
func (c *Chain) process(ctx context.Context, k *call, records []abi.Record, answers []sandbox.Answer) (n int, err error) {
	g := k.guest
	// Handles belong to an instance, and this may be a new one.
	k.request.Steps = k.request.Steps[:0]
	for _, s := range k.steps {
		k.request.Steps = append(k.request.Steps, sandbox.Step{Stage: g.configured[s.Stage].Handle, Guard: g.configured[s.Guard].Handle, Negate: s.Negate})
	}
	g.used = true
	began, before := time.Now(), k.arena.Size()
	n, err = g.instance.Process(ctx, &k.request, records, answers, &k.arena)
	if c.stats != nil {
		c.stats.Called(g.module.Manifest.Name, time.Since(began), g.instance.MemoryBytes(), isCrash(err) || errors.Is(err, memory.ErrExhausted))
	}
	if err == nil {
		k.limit = max(1, n*answerBytes/max(1, k.arena.Size()-before))
	}
	return n, err
}

// retry asks again about the records whose failure is temporary, until errors.retry.timeout is over.
func (c *Chain) retry(ctx context.Context, k *call, records []abi.Record, answers []sandbox.Answer) error {
	policy := c.program.Spec.Policy
	if policy.RetryTimeout == 0 {
		return nil
	}
	deadline := time.Now().Add(policy.RetryTimeout)
	delays := backoff.ExponentialBackOff{InitialInterval: min(300*time.Millisecond, policy.RetryMaxDelay), Multiplier: 2, MaxInterval: policy.RetryMaxDelay}
	for {
		var places []int
		var again []abi.Record
		for j := range answers {
			if answers[j].Verdict == abi.FailedForNow {
				places = append(places, j)
				again = append(again, records[j])
			}
		}
		delay := delays.NextBackOff()
		if policy.RetryTimeout > 0 {
			delay = min(delay, time.Until(deadline))
		}
		if len(places) == 0 || policy.RetryTimeout > 0 && delay <= 0 {
			return nil
		}
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return ctx.Err()
		}
		newAnswers := make([]sandbox.Answer, len(again))
		if _, err := c.cross(ctx, k, again, newAnswers, func(int) int { return len(again) }, func() error { return nil }); err != nil {
			return err
		}
		for i, j := range places {
			answers[j] = newAnswers[i]
		}
	}
}
