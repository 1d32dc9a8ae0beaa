package meter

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

// peekDispatch looks at what follows the loop instruction, in a copy of the reader.
func peekDispatch(loop instruction, r reader) *dispatch {
	if r.err != nil || loop.raw[1] != typeEmpty {
		return nil
	}
	var size uint32
	in := r.instruction()
	for ; r.err == nil && in.op == opBlock && in.raw[1] == typeEmpty; in = r.instruction() {
		size++
	}
	if in.op != opLocalGet {
		return nil
	}
	table := r.instruction()
	if table.op != opBrTable {
		return nil
	}
	return &dispatch{pc: in.arg, size: size, table: table.labels}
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
