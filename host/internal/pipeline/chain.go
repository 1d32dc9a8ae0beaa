package pipeline

import (
	"context"
	"fmt"
	"slices"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/internal/convert"
	"github.com/ferrule-connect/ferrule/host/internal/metrics"
	"github.com/ferrule-connect/ferrule/host/internal/sandbox"
)

// Stage names, as Connect's dead letter headers give them.
const (
	KeyConverter    = "KEY_CONVERTER"
	ValueConverter  = "VALUE_CONVERTER"
	HeaderConverter = "HEADER_CONVERTER"
	Transformation  = "TRANSFORMATION"
	TaskPut         = "TASK_PUT"
	TaskPoll        = "TASK_POLL"
	KafkaConsume    = "KAFKA_CONSUME"
	KafkaProduce    = "KAFKA_PRODUCE"
)

// A Failure is why one record goes no further.
type Failure struct {
	Stage string // as Connect names it
	Class string // the converter, transform or connector
	Err   error
	// Declared says that a decoder has refused the record, and has not crashed on it.
	Declared bool
}

func (f *Failure) Error() string { return f.Err.Error() }
func (f *Failure) Unwrap() error { return f.Err }

// An Outcome is what became of one record: it has results, or failed, or was dropped.
type Outcome struct {
	Results   []Item
	Failure   *Failure
	DroppedBy string // the alias of a transform that dropped it, or one of its results
	// ID is the decoder's IDHeader, and Decoded the value that it made, whatever the transforms did to them.
	ID, Decoded []byte
}

// A Chain runs a Program for one task. It is not safe for concurrent use.
type Chain struct {
	program   *Program
	guests    []*guest
	calls     []*call
	crashes   crashMeter
	wary      bool          // a crash ends the batch
	stats     *metrics.Task // nil outside a task
	afterCall func()        // for a trace
	codecs

	// What follows is reused from batch to batch.
	outcomes    []Outcome
	items, next []Item
	chosen      []int // the items that are in the call at hand
	views       []abi.Record
	answers     []sandbox.Answer
	arena       sandbox.Arena
}

// A call is a run of steps that one instance takes in one crossing.
type call struct {
	guest *guest
	steps []Step
	sandbox.Call
	// guard is asked first, when the predicate of the only step is in another module or wants another form.
	guard  *call
	negate bool
}

// Start makes the instances for one task. The program must have passed Bind without errors.
func (p *Program) Start(ctx context.Context) (*Chain, error) { return p.start(ctx, (*call).canJoin) }

// start puts neighbouring steps in one call where join says so.
func (p *Program) start(ctx context.Context, join func(last, next *call) bool) (*Chain, error) {
	c := &Chain{program: p, guests: p.guests(), crashes: crashMeter{limit: p.MaxCrashes}, codecs: newCodecs(p.Spec)}
	for _, g := range c.guests {
		if err := g.start(ctx); err != nil {
			c.Close()
			return nil, err
		}
	}
	for _, step := range p.Steps {
		next := c.newCall(step.Stage)
		if step.Guard != nil {
			if guard := c.newCall(step.Guard); join(next, guard) {
				next.steps[0] = step
				next.widen(guard.Needs)
			} else {
				next.guard, next.negate = guard, step.Negate
			}
		}
		if n := len(c.calls); n > 0 && join(c.calls[n-1], next) {
			c.calls[n-1].steps = append(c.calls[n-1].steps, next.steps...)
			c.calls[n-1].widen(next.Needs)
		} else {
			c.calls = append(c.calls, next)
		}
	}
	return c, nil
}

func (c *Chain) newCall(stage *Stage) *call {
	g := c.guests[slices.IndexFunc(c.guests, func(g *guest) bool { return slices.Contains(g.stages, stage) })]
	return &call{guest: g, steps: []Step{{Stage: stage}}, Call: sandbox.Call{Needs: g.configured[stage].Needs}}
}

// formed is the parts that a form applies to.
const formed = abi.PartKey | abi.PartValue

func (k *call) canJoin(other *call) bool {
	// The other forms are made by the host from what the last stage wrote, so they need a crossing each.
	sameForm := k.Form == abi.FormValue && other.Form == abi.FormValue || k.Reads&formed == 0 || other.Reads&formed == 0
	return k.steps[0].Role != abi.Decoder && k.guest == other.guest && k.guard == nil && other.guard == nil && sameForm
}

func (k *call) widen(needs sandbox.Needs) {
	if k.Reads&formed == 0 {
		k.Form = needs.Form
	}
	k.Reads |= needs.Reads
	k.Writes |= needs.Writes
}

// ReportTo has the chain count its calls and outages as a task's.
func (c *Chain) ReportTo(stats *metrics.Task) {
	c.stats = stats
	for _, k := range []*codec{&c.in.key, &c.in.value, &c.in.header, &c.out.key, &c.out.value, &c.out.header} {
		k.outage = stats.Outages.For(convert.Setting(k.part))
	}
}

// Close frees the instances.
func (c *Chain) Close() {
	for _, g := range c.guests {
		g.stop()
	}
}

// RunWarily is Run, except that the first crash is its error, which wraps a [sandbox.Crash].
func (c *Chain) RunWarily(ctx context.Context, batch []Item) ([]Outcome, error) {
	c.wary = true
	defer func() { c.wary = false }()
	return c.Run(ctx, batch)
}

// Run returns one outcome for each item, valid until the next call. An error is
// no record's fault: the task cannot go on, and nothing of the batch counts.
func (c *Chain) Run(ctx context.Context, batch []Item) ([]Outcome, error) {
	c.arena.Reset()
	c.reset()
	c.outcomes = append(c.outcomes[:0], make([]Outcome, len(batch))...)
	c.items = c.items[:0]
	for i := range batch {
		if size := batch[i].size(); size > c.program.MaxRecordBytes {
			c.outcomes[i].Failure = &Failure{Stage: c.program.Origin, Err: fmt.Errorf("it has %d bytes, and record.max.bytes is %d", size, c.program.MaxRecordBytes)}
			continue
		}
		c.items = append(c.items, batch[i])
		c.items[len(c.items)-1].input = i
	}

	for _, k := range c.calls {
		if err := c.apply(ctx, k); err != nil {
			return nil, err
		}
		if k.steps[0].Role == abi.Decoder && c.program.IDHeader != "" {
			c.noteIDs()
		}
		if c.afterCall != nil {
			c.afterCall()
		}
	}
	for i := range c.items {
		err := c.decode(ctx, &c.items[i], c.program.Decode)
		if err == nil && c.program.Encode {
			err = c.finish(ctx, &c.items[i])
		}
		if err = c.blame(&c.items[i], err); err != nil {
			return nil, err
		}
	}

	// Items keep their inputs' order, so the results of one input stand together.
	for i := range c.items {
		if o := &c.outcomes[c.items[i].input]; o.Failure == nil {
			o.Results = c.items[i-len(o.Results) : i+1]
		}
	}
	return c.outcomes, nil
}

func (c *Chain) noteIDs() {
	for i := range c.items {
		item := &c.items[i]
		if j := slices.IndexFunc(item.Headers, func(h abi.Header) bool { return h.Name == c.program.IDHeader }); j >= 0 && c.outcomes[item.input].ID == nil {
			c.outcomes[item.input].ID, c.outcomes[item.input].Decoded = item.Headers[j].Bytes(), item.Value.Value
		}
	}
}
