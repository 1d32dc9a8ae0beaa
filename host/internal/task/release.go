package task

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ferrule-connect/ferrule/host/internal/pipeline"
	"github.com/ferrule-connect/ferrule/host/internal/sandbox"
)

// A release is a chain, with its trial while it has one.
type release struct {
	chain *pipeline.Chain
	trial *Trial
}

// A Trial is the first records of a new program, in all of a connector's tasks together.
// A crash that the last good program does not share ends it, and costs no record.
type Trial struct {
	Good *pipeline.Program
	hold bool
	left atomic.Int64

	ending  sync.Once
	over    chan struct{}
	failure error
}

// NewTrial returns a trial of so many records. With hold, tasks wait after a failure, and do not go back to good.
func NewTrial(good *pipeline.Program, records int64, hold bool) *Trial {
	t := &Trial{Good: good, hold: hold, over: make(chan struct{})}
	t.left.Store(records)
	return t
}

// Over is closed when the trial has a verdict.
func (t *Trial) Over() <-chan struct{} { return t.over }

// Failure is the verdict: nil if the program has passed.
func (t *Trial) Failure() error {
	<-t.over
	return t.failure
}

func (t *Trial) end(failure error) {
	t.ending.Do(func() {
		t.failure = failure
		close(t.over)
	})
}

// Swap hands the task a chain, which takes over before its next batch; trial may be nil.
// With no chain, it only frees one that the task has not taken. One goroutine calls it.
func (t *Task) Swap(chain *pipeline.Chain, trial *Trial) {
	select {
	case unused := <-t.next:
		unused.chain.Close()
	default:
	}
	if chain != nil {
		t.next <- release{chain, trial}
	}
}

func (t *Task) take(next release) {
	if t.chain != nil {
		t.chain.Close()
	}
	t.release = next
	t.chain.ReportTo(t.stats)
}

// process takes a batch through the pipeline, and counts what it drops.
func (t *Task) process(ctx context.Context, batch []pipeline.Item) ([]pipeline.Outcome, error) {
	outcomes, err := t.runNewest(ctx, batch)
	var dropped int64
	for i := range outcomes {
		if o := &outcomes[i]; o.Failure == nil && len(o.Results) == 0 {
			dropped++
		}
	}
	t.stats.Dropped.Add(dropped)
	return outcomes, err
}

// runNewest runs a batch through the newest chain that may serve. All of the batch is handled by that one.
func (t *Task) runNewest(ctx context.Context, batch []pipeline.Item) ([]pipeline.Outcome, error) {
	for {
		select {
		case next := <-t.next:
			t.take(next)
		default:
		}
		if t.trial == nil {
			return t.chain.Run(ctx, batch)
		}
		select {
		case <-t.trial.over:
			if err := t.leaveTrial(ctx); err != nil {
				return nil, err
			}
			continue
		default:
		}

		outcomes, err := t.runOnTrial(ctx, batch)
		if isCrash(err) {
			t.trial.end(err)
			continue
		}
		if err == nil && t.trial.left.Add(-int64(len(batch))) <= 0 {
			t.trial.end(nil)
		}
		return outcomes, err
	}
}

func (t *Task) leaveTrial(ctx context.Context) error {
	switch {
	case t.trial.failure == nil:
		t.trial = nil
	case t.trial.hold:
		select {
		case next := <-t.next:
			t.take(next)
		case <-ctx.Done():
			return ctx.Err()
		}
	default:
		good, err := t.trial.Good.Start(ctx)
		if err != nil {
			return err
		}
		t.take(release{chain: good})
	}
	return nil
}

// runOnTrial returns a crash as its error, unless each record that crashes the new chain crashes the good one too.
func (t *Task) runOnTrial(ctx context.Context, batch []pipeline.Item) ([]pipeline.Outcome, error) {
	outcomes, crash := t.chain.RunWarily(ctx, batch)
	if !isCrash(crash) {
		return outcomes, crash
	}
	good, err := t.trial.Good.Start(ctx)
	if err != nil {
		return nil, errors.New(err.Error()) // It is no crash of the chain on trial.
	}
	defer good.Close()
	before, err := good.Run(ctx, batch)
	if err != nil {
		return nil, errors.New(err.Error())
	}
	crashes := func(o pipeline.Outcome) bool { return o.Failure != nil && isCrash(o.Failure) }
	if !slices.ContainsFunc(before, crashes) {
		return nil, crash
	}

	if outcomes, err = t.chain.Run(ctx, batch); err != nil {
		return nil, err
	}
	for i, o := range outcomes {
		if crashes(o) && !crashes(before[i]) {
			return nil, o.Failure
		}
	}
	return outcomes, nil
}

func isCrash(err error) bool {
	_, ok := errors.AsType[*sandbox.Crash](err)
	return ok
}
