package meter

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
)

// Work is measured in bytes of code.
const (
	workPerUnit = 16
	// leafWork is the most that a function without an entry check may do, apart
	// from its loops, and so what each call counts for.
	leafWork = 128
	// tailWork is how far code may run unchecked after a call returns.
	tailWork = 768
	// bulkWork is the fixed cost of a bulk instruction, which may leave native code.
	bulkWork = 64
)

// wazero allocates for each local, and six bytes can declare four billion.
const (
	maxFunctionLocals = 50_000 // as in browsers
	maxModuleLocals   = 1 << 22
)

func (m *module) code(ctx context.Context, r *reader) []byte {
	n := r.count()
	if int(n) != len(m.funcParams) {
		r.fail("%d bodies for %d functions", n, len(m.funcParams))
		return nil
	}
	bodiesAt := r.pos
	bodies := make([]reader, n)
	for i := range bodies {
		bodies[i] = r.sub()
	}
	rewritten := make([][]byte, n)
	var next atomic.Int64
	var workers sync.WaitGroup
	for range m.workers {
		workers.Go(func() {
			var memory workerMemory
			for i := int(next.Add(1) - 1); i < len(bodies) && ctx.Err() == nil; i = int(next.Add(1) - 1) {
				f := function{m: m, r: &bodies[i], memory: &memory}
				rewritten[i] = f.rewrite(m.refill+uint32(i), m.funcParams[i])
			}
		})
	}
	workers.Wait()
	if err := ctx.Err(); err != nil {
		r.err = err
		return nil
	}

	out := appendU32(make([]byte, 0, 2*(r.end-bodiesAt)), n)
	for i := range bodies {
		if err := bodies[i].finish(); err != nil {
			r.err = fmt.Errorf("function %d: %w", int(m.refill)+i, err)
			return nil
		}
		out = appendBytes(out, rewritten[i])
	}
	return out
}

// A workerMemory is reused from function to function.
type workerMemory struct{ instructions, fixed []instruction }

// label is a block, loop or if, or the function's body.
type label struct {
	depth     int
	loop      bool
	dispatch  *dispatch
	closed    bool
	lacksElse bool
	ways      int   // that lead to its end
	at        int64 // the work up to a loop's start, or to a closed block's end
	tail      int64 // the longest tail of any way to the end
	ifTail    int64 // the tail at an if, where its else begins
}

// function rewrites one body, in one pass.
type function struct {
	m      *module
	r      *reader
	memory *workerMemory
	out    []byte

	labels  []*label       // the open ones, outermost first
	opening *dispatch      // the latest loop's, which collects its blocks
	prev    [2]instruction // the two before this one, in order
	work    int64          // of all the code read so far
	// tail is the most work that any path here has done unchecked since a call
	// returned, or 0 if there is no such path.
	tail int64

	shared sharing
	// searchWork is the most that a jump back does before it gets to its target; see search.
	searchWork int64

	calls        bool
	scratch      uint32 // the index of the first added local, which is an i32
	usesScratch  bool
	usesOperands bool // The added locals are two i32 and two i64, for the operands of remainders.
}

func (f *function) rewrite(index, params uint32) []byte {
	groups := f.r.count()
	start := f.r.pos
	var locals uint64
	startsWithI32 := false
	for range groups {
		count, localType := f.r.u32(), f.r.valueType()
		startsWithI32 = startsWithI32 || locals == 0 && count > 0 && localType == typeI32
		locals += uint64(count)
	}
	if locals > maxFunctionLocals || f.m.locals.Add(locals) > maxModuleLocals {
		f.r.fail("too many locals; the limits are %d in a function and %d in all", maxFunctionLocals, maxModuleLocals)
	}
	declared := f.r.since(start)
	code := f.read()
	if f.r.err != nil {
		return nil
	}
	code = foldComparisons(code)
	hasFrame := false
	if f.m.isGo && params == 1 && startsWithI32 {
		if fixed := fixFrame(code, index, f.memory.fixed[:0]); fixed != nil {
			code, f.memory.fixed, hasFrame = fixed, fixed, true
		}
	}
	f.shared = shareChecks(code, params+uint32(locals), f.m.memorySize, hasFrame)
	shared := f.shared.locals
	f.scratch = params + uint32(locals) + shared
	f.work = int64(f.scratch)
	if hasFrame {
		// The first instruction sets the frame's address.
		f.out = append(f.out, code[0].raw...)
		code = code[1:]
	}
	if !startsWithLoop(code) {
		f.out = append(f.out, f.shared.probe...)
	}

	f.labels = []*label{{}}
	for i := 0; i < len(code) && f.r.err == nil; i++ {
		f.step(code[i:])
		f.prev = [2]instruction{f.prev[1], code[i]}
	}

	body := f.out
	switch {
	case f.usesOperands:
		f.out = append(append(appendU32(nil, groups+2), declared...), byte(shared+2), typeI32, 2, typeI64)
	case f.usesScratch:
		f.out = append(append(appendU32(nil, groups+1), declared...), byte(shared+1), typeI32)
	case shared > 0:
		f.out = append(append(appendU32(nil, groups+1), declared...), byte(shared), typeI32)
	default:
		f.out = append(appendU32(nil, groups), declared...)
	}
	if f.calls || f.work > leafWork {
		f.charge(f.work)
	}
	return append(f.out, body...)
}

// read returns the function's instructions, up to its last end. They are valid until the next function is read.
func (f *function) read() []instruction {
	code := f.memory.instructions[:0]
	for depth := 1; depth > 0 && f.r.err == nil; {
		in := f.r.instruction()
		switch in.op {
		case opBlock, opLoop, opIf:
			depth++
		case opEnd:
			depth--
		}
		code = append(code, in)
	}
	f.memory.instructions = code
	return code
}

// startsWithLoop reports whether the code gets to a loop before it touches the memory, as most of Go's functions do.
func startsWithLoop(code []instruction) bool {
	for _, in := range code {
		if in.op != opBlock {
			return in.op == opLoop
		}
	}
	return false
}

// step emits the first instruction of code, after any check that it needs.
func (f *function) step(code []instruction) {
	in := code[0]
	if f.tail > tailWork {
		f.charge(f.tail)
	}
	work := int64(len(in.raw))
	if in.op == opCall || in.op == opCallIndirect {
		work = leafWork
	}
	f.work += work
	if f.tail > 0 {
		f.tail += work
	}

	isJoin := false
	switch in.op {
	case opBlock, opLoop, opIf:
		f.open(code)
	case opElse:
		l := f.label(0)
		l.tail, f.tail = max(l.tail, f.tail), l.ifTail
		l.lacksElse = false
		f.fallInto(l)
	case opEnd:
		l := f.label(0)
		if l.lacksElse {
			// Without an else, wazero forgets which addresses it has checked.
			f.out = append(f.out, opElse)
			l.ways++
		}
		f.fallInto(l)
		isJoin = l.ways > 1 && l.depth > 0
		l.closed = true
		l.at = f.work
		f.tail = max(f.tail, l.tail, l.ifTail)
		f.labels = f.labels[:l.depth]
	case opBr:
		f.jump(f.label(in.arg))
		return
	case opBrIf:
		f.branch(in.arg)
	case opBrTable:
		if in.entries != nil {
			f.search(in)
			f.tail = 0
			return
		}
		f.branch(in.labels...)
		f.tail = 0
	case opReturn, opUnreachable:
		f.tail = 0
	case opCall, opCallIndirect:
		f.calls = true
		f.tail = max(f.tail, 1)
		if in.op == opCall {
			f.out = f.m.appendFunc(append(f.out, opCall), in.arg)
			return
		}
	case opRefFunc:
		f.out = appendU32(append(f.out, opGlobalGet), f.m.refGlobal(in.arg))
		return
	case opI32RemS, opI32RemU, opI64RemS, opI64RemU:
		if f.m.avoidRemainders {
			f.replaceRemainder(remainders[in.op])
			return
		}
	case opMemoryFill, opMemoryCopy, opMemoryInit:
		f.chargeSize(opI64ShrU, 6) // 64 bytes a unit
	case opMemoryGrow:
		f.chargeSize(opI64Shl, 10) // the same, in pages
	case opTableFill, opTableCopy, opTableInit, opTableGrow:
		f.chargeSize(opI64ShrU, 1) // 2 entries a unit
	}
	f.out = append(f.out, in.raw...)
	if isJoin {
		f.out = append(f.out, f.shared.reminder...)
	}
	if in.op == opLoop {
		// Within a loop, wazero knows nothing of what was checked before it.
		f.out = append(f.out, f.shared.probe...)
		f.work += int64(len(f.shared.probe))
	}
}

// fallInto counts the way to a label's end from the instruction before, if that can go on.
func (f *function) fallInto(l *label) {
	if last := f.prev[1].op; last != opBr && last != opBrTable && last != opReturn && last != opUnreachable {
		l.ways++
	}
}

func (f *function) label(depth uint32) *label {
	if int64(depth) >= int64(len(f.labels)) {
		f.r.fail("label %d does not exist", depth)
		return f.labels[0]
	}
	return f.labels[len(f.labels)-1-int(depth)]
}

func (f *function) open(code []instruction) {
	in := code[0]
	l := &label{depth: len(f.labels), at: f.work}
	f.labels = append(f.labels, l)
	switch d := f.opening; {
	case in.op == opLoop:
		l.loop, l.dispatch = true, peekDispatch(code)
		f.opening = l.dispatch
	case in.op == opIf:
		l.ifTail = f.tail
		l.lacksElse = true
	case d != nil && len(d.blocks) < int(d.size):
		d.blocks = append(d.blocks, l)
	}
}

// jump emits an unconditional branch to l, or past l if it is a dispatch loop.
func (f *function) jump(l *label) {
	switch target := l.dispatch.target(f.prev[0], f.prev[1]); {
	case target == nil:
		f.branch(uint32(len(f.labels) - 1 - l.depth))
	case target.closed:
		f.charge(f.work - target.at + f.searchWork)
	default:
		l = target
		l.ways++
		l.tail = max(l.tail, f.tail)
	}
	f.out = appendU32(append(f.out, opBr), uint32(len(f.labels)-1-l.depth))
	f.tail = 0
}

// branch accounts for an instruction that may go to any of these labels.
func (f *function) branch(depths ...uint32) {
	var back int64
	for _, depth := range depths {
		if l := f.label(depth); l.loop {
			back = max(back, f.work-l.at)
		} else {
			l.tail = max(l.tail, f.tail)
			l.ways++
		}
	}
	if back > 0 {
		f.charge(back)
	}
}
