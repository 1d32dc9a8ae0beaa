package meter

import "runtime"

// mustAvoidRemainders says that wazero cannot be trusted with an integer remainder on this machine. On arm64, version
// 1.12.0 keeps the quotient and then the remainder in one register. When registers are scarce, the guest can get the
// quotient instead. This file can go once a release of wazero has the fix.
const mustAvoidRemainders = runtime.GOARCH == "arm64"

// A remainder describes one of the remainder instructions, by the instructions that replace it.
type remainder struct {
	signed                        bool
	constant, ne, div, mul, sub   byte
	dividendOffset, divisorOffset uint32 // of the added locals that hold the operands
}

var remainders = map[int]remainder{
	opI32RemS: {true, opI32Const, opI32Ne, opI32DivS, opI32Mul, opI32Sub, 0, 1},
	opI32RemU: {false, opI32Const, opI32Ne, opI32DivU, opI32Mul, opI32Sub, 0, 1},
	opI64RemS: {true, opI64Const, opI64Ne, opI64DivS, opI64Mul, opI64Sub, 2, 3},
	opI64RemU: {false, opI64Const, opI64Ne, opI64DivU, opI64Mul, opI64Sub, 2, 3},
}

// replaceRemainder emits a - (a/b)*b in place of a%b. The division traps on a zero divisor, as the remainder does.
func (f *function) replaceRemainder(r remainder) {
	const minusOne = 0x7f // in LEB128
	f.usesOperands = true
	a, b := f.scratch+r.dividendOffset, f.scratch+r.divisorOffset
	if r.signed {
		// Dividing the lowest integer by -1 traps, but its remainder is 0. A divisor of 1 gives the same remainders as -1.
		f.local(opLocalTee, b)
		f.out = append(f.out, r.constant, 1)
		f.local(opLocalGet, b)
		f.out = append(f.out, r.constant, minusOne, r.ne, opSelect)
	}
	f.local(opLocalSet, b)
	f.local(opLocalTee, a)
	f.local(opLocalGet, a)
	f.local(opLocalGet, b)
	f.out = append(f.out, r.div)
	f.local(opLocalGet, b)
	f.out = append(f.out, r.mul, r.sub)
}

func (f *function) local(op byte, index uint32) { f.out = appendU32(append(f.out, op), index) }
