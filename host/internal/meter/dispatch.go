package meter

import "math"

// dispatch describes a loop that begins
//
//	loop  block ... block  local.get $pc  br_table
//
// where neither the loop nor the blocks take or give values. Nothing happens
// between such a loop's header and its br_table, so
//
//	i32.const k  local.set $pc  br $loop
//
// always goes on to the end of the block that entry k names. While that block
// is open, a branch straight to it does the same. This rests on the bytecode
// alone, not on who compiled it.
type dispatch struct {
	pc     uint32
	blocks []*label // those opened so far, outermost first
	size   uint32   // how many blocks there are
	table  []uint32
}

// peekDispatch looks at the code that starts with a loop instruction.
func peekDispatch(code []instruction) *dispatch {
	if code[0].raw[1] != typeEmpty {
		return nil
	}
	size := 0
	for code[1+size].op == opBlock && code[1+size].raw[1] == typeEmpty {
		size++
	}
	// The loop's own end is still to come, so both are there.
	get, table := code[1+size], code[2+size]
	if get.op != opLocalGet || table.op != opBrTable {
		return nil
	}
	return &dispatch{pc: get.arg, size: uint32(size), table: table.labels}
}

// target returns the block to whose end a branch to the loop leads, given the
// two instructions before the branch, or nil if they do not settle it.
func (d *dispatch) target(constant, set instruction) *label {
	if d == nil || constant.op != opI32Const || set.op != opLocalSet || set.arg != d.pc {
		return nil
	}
	if negative := constant.raw[len(constant.raw)-1]&0x40 != 0; negative {
		return nil
	}
	depth := d.table[min(constant.arg, uint32(len(d.table)-1))]
	if depth >= d.size {
		return nil
	}
	return d.blocks[d.size-1-depth]
}

// A span is the values, from one up to another, for which a br_table takes one label.
type span struct {
	from, to int
	label    uint32
}

// search emits a Go function's br_table as a list of tests. wazero forgets which addresses it has checked
// at each label of a table, but not at that of a branch. The table's operand, the parameter, is on the stack.
func (f *function) search(table instruction) {
	var spans []span
	for value, label := range table.labels {
		if value == 0 || label != table.labels[value-1] {
			spans = append(spans, span{from: value, label: label})
		}
		spans[len(spans)-1].to = value + 1
	}
	spans[len(spans)-1].to = math.MaxInt32
	start := len(f.out)
	f.out = append(f.out, opDrop)

	// Nearly every call starts at the first entry, and most of the rest are the turns of a loop.
	f.test(spans[0])
	for _, s := range spans[1:] {
		if table.entries[s.label].isJumpedBackTo {
			f.test(s)
		}
	}
	f.searchWork = int64(len(f.out) - start)
	for _, s := range spans[1:] {
		if entry := table.entries[s.label]; !entry.isJumpedBackTo && !entry.isUnused() {
			f.test(s)
		}
	}
	f.out = append(f.out, opUnreachable)
	f.work += int64(len(f.out) - start)
}

// test emits the branch for one span.
func (f *function) test(s span) {
	f.out = append(f.out, opLocalGet, localPC)
	if s.from > 0 {
		f.out = append(appendI32Const(f.out, s.from), opI32Sub)
	}
	f.out = appendU32(append(appendI32Const(f.out, s.to-s.from), opI32LtU, opBrIf), s.label)
	f.branch(s.label)
}
