package meter

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// framed returns how many of a module's functions there are, and how many of them get a fixed frame.
func framed(t *testing.T, wasm []byte) (all, fixed int) {
	m, err := split(wasm)
	if err != nil {
		t.Fatal(err)
	}
	if !m.isGo {
		t.Fatal("the module is not taken for Go's")
	}
	if err := m.rewrite(t.Context()); err != nil {
		t.Fatal(err)
	}
	r := &reader{wasm: m.contents[sectionCode], end: len(m.contents[sectionCode])}
	for range r.count() {
		all++
		// Only a function with a fixed frame sets the local to a difference with local.set.
		code := r.sub()
		for range code.count() {
			code.u32()
			code.valueType()
		}
		var last instruction
		for code.more() {
			in := code.instruction()
			if in.is(opLocalSet, localSP) && last.op == opI32Sub {
				fixed++
				break
			}
			last = in
		}
	}
	return all, fixed
}

func TestNearlyAllOfGosFunctionsGetAFixedFrame(t *testing.T) {
	all, fixed := framed(t, buildGoGuest(t))
	t.Logf("%d of %d", fixed, all)
	if fixed < all*95/100 {
		t.Errorf("only %d of %d functions are rewritten; has Go's calling convention changed?", fixed, all)
	}
}

var readSP = asm(opGlobalGet, globalSP, opLocalSet, localSP)

// claimingGo returns a module that names Go as its producer. Function 0 is tick, 1 has that code, and 2 returns as Go's do.
func claimingGo(code string) []byte {
	popReturnAddress := asm(opGlobalGet, globalSP, i32(returnAddressSize), opI32Add, opGlobalSet, globalSP)
	return build(testTypes,
		section(sectionImport, asm(sized("test"), sized("tick"), externFunc, 1)),
		section(sectionFunction, "\x00", "\x00", "\x00"),
		section(sectionMemory, asm(0, 1)),
		section(sectionGlobal, asm(typeI32, 1, i32(30_000), opEnd)),
		section(sectionExport, export("run", 1)),
		section(sectionCode, sized(asm(2, 1, typeI32, 2, typeI64, readSP, code, opEnd)), body(popReturnAddress, i32(0)), body(i32(0))),
		custom("producers", "Go cmd/compile"))
}

func moveSP(op, by int) string {
	return asm(opLocalGet, localSP, i32(by), op, opLocalTee, localSP, opGlobalSet, globalSP)
}

// goLike returns the parts of a function that has the outline of Go's, and that jumps about at random. Each entry ticks.
func goLike(random *rand.Rand) []string {
	entries := 1 + random.IntN(5)
	parts := []string{asm(opBlock, typeEmpty), asm(opLoop, typeEmpty)}
	table := asm(opBrTable, entries-1)
	for entry := range entries {
		parts = append(parts, asm(opBlock, typeEmpty))
		table += asm(entry)
	}
	parts = append(parts, arg, table)
	for entry := range entries {
		loop := entries - 1 - entry
		parts = append(parts, asm(opEnd), tick+readSP)
		switch random.IntN(4) {
		case 0:
			// Function 3 leaves the stack pointer where it is, which looks like a stack that has moved.
			parts = append(parts, moveSP(opI32Sub, returnAddressSize), asm(opLocalGet, localSP, i64(int64(entry)), opI64Store, 0, 0),
				asm(i32(0), opCall, 2+random.IntN(2)), readSP, asm(opBrIf, loop+1))
		case 1:
			parts = append(parts, asm(opLocalGet, localSP, i64(1), opI64Store, 0, 8))
		default:
			parts = append(parts, i32(1+random.IntN(entries)), asm(opLocalSet, localPC), asm(opBr, loop))
		}
	}
	return append(parts, asm(opEnd), asm(opUnreachable), asm(opEnd), i32(1))
}

// damage removes, repeats, swaps or replaces a few of the parts.
func damage(random *rand.Rand, parts []string) []string {
	strays := []string{
		asm(opEnd), asm(opElse), asm(opReturn), asm(opLoop, typeEmpty), asm(opBr, 0), asm(opBr, 1), asm(opBrIf, 1), asm(opBrTable, 0, 0), asm(opBrTable, 1, 0, 9),
		asm(opI32WrapI64), asm(opI32Eqz), asm(opI32Load8U, 0, 0), asm(opCall, 1), i32(-1), moveSP(opI32Add, 1<<26), moveSP(opI32Sub, 16), forever(tick, readSP),
	}
	for range random.IntN(4) {
		i, j := random.IntN(len(parts)), random.IntN(len(parts))
		switch random.IntN(4) {
		case 0:
			parts = slices.Delete(parts, i, i+1)
		case 1:
			parts = slices.Insert(parts, i, parts[j])
		case 2:
			parts[i], parts[j] = parts[j], parts[i]
		default:
			parts = slices.Insert(parts, i, strays[random.IntN(len(strays))])
		}
	}
	return parts
}

func TestAModuleThatClaimsToBeGosIsStillCharged(t *testing.T) {
	const fuel = 1000
	random := rand.New(rand.NewPCG(1, 1))
	var refused, rewritten, stopped int
	for range 2000 {
		code := strings.Join(damage(random, goLike(random)), "")
		out, err := Instrument(t.Context(), claimingGo(code))
		if err != nil {
			refused++
			continue
		}
		if _, fixed := framed(t, claimingGo(code)); fixed == 0 {
			continue
		}
		rewritten++
		g := start(t, out)
		g.fuel, g.stopAt = fuel, 5
		_, err = g.call("run", 0)
		if errors.Is(err, errStopped) {
			stopped++
		}
		if g.maxTicks > 2*fuel*workPerUnit/leafWork {
			t.Fatalf("% x\nticks %d times between refills", code, g.maxTicks)
		}
	}
	if refused < 100 || rewritten < 100 || stopped < 100 {
		t.Errorf("%d were refused, %d rewritten and %d stopped, which tests too little", refused, rewritten, stopped)
	}
}

func TestBrokenGoFunctionsAreRefused(t *testing.T) {
	for name, code := range map[string]string{
		"a table with no operand":      asm(opBrTable, 0, 0),
		"a table with no blocks":       asm(arg, opBrTable, 1, 0, u32(1<<32-1)),
		"a call at the end":            asm(opCall, 2, readSP),
		"an else with no if":           asm(opElse),
		"a branch out of the function": asm(opBr, 5),
	} {
		if _, err := Instrument(t.Context(), claimingGo(code)); err == nil {
			t.Errorf("%s is accepted", name)
		}
	}
}
