package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/internal/sandbox"
)

// apply takes c.items through one call.
func (c *Chain) apply(ctx context.Context, k *call) error {
	c.chosen = c.chosen[:0]
	for i := range c.items {
		c.chosen = append(c.chosen, i)
	}
	if k.guard != nil {
		if err := c.ask(ctx, k.guard); err != nil {
			return err
		}
		passed := c.chosen[:0]
		for j, i := range c.chosen {
			if holds := c.answers[j].Verdict != abi.Dropped; holds != k.negate {
				passed = append(passed, i)
			}
		}
		c.chosen = passed
	}
	if err := c.ask(ctx, k); err != nil {
		return err
	}

	c.next = c.next[:0]
	chosen, answers := c.chosen, c.answers
	for i := range c.items {
		item, answer := &c.items[i], &unchanged
		if len(chosen) > 0 && chosen[0] == i {
			answer, chosen, answers = &answers[0], chosen[1:], answers[1:]
		}
		outcome := &c.outcomes[item.input]
		switch {
		case outcome.Failure != nil:
		case answer.Verdict == abi.Unchanged:
			c.next = append(c.next, *item)
		case answer.Verdict == abi.Dropped:
			outcome.DroppedBy = k.steps[answer.Step].Alias
		default:
			for r := range answer.Results {
				c.next = append(c.next, *item)
				if err := c.take(&c.next[len(c.next)-1], &answer.Results[r], k.Form); err != nil {
					outcome.Failure = c.failure(k.steps[len(k.steps)-1].Stage, err)
				}
			}
		}
	}
	c.items, c.next = c.next, c.items
	return nil
}

var unchanged = sandbox.Answer{Verdict: abi.Unchanged}

// ask fills c.answers with the guest's answers for c.chosen. It leaves out of
// c.chosen the items that failed before the call, and notes those that fail in it.
func (c *Chain) ask(ctx context.Context, k *call) error {
	c.views = slices.Grow(c.views[:0], len(c.chosen))
	asked := c.chosen[:0]
	for _, i := range c.chosen {
		item := &c.items[i]
		if c.outcomes[item.input].Failure != nil {
			continue
		}
		view := &c.views[:len(asked)+1][len(asked)]
		if err := c.show(ctx, item, k, view); err == nil {
			asked = append(asked, i)
		} else if err := c.blame(item, err); err != nil {
			return err
		}
	}
	c.chosen, c.views = asked, c.views[:len(asked)]
	c.answers = slices.Grow(c.answers[:0], len(asked))[:len(asked)]

	if err := c.cross(ctx, k, c.views, c.answers); err != nil {
		return err
	}
	if err := c.retry(ctx, k); err != nil {
		return err
	}
	for j := range c.answers {
		if a, outcome := &c.answers[j], &c.outcomes[c.items[c.chosen[j]].input]; a.Err != nil && outcome.Failure == nil {
			outcome.Failure = c.failure(k.steps[a.Step].Stage, a.Err)
		}
	}
	return nil
}

// show fills view with the parts of item that the call reads, in its form.
func (c *Chain) show(ctx context.Context, item *Item, k *call, view *abi.Record) error {
	decode := k.Reads
	if k.Form == abi.FormBytes {
		decode &^= formed
		if err := c.encode(ctx, &c.in, item, k.Reads&formed); err != nil {
			return err
		}
	}
	if err := c.decode(ctx, item, decode); err != nil {
		return err
	}
	*view = item.Record
	if k.Form == abi.FormValue {
		return nil
	}
	var keyErr, valueErr error
	if k.Reads&abi.PartKey != 0 {
		view.Key, keyErr = c.toForm(k.Form, "key", item.Key, item.Wire.Key)
	}
	if k.Reads&abi.PartValue != 0 {
		view.Value, valueErr = c.toForm(k.Form, "value", item.Value, item.Wire.Value)
	}
	if err := errors.Join(keyErr, valueErr); err != nil {
		return c.failure(k.steps[0].Stage, err)
	}
	return nil
}

// blame notes err as item's failure if it is one, and else returns it.
func (c *Chain) blame(item *Item, err error) error {
	if err == nil {
		return nil
	}
	failure, ok := errors.AsType[*Failure](err)
	if !ok {
		return err
	}
	if outcome := &c.outcomes[item.input]; outcome.Failure == nil {
		outcome.Failure = failure
	}
	return nil
}

func (c *Chain) failure(stage *Stage, err error) *Failure {
	class := c.program.bound[stage].Types[0]
	// In Connect, mapping and decoding are part of the connector's own work.
	switch stage.Role {
	case abi.Mapper:
		return &Failure{Stage: TaskPut, Class: class, Err: err}
	case abi.Decoder:
		_, crashed := errors.AsType[*sandbox.Crash](err)
		return &Failure{Stage: TaskPoll, Class: class, Err: err, Declared: !crashed && !errors.Is(err, errNotRun)}
	default:
		return &Failure{Stage: Transformation, Class: class, Err: fmt.Errorf("%v: %w", stage, err)}
	}
}
