package pipeline

import (
	"sync"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/internal/sandbox"
	"github.com/ferrule-connect/ferrule/host/internal/slots"
)

// A chain borrows the memory for a batch, and gives it back with nothing in it that refers to the records. So a worker
// needs that memory for as many batches as run at once, and not for each task, and an idle task keeps no fetch alive.

// A batchMemory is what a chain needs for one batch.
type batchMemory struct {
	items     []Item
	outcomes  []Outcome
	converted converted
}

var spareBatchMemory = sync.Pool{New: func() any { return &batchMemory{converted: converted{bytes: abi.Builder{}}} }}

func (c *Chain) borrowMemory(inputs int) *batchMemory {
	m := spareBatchMemory.Get().(*batchMemory)
	m.outcomes = append(m.outcomes[:0], make([]Outcome, inputs)...)
	c.outcomes, c.codecs.converted = m.outcomes, m.converted
	return m
}

func (c *Chain) returnMemory(m *batchMemory) {
	c.codecs.reset()
	clear(m.items)
	clear(m.outcomes)
	m.items, m.converted = m.items[:0], c.codecs.converted
	c.outcomes, c.codecs.converted = nil, converted{}
	spareBatchMemory.Put(m)
}

// A callMemory is what a call needs for one batch.
type callMemory struct {
	chosen  []int        // the items that the call is asked about
	views   []abi.Record // those items as the guest sees them
	answers []sandbox.Answer
	arena   sandbox.Arena
	results []Item // when a record has been split

	// These are for the fields form. originals has an entry for each view.
	opener    slots.Opener
	originals []original
}

var spareCallMemory = sync.Pool{New: func() any { return &callMemory{} }}

func (k *call) borrowMemory() {
	k.callMemory = spareCallMemory.Get().(*callMemory)
	if k.guard != nil {
		k.guard.borrowMemory()
	}
}

func (k *call) returnMemory() {
	m := k.callMemory
	clear(m.views)
	clear(m.answers)
	clear(m.results)
	clear(m.originals)
	m.results, m.originals = m.results[:0], m.originals[:0]
	m.arena.Reset()
	if cap(m.opener.Out) > maxKept {
		m.opener = slots.Opener{}
	}
	m.opener.Undo(slots.Mark{})
	k.callMemory = nil
	spareCallMemory.Put(m)

	if k.fields != nil {
		k.fields.editor.Forget()
	}
	if k.narrowing != nil {
		k.narrowing.forget()
	}
	if k.guard != nil {
		k.guard.returnMemory()
	}
}
