package meter

// opposites maps each comparison of integers to the one that gives the other answer.
var opposites = func() (table [opI64GeU + 1]byte) {
	// Equal and unequal come first. Then follow less, greater, at most and at least, each signed and unsigned.
	for _, equal := range []byte{opI32Eq, opI64Eq} {
		for offset, opposite := range []byte{1, 0, 8, 9, 6, 7, 4, 5, 2, 3} {
			table[int(equal)+offset] = equal + opposite
		}
	}
	return table
}()

// foldComparisons merges a comparison with the negations that follow it, of which Go writes up to three for one branch.
// wazero branches on a comparison directly, but works out a negated one in a register.
func foldComparisons(code []instruction) []instruction {
	out := code[:0]
	for _, in := range code {
		last := len(out) - 1
		if in.op == opI64Eqz && last >= 0 && out[last].op == opI64ExtendI32U {
			out = out[:last]
			last--
			in = plain(opI32Eqz)
		}
		if in.op == opI32Eqz && last >= 0 && negate(&out[last]) {
			continue
		}
		out = append(out, in)
	}
	return out
}

// These stand for the two instructions that compare an operand with zero. No module can have them.
const (
	opI32Nez = opSeveral + 1 + iota
	opI64Nez
)

// negate turns a comparison into its opposite. It reports false for any other instruction.
func negate(in *instruction) bool {
	switch {
	case in.op == opI32Eqz:
		*in = instruction{op: opI32Nez, raw: []byte{opI32Const, 0, opI32Ne}}
	case in.op == opI64Eqz:
		*in = instruction{op: opI64Nez, raw: []byte{opI64Const, 0, opI64Ne}}
	case in.op == opI32Nez:
		*in = plain(opI32Eqz)
	case in.op == opI64Nez:
		*in = plain(opI64Eqz)
	case in.op < len(opposites) && opposites[in.op] != 0:
		*in = plain(opposites[in.op])
	default:
		return false
	}
	return true
}
