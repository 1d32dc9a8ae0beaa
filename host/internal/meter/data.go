package meter

import (
	"cmp"
	"slices"
)

// maxGap is the most zeros that are worth writing to save a segment.
const maxGap = 32

// A segment is data for a constant address.
type segment struct {
	at    int64
	head  []byte // its form and address, as they were written
	bytes []byte
}

func (s *segment) end() int64 { return s.at + int64(len(s.bytes)) }

// data joins neighbouring segments. Go's linker splits its data at every short run of zeros, into tens of thousands of
// segments. They cost wazero megabytes of memory, and time whenever an instance starts. A module with a data count
// section is left alone, because its code can refer to segments by index.
func (m *module) data(r *reader) []byte {
	const active, passive, namesMemory = 0, 1, 2
	start := r.pos
	joinable := m.source[sectionDataCount] == nil
	var segments []segment
	for range r.count() {
		head, at := r.pos, int64(-1)
		form := r.u32()
		if form == namesMemory {
			r.u32()
		}
		if form != passive {
			at = constantAddress(m.appendConstExpr(nil, r))
		}
		s := segment{at: at, head: r.since(head)}
		s.bytes = slices.Clip(r.bytes())
		joinable = joinable && form == active && at >= 0
		if joinable {
			segments = append(segments, s)
		}
	}
	if joinable {
		segments, joinable = join(segments)
	}
	if !joinable {
		return r.since(start)
	}
	out := appendU32(nil, uint32(len(segments)))
	for _, s := range segments {
		out = appendBytes(append(out, s.head...), s.bytes)
	}
	return out
}

// join fails if two segments overlap. Otherwise their order does not matter, and gaps can be filled with zeros like new memory.
func join(segments []segment) (joined []segment, ok bool) {
	slices.SortFunc(segments, func(a, b segment) int { return cmp.Compare(a.at, b.at) })
	for _, s := range segments {
		if len(joined) == 0 || s.at-joined[len(joined)-1].end() > maxGap {
			joined = append(joined, s)
			continue
		}
		last := &joined[len(joined)-1]
		if s.at < last.end() {
			return nil, false
		}
		last.bytes = append(append(last.bytes, make([]byte, s.at-last.end())...), s.bytes...)
	}
	return joined, true
}

// constantAddress returns -1 unless expr is one i32.const that is not negative.
func constantAddress(expr []byte) int64 {
	r := reader{wasm: expr, end: len(expr)}
	in := r.instruction()
	if r.err != nil || in.op != opI32Const || in.raw[len(in.raw)-1]&0x40 != 0 || r.byte() != opEnd {
		return -1
	}
	return int64(in.arg)
}
