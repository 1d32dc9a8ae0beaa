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

// recordsPerCrash is how many successful records take one crash off the counter.
const recordsPerCrash = 10

// crashLogInterval is the shortest time between two lines in the log about a task's lost instances.
const crashLogInterval = 10 * time.Second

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

// A question is the records that a call is to answer.
type question struct {
	records []abi.Record
	answers []sandbox.Answer
	// inputOf returns the index in the batch of the input that a record stems from.
	inputOf func(record int) int
	// Before each crossing, end says how far it may go, and tooMuch may fail those records.
	end     func(answered int) int
	tooMuch func() error
}

// cross gets answers for the first n records of a question.
//
// A crash is a record's fault only when the record causes it alone on a fresh instance. So no record
// is blamed for a slow batch, for what an earlier record left behind, or for a starved process.
func (c *Chain) cross(ctx context.Context, k *call, q question) (n int, _ error) {
	suspect := -1 // the index of a record that is to run alone, once there is one
	for n < q.end(n) {
		to := q.end(n)
		if err := q.tooMuch(); err != nil {
			fail(q.answers[n:to], 0, err)
			return to, nil
		}
		to = min(to, n+k.pace.limit)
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
		count, err := c.process(ctx, k, q.records[n:to], q.answers[n:to])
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
		if evicted && fresh {
			return 0, err
		}
		var culprit *Item
		if crashed && count == 1 && fresh {
			culprit = &c.batch[q.inputOf(n)]
		}
		if err := c.noteCrash(ctx, k, crash, culprit, err); err != nil {
			return 0, err
		}
		switch {
		case evicted:
		case culprit != nil:
			fail(q.answers[n:n+1], max(crash.Step, 0), err)
			n++
			if c.program.Spec.Policy.StopAtFailure {
				fail(q.answers[n:], 0, errNotRun)
				return len(q.records), nil
			}
		default:
			done := crash.Record
			if done < 0 {
				done = count / 2
			}
			suspect = n + done
			if crash.TimedOut && count > 1 {
				k.pace.timedOut(done)
			}
		}
	}
	return n, nil
}

// noteCrash counts the loss of an instance, and returns an error if the chain cannot go on.
// crash is nil for an eviction, and culprit is nil unless one record has caused the crash.
func (c *Chain) noteCrash(ctx context.Context, k *call, crash *sandbox.Crash, culprit *Item, err error) error {
	tooOften := c.crashes.crashed()
	if culprit != nil || tooOften && crash != nil && !crash.TimedOut {
		if err := c.trial.judge(ctx, c.program, k.steps[max(crash.Step, 0)].Stage, replayOf(ctx, culprit), err); err != nil {
			return err
		}
	}
	if tooOften {
		return fmt.Errorf("%w; it keeps crashing (plugin.max.crashes), so fix or replace it", err)
	}
	// A culprit's crash is reported as its record's error.
	if culprit == nil && c.stats != nil && time.Since(c.crashLoggedAt) >= crashLogInterval {
		c.crashLoggedAt = time.Now()
		spec := c.program.Spec
		spec.Log.Warn("a plugin's instance is replaced, and loses what it has kept in memory; its records run again", "reason", spec.Hide(err.Error()))
	}
	return nil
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
	if k.fields != nil {
		c.prefetchAnswers(k.fields.keys, records)
	}
	began, before := time.Now(), k.arena.Size()
	n, err = g.instance.Process(ctx, &k.request, records, answers, &k.arena)
	took := time.Since(began)
	if c.stats != nil {
		c.stats.Called(g.module.Manifest.Name, took, g.instance.MemoryBytes(), isCrash(err) || errors.Is(err, memory.ErrExhausted))
	}
	if err == nil {
		c.pluginTime += took
		k.pace.answered(n, k.arena.Size()-before, took, c.program.Spec.Policy.CallTimeout)
	}
	return n, err
}

// retry asks again about the records whose failure is temporary, until errors.retry.timeout is over.
func (c *Chain) retry(ctx context.Context, k *call, q question) error {
	policy := c.program.Spec.Policy
	if policy.RetryTimeout == 0 {
		return nil
	}
	q.end = func(int) int { return len(q.records) } // The caller has counted all of them as answered.
	deadline := time.Now().Add(policy.RetryTimeout)
	delays := backoff.ExponentialBackOff{InitialInterval: min(300*time.Millisecond, policy.RetryMaxDelay), Multiplier: 2, MaxInterval: policy.RetryMaxDelay}
	for {
		places := placesOf(q.answers, abi.FailedForNow)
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
		if err := c.askAgain(ctx, k, q, places, c.crossAndLookUp); err != nil {
			return err
		}
	}
}

// askAgain replaces the answers at some places of a question. It leaves those that the question's end no longer reaches.
func (c *Chain) askAgain(ctx context.Context, k *call, q question, places []int, cross func(context.Context, *call, question) (int, error)) error {
	again := question{
		records: make([]abi.Record, len(places)), answers: make([]sandbox.Answer, len(places)),
		inputOf: func(i int) int { return q.inputOf(places[i]) },
		tooMuch: func() error { return nil },
		end: func(answered int) int {
			if answered > 0 && answered < len(places) && q.end(places[answered]) <= places[answered] {
				return answered
			}
			return len(places)
		},
	}
	for i, j := range places {
		again.records[i] = q.records[j]
	}
	n, err := cross(ctx, k, again)
	for i, j := range places[:n] {
		q.answers[j] = again.answers[i]
	}
	return err
}
