package meter

import (
	"math"
	"slices"
)

// A function of Go's keeps its stack pointer in a local, moves it round each call, and reads it back from a global
// afterwards. To wazero that is a new address each time, so it checks the bounds again in almost every block.
// This file gives the function one address for its whole frame, which is checked once:
//
//  1. The local is set on entry, and never again. Each use of it adds how far the stack pointer has moved by then.
//  2. After each call, the global is compared with what it should be. It differs only if the goroutine's stack has moved.
//  3. The function then calls itself, to go on after that call. That is how Go resumes a goroutine.
//
// A function that does anything else with its stack pointer is left as it is. The rewrite is for speed alone:
// the sandbox does not rest on it, and where one of Go's conventions does not hold, the guest traps.

// These are fixed by Go's calling convention.
const (
	localPC           = 0 // the function's one parameter: where in it to start
	localSP           = 1
	globalSP          = 0
	returnAddressSize = 8
)

// maxFrame keeps a frame's address from wrapping round, since Go puts no stack in the first 4096 bytes.
const maxFrame = 4000

// A goScope is a block, loop or if of a Go function.
type goScope struct {
	op int
	// entry is the index, among the places where the function can start, of the one at the block's end. It is -1 for any other.
	entry int
	moved int // how far the stack pointer has moved at its start
}

// A goEntry is a place where a function can start.
type goEntry struct {
	followsCall, isJumpedTo, isJumpedBackTo bool
}

// isUnused reports whether only jumps ahead go to the entry. Those become branches, so the table need not lead there.
func (e goEntry) isUnused() bool { return e.isJumpedTo && !e.isJumpedBackTo && !e.followsCall }

type goFunction struct {
	code []instruction
	self uint32 // the function's index

	out         []instruction
	scopes      []goScope
	entries     []goEntry
	passed      int // how many of the entries the code so far has passed
	table       int // the index in out of the br_table that leads to the entries, or 0
	firstScope  int // the index in scopes of the first entry's block; each later one is the next further out
	moved       int // how far the stack pointer is from where it was at the first entry
	lowest      int
	frame       int // what moved is at every entry but the first
	hasFrame    bool
	isReachable bool
	hasPushed   bool // a return address
	resumes     bool // whether it has a call after which it can go on
}

// fixFrame returns the function with a fixed address for its frame, or nil if it is not a function that Go has compiled.
func fixFrame(code []instruction, self uint32, out []instruction) []instruction {
	if !readsSP(code) {
		return nil
	}
	g := &goFunction{code: code, self: self, out: out, scopes: []goScope{{entry: -1}}, isReachable: true}
	// The first instruction is filled in at the end. The block is left when the stack has moved.
	g.out = append(g.out, instruction{op: opSeveral}, plain(opBlock, typeEmpty))
	for i := 2; i < len(code)-1; {
		taken := g.step(code[i:])
		if taken == 0 || g.moved > maxFrame {
			return nil
		}
		i += taken
	}
	if g.lowest < -maxFrame || g.isReachable && code[len(code)-2].op != opI32Const {
		return nil
	}
	g.finish()
	return g.out
}

// readsSP reports whether the code starts by reading the stack pointer into its local.
func readsSP(code []instruction) bool {
	return len(code) > 2 && code[0].is(opGlobalGet, globalSP) && code[1].is(opLocalSet, localSP)
}

// step handles the start of code. It returns how many instructions it has taken, or 0 to give up.
func (g *goFunction) step(code []instruction) (taken int) {
	in := code[0]
	switch in.op {
	case opLocalGet:
		if in.arg == localSP {
			return g.useSP(code)
		}
	case opLocalSet, opLocalTee:
		if in.arg == localSP {
			return 0
		}
	case opGlobalSet:
		if in.arg == globalSP {
			return 0
		}
	case opCall, opCallIndirect:
		return g.call(code)
	case opBlock, opLoop, opIf:
		g.scopes = append(g.scopes, goScope{op: in.op, entry: -1, moved: g.moved})
	case opEnd:
		if !g.end() {
			return 0
		}
	case opBr, opBrIf:
		return g.branch(code)
	case opBrTable:
		if !g.dispatch(in) {
			return 0
		}
	case opElse:
		return 0
	case opReturn, opUnreachable:
		g.isReachable = false
	}
	g.out = append(g.out, in)
	return 1
}

// useSP handles a read of the stack pointer, or the five instructions that move it.
func (g *goFunction) useSP(code []instruction) (taken int) {
	isMove := len(code) > 5 && code[1].op == opI32Const && isSmall(code[1]) && (code[2].op == opI32Add || code[2].op == opI32Sub) &&
		code[3].is(opLocalTee, localSP) && code[4].is(opGlobalSet, globalSP)
	if !isMove {
		g.emitSP()
		return 1
	}
	by := int(code[1].arg)
	if code[2].op == opI32Sub {
		by = -by
	}
	g.moved += by
	g.lowest = min(g.lowest, g.moved)
	g.hasPushed = by == -returnAddressSize && len(code) > 8 && code[5].is(opLocalGet, localSP) && code[6].op == opI64Const && code[7].is(opI64Store, 0)
	g.emitSP()
	g.out = append(g.out, code[4])
	return 5
}

// emitSP pushes the stack pointer. finish works out the bytes.
func (g *goFunction) emitSP() {
	g.out = append(g.out, instruction{op: opLocalGet, arg: localSP, addend: g.moved})
}

// call handles a call, and the instructions after it that read the stack pointer back.
func (g *goFunction) call(code []instruction) (taken int) {
	if !readsSP(code[1:]) {
		return 0
	}
	g.out = append(g.out, code[0])
	after, hasPushed := code[3:], g.hasPushed
	g.hasPushed = false
	if hasPushed {
		g.moved += returnAddressSize
	}
	switch {
	case after[0].op == opReturn:
		return 3
	case !hasPushed:
		g.emitTrapIfMoved()
		return 3
	case after[0].op == opIf && after[1].op == opUnreachable && after[2].op == opEnd:
		// The call cannot be resumed, so it must not have switched goroutines.
		g.out = append(g.out, after[:3]...)
		g.emitTrapIfMoved()
		return 6
	case after[0].op != opBrIf || int(after[0].arg) != len(g.scopes)-2 || after[1].op != opEnd:
		return 0
	}

	// The branch is to the function's way out for a switch of goroutines.
	g.out = append(g.out, after[0])
	entry := g.scopes[len(g.scopes)-1].entry
	if entry < 0 {
		// This call panics or grows the stack, and both of those always switch.
		g.out = append(g.out, plain(opUnreachable))
		g.isReachable = false
		return 4
	}
	g.entries[entry].followsCall = true
	g.emitHasMoved()
	g.out = append(g.out, withIndex(opBrIf, uint32(len(g.scopes)-1)))
	g.resumes = true
	return 4
}

// emitHasMoved pushes a number that is 0 unless the stack has moved.
func (g *goFunction) emitHasMoved() {
	g.emitSP()
	g.out = append(g.out, withIndex(opGlobalGet, globalSP), plain(opI32Sub))
}

func (g *goFunction) emitTrapIfMoved() {
	g.emitHasMoved()
	g.out = append(g.out, plain(opIf, typeEmpty), plain(opUnreachable), plain(opEnd))
}

// dispatch handles the br_table at the start of a function, whose labels lead to its entries.
func (g *goFunction) dispatch(in instruction) bool {
	if !g.out[len(g.out)-1].is(opLocalGet, localPC) {
		return false
	}
	for _, earlier := range g.out[2 : len(g.out)-1] {
		if earlier.op != opBlock && earlier.op != opLoop {
			return false
		}
	}
	count := int(in.labels[len(in.labels)-1]) + 1
	if in.labels[0] != 0 || !slices.IsSorted(in.labels) || count >= len(g.scopes) {
		return false
	}
	for entry := range count {
		scope := &g.scopes[len(g.scopes)-1-entry]
		if scope.op != opBlock {
			return false
		}
		scope.entry = entry
	}
	g.entries = make([]goEntry, count)
	g.table = len(g.out)
	g.firstScope = len(g.scopes) - 1
	g.isReachable = false
	return true
}

// arrive checks that the stack pointer is where it is on every other way to an entry but the first.
func (g *goFunction) arrive() bool {
	if !g.hasFrame {
		g.frame, g.hasFrame = g.moved, true
	}
	return g.frame == g.moved
}

// branch handles a br or a br_if.
func (g *goFunction) branch(code []instruction) (taken int) {
	in := code[0]
	if int64(in.arg) >= int64(len(g.scopes)-1) {
		return 0
	}
	g.isReachable = g.isReachable && in.op == opBrIf
	target := g.scopes[len(g.scopes)-1-int(in.arg)]
	if g.table == 0 {
		if target.moved != g.moved {
			return 0
		}
		g.out = append(g.out, in)
		return 1
	}
	// A jump sets the parameter to a constant, and goes round the loop to the table.
	constant, set := g.out[len(g.out)-2], g.out[len(g.out)-1]
	if in.op != opBr || target.op != opLoop || constant.op != opI32Const || !isSmall(constant) || !set.is(opLocalSet, localPC) || int(in.arg) < len(g.scopes)-3 {
		return 0
	}
	labels := g.out[g.table].labels
	entry := int(labels[min(int(constant.arg), len(labels)-1)])
	if entry == 0 || !g.arrive() {
		return 0
	}
	g.entries[entry].isJumpedTo = true
	if entry >= g.passed {
		return g.jumpAhead(entry, code)
	}
	g.entries[entry].isJumpedBackTo = true
	g.out = append(g.out, in)
	return 1
}

// jumpAhead replaces a jump with a branch straight to the entry. If the jump is all that an if does, it replaces that too.
func (g *goFunction) jumpAhead(entry int, code []instruction) (taken int) {
	g.out = g.out[:len(g.out)-2]
	depth := uint32(len(g.scopes) - 1 - (g.firstScope - entry))
	last := len(g.out) - 1
	if g.out[last].op != opIf || g.out[last].raw[1] != typeEmpty || code[1].op != opEnd {
		g.out = append(g.out, withIndex(opBr, depth))
		return 1
	}
	g.out[last] = withIndex(opBrIf, depth-1)
	g.scopes = g.scopes[:len(g.scopes)-1]
	g.isReachable = true
	return 2
}

func (g *goFunction) end() bool {
	scope := g.scopes[len(g.scopes)-1]
	g.scopes = g.scopes[:len(g.scopes)-1]
	g.passed = max(g.passed, scope.entry+1)
	wasReachable := g.isReachable
	g.isReachable = true
	switch {
	case scope.entry == 0:
		return true
	case scope.entry > 0:
		fits := g.arrive() || !wasReachable
		g.moved = g.frame
		return fits
	default:
		fits := !wasReachable || g.moved == scope.moved || scope.op == opLoop
		if scope.op != opLoop {
			g.moved = scope.moved
		}
		return fits
	}
}

// finish writes the start and the end of the function, now that its frame is known.
func (g *goFunction) finish() {
	for i := range g.out {
		if in := &g.out[i]; in.is(opLocalGet, localSP) {
			in.addend -= g.lowest
			in.raw = appendAdd([]byte{opLocalGet, localSP}, in.addend)
		}
	}

	start := []byte{opGlobalGet, globalSP}
	if g.table == 0 {
		start = appendI32Const(start, -g.lowest)
	} else {
		table := &g.out[g.table]
		start = appendI32Const(appendI32Const(start, -g.lowest), g.frame-g.lowest)
		start = appendI32Const(append(start, opLocalGet, localPC), firstEntryEnd(table.labels))
		start = append(start, opI32LtU, opSelect)
		table.entries = g.entries
	}
	start = append(start, opI32Sub, opLocalSet, localSP)
	g.out[0].raw = start

	g.out = append(g.out, plain(opReturn), plain(opEnd))
	if g.resumes {
		// The return address is just below the stack pointer, and its low 16 bits say where to go on.
		where := append(appendI32Const([]byte{opGlobalGet, globalSP}, returnAddressSize), opI32Sub, opI32Load16U, 0, 0)
		g.out = append(g.out, instruction{op: opSeveral, raw: where}, withIndex(opCall, g.self))
	} else {
		g.out = append(g.out, plain(opUnreachable))
	}
	g.out = append(g.out, plain(opEnd))
}

// firstEntryEnd returns the lowest value of the parameter that does not lead to the first entry.
func firstEntryEnd(labels []uint32) int {
	if end := slices.IndexFunc(labels, func(label uint32) bool { return label != 0 }); end >= 0 {
		return end
	}
	return math.MaxInt32
}

// appendAdd appends the instructions that add n, which is not negative, to a 32-bit operand.
func appendAdd(b []byte, n int) []byte {
	if n == 0 {
		return b
	}
	return append(appendI32Const(b, n), opI32Add)
}
