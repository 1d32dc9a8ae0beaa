package meter

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

const pageSize = 1 << 16

// The locals of a function that twins runs. It starts each of them as its argument, which is local 0.
const (
	firstNarrow, firstWide = 0, 3 // three of each
	localSum, localRounds  = 6, 7
)

func i64(v int64) string { return string(appendI64Const(nil, v)) }

// addToSum takes an i64 from the stack into the function's result.
var addToSum = asm(opLocalGet, localSum, i64(31), opI64Mul, opI64Add, opLocalSet, localSum)

// twins runs each piece of code on each argument, as it is and metered, and fails the test where they differ.
func twins(t *testing.T, pieces []string, args []uint64) (returned, trapped int) {
	t.Helper()
	var bodies, types, exports []string
	for i, code := range pieces {
		setup := asm(arg, opLocalTee, 1, opLocalTee, 2, opI64ExtendI32U, opLocalTee, 3, opLocalTee, 4, opLocalSet, 5)
		bodies = append(bodies, sized(asm(3, 2, typeI32, 4, typeI64, 1, typeI32, setup, code, opLocalGet, localSum, opEnd)))
		types = append(types, "\x00")
		exports = append(exports, asm(sized(fmt.Sprint(i)), externFunc, u32(i)))
	}
	wasm := build(section(sectionType, asm(typeFunc, 1, typeI32, 1, typeI64)), section(sectionFunction, types...),
		section(sectionMemory, asm(1, 1, 2)), section(sectionExport, exports...), section(sectionCode, bodies...))
	plain, metered := start(t, wasm), start(t, instrument(t, wasm))
	metered.fuel = 3
	memoryOf := func(g *guest) []byte {
		all, _ := g.module.Memory().Read(0, g.module.Memory().Size())
		return all
	}
	// Every word of the memory is itself an address in it.
	pattern := make([]byte, pageSize)
	for i := 0; i < pageSize; i += 4 {
		pattern[i], pattern[i+1] = byte(i*7>>2), byte(i*13>>5)
	}
	for i, code := range pieces {
		for _, argument := range args {
			copy(memoryOf(plain), pattern)
			copy(memoryOf(metered), pattern)
			want, wantErr := plain.call(fmt.Sprint(i), argument)
			got, err := metered.call(fmt.Sprint(i), argument)
			if got != want || (err == nil) != (wantErr == nil) {
				t.Fatalf("% x\non %#x: got %#x and %v, want %#x and %v", code, argument, got, err, want, wantErr)
			}
			if err != nil {
				if !strings.Contains(err.Error(), "out of bounds memory access") {
					t.Fatalf("% x\non %#x: %v", code, argument, err)
				}
				trapped++
				continue // The trap may have come before some of the stores.
			}
			if !bytes.Equal(memoryOf(metered), memoryOf(plain)) {
				t.Fatalf("% x\non %#x: the memories differ", code, argument)
			}
			returned++
		}
	}
	return returned, trapped
}

var edgeAddresses = []uint64{0, 40, 1000, pageSize - 64, pageSize - 17, pageSize - 16, pageSize - 8, pageSize - 1, pageSize, 1<<32 - 8}

func TestSharedChecksKeepTheirMeaning(t *testing.T) {
	const opI64Load = 0x29
	load := func(address string, offset int) string { return asm(address, opI64Load, 0, u32(offset), addToSum) }
	wide := asm(opLocalGet, firstWide, opI32WrapI64)
	advance := asm(opLocalGet, firstWide, i64(8), opI64Add, opLocalSet, firstWide)
	again := asm(opLocalGet, localRounds, i32(1), opI32Add, opLocalTee, localRounds, i32(3), opI32LtU, opBrIf, 0)
	isLow := asm(arg, i32(100), opI32LtU)
	for name, code := range map[string]string{
		"a run that ends at the last byte":   load(arg, 0) + load(arg, 8),
		"a run that a branch leaves":         asm(opBlock, typeEmpty, load(arg, 0), i32(1), opBrIf, 0, load(arg, pageSize), opEnd),
		"a run in which the memory grows":    asm(load(arg, 0), i32(1), opMemoryGrow, 0, opDrop, load(arg, pageSize-8)),
		"a local that changes in a run":      asm(load(arg, 0), i32(0), opLocalSet, 0, load(arg, 4000)),
		"a local that changes before a use":  asm(wide, advance, i64(7), opI64Store, 0, 0, load(wide, 0)),
		"a local that changes in a loop":     asm(load(wide, 0), opLoop, typeEmpty, load(wide, 0), advance, again, opEnd, load(wide, 0)),
		"a local that changes in one arm":    asm(load(wide, 0), isLow, opIf, typeEmpty, advance, opElse, load(wide, 0), opEnd, load(wide, 0)),
		"an address first used in one arm":   asm(isLow, opIf, typeEmpty, load(wide, 0), opElse, load(wide, 1), opEnd, load(wide, 2)),
		"a store of what is loaded":          asm(wide, wide, opI64Load, 0, 8, opI64Store, 0, 0),
		"the last constant address":          load(i32(pageSize-8), 0) + load(asm(i64(pageSize-16), opI32WrapI64), 8),
		"a constant address that is skipped": asm(isLow, opIf, typeEmpty, load(i32(pageSize-7), 0), opEnd),
		"a constant with a high half":        load(asm(i64(1<<32+16), opI32WrapI64), 0),
		"a sum that wraps round":             load(asm(arg, opI64ExtendI32U, i64(16), opI64Add, opI32WrapI64), 0),
		"an offset that does not wrap round": asm(load(arg, 0), isLow, opIf, typeEmpty, load(arg, 0), load(arg, 1<<32-4), opEnd),
	} {
		t.Run(name, func(t *testing.T) {
			if returned, _ := twins(t, []string{code}, edgeAddresses); returned == 0 {
				t.Error("every call has trapped")
			}
		})
	}
}

func TestFoldedComparisonsKeepTheirMeaning(t *testing.T) {
	const opF32Lt, opF32ReinterpretI32, opI64ExtendI32S = 0x5d, 0xbe, 0xac
	wide := asm(arg, opI64ExtendI32S)
	// The last two arguments are not numbers as floats, so no comparison of those has an opposite.
	args := []uint64{0, 4, 5, 6, 1 << 31, 1<<32 - 1, 0x7fc00000}
	tests := []string{arg, asm(wide, i64(32), opI64Shl, opI64Eqz), asm(arg, opF32ReinterpretI32, i32(5), opF32ReinterpretI32, opF32Lt)}
	for i := range 10 {
		tests = append(tests, asm(arg, i32(5), opI32Eq+i), asm(wide, i64(5), opI64Eq+i))
	}
	var pieces []string
	for i, test := range tests {
		var piece string
		for negations := range 4 {
			for _, not := range []string{asm(opI32Eqz), asm(opI64ExtendI32U, opI64Eqz)} {
				negated := test + strings.Repeat(not, negations)
				piece += asm(negated, opI64ExtendI32U, addToSum, negated, opIf, typeEmpty, i64(int64(i+1)), addToSum, opEnd)
			}
		}
		pieces = append(pieces, piece)
	}
	if _, trapped := twins(t, pieces, args); trapped > 0 {
		t.Errorf("%d calls have trapped", trapped)
	}
}

// A coder writes valid code that uses few locals for many accesses.
type coder struct{ random *rand.Rand }

func (c coder) pick(choices ...int) int { return choices[c.random.IntN(len(choices))] }
func (c coder) narrowLocal() int        { return firstNarrow + c.random.IntN(2) }
func (c coder) wideLocal() int          { return firstWide + c.random.IntN(2) }
func (c coder) memarg() string          { return asm(0, c.pick(0, 0, 1, 4, 8, 9, 16, 56)) }

func (c coder) narrow(depth int) string {
	switch c.random.IntN(6 + 5*min(depth, 1)) {
	case 0, 1:
		return asm(opLocalGet, c.narrowLocal())
	case 2, 3:
		return asm(opLocalGet, c.wideLocal(), opI32WrapI64)
	case 4:
		return i32(c.pick(0, 8, 300, 5000, pageSize-64, pageSize-16))
	case 5:
		return asm(opLocalGet, c.narrowLocal(), opI64ExtendI32U, i64(int64(c.pick(0, 8, 16))), opI64Add, opI32WrapI64)
	case 6:
		return asm(c.narrow(depth-1), c.pick(opI32Load8U, opI32Load16U), c.memarg())
	case 7:
		return asm(c.narrow(depth-1), opLocalTee, c.narrowLocal())
	case 8:
		return asm(c.narrow(depth-1), c.narrow(depth-1), c.condition(depth-1), opSelect)
	case 9:
		return asm(c.wide(depth-1), opI32WrapI64)
	default:
		// A statement runs while the address waits on the stack.
		return c.narrow(depth-1) + c.statement(depth-1)
	}
}

func (c coder) wide(depth int) string {
	switch c.random.IntN(2 + 3*min(depth, 1)) {
	case 0:
		return asm(opLocalGet, c.wideLocal())
	case 1:
		return i64(int64(c.pick(0, 24, 700, pageSize-64, 1<<32+8)))
	case 2:
		return asm(c.wide(depth-1), opLocalTee, c.wideLocal())
	case 3:
		return asm(c.wide(depth-1), i64(8), opI64Add)
	default:
		return asm(c.narrow(depth-1), opI64ExtendI32U)
	}
}

func (c coder) condition(depth int) string {
	return asm(c.narrow(depth), c.narrow(depth), opI32Eq+c.random.IntN(10), strings.Repeat(asm(opI32Eqz), c.random.IntN(3)))
}

func (c coder) statements(depth int) (code string) {
	for range 1 + c.random.IntN(4) {
		code += c.statement(depth)
	}
	return code
}

func (c coder) statement(depth int) string {
	switch c.random.IntN(7 + 3*min(depth, 1)) {
	case 0, 1:
		return asm(c.narrow(depth), c.pick(0x29, 0x30, 0x31, 0x32, 0x33, 0x34, 0x35), c.memarg(), addToSum)
	case 2:
		return asm(c.narrow(depth), c.pick(0x28, 0x2c, 0x2d, 0x2e, 0x2f), c.memarg(), opI64ExtendI32U, addToSum)
	case 3:
		return asm(c.narrow(depth), c.wide(depth), c.pick(opI64Store, 0x3c, 0x3d, 0x3e), c.memarg())
	case 4:
		return asm(c.narrow(depth), c.narrow(depth), c.pick(0x36, 0x3a, 0x3b), c.memarg())
	case 5:
		return asm(c.narrow(depth), opLocalSet, c.narrowLocal())
	case 6:
		return asm(c.wide(depth), opLocalSet, c.wideLocal())
	case 7:
		return asm(c.condition(0), opIf, typeEmpty, c.statements(depth-1), opElse, c.statements(depth-1), opEnd)
	case 8:
		return asm(opBlock, typeEmpty, c.statements(depth-1), c.condition(0), opBrIf, 0, c.statements(depth-1), opEnd)
	default:
		return asm(opLoop, typeEmpty, c.statements(depth-1),
			opLocalGet, localRounds, i32(1), opI32Add, opLocalTee, localRounds, i32(4), opI32LtU, opBrIf, 0, opEnd)
	}
}

func TestGeneratedAccessesKeepTheirMeaning(t *testing.T) {
	c := coder{rand.New(rand.NewPCG(1, 1))}
	var pieces []string
	for range 600 {
		pieces = append(pieces, c.statements(2)+c.statements(1))
	}
	returned, trapped := twins(t, pieces, edgeAddresses)
	if all := returned + trapped; returned < all/4 || trapped < all/10 {
		t.Errorf("%d calls have returned and %d have trapped, which tests too little of one", returned, trapped)
	}
}
