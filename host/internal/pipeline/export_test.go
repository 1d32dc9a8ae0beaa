package pipeline

import (
	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/internal/convert"
	"github.com/ferrule-connect/ferrule/host/internal/slots"
)

// A Way is how a value gets to the stages that name their fields.
type Way string

const (
	SlotsFromBytes  Way = "slots from bytes" // This is the default.
	SlotsFromValues Way = "slots from values"
	Whole           Way = "the whole value"
)

// Replan has the chain go that way, with its stages joined as usual or with a call for each.
func (c *Chain) Replan(way Way, isJoined bool) {
	c.plan(func(last, next *call) bool { return isJoined && last.canJoin(next) })
	for _, outer := range c.calls {
		for k := outer; k != nil; k = k.guard {
			if way == Whole {
				k.fields = nil
			} else if way == SlotsFromValues && k.fields != nil {
				k.fields.opensBytes = false
			}
		}
	}
}

// SpliceCounts says how often a converter has opened bytes, and how often it has spliced edits into them.
type SpliceCounts struct{ Opened, Spliced int }

// CountSplices has the chain add to counts from now on.
func (c *Chain) CountSplices(counts *SpliceCounts) {
	c.codecs.splicer = countingSplicer{c.codecs.splicer, counts}
}

type countingSplicer struct {
	inner  convert.Splicer
	counts *SpliceCounts
}

func (s countingSplicer) HasSchemas() bool { return s.inner.HasSchemas() }

func (s countingSplicer) Open(o *slots.Opener, table *slots.Table, from convert.Origin, p []byte) (*abi.Schema, bool) {
	schema, ok := s.inner.Open(o, table, from, p)
	if ok {
		s.counts.Opened++
	}
	return schema, ok
}

func (s countingSplicer) Splice(dst []byte, e *slots.Editor, from, to *abi.Schema, exact bool) ([]byte, bool) {
	dst, ok := s.inner.Splice(dst, e, from, to, exact)
	if ok {
		s.counts.Spliced++
	}
	return dst, ok
}

// BecomeIdle does what the chain does when it has had no batch for a long time.
func (c *Chain) BecomeIdle() { c.stopBundled() }
