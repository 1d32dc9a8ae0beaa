package pipeline

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/ferrule-connect/ferrule/host/connector"
)

// ErrHeld says that a processor may run no more records, and that the task must wait for another.
var ErrHeld = connector.ErrPluginReplaced

// A Trial watches the stages that have changed, in all of a connector's tasks on one worker.
// A crash that an earlier version does not share ends it, and costs no record.
type Trial struct {
	// Counts has an entry for each stage that is on trial.
	Counts map[*Stage]*Count
	// Alternatives are the changes that a crash can be blamed on. Those that undo the least come first.
	Alternatives []Alternative
	// Notify is called when a stage has passed, or there is a verdict. It must not wait.
	Notify func()

	verdict atomic.Pointer[Verdict]
}

// A Count is how many more records must reach a stage before it has passed its trial.
type Count struct{ left atomic.Int64 }

// NewCount returns the count for a trial of so many records.
func NewCount(records int64) *Count {
	c := &Count{}
	c.left.Store(records)
	return c
}

// IsOver reports whether the stage has passed.
func (c *Count) IsOver() bool { return c.left.Load() <= 0 }

// End lets the stage pass now, as when it has passed on another worker.
func (c *Count) End() { c.left.Store(0) }

// An Alternative undoes the changes to some stages.
type Alternative map[*Stage]Choice

// A Verdict is the crash that has ended a trial.
type Verdict struct {
	// Stage is the one that crashed. The fault may be an earlier stage's, which gave it a bad record.
	Stage *Stage
	// Alternative is the index of the first that does not crash, or -1 if the stage has nothing to go back to.
	Alternative int
	Err         error
}

// noVerdict takes the place of the verdict in a trial that is closed.
var noVerdict = &Verdict{}

// Verdict returns nil unless the trial has failed. A nil Trial has no verdict.
func (t *Trial) Verdict() *Verdict {
	if t == nil || t.verdict.Load() == noVerdict {
		return nil
	}
	return t.verdict.Load()
}

// Close makes sure that no verdict follows, which nobody would act on. It reports false if there is one already.
func (t *Trial) Close() bool { return t.verdict.CompareAndSwap(nil, noVerdict) }

func (t *Trial) tries(stage *Stage) bool {
	return t != nil && t.Counts[stage] != nil && !t.Counts[stage].IsOver()
}

// open returns how many stages are still on trial.
func (t *Trial) open() (n int) {
	for stage := range t.Counts {
		if t.tries(stage) {
			n++
		}
	}
	return n
}

// Try puts the chain on trial. Call it before the first batch. A nil trial changes nothing.
func (c *Chain) Try(t *Trial) {
	c.trial = t
	c.isolated = -1
	if c.plugin != nil {
		c.plugin.trial = t
	}
}

// followTrial gives each stage on trial a call of its own, so that the records which reach it can be counted.
// It joins the calls again when the stage has passed, and keeps the instances.
func (c *Chain) followTrial() error {
	if c.trial.Verdict() != nil {
		return ErrHeld
	}
	open := c.trial.open()
	if open == c.isolated {
		return nil
	}
	c.isolated = open
	isTried := func(k *call) bool { return c.trial.tries(k.steps[0].Stage) || c.trial.tries(k.steps[0].Guard) }
	c.plan(func(last, next *call) bool { return last.canJoin(next) && !isTried(last) && !isTried(next) })
	if open == 0 {
		c.trial = nil
	}
	return nil
}

// countTrial counts the records of a finished batch that have reached each stage on trial.
func (c *Chain) countTrial() {
	for _, outer := range c.calls {
		for k := outer; k != nil; k = k.guard {
			reached := k.reached
			k.reached = 0
			// A sink that judges has not been tried until it has seen the responses, so its plugin counts the records.
			if !k.isSink() || !c.plugin.traits.Judges {
				c.trial.count(k.steps[0].Stage, reached)
			}
		}
	}
}

// count takes note of records that have reached a stage, if that is on trial.
func (t *Trial) count(stage *Stage, records int64) {
	if t.tries(stage) && t.Counts[stage].left.Add(-records) <= 0 {
		t.Notify()
	}
}

// A replay gives another chain what has caused a crash, and reports whether that chain gets through it.
type replay func(other *Chain) (survives bool)

// replayOf returns nil if there is no item.
func replayOf(ctx context.Context, item *Item) replay {
	if item == nil {
		return nil
	}
	return func(other *Chain) (survives bool) {
		err := other.Process(ctx, []Item{*item}, func(outcomes []Outcome) error {
			survives = outcomes[0].Failure == nil || !isCrash(outcomes[0].Failure)
			return nil
		})
		return survives && err == nil
	}
}

// judge decides whether a stage's crash ends the trial, and returns [ErrHeld] if it does.
// cause is nil if the stage keeps crashing and no one record or response is to blame.
func (t *Trial) judge(ctx context.Context, program *Program, stage *Stage, cause replay, crash error) error {
	if t == nil {
		return nil
	}
	verdict := &Verdict{Stage: stage, Alternative: -1, Err: crash}
	canGoBack := false
	for _, i := range t.suspects(stage) {
		alternative := t.Alternatives[i]
		_, isOwn := alternative[stage]
		if cause == nil && !isOwn {
			break
		}
		runs, survives := program.survives(ctx, alternative, cause)
		canGoBack = canGoBack || isOwn && runs
		if survives {
			verdict.Alternative = i
			break
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	isRecordsFault := verdict.Alternative < 0 && (canGoBack || !t.tries(stage))
	if isRecordsFault {
		return nil
	}
	t.verdict.CompareAndSwap(nil, verdict)
	if t.Verdict() == nil {
		return nil // The trial has passed meanwhile.
	}
	t.Notify()
	return ErrHeld
}

// suspects returns the indexes of the alternatives whose stages are still on trial. Those of the stage that crashed come first.
func (t *Trial) suspects(crashed *Stage) []int {
	var own, others []int
	for i, alternative := range t.Alternatives {
		isOpen := true
		for stage := range alternative {
			isOpen = isOpen && t.tries(stage)
		}
		_, isOwn := alternative[crashed]
		switch {
		case isOpen && isOwn && len(alternative) == 1:
			own = append(own, i)
		case isOpen:
			others = append(others, i)
		}
	}
	return slices.Concat(own, others)
}

// survives reports whether the program can run with an alternative, and whether it then gets through the cause of a crash.
func (p *Program) survives(ctx context.Context, alternative Alternative, cause replay) (runs, survives bool) {
	program, problems := p.With(alternative)
	if problems.Err() != nil {
		return false, false
	}
	chain, err := program.Start(ctx, nil)
	if err != nil {
		return false, false
	}
	defer chain.Close()
	return true, cause == nil || cause(chain)
}
