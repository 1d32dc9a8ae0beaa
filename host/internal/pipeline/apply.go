package pipeline

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/internal/sandbox"
)

// apply takes items through the first of the calls, and its results through the rest.
//
// Whenever the results fill the call's share of memory, they go on ahead and are emitted before the
// guest is asked about more items. So memory stays bounded, and no instance sees a record twice.
func (c *Chain) apply(ctx context.Context, calls []*call, items []Item, end int) error {
	k := calls[0]
	k.borrowMemory()
	defer k.returnMemory()
	if err := c.choose(ctx, k, items); err != nil {
		return err
	}
	shown := c.codecs.mark()
	for from, firstItem := 0, 0; ; {
		to, err := c.ask(ctx, k, items, from, c.program.Spec.MaxResultBytes())
		if err != nil {
			return err
		}
		endItem, endInput := len(items), end
		if to < len(k.chosen) {
			endInput = items[k.chosen[to]].input
			endItem = firstItem + slices.IndexFunc(items[firstItem:], func(item Item) bool { return item.input >= endInput })
		}
		results := c.collect(ctx, k, items[:endItem], firstItem, from, to)
		if err := c.run(ctx, calls[1:], results, endInput); err != nil || to == len(k.chosen) {
			return err
		}
		c.codecs.release(shown)
		clear(k.answers[from:to])
		from, firstItem = to, endItem
	}
}

// choose sets k.chosen to the items that have not failed and that k's guard lets through, and k.views to what k is to see of them.
func (c *Chain) choose(ctx context.Context, k *call, items []Item) error {
	k.chosen = k.chosen[:0]
	if k.guard == nil {
		for i := range items {
			k.chosen = append(k.chosen, i)
		}
	} else {
		if err := c.choose(ctx, k.guard, items); err != nil {
			return err
		}
		if _, err := c.ask(ctx, k.guard, items, 0, math.MaxInt); err != nil {
			return err
		}
		for j, i := range k.guard.chosen {
			if holds := k.guard.answers[j].Verdict != abi.Dropped; holds != k.negate {
				k.chosen = append(k.chosen, i)
			}
		}
	}

	k.views = slices.Grow(k.views[:0], len(k.chosen))[:len(k.chosen)]
	if k.fields != nil {
		k.originals = slices.Grow(k.originals[:0], len(k.chosen))[:len(k.chosen)]
	}
	show := (*Chain).show
	if k.narrowing != nil {
		show = (*Chain).showNarrowed
	}
	shown := 0
	for _, i := range k.chosen {
		if c.outcomes[items[i].input].Failure != nil {
			continue
		}
		if err := show(c, ctx, &items[i], k, shown); err == nil {
			k.chosen[shown] = i
			shown++
		} else if err := c.blame(&items[i], err); err != nil {
			return err
		}
	}
	k.chosen, k.views = k.chosen[:shown], k.views[:shown]
	k.answers = slices.Grow(k.answers[:0], shown)[:shown]
	if k.isSink() && k.request.Needs.Reads&abi.PartHeaders != 0 {
		c.showOrigins(k, items)
	}
	return nil
}

// ask gets the guest's answers for k.chosen[from:to], and notes the failures among them.
// It stops at the end of the first input with which the answers have more than maxBytes.
func (c *Chain) ask(ctx context.Context, k *call, items []Item, from, maxBytes int) (to int, err error) {
	k.arena.Reset()
	inputOf := func(j int) int { return items[k.chosen[j]].input }
	maxForOne := max(minResultsOfOne, 4*c.program.Spec.Policy.MaxRecordBytes)
	// end says how far the next crossing may go, once so many records are answered.
	end := func(answered int) int {
		to := from + answered
		if answered == 0 || k.arena.Size() <= maxBytes {
			return len(k.chosen) - from
		}
		for to < len(k.chosen) && inputOf(to) == inputOf(to-1) {
			to++
		}
		return to - from
	}
	tooMuch := func() error {
		if k.arena.Size()-maxForOne <= maxBytes {
			return nil
		}
		return fmt.Errorf("the results of this one record have more than %d bytes; split it before this stage, or raise record.max.bytes", maxForOne)
	}
	q := question{records: k.views[from:], answers: k.answers[from:], inputOf: func(j int) int { return inputOf(from + j) }, end: end, tooMuch: tooMuch}
	n, err := c.crossAndLookUp(ctx, k, q)
	if err != nil {
		return 0, err
	}
	to = from + n
	k.reached += int64(n)
	q.records, q.answers = q.records[:n], q.answers[:n]
	if err := c.retry(ctx, k, q); err != nil {
		return 0, err
	}
	if k.isSink() {
		requireRequests(q.answers)
	}
	for j := from; j < to; j++ {
		if a, outcome := &k.answers[j], &c.outcomes[inputOf(j)]; a.Err != nil && outcome.Failure == nil {
			outcome.Failure = c.failure(k.steps[a.Step].Stage, a.Err)
		}
	}
	return to, nil
}

// minResultsOfOne is the least that the results of one record may take together.
const minResultsOfOne = 64 << 20

var unchanged = sandbox.Answer{Verdict: abi.Unchanged}

// collect returns what has become of the items from firstItem on, whose answers are those from firstAnswer up to endAnswer.
// Unless a record has been split, the results take the place of the items, which saves copying them.
func (c *Chain) collect(ctx context.Context, k *call, items []Item, firstItem, firstAnswer, endAnswer int) []Item {
	isSplit := false
	for j := firstAnswer; j < endAnswer; j++ {
		isSplit = isSplit || len(k.answers[j].Results) > 1
	}
	results := items[firstItem:firstItem]
	if isSplit {
		clear(k.results)
		results = k.results[:0]
	}
	keep := func(item *Item) *Item {
		results = slices.Grow(results, 1)[:len(results)+1]
		result := &results[len(results)-1]
		if result != item {
			*result = *item
		}
		return result
	}

	take := (*codecs).take
	if k.narrowing != nil {
		take = (*codecs).takeNarrowed
	}
	next := firstAnswer
	for i := firstItem; i < len(items); i++ {
		item, answer := &items[i], &unchanged
		if next < len(k.chosen) && k.chosen[next] == i {
			answer = &k.answers[next]
			next++
		}
		outcome := &c.outcomes[item.input]
		switch {
		case outcome.Failure != nil:
		case answer.Verdict == abi.Unchanged:
			keep(item)
		case answer.Verdict == abi.Dropped:
			outcome.DroppedBy = k.steps[answer.Step].Stage.Alias
		default:
			for r := range answer.Results {
				if err := take(&c.codecs, ctx, keep(item), &answer.Results[r], k, next-1); err != nil {
					outcome.Failure = c.failure(k.steps[len(k.steps)-1].Stage, err)
				}
			}
		}
	}
	if isSplit {
		k.results = results
	}
	if k.steps[0].Stage.Role == abi.Decoder && c.program.Spec.IDHeader != "" {
		c.noteIDs(results)
	}
	if c.afterCall != nil {
		c.afterCall(k, results)
	}
	return results
}

func (c *Chain) noteIDs(decoded []Item) {
	for i := range decoded {
		item, outcome := &decoded[i], &c.outcomes[decoded[i].input]
		j := slices.IndexFunc(item.Headers, func(h abi.Header) bool { return h.Name == c.program.Spec.IDHeader })
		if j >= 0 && outcome.ID == nil {
			outcome.ID, outcome.Decoded = item.Headers[j].Bytes(), item.Value.Value
		}
	}
}

// show fills the call's view of that index with the parts of item that it reads, in its form.
func (c *Chain) show(ctx context.Context, item *Item, k *call, index int) error {
	form, parts := k.request.Needs.Form, k.request.Needs.Reads
	var open abi.Data
	var isOpen bool
	if k.fields != nil {
		open, isOpen = c.codecs.openBytes(k, item, index)
	}
	if isOpen {
		parts &^= abi.PartValue
	}

	decode := parts
	if form == abi.FormBytes {
		decode &^= formed
		if err := c.codecs.encodeForStage(ctx, item, parts&formed); err != nil {
			return err
		}
	}
	if err := c.codecs.decode(ctx, item, decode); err != nil {
		return err
	}
	view := &k.views[index]
	*view = item.Record
	if form != abi.FormValue {
		if err := c.codecs.showInForm(form, parts, item, view); err != nil {
			return c.failure(k.steps[0].Stage, err)
		}
	}

	if isOpen {
		view.Value = open
	} else if k.fields != nil {
		view.Value = k.openValue(view.Value, &k.originals[index])
	}
	return nil
}

// blame notes err as item's failure if it is a [Failure]. It returns any other error.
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
	class := c.program.bound[stage].choice.Plugin.Types[0]
	// In Connect, mapping and decoding are part of the connector's own work.
	switch stage.Role {
	case abi.Mapper, abi.Sink:
		return &Failure{Stage: TaskPut, Class: class, Err: err}
	case abi.Decoder:
		return &Failure{Stage: TaskPoll, Class: class, Err: err, Declared: !isCrash(err)}
	default:
		return &Failure{Stage: Transformation, Class: class, Err: fmt.Errorf("%v: %w", stage, err)}
	}
}
