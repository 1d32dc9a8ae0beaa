package meter

import "slices"

const (
	typeEmpty     = 0x40
	typeFunc      = 0x60
	typeExternref = 0x6f
	typeFuncref   = 0x70
	typeV128      = 0x7b
	typeI64       = 0x7e
	typeI32       = 0x7f
)

const (
	opUnreachable   = 0x00
	opNop           = 0x01
	opBlock         = 0x02
	opLoop          = 0x03
	opIf            = 0x04
	opElse          = 0x05
	opEnd           = 0x0b
	opBr            = 0x0c
	opBrIf          = 0x0d
	opBrTable       = 0x0e
	opReturn        = 0x0f
	opCall          = 0x10
	opCallIndirect  = 0x11
	opDrop          = 0x1a
	opSelect        = 0x1b
	opSelectTyped   = 0x1c
	opLocalGet      = 0x20
	opLocalSet      = 0x21
	opLocalTee      = 0x22
	opGlobalGet     = 0x23
	opGlobalSet     = 0x24
	opTableGet      = 0x25
	opTableSet      = 0x26
	opFirstLoad     = 0x28
	opI32Load8U     = 0x2d
	opI32Load16U    = 0x2f
	opFirstStore    = 0x36
	opI64Store      = 0x37
	opLastStore     = 0x3e
	opMemorySize    = 0x3f
	opMemoryGrow    = 0x40
	opI32Const      = 0x41
	opI64Const      = 0x42
	opF32Const      = 0x43
	opF64Const      = 0x44
	opI32Eqz        = 0x45
	opI32Eq         = 0x46
	opI32LtU        = 0x49
	opI64Eqz        = 0x50
	opI64Eq         = 0x51
	opI64GeU        = 0x5a
	opI32Add        = 0x6a
	opI32Ne         = 0x47
	opI64Ne         = 0x52
	opI64LtS        = 0x53
	opI32Sub        = 0x6b
	opI32Mul        = 0x6c
	opI32DivS       = 0x6d
	opI32DivU       = 0x6e
	opI32RemS       = 0x6f
	opI32RemU       = 0x70
	opI64Add        = 0x7c
	opI64Sub        = 0x7d
	opI64Mul        = 0x7e
	opI64DivS       = 0x7f
	opI64DivU       = 0x80
	opI64RemS       = 0x81
	opI64RemU       = 0x82
	opI64Shl        = 0x86
	opI64ShrU       = 0x88
	opI32WrapI64    = 0xa7
	opI64ExtendI32U = 0xad
	opRefNull       = 0xd0
	opRefIsNull     = 0xd1
	opRefFunc       = 0xd2
	opMisc          = 0xfc
	opSIMD          = 0xfd

	// opSeveral stands for added instructions that neither branch nor call. No module can have it.
	opSeveral = 0x100

	opMemoryInit = opMisc<<8 | 8
	opDataDrop   = opMisc<<8 | 9
	opMemoryCopy = opMisc<<8 | 10
	opMemoryFill = opMisc<<8 | 11
	opTableInit  = opMisc<<8 | 12
	opElemDrop   = opMisc<<8 | 13
	opTableCopy  = opMisc<<8 | 14
	opTableGrow  = opMisc<<8 | 15
	opTableSize  = opMisc<<8 | 16
	opTableFill  = opMisc<<8 | 17
)

var unassignedSIMD = []byte{
	0x9a, 0xa2, 0xa5, 0xa6, 0xaf, 0xb0, 0xb2, 0xb3, 0xb4, 0xbb,
	0xc2, 0xc5, 0xc6, 0xcf, 0xd0, 0xd2, 0xd3, 0xd4, 0xe2, 0xee,
}

type instruction struct {
	op     int      // a prefix is in the second byte
	arg    uint32   // the index, label or offset; for an integer constant, its low LEB128 bits
	labels []uint32 // of br_table, with the default last
	raw    []byte

	// These are set in a Go function whose frame is fixed.
	addend  int       // what is added to the local that a local.get reads
	entries []goEntry // where each label of a br_table leads
}

func (in *instruction) is(op int, arg uint32) bool { return in.op == op && in.arg == arg }

// plain returns an instruction that has no index.
func plain(raw ...byte) instruction { return instruction{op: int(raw[0]), raw: raw} }

// withIndex returns an instruction that has one index or label.
func withIndex(op byte, index uint32) instruction {
	return instruction{op: int(op), arg: index, raw: appendU32([]byte{op}, index)}
}

// instruction reads one instruction of WebAssembly 2.0.
func (r *reader) instruction() instruction {
	start := r.pos
	in := instruction{op: int(r.byte())}
	known := true
	switch in.op {
	case opUnreachable, opNop, opElse, opEnd, opReturn, opDrop, opSelect, opRefIsNull:
	case opBlock, opLoop, opIf:
		r.blockType()
	case opBr, opBrIf, opCall, opRefFunc, opLocalGet, opLocalSet, opLocalTee,
		opGlobalGet, opGlobalSet, opTableGet, opTableSet:
		in.arg = r.u32()
	case opBrTable:
		in.labels = make([]uint32, r.count()+1)
		for i := range in.labels {
			in.labels[i] = r.u32()
		}
	case opCallIndirect:
		r.u32()
		r.u32()
	case opSelectTyped:
		known = r.byte() == 1
		r.valueType()
	case opMemorySize, opMemoryGrow:
		r.memoryIndex()
	case opI32Const:
		in.arg = uint32(r.leb(5))
	case opI64Const:
		in.arg = uint32(r.leb(10))
	case opF32Const:
		r.take(4)
	case opF64Const:
		r.take(8)
	case opRefNull:
		r.refType()
	case opMisc:
		in.op = in.op<<8 | int(r.byte())
		known = r.miscImmediates(in.op)
	case opSIMD:
		sub := r.byte()
		in.op = in.op<<8 | int(sub)
		known = r.simdImmediates(sub)
	default:
		if in.op >= opFirstLoad && in.op <= opLastStore {
			in.arg = r.memarg()
		} else {
			known = in.op >= 0x45 && in.op <= 0xc4 // numeric
		}
	}
	if !known {
		r.failAt(start, "unknown opcode %#x; build the module for WebAssembly 2.0, without later features", in.op)
	}
	in.raw = r.since(start)
	return in
}

func (r *reader) miscImmediates(op int) (known bool) {
	switch op {
	case opDataDrop, opElemDrop, opTableGrow, opTableSize, opTableFill:
		r.u32()
	case opTableInit, opTableCopy:
		r.u32()
		r.u32()
	case opMemoryInit:
		r.u32()
		r.memoryIndex()
	case opMemoryCopy:
		r.memoryIndex()
		r.memoryIndex()
	case opMemoryFill:
		r.memoryIndex()
	default:
		return op < opMemoryInit // saturating conversions
	}
	return true
}

func (r *reader) simdImmediates(sub byte) (known bool) {
	switch {
	case sub <= 0x0b, sub == 0x5c, sub == 0x5d: // loads and stores
		r.memarg()
	case sub <= 0x0d: // const, shuffle
		r.take(16)
	case sub >= 0x15 && sub <= 0x22: // extract and replace a lane
		r.byte()
	case sub >= 0x54 && sub <= 0x5b: // load and store a lane
		r.memarg()
		r.byte()
	case sub >= 0x80:
		// wazero runs the second byte of such an opcode as an instruction of its
		// own. In the shortest encoding that is a nop; any other could be a loop.
		return r.byte() == opNop && !slices.Contains(unassignedSIMD, sub)
	}
	return true
}

func (r *reader) blockType() {
	start := r.pos
	r.leb(5)
	t := r.since(start)
	if r.err != nil || t[0] == typeEmpty || isValueType(t[0]) {
		return
	}
	if negative := t[len(t)-1]&0x40 != 0; negative {
		r.failAt(start, "block type %#x is not in WebAssembly 2.0", t)
	}
}

func (r *reader) memarg() (offset uint32) {
	if align := r.u32(); align > 4 {
		r.fail("an alignment is out of range")
	}
	return r.u32()
}

func (r *reader) memoryIndex() {
	if r.byte() != 0 {
		r.fail("a second memory is not in WebAssembly 2.0")
	}
}
