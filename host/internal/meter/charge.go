package meter

// charge emits a check that takes the fuel for this much work. It leaves the
// operand stack alone, so it fits between any two instructions.
func (f *function) charge(work int64) {
	f.global(opGlobalGet)
	f.deduct(work)
}

// chargeSize emits a check that takes as many units as the i32 on top of the
// stack, shifted by bits.
func (f *function) chargeSize(shift byte, bits int64) {
	f.usesScratch = true
	f.out = appendU32(append(f.out, opLocalTee), f.scratch)
	f.global(opGlobalGet)
	f.out = appendU32(append(f.out, opLocalGet), f.scratch)
	f.out = appendI64Const(append(f.out, opI64ExtendI32U), bits)
	f.out = append(f.out, shift, opI64Sub)
	f.deduct(bulkWork)
}

// deduct subtracts work from the fuel on top of the stack, stores the result, and
// refills if the result is negative.
func (f *function) deduct(work int64) {
	f.out = append(appendI64Const(f.out, 1+work/workPerUnit), opI64Sub)
	f.global(opGlobalSet)
	f.global(opGlobalGet)
	f.out = append(f.out, opI64Const, 0, opI64LtS, opIf, typeEmpty, opCall)
	f.out = appendU32(f.out, f.m.refill)
	f.global(opGlobalSet)
	f.out = append(f.out, opElse, opEnd)
	f.out = append(f.out, f.shared.reminder...)
	f.tail = 0
}

func (f *function) global(op byte) { f.out = appendU32(append(f.out, op), f.m.counter) }
