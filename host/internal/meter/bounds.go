package meter

import "slices"

// wazero checks each access against the memory's size, and follows each check with its own code for the trap. In a Go
// guest, that is most of the machine code, and most of the time. wazero leaves a check out when it has already checked a
// higher offset from the very same value. This file rewrites a function so that it can do so far more often:
//
//   - An address that is the low half of a 64-bit local is worked out once, and kept in an added local.
//   - A constant address becomes an offset from an added local that is always 0.
//   - Before a run of accesses from one address, a load whose result is dropped reaches the last byte of them all.
//
// A run has no branch or call in it, so the added load traps only if the run would have. wazero still checks
// whatever it cannot prove, so a mistake here could not let a guest out of its memory.

// maxShared bounds the added locals, and the offsets that are shared.
const (
	maxBases  = 64
	maxOffset = 1 << 30
)

// accessSizes holds the bytes that each load or store touches, from opFirstLoad on.
var accessSizes = [...]uint32{4, 8, 4, 8, 1, 1, 2, 2, 1, 1, 2, 2, 4, 4, 4, 8, 4, 8, 1, 2, 1, 2, 4}

// An operand is what is known of one value on the stack.
type operand struct {
	source    int // the index of the local.get or the constant that has pushed it, or -1
	isWrapped bool
	isSum     bool // of that local and a constant, in five instructions
	version   int  // of the local, when it was read
}

// A base is a local that addresses are read from.
type base struct {
	version int // counts the writes to the local
	// wrapped is the added local that holds the low half, as of wrappedVersion, until wrappedIn ends or a loop starts.
	wrapped        uint32
	wrappedVersion int
	wrappedIn      *scope
	wrappedEpoch   int
	wrappedAt      int  // the index of the instruction that it comes from
	run            *run // the latest
}

// A scope is a block, a loop, or one arm of an if.
type scope struct{ hasEnded bool }

// A run is accesses from one address, with no branch or call between them.
type run struct {
	number, version int
	first           int    // the index of the instruction that pushes the first address
	local           uint32 // which holds the address
	firstEnd, end   uint32 // the offset after the first access, and after the highest
}

type sharer struct {
	code       []instruction
	nextLocal  uint32
	zero       uint32 // the added local that is always 0
	memorySize uint64 // at the start, so that every address below it is valid
	highest    uint32 // the end of the highest constant address
	// hasFrame says that [fixFrame] has rewritten the function. frameEnd is then the end of the highest access to the frame.
	hasFrame bool
	frameEnd uint32

	stack  []operand // only its top; whatever lies below is unknown
	bases  map[uint32]*base
	scopes []*scope
	epoch  int // counts the loops
	number int // of the current run
	runs   []*run
}

// A sharing is what a function needs besides its rewritten code.
type sharing struct {
	locals uint32 // the number of 32-bit locals that are added
	// probe checks the addresses that never change. It belongs before all of the code, and at the start of each loop.
	probe []byte
	// reminder belongs wherever two ways join. There, wazero takes a local for the value that it has checked
	// only the first time that it is read, unless it is set again.
	reminder []byte
}

// shareChecks rewrites code in place. The locals that it adds start at firstLocal.
func shareChecks(code []instruction, firstLocal uint32, memorySize uint64, hasFrame bool) (shared sharing) {
	s := &sharer{code: code, zero: firstLocal, nextLocal: firstLocal + 1, memorySize: memorySize, hasFrame: hasFrame, bases: map[uint32]*base{}, scopes: []*scope{{}}}
	for i := range code {
		s.step(i)
	}
	for _, r := range s.runs {
		if r.end > r.firstEnd {
			in := &code[r.first]
			in.raw = appendProbe(slices.Clip(in.raw), r.local, r.end)
		}
	}
	if s.highest > 0 || s.nextLocal > firstLocal+1 {
		shared.locals = s.nextLocal - firstLocal
	}
	if s.highest > 0 {
		shared.probe = appendU32([]byte{opI32Const, 0, opLocalSet}, s.zero)
		shared.add(s.zero, s.highest)
	}
	if s.frameEnd > 0 {
		shared.add(localSP, s.frameEnd)
	}
	return shared
}

func (s *sharing) add(local, end uint32) {
	s.probe = appendProbe(s.probe, local, end)
	s.reminder = appendU32(append(appendU32(append(s.reminder, opLocalGet), local), opLocalSet), local)
}

// appendProbe appends a load of the byte before that offset from a local, and drops it.
func appendProbe(b []byte, local, end uint32) []byte {
	b = appendU32(append(b, opLocalGet), local)
	return append(appendU32(append(b, opI32Load8U, 0), end-1), opDrop)
}

func (s *sharer) step(i int) {
	in := &s.code[i]
	switch op := in.op; {
	case op == opLocalGet:
		s.stack = append(s.stack, operand{source: i, version: s.base(in.arg).version})
	case op == opI32Const || op == opI64Const:
		s.stack = append(s.stack, operand{source: i})
	case op == opI32WrapI64:
		s.wrap(i)
	case op == opLocalSet || op == opLocalTee:
		s.base(in.arg).version++
		s.pop()
		if op == opLocalTee {
			s.pushUnknown()
		}
	case op >= opFirstLoad && op < opFirstStore:
		s.access(i, s.pop())
		s.pushUnknown()
	case op >= opFirstStore && op <= opLastStore:
		s.pop()
		s.access(i, s.pop())
	case op == opGlobalGet || op == opF32Const || op == opF64Const:
		s.pushUnknown()
	case op == opGlobalSet || op == opDrop:
		s.pop()
	case operandsOf(op) > 0:
		for range operandsOf(op) {
			s.pop()
		}
		s.pushUnknown()
	default:
		s.endRun(op)
	}
}

// wrap handles the i32.wrap_i64 at that index.
func (s *sharer) wrap(i int) {
	top := s.pop()
	if top.source == i-1 {
		top.isWrapped = true
		s.stack = append(s.stack, top)
		return
	}
	// Go writes a call's arguments through the sum of its stack pointer and a constant.
	// Any other such sum may be meant to wrap round, which an offset does not do.
	c := s.code[max(0, i-4):i]
	if s.hasFrame && len(c) == 4 && c[0].is(opLocalGet, localSP) && c[1].op == opI64ExtendI32U && c[2].op == opI64Const && c[3].op == opI64Add && isSmall(c[2]) {
		s.stack = append(s.stack, operand{source: i - 4, version: s.base(localSP).version, isSum: true})
		return
	}
	s.pushUnknown()
}

// isSmall reports whether a constant is from 0 to 1<<27.
func isSmall(constant instruction) bool {
	return len(constant.raw) <= 5 && constant.raw[len(constant.raw)-1]&0x40 == 0
}

// operandsOf returns how many operands an instruction takes if it gives one result, and is arithmetic. Otherwise it returns 0.
func operandsOf(op int) int {
	switch {
	case op == opSelect:
		return 3
	case op == opI32Nez || op == opI64Nez:
		return 1
	case op < 0x45 || op > 0xc4:
		return 0
	case op == 0x45 || op == 0x50 || op >= 0xa7: // tests for zero, and conversions
		return 1
	case op >= 0x67 && op <= 0x69 || op >= 0x79 && op <= 0x7b: // counts of bits
		return 1
	case op >= 0x8b && op <= 0x91 || op >= 0x99 && op <= 0x9f: // signs, rounding and square roots
		return 1
	default:
		return 2
	}
}

func (s *sharer) pushUnknown() { s.stack = append(s.stack, operand{source: -1}) }

func (s *sharer) pop() operand {
	if len(s.stack) == 0 {
		return operand{source: -1}
	}
	top := s.stack[len(s.stack)-1]
	s.stack = s.stack[:len(s.stack)-1]
	return top
}

func (s *sharer) base(local uint32) *base {
	if s.bases[local] == nil {
		s.bases[local] = &base{}
	}
	return s.bases[local]
}

// endRun handles any instruction that may branch or call, or whose effect on the stack is not worked out here.
func (s *sharer) endRun(op int) {
	s.number++
	s.stack = s.stack[:0]
	if op == opEnd || op == opElse {
		s.scopes[len(s.scopes)-1].hasEnded = true
		s.scopes = s.scopes[:len(s.scopes)-1]
	}
	if op == opBlock || op == opLoop || op == opIf || op == opElse {
		s.scopes = append(s.scopes, &scope{})
	}
	if op == opLoop {
		s.epoch++
	}
}

// access handles the load or store at that index.
func (s *sharer) access(i int, address operand) {
	if address.source < 0 {
		return
	}
	in, source := &s.code[i], &s.code[address.source]
	size := accessSizes[in.op-opFirstLoad]
	if in.arg >= maxOffset {
		return
	}
	if source.op != opLocalGet {
		s.shareConstant(in, address, size)
		return
	}
	b := s.base(source.arg)
	if b.version != address.version {
		return // The local has changed since the address was read.
	}
	local, first := source.arg, address.source
	if address.isWrapped {
		if !s.shareWrapped(b, address) {
			return
		}
		local, first = b.wrapped, first+1
	}
	if address.isSum {
		in.setOffset(in.arg + s.code[address.source+2].arg)
		for j := range 4 {
			s.code[address.source+1+j].raw = nil
		}
	}
	if s.hasFrame && local == localSP {
		in.setOffset(in.arg + uint32(source.addend))
		source.raw = source.raw[:2]
		s.frameEnd = max(s.frameEnd, in.arg+size)
		return
	}
	end := in.arg + size
	if r := b.run; r != nil && r.number == s.number && r.version == b.version && r.first < first {
		r.end = max(r.end, end)
		return
	}
	b.run = &run{number: s.number, version: b.version, first: first, local: local, firstEnd: end, end: end}
	s.runs = append(s.runs, b.run)
}

// shareWrapped has the address come from b's added local. It reports false if there are too many of those.
func (s *sharer) shareWrapped(b *base, address operand) bool {
	get, wrap := &s.code[address.source], &s.code[address.source+1]
	if b.wrappedIn == nil {
		if s.nextLocal-s.zero > maxBases {
			return false
		}
		b.wrapped = s.nextLocal
		s.nextLocal++
	} else if b.wrappedVersion == b.version && !b.wrappedIn.hasEnded && b.wrappedEpoch == s.epoch && b.wrappedAt < address.source {
		get.raw = nil
		wrap.raw = appendU32([]byte{opLocalGet}, b.wrapped)
		return true
	}
	wrap.raw = appendU32([]byte{opI32WrapI64, opLocalTee}, b.wrapped)
	b.wrappedVersion, b.wrappedIn, b.wrappedEpoch, b.wrappedAt = b.version, s.scopes[len(s.scopes)-1], s.epoch, address.source
	return true
}

func (in *instruction) setOffset(offset uint32) {
	in.arg = offset
	in.raw = appendU32([]byte{byte(in.op), 0}, offset)
}

// shareConstant turns a constant address that is sure to be valid into an offset.
func (s *sharer) shareConstant(in *instruction, address operand, size uint32) {
	constant := &s.code[address.source]
	if !isSmall(*constant) || uint64(constant.arg+in.arg+size) > s.memorySize {
		return
	}
	offset := constant.arg + in.arg
	s.highest = max(s.highest, offset+size)
	in.setOffset(offset)
	*constant = instruction{op: opLocalGet, arg: s.zero, raw: appendU32([]byte{opLocalGet}, s.zero)}
	if address.isWrapped {
		s.code[address.source+1].raw = nil
	}
}
