// Package sample finds a connector's latest records for a preview. They stay in this worker's memory.
package sample

import (
	"slices"
	"sync"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/host/internal/delivery"
)

// The bounds of what is kept of one source.
const (
	MaxRecentInputs = 1000
	MaxRecentBytes  = 4 << 20
)

// Recent holds the latest inputs of a source. The zero value is empty, and it is safe for concurrent use.
type Recent struct {
	mu sync.Mutex
	// ring is made at the first input. It holds count inputs, starting at the index oldest.
	ring          []keptInput
	oldest, count int
	bytes         int
}

// A keptInput leaves out the reader's handle, which would keep a broker's whole message alive.
type keptInput struct {
	raw    []byte
	record *abi.Record
	origin string
}

func (k keptInput) size() int {
	size := len(k.raw) + len(k.origin)
	if r := k.record; r != nil {
		size += len(r.Key.Value) + len(r.Value.Value)
		for _, h := range r.Headers {
			size += len(h.Name) + len(h.Value)
		}
	}
	return size
}

// cloneRecord copies a record, whose values may keep a whole response alive.
func cloneRecord(r *abi.Record) *abi.Record {
	clone := *r
	clone.Key.Value, clone.Value.Value, clone.Headers = slices.Clone(r.Key.Value), slices.Clone(r.Value.Value), slices.Clone(r.Headers)
	for i := range clone.Headers {
		clone.Headers[i].Value = slices.Clone(clone.Headers[i].Value)
	}
	return &clone
}

// Add keeps the inputs of a source's batch, in place of the oldest ones.
// It leaves out an input that could not be read whole, or that is larger than the whole sample may be.
func (r *Recent) Add(batch []delivery.Record) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := max(0, len(batch)-MaxRecentInputs); i < len(batch); i++ {
		in := batch[i].Input
		kept := keptInput{raw: in.Raw, origin: in.Origin}
		if in.Record != nil {
			kept.raw, kept.record = nil, cloneRecord(in.Record)
		}
		if in.Err != nil || in.IsOffsetOnly || kept.size() > MaxRecentBytes {
			continue
		}
		if r.ring == nil {
			r.ring = make([]keptInput, MaxRecentInputs)
		}
		for r.count == MaxRecentInputs || r.bytes+kept.size() > MaxRecentBytes {
			r.dropOldest()
		}
		r.ring[(r.oldest+r.count)%MaxRecentInputs] = kept
		r.count++
		r.bytes += kept.size()
	}
}

func (r *Recent) dropOldest() {
	r.bytes -= r.ring[r.oldest].size()
	r.ring[r.oldest] = keptInput{}
	r.oldest = (r.oldest + 1) % MaxRecentInputs
	r.count--
}

// Latest returns at most limit inputs, oldest first. The caller must not change their bytes.
func (r *Recent) Latest(limit int) (inputs []connector.Input) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := max(0, r.count-limit); i < r.count; i++ {
		kept := r.ring[(r.oldest+i)%MaxRecentInputs]
		inputs = append(inputs, connector.Input{Raw: kept.raw, Record: kept.record, Origin: kept.origin})
	}
	return inputs
}

// Clear drops every input.
func (r *Recent) Clear() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ring = nil
	r.oldest, r.count, r.bytes = 0, 0, 0
}
