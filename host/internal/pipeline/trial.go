package pipeline

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
)

// ErrHeld says that a processor's program has failed its trial, and that the task must wait for another.
var ErrHeld = errors.New("the plugin has failed its trial")

// A Trial is the first records of a new program, in all of a connector's tasks together.
// A crash that the last good program does not share ends it, and costs no record.
type Trial struct {
	Good *Program
	hold bool
	left atomic.Int64

	ending  sync.Once
	over    chan struct{}
	failure error
}

// NewTrial returns a trial of so many records. With hold, tasks wait after a failure, and do not go back to the good program.
func NewTrial(good *Program, records int64, hold bool) *Trial {
	t := &Trial{Good: good, hold: hold, over: make(chan struct{})}
	t.left.Store(records)
	return t
}

// Over is closed when the trial has a verdict.
func (t *Trial) Over() <-chan struct{} { return t.over }

// Failure waits for the verdict, which is nil if the program has passed.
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

// count ends the trial as passed once it has seen enough records.
func (t *Trial) count(batch []Item) {
	var records int64
	for i := range batch {
		if !batch[i].empty {
			records++
		}
	}
	if t.left.Add(-records) <= 0 {
		t.end(nil)
	}
}

// Wrap returns a processor that runs a chain of the new program on trial. A nil Trial returns the chain itself.
func (t *Trial) Wrap(chain *Chain) Processor {
	if t == nil {
		return chain
	}
	return &onTrial{trial: t, chain: chain}
}

// onTrial runs the new chain until the trial fails, and a chain of the good program after that.
type onTrial struct {
	trial *Trial // nil once its verdict has been acted on
	chain *Chain
}

func (p *onTrial) Restart() { p.chain.Restart() }
func (p *onTrial) Close()   { p.chain.Close() }

func (p *onTrial) Process(ctx context.Context, batch []Item, emit Emit) error {
	for p.trial != nil {
		select {
		case <-p.trial.over:
			if err := p.leave(ctx); err != nil {
				return err
			}
			continue
		default:
		}
		emitted, err := p.try(ctx, batch, emit)
		if !isCrash(err) {
			p.trial.count(batch[:emitted])
			return err
		}
		p.trial.end(err)
		p.chain.Restart() // Another task may have ended the trial first, as passed.
		batch = batch[emitted:]
	}
	return p.chain.Process(ctx, batch, emit)
}

// leave acts on the trial's verdict.
func (p *onTrial) leave(ctx context.Context) error {
	if p.trial.failure != nil {
		if p.trial.hold {
			return ErrHeld
		}
		good, err := p.trial.Good.Start(ctx, p.chain.stats)
		if err != nil {
			return err
		}
		p.chain.Close()
		p.chain = good
	}
	p.trial = nil
	return nil
}

// try returns a crash as its error, unless each record that crashes the new chain crashes the good one too.
func (p *onTrial) try(ctx context.Context, batch []Item, emit Emit) (emitted int, _ error) {
	counting := func(outcomes []Outcome) error {
		emitted += len(outcomes)
		return emit(outcomes)
	}
	p.chain.stopAtCrash = true
	crash := p.chain.Process(ctx, batch, counting)
	p.chain.stopAtCrash = false
	if !isCrash(crash) {
		return emitted, crash
	}

	first := emitted
	excused, err := p.crashesOfGood(ctx, batch[first:])
	if err != nil {
		return emitted, errors.New(err.Error()) // It must not look like a crash of the chain on trial.
	}
	if !slices.Contains(excused, true) {
		return emitted, crash
	}
	p.chain.Restart()
	err = p.chain.Process(ctx, batch[first:], func(outcomes []Outcome) error {
		for i, o := range outcomes {
			if o.crashed() && !excused[emitted-first+i] {
				return o.Failure
			}
		}
		return counting(outcomes)
	})
	return emitted, err
}

// crashesOfGood reports for each item whether it crashes the good program.
func (p *onTrial) crashesOfGood(ctx context.Context, batch []Item) (crashes []bool, _ error) {
	good, err := p.trial.Good.Start(ctx, nil)
	if err != nil {
		return nil, err
	}
	defer good.Close()
	err = good.Process(ctx, batch, func(outcomes []Outcome) error {
		for _, o := range outcomes {
			crashes = append(crashes, o.crashed())
		}
		return nil
	})
	return crashes, err
}

func (o Outcome) crashed() bool { return o.Failure != nil && isCrash(o.Failure) }
