package meter

import (
	"errors"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

var (
	arg       = asm(opLocalGet, 0)
	argLess1  = asm(arg, i32(1), opI32Sub)
	endAtZero = asm(arg, opI32Eqz, opIf, typeEmpty, arg, opReturn, opEnd)
)

func goTo(k, depth int) string { return asm(i32(k), opLocalSet, 0, opBr, depth) }

// dispatched is a dispatch loop on local 0 with two cases, the second being the default.
func dispatched(first, second string) string {
	return asm(i32(0), opLocalSet, 0, opLoop, typeEmpty, opBlock, typeEmpty, opBlock, typeEmpty,
		arg, opBrTable, 1, 0, 1, opEnd, first, opEnd, second, opEnd)
}

// Each guest runs forever, or for very long, and ticks as it works. The number
// of ticks between refills stands for the time between them.
func TestWorkBetweenRefillsIsBounded(t *testing.T) {
	const fuel = 10_000
	const anyTicks = fuel * workPerUnit / leafWork
	run := func(code ...any) []byte { return program(body(asm(code...), i32(0))) }
	bulk := func(size int, op ...any) []byte { return run(forever(tick, i32(0), i32(0), i32(size), asm(op...))) }
	for _, tc := range []struct {
		name     string
		wasm     []byte
		maxTicks int
	}{
		{"br", run(forever(tick)), anyTicks},
		{"br_if", run(opLoop, typeEmpty, tick, i32(1), opBrIf, 0, opEnd), anyTicks},
		{"br_table", run(opLoop, typeEmpty, opBlock, typeEmpty, tick, i32(1), opBrTable, 2, 0, 1, 0, opEnd, opEnd), anyTicks},
		{"loop with a parameter", run(arg, opLoop, 0, tick, opBr, 0, opEnd, opDrop), anyTicks},
		{"doubling call tree", program(body(tick, endAtZero, argLess1, opCall, 1, argLess1, opCall, 1, opI32Add)), anyTicks},
		{"doubling indirect call tree", program(body(i32(0), opRefFunc, 1, opTableSet, 0, tick, endAtZero,
			argLess1, i32(0), opCallIndirect, 0, 0, argLess1, i32(0), opCallIndirect, 0, 0, opI32Add)), anyTicks},
		{"huge loop body", run(forever(nops(80_000), tick)), 3},
		{"huge leaf", program(body(forever(tick, arg, opCall, 2, opDrop), arg), body(nops(80_000), arg)), 3},
		{"work after recursion", program(
			body(forever(i32(200), opCall, 2, opDrop), arg),
			body(endAtZero, argLess1, opCall, 2, strings.Repeat(tick, 40))), anyTicks * 3 / 2},
		{"dispatch: back", run(dispatched(tick+goTo(1, 1), goTo(0, 0))), anyTicks},
		{"dispatch: to itself", run(dispatched("", tick+goTo(1, 0))), anyTicks},
		{"dispatch: to the default", run(dispatched("", tick+goTo(99, 0))), anyTicks},
		{"dispatch: another local", program(sized(asm(1, 1, typeI32,
			dispatched(asm(tick, i32(1), opLocalSet, 1, opBr, 1), ""), arg, opEnd))), anyTicks},
		{"dispatch: no constant", run(dispatched(asm(tick, i32(1), i32(1), opI32Sub, opLocalSet, 0, opBr, 1), "")), anyTicks},
		{"dispatch: huge case", run(dispatched(nops(80_000), tick+goTo(0, 0))), 3},
		{"memory.fill", bulk(4<<20, opMemoryFill, 0), 1},
		{"memory.copy", bulk(4<<20, opMemoryCopy, 0, 0), 1},
		{"memory.init", bulk(4096, opMemoryInit, 0, 0), fuel / 64},
		{"memory.grow", run(forever(tick, i32(10), opMemoryGrow, 0, opDrop)), 1},
		{"table.copy", bulk(1024, opTableCopy, 0, 0), fuel / 500},
		{"table.init", bulk(1024, opTableInit, 0, 0), fuel / 500},
		{"table.fill", run(forever(tick, i32(0), opRefNull, typeFuncref, i32(1024), opTableFill, 0)), fuel / 500},
		{"table.grow", run(forever(tick, opRefNull, typeFuncref, i32(1<<15), opTableGrow, 0, opDrop)), 1},
	} {
		t.Run(tc.name, func(t *testing.T) {
			g := start(t, instrument(t, tc.wasm))
			g.fuel, g.stopAt = fuel, 30
			if _, err := g.call("run", 60); !errors.Is(err, errStopped) {
				t.Fatalf("got %v, want the guest stopped", err)
			}
			if g.maxTicks == 0 || g.maxTicks > tc.maxTicks {
				t.Errorf("%d ticks between refills, want 1 to %d", g.maxTicks, tc.maxTicks)
			}
		})
	}
}

func TestEmptyLoopInLeafStops(t *testing.T) {
	g := start(t, instrument(t, program(body(forever(), arg))))
	g.stopAt = 3
	if _, err := g.call("run", 0); !errors.Is(err, errStopped) {
		t.Fatalf("got %v, want the guest stopped", err)
	}
}

func TestShortLoopDoesNotPayForItsFunction(t *testing.T) {
	// It counts local 1 up to 10,000 in the last case of a long dispatch loop.
	count := asm(opLocalGet, 1, i32(1), opI32Add, opLocalTee, 1, i32(10_000), opI32Sub, opIf, typeEmpty, goTo(1, 1), opEnd)
	g := start(t, instrument(t, program(sized(asm(1, 1, typeI32, dispatched(nops(80_000), count), opLocalGet, 1, opEnd)))))
	if n := g.must(t, "run", 0); n != 10_000 || g.refills != 1 {
		t.Errorf("%d rounds took %d refills, want 10000 and only the first", n, g.refills)
	}
}

// Random jumps through a random dispatch loop visit the same cases, metered or not.
func TestDispatchKeepsItsMeaning(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		const trace, steps, opI32Mul, opI32GtU = 1, 2, 0x6c, 0x4b
		cases := rapid.IntRange(1, 6).Draw(rt, "cases")
		// Past the cases' blocks, a label may name a block round the loop.
		depths := rapid.SliceOfN(rapid.IntRange(0, cases), 1, 8).Draw(rt, "table")
		code := asm(opBlock, typeEmpty, opLoop, typeEmpty, strings.Repeat(asm(opBlock, typeEmpty), cases), arg, opBrTable, len(depths)-1)
		for _, d := range depths {
			code += asm(d + d/cases)
		}
		for c := range cases {
			loop := cases - 1 - c
			constant := asm(opI32Const, rapid.SampledFrom([]int{0, 1, 2, 3, 4, 5, 6, 7, 8, 0x41, 0x7f}).Draw(rt, "pc"))
			code += asm(opEnd,
				opLocalGet, trace, i32(31), opI32Mul, i32(c), opI32Add, arg, opI32Add, opLocalSet, trace,
				opLocalGet, steps, i32(1), opI32Add, opLocalTee, steps, i32(40), opI32GtU, opBrIf, loop+1,
				rapid.SampledFrom([]string{
					"",
					asm(constant, opLocalSet, 0, opBr, loop),
					asm(opLocalGet, steps, i32(7), opI32GtU, opIf, typeEmpty, constant, opLocalSet, 0, opBr, loop+1, opEnd),
					asm(constant, opLocalSet, trace, opBr, loop),
				}).Draw(rt, "jump"))
		}
		wasm := program(sized(asm(1, 2, typeI32, code, opEnd, opEnd, opLocalGet, trace, opEnd)))
		plain, metered := start(t, wasm), start(t, instrument(t, wasm))
		metered.fuel = 3
		for pc := range uint64(8) {
			if got, want := metered.must(t, "run", pc), plain.must(t, "run", pc); got != want {
				rt.Fatalf("from %d: got %d, want %d", pc, got, want)
			}
		}
	})
}
