package meter

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"
)

// asm joins its parts: an int is a byte, or a prefixed opcode; a string is raw bytes.
func asm(parts ...any) string {
	var b []byte
	for _, p := range parts {
		switch p := p.(type) {
		case string:
			b = append(b, p...)
		case int:
			if p > 0xff {
				b = append(b, byte(p>>8))
			}
			b = append(b, byte(p))
		default:
			panic(p)
		}
	}
	return string(b)
}

func u32(v int) string                   { return string(appendU32(nil, uint32(v))) }
func i32(v int) string                   { return asm(opI32Const, string(appendI64Const(nil, int64(v))[1:])) }
func sized(s string) string              { return u32(len(s)) + s }
func vec(items ...string) string         { return u32(len(items)) + strings.Join(items, "") }
func section(id int, s ...string) string { return asm(id, sized(vec(s...))) }
func custom(name, content string) string { return asm(sectionCustom, sized(sized(name)+content)) }
func export(name string, f int) string   { return asm(sized(name), externFunc, f) }
func body(code ...any) string            { return sized(asm(0, asm(code...), opEnd)) }
func build(sections ...string) []byte    { return []byte(header + strings.Join(sections, "")) }
func forever(code ...any) string         { return asm(opLoop, typeEmpty, asm(code...), opBr, 0, opEnd) }
func nops(n int) string                  { return strings.Repeat(asm(opNop), n) }

// Type 0 is (i32) -> i32 and type 1 is () -> ().
var testTypes = section(sectionType, asm(typeFunc, 1, typeI32, 1, typeI32), asm(typeFunc, 0, 0))

// tick calls the host, which counts the calls between refills.
var tick = asm(opCall, 0)

// program imports tick as function 0, and has a function of type 0 for each
// body, the first exported as "run". It has 4 MiB of memory, a table, and a
// passive segment of each kind.
func program(bodies ...string) []byte {
	return build(testTypes,
		section(sectionImport, asm(sized("test"), sized("tick"), externFunc, 1)),
		section(sectionFunction, slices.Repeat([]string{"\x00"}, len(bodies))...),
		section(sectionTable, asm(typeFuncref, 0, u32(1<<10))),
		section(sectionMemory, asm(0, 64)),
		section(sectionExport, export("run", 1)),
		section(sectionElement, asm(1, 0, sized(strings.Repeat("\x01", 1<<10)))),
		asm(sectionDataCount, 1, 1),
		section(sectionCode, bodies...),
		section(sectionData, asm(1, sized(nops(1<<12)))))
}

func instrument(t testing.TB, wasm []byte) []byte {
	t.Helper()
	out, err := Instrument(t.Context(), wasm)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

var errStopped = errors.New("stopped by the host")

type guest struct {
	module          api.Module
	fuel            int64
	refills, stopAt int
	ticks, maxTicks int // since the last refill, and the most that has been
}

func start(t testing.TB, wasm []byte) *guest {
	t.Helper()
	ctx := t.Context()
	g := &guest{fuel: 100_000}
	rt := wazero.NewRuntime(ctx)
	t.Cleanup(func() { _ = rt.Close(context.Background()) })
	wasi_snapshot_preview1.MustInstantiate(ctx, rt)
	provide := func(module, name string, results []api.ValueType, f api.GoFunc) {
		b := rt.NewHostModuleBuilder(module).NewFunctionBuilder().WithGoFunction(f, nil, results).Export(name)
		if _, err := b.Instantiate(ctx); err != nil {
			t.Fatal(err)
		}
	}
	provide(ImportModule, ImportName, []api.ValueType{api.ValueTypeI64}, func(_ context.Context, stack []uint64) {
		g.refills++
		if g.refills == g.stopAt {
			panic(errStopped)
		}
		g.ticks, stack[0] = 0, uint64(g.fuel)
	})
	provide("test", "tick", nil, func(context.Context, []uint64) {
		g.ticks++
		g.maxTicks = max(g.maxTicks, g.ticks)
		if g.ticks > 1e6 {
			panic("the guest runs unmetered")
		}
	})
	var err error
	g.module, err = rt.InstantiateWithConfig(ctx, wasm, wazero.NewModuleConfig().WithStartFunctions("_initialize"))
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func (g *guest) call(name string, arg uint64) (uint64, error) {
	results, err := g.module.ExportedFunction(name).Call(context.Background(), arg)
	if err != nil {
		return 0, err
	}
	return results[0], nil
}

func (g *guest) must(t testing.TB, name string, arg uint64) uint64 {
	t.Helper()
	v, err := g.call(name, arg)
	if err != nil {
		t.Fatal(err)
	}
	return v
}
