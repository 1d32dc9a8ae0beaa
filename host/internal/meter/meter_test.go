package meter

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero"
)

// indexed names a function in every place that can. Function 0 is imported, 1 is
// the start function, 2 and 3 return 20 and 30, and the rest are exported.
func indexed() []byte {
	ref := func(f int) string { return asm(opRefFunc, f, opEnd) }
	at := func(i int) string { return asm(i32(i), opEnd) }
	callSlot := asm(arg, arg, opCallIndirect, 0, 0)
	return build(
		custom("name", asm(0, sized(sized("mod")), 1, sized(vec(asm(0, sized("tick")), asm(6, sized("crash")))), 2, sized(vec()))),
		testTypes,
		section(sectionImport, asm(sized("test"), sized("tick"), externFunc, 1)),
		section(sectionFunction, "\x01", "\x00", "\x00", "\x00", "\x00", "\x00"),
		section(sectionTable, asm(typeFuncref, 0, 9)),
		section(sectionGlobal, asm(typeFuncref, 0, ref(2))),
		section(sectionExport, export("slot", 4), export("direct", 5), export("crash", 6)),
		asm(sectionStart, 1, 1),
		section(sectionElement,
			asm(0, at(0), vec("\x02")),
			asm(1, 0, vec("\x03")),
			asm(2, 0, at(2), 0, vec("\x02")),
			asm(3, 0, vec("\x03")),
			asm(4, at(3), vec(ref(3))),
			asm(5, typeFuncref, vec(ref(2), asm(opRefNull, typeFuncref, opEnd))),
			asm(6, 0, at(5), typeFuncref, vec(ref(3))),
			asm(7, typeFuncref, vec(ref(2)))),
		section(sectionCode,
			body(tick,
				i32(1), i32(0), i32(1), opTableInit, 1, 0,
				i32(4), i32(0), i32(1), opTableInit, 5, 0,
				i32(6), opGlobalGet, 0, opTableSet, 0,
				i32(7), opRefFunc, 3, opTableSet, 0,
				i32(8), opRefFunc, 2, opTableSet, 0),
			body(i32(20)), body(i32(30)), body(callSlot), body(arg, opCall, 3), body(opUnreachable)),
		custom(".debug_info", "stale"), custom("producers", "kept"), custom("empty", ""))
}

func TestIndexesShift(t *testing.T) {
	out := instrument(t, indexed())
	g := start(t, out)
	if g.refills != 1 || g.ticks != 1 {
		t.Errorf("the start function made %d refills and %d ticks, want 1 of each", g.refills, g.ticks)
	}
	for slot := range uint64(9) {
		if got, want := g.must(t, "slot", slot), 20+slot%2*10; got != want {
			t.Errorf("slot %d gives %d, want %d", slot, got, want)
		}
	}
	if got := g.must(t, "direct", 0); got != 30 {
		t.Errorf("a call gives %d, want 30", got)
	}
	if _, err := g.call("crash", 0); err == nil || !strings.Contains(err.Error(), "mod.crash(") {
		t.Errorf("the trace does not name the function: %v", err)
	}
	if bytes.Contains(out, []byte("stale")) || !bytes.Contains(out, []byte("kept")) {
		t.Error("want DWARF dropped and other custom sections kept")
	}
}

func TestMissingSections(t *testing.T) {
	for name, wasm := range map[string][]byte{
		"empty":       build(),
		"only memory": build(section(sectionMemory, asm(0, 1)), section(sectionData, asm(0, i32(0), opEnd, sized("x")))),
		"no imports":  build(testTypes, section(sectionFunction, "\x01"), section(sectionCode, body(forever()))),
	} {
		t.Run(name, func(t *testing.T) {
			if out := instrument(t, wasm); !bytes.Contains(out, []byte(ImportModule)) {
				t.Error("no import was added")
			} else {
				start(t, out)
			}
		})
	}
}

func TestCounterFollowsImportedGlobals(t *testing.T) {
	// Global 0 is an immutable i32, so a check that took it for the counter would be invalid.
	out := instrument(t, build(testTypes,
		section(sectionImport, asm(sized("env"), sized("g"), externGlobal, typeI32, 0)),
		section(sectionFunction, "\x01"), section(sectionCode, body(forever()))))
	if err := validate(t.Context(), out); err != nil {
		t.Fatal(err)
	}
}

func TestAnImportIsNoEntry(t *testing.T) {
	imports := section(sectionImport, asm(sized("test"), sized("tick"), externFunc, 1))
	for _, entry := range []string{section(sectionExport, export("run", 0)), asm(sectionStart, 1, 0)} {
		if _, err := Instrument(t.Context(), build(testTypes, imports, entry)); err == nil || !strings.Contains(err.Error(), "function 0 is imported") {
			t.Errorf("got %v", err)
		}
	}
}

func TestTablesAreCapped(t *testing.T) {
	grow := func(table int) string { return body(opRefNull, typeFuncref, arg, opTableGrow, table) }
	g := start(t, instrument(t, build(testTypes,
		section(sectionFunction, "\x00", "\x00", "\x00"),
		section(sectionTable, asm(typeFuncref, 0, 0), asm(typeFuncref, 1, 0, u32(1<<30)), asm(typeFuncref, 1, 1, 5)),
		section(sectionExport, export("open", 0), export("huge", 1), export("small", 2)),
		section(sectionCode, grow(0), grow(1), grow(2)))))
	for table, room := range map[string]uint64{"open": maxTableEntries / 3, "huge": maxTableEntries / 3, "small": 4} {
		if int32(g.must(t, table, room)) < 0 || int32(g.must(t, table, 1)) != -1 {
			t.Errorf("table %q does not stop after growing by %d", table, room)
		}
	}
}

func TestRefFuncDoesNotAllocate(t *testing.T) {
	g := start(t, instrument(t, program(body(opLoop, typeEmpty, i32(0), opRefFunc, 1, opTableSet, 0,
		argLess1, opLocalTee, 0, opBrIf, 0, opEnd, arg))))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	g.must(t, "run", 1e6)
	runtime.ReadMemStats(&after)
	if n := after.TotalAlloc - before.TotalAlloc; n > 1e6 {
		t.Errorf("a million ref.func allocated %d bytes", n)
	}
}

// immediates holds bytes that, misread as opcodes, would be calls, loops or ends.
func immediates() []byte {
	const opI32x4Add, opI32TruncSatF32 = opSIMD<<8 | 0xae, opMisc << 8
	simd := func(sub int, rest ...any) string { return asm(opSIMD, sub, asm(rest...)) }
	calls := strings.Repeat(asm(opCall, 1), 8)
	code := asm(
		i32(0), simd(0x0c, calls), simd(0x0b, 0, opCall), // const, store
		i32(0), i32(0), simd(0x00, 0, opCall), i32(0), simd(0x5c, 0, opCall), // load, load32_zero
		simd(0x0d, calls), simd(0x54, 0, opCall, opLoop), // shuffle, load8_lane
		arg, simd(0x17, opEnd), simd(0x0c, calls), opI32x4Add, 1, simd(0x1b, 2), // replace_lane, extract_lane
		opF32Const, calls[:4], opI32TruncSatF32, opI32Add, opF64Const, calls[:8], opDrop,
		i32(0), i32(1), opSelectTyped, 1, typeI32, opCall, 2)
	return program(body(code), body(arg, i32(1), opI32Add))
}

func TestImmediatesAreCopied(t *testing.T) {
	got := start(t, instrument(t, immediates())).must(t, "run", 7)
	if want := start(t, immediates()).must(t, "run", 7); got != want {
		t.Errorf("got %#x, want %#x", got, want)
	}
}

type refusal struct {
	name string
	wasm []byte
	want string
}

func refusals() []refusal {
	const invalid = "not valid WebAssembly"
	huge := u32(1<<32 - 1)
	table := func(n int) string { return asm(typeFuncref, 0, u32(n)) }
	imports := func(from string, desc ...any) []byte {
		return build(testTypes, section(sectionImport, asm(sized(from), sized("x"), asm(desc...))))
	}
	code := func(b string) []byte {
		return build(testTypes, section(sectionFunction, "\x01"), section(sectionCode, b))
	}
	return []refusal{
		{"not wasm", []byte("#!/bin/sh"), "not a WebAssembly"},
		{"cut short", indexed()[:100], "cut short"},
		{"sections out of order", build(section(sectionImport), testTypes), "out of order"},
		{"wrong types", code(body(i32(1))), invalid},
		{"sets the counter", code(body(opI64Const, 1, opGlobalSet, 0)), invalid},
		{"sets the counter in dead code", code(body(opReturn, opGlobalSet, 0)), invalid},
		{"exports the counter", build(section(sectionExport, asm(sized("c"), externGlobal, 0))), invalid},
		{"reads the scratch local", code(body(opLocalGet, 0, opDrop)), invalid},
		{"uses the added type", code(body(opBlock, 2, opI64Const, 0, opEnd, opDrop)), invalid},
		{"calls a missing function", code(body(opCall, 1)), invalid},
		{"branches too far", code(body(opBr, 1)), "label 1"},
		{"code after the end", code(body(opEnd, forever())), "stray"},
		{"imports the meter", imports(ImportModule, externFunc, 1), "reserved"},
		{"imports a table", imports("env", 1, table(1)), "its own memory and tables"},
		{"imports a memory", imports("env", 2, 0, 1), "its own memory and tables"},
		{"tail call", code(body(0x12, 0)), "function 0: offset 0x1c: unknown opcode 0x12"},
		{"atomics", code(body(0xfe, 3, 0)), "unknown opcode 0xfe"},
		{"relaxed SIMD", code(body(opSIMD, 0x80, 2)), "unknown opcode 0xfd80"},
		{"loop inside a SIMD opcode", code(body(opSIMD, 0xae, forever())), "unknown opcode 0xfdae"},
		{"typed reference", code(body(opBlock, 0x63, 0, opUnreachable, opEnd, opDrop)), "block type"},
		{"large tables", build(section(sectionTable, table(1<<19), table(1<<19+1))), "limit of 1048576"},
		{"many tables", build(section(sectionTable, slices.Repeat([]string{table(0)}, maxTables+1)...)), "65 tables"},
		{"huge count", build(asm(sectionGlobal, sized(huge))), "exceeds"},
		{"huge data", build(section(sectionData, asm(1, huge))), "cut short"},
		{"huge name map", build(custom("name", asm(1, sized(huge)))), "exceeds"},
		{"huge locals", code(sized(asm(1, huge, typeI32, opEnd))), "too many locals"},
		{"huge arity", build(section(sectionType, asm(typeFunc, sized(strings.Repeat("\x7f", maxArity+1)), 0))), "1001 parameters"},
	}
}

func TestRefusals(t *testing.T) {
	for _, tc := range refusals() {
		t.Run(tc.name, func(t *testing.T) {
			if _, err := Instrument(t.Context(), tc.wasm); err == nil || !strings.Contains(err.Error(), tc.want) {
				t.Errorf("got %v, want %q", err, tc.want)
			}
		})
	}
}

func TestCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Instrument(ctx, indexed()); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func FuzzInstrument(f *testing.F) {
	f.Add(indexed())
	f.Add(immediates())
	f.Add(claimingGo(strings.Join(goLike(rand.New(rand.NewPCG(1, 1))), "")))
	f.Add(build(testTypes, section(sectionFunction, "\x00"), section(sectionMemory, asm(0, 1)), section(sectionCode,
		body(dispatched(goTo(1, 1), asm(arg, arg, arg, opMemoryFill, 0, goTo(0, 0))), arg))))
	for _, tc := range refusals() {
		f.Add(tc.wasm)
	}
	f.Fuzz(func(t *testing.T, wasm []byte) {
		out, err := Instrument(t.Context(), wasm)
		if err != nil {
			return
		}
		rt := wazero.NewRuntimeWithConfig(t.Context(), wazero.NewRuntimeConfigInterpreter())
		t.Cleanup(func() { _ = rt.Close(context.Background()) })
		if _, err := rt.CompileModule(t.Context(), out); err != nil {
			t.Fatal(err)
		}
	})
}
