package pipeline

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/internal/lookup"
	"github.com/ferrule-connect/ferrule/host/internal/metrics"
	"github.com/ferrule-connect/ferrule/host/internal/sandbox"
)

// A Processor turns a task's records into results. It is not safe for concurrent use.
type Processor interface {
	// Process gives emit one outcome for each item, in order. It calls emit several times when the results of the whole
	// batch would take too much memory. An error is no record's fault, and the task cannot go on. An error from emit is returned.
	Process(ctx context.Context, batch []Item, emit Emit) error
	// Plugin returns the connector's own plugin, which is nil unless the connector is a Wasm module.
	// It returns [ErrHeld] with it if Process would.
	Plugin() (*Plugin, error)
	// Restart replaces the instances that have seen a record. A task calls it before it reads records for a second time.
	Restart()
	// Close frees the instances.
	Close()
}

// Emit takes the next outcomes of a batch. They are valid until it returns.
type Emit func([]Outcome) error

// A Chain is the [Processor] that runs one [Program].
type Chain struct {
	program  *Program
	guests   []*guest
	calls    []*call
	plugin   *Plugin         // nil unless the connector is a Wasm module
	lookups  *lookup.Session // nil unless a stage has a lookup
	codecs   codecs
	crashes  crashCounter
	stats    *metrics.Task // nil outside a task
	idleness *idleness
	// pluginTime is the sum of the crossings that were answered.
	pluginTime time.Duration
	// crashLoggedAt is when the loss of an instance was last logged.
	crashLoggedAt time.Time
	// trial is nil unless a stage is on trial, and isolated is how many were when the calls were planned.
	trial    *Trial
	isolated int
	// afterCall, if set, is shown what each call has made, for a trace.
	afterCall func(k *call, results []Item)

	// These are for the batch in progress.
	batch    []Item
	outcomes []Outcome
	emit     Emit
	emitted  int
}

// A call is a run of steps that one instance takes in one crossing of the sandbox.
type call struct {
	guest   *guest
	steps   []Step
	request sandbox.Call
	// guard is asked first, when the predicate of the only step is in another module or wants another form.
	guard  *call
	negate bool
	pace   pace
	// fields is nil unless the call's stages get the value in the fields form.
	fields *fieldsForm
	// narrowing is nil unless plugin.fields hides a part of the value from the call's stage.
	narrowing *narrowing
	// reached counts the records that the call has been asked about, for a trial.
	reached int64

	// The call has this only while it works on a batch.
	*callMemory
}

// Start makes the instances for one task, whose metrics may be nil. The program must have passed Bind without errors.
func (p *Program) Start(ctx context.Context, stats *metrics.Task) (*Chain, error) {
	return p.start(ctx, stats, (*call).canJoin)
}

func (p *Program) start(ctx context.Context, stats *metrics.Task, join func(last, next *call) bool) (*Chain, error) {
	c := &Chain{program: p, guests: p.guests(), codecs: newCodecs(p.Spec, stats), crashes: crashCounter{limit: p.Spec.Policy.MaxCrashes}, stats: stats}
	c.idleness = newIdleness(idleAfter, c.stopBundled)
	if err := c.startGuests(ctx); err != nil {
		c.Close()
		return nil, err
	}
	p.noteAccess(c.guests)
	c.plugin = c.newPlugin()
	c.lookups = c.openLookups()
	c.plan(join)
	return c, nil
}

func (c *Chain) startGuests(ctx context.Context) error {
	c.idleness.begin()
	defer c.idleness.end()
	for _, g := range c.guests {
		if err := g.start(ctx); err != nil {
			return err
		}
	}
	return nil
}

// plan makes the calls. It puts neighbouring steps in one call where join says so.
func (c *Chain) plan(join func(last, next *call) bool) {
	c.calls = nil
	for _, step := range c.program.Spec.Steps {
		next := c.newCall(step.Stage)
		if step.Guard != nil {
			if guard := c.newCall(step.Guard); join(next, guard) {
				next.steps[0] = step
				next.widen(guard)
			} else {
				next.guard, next.negate = guard, step.Negate
			}
		}
		if n := len(c.calls); n > 0 && join(c.calls[n-1], next) {
			c.calls[n-1].steps = append(c.calls[n-1].steps, next.steps...)
			c.calls[n-1].widen(next)
		} else {
			c.calls = append(c.calls, next)
		}
	}
	c.planFields()
}

func (c *Chain) guestOf(stage *Stage) *guest {
	return c.guests[slices.IndexFunc(c.guests, func(g *guest) bool { return slices.Contains(g.stages, stage) })]
}

func (c *Chain) newCall(stage *Stage) *call {
	g := c.guestOf(stage)
	k := &call{guest: g, steps: []Step{{Stage: stage}}, request: sandbox.Call{Needs: g.configured[stage].Needs}, pace: pace{limit: firstLimit}}
	k.narrowing = newNarrowing(stage, k.request.Needs)
	if len(g.configured[stage].Lookups) > 0 {
		k.request.Lookup = c.lookUp
	}
	if c.stats != nil {
		k.request.Notice = func(step int, text string) { c.notice(k.steps[step].Stage, text) }
		k.request.CountNotice = func(step int) { c.stats.CountNotice(k.steps[step].Stage.String()) }
	}
	return k
}

// notice shows a stage's notice in the task's status, and logs its first. An empty text clears the notice.
func (c *Chain) notice(stage *Stage, text string) {
	if text == "" {
		c.stats.ClearNotice(stage.String())
		return
	}
	first := c.stats.Notice(stage.String(), text)
	if spec := c.program.Spec; first {
		spec.Log.Warn("a stage has raised a notice", "stage", stage.String(), "notice", spec.Hide(text))
	}
}

// formed is the parts that a form applies to.
const formed = abi.PartKey | abi.PartValue

func (k *call) canJoin(other *call) bool {
	// The host makes every other form from what the last stage wrote, so each of those needs its own crossing.
	a, b := k.request.Needs, other.request.Needs
	sameForm := a.Form == abi.FormValue && b.Form == abi.FormValue || a.Reads&formed == 0 || b.Reads&formed == 0
	// A record that waits for a lookup goes through its whole call again. Only the bundled plugins are known not to mind.
	repeatsRecords := (k.request.Lookup != nil || other.request.Lookup != nil) && !k.guest.isBundled()
	standsAlone := k.steps[0].Stage.Role == abi.Decoder || other.isSink() || repeatsRecords
	return !standsAlone && k.guest == other.guest && k.guard == nil && other.guard == nil && sameForm
}

// widen adds what another call needs of a record to what k needs.
func (k *call) widen(other *call) {
	needs := &k.request.Needs
	if needs.Reads&formed == 0 {
		needs.Form = other.request.Needs.Form
	}
	needs.Reads |= other.request.Needs.Reads
	needs.Writes |= other.request.Needs.Writes
	if other.request.Lookup != nil {
		k.request.Lookup = other.request.Lookup
	}
}

// PluginTime returns how long the plugins have worked on records. It leaves out converters, crashes and the start of instances.
func (c *Chain) PluginTime() time.Duration { return c.pluginTime }

// Restart implements [Processor].
func (c *Chain) Restart() {
	c.idleness.begin()
	defer c.idleness.end()
	for _, g := range c.guests {
		g.stopIfUsed()
	}
}

// Close implements [Processor].
func (c *Chain) Close() {
	c.idleness.begin()
	defer c.idleness.stop()
	for _, g := range c.guests {
		g.stop()
	}
	if c.plugin != nil {
		c.plugin.close()
	}
	if c.lookups != nil {
		c.lookups.Close()
	}
	if c.stats != nil {
		for _, stage := range c.program.stages {
			c.stats.ClearNotice(stage.String())
		}
	}
}

// Process implements [Processor].
func (c *Chain) Process(ctx context.Context, batch []Item, emit Emit) error {
	c.idleness.begin()
	defer c.idleness.end()
	if c.trial != nil {
		if err := c.followTrial(); err != nil {
			return err
		}
	}
	if c.lookups != nil {
		if err := c.lookups.BeginBatch(ctx); err != nil {
			return err
		}
	}
	c.batch = batch
	memory := c.borrowMemory(len(batch))
	defer c.returnMemory(memory)
	c.emit = emit
	c.emitted = 0
	for i := range batch {
		item := &batch[i]
		c.outcomes[i].Failure = item.failure
		if !item.empty && item.failure == nil {
			c.outcomes[i].Failure = c.checkSize(c.program.Spec.Origin, "it", item.sizeAsRead())
		}
		if !item.empty && c.outcomes[i].Failure == nil {
			memory.items = append(memory.items, batch[i:i+1]...)
			memory.items[len(memory.items)-1].input = i
		}
	}
	err := c.run(ctx, c.calls, memory.items, len(batch))
	c.batch = nil
	if c.trial != nil && err == nil {
		c.countTrial()
	}
	return err
}

// run takes items through the calls, and emits the outcomes of the inputs before end.
func (c *Chain) run(ctx context.Context, calls []*call, items []Item, end int) error {
	if len(calls) > 0 {
		return c.apply(ctx, calls, items, end)
	}
	for i := range items {
		if err := c.blame(&items[i], c.finish(ctx, &items[i])); err != nil {
			return err
		}
	}
	// Items keep their inputs' order, so the results of one input stand together.
	for i := range items {
		if o := &c.outcomes[items[i].input]; o.Failure == nil {
			o.Results = items[i-len(o.Results) : i+1]
			o.Plugin = c.plugin
		}
	}
	outcomes := c.outcomes[c.emitted:end]
	c.emitted = end
	defer clear(outcomes)
	return c.emit(outcomes)
}

// finish gives a result the form that the connector wants.
func (c *Chain) finish(ctx context.Context, item *Item) error {
	spec := c.program.Spec
	err := c.codecs.decode(ctx, item, spec.Decode)
	if err == nil && spec.Encode {
		err = c.codecs.encodeResult(ctx, item)
	}
	if err != nil {
		return err
	}
	if tooLarge := c.checkSize(Transformation, "its result", item.size()); tooLarge != nil {
		return tooLarge
	}
	return nil
}

func (c *Chain) checkSize(stage, what string, size int) *Failure {
	limit := c.program.Spec.Policy.MaxRecordBytes
	if size <= limit {
		return nil
	}
	return &Failure{Stage: stage, Err: fmt.Errorf("%s has %d bytes, and record.max.bytes is %d", what, size, limit)}
}
