package meter

import (
	"context"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero"
)

// binaryProgram exports as "run" a function that takes two values of a type, and returns one.
func binaryProgram(valueType, locals int, code string) []byte {
	return build(
		section(sectionType, asm(typeFunc, 2, valueType, valueType, 1, valueType)),
		section(sectionFunction, "\x00"),
		section(sectionMemory, asm(0, 1)),
		section(sectionExport, export("run", 0)),
		section(sectionCode, sized(asm(1, u32(locals), valueType, code, opEnd))))
}

// compareWithInterpreter runs wasm as it is in wazero's interpreter, and the metered module as native code.
func compareWithInterpreter(t *testing.T, wasm, metered []byte, operands []int64, mask uint64) {
	t.Helper()
	interpreter := wazero.NewRuntimeWithConfig(t.Context(), wazero.NewRuntimeConfigInterpreter())
	defer interpreter.Close(context.Background())
	plain, err := interpreter.Instantiate(t.Context(), wasm)
	if err != nil {
		t.Fatal(err)
	}
	outcome := func(results []uint64, err error) string {
		if err != nil {
			trap, _, _ := strings.Cut(err.Error(), "\n")
			return trap
		}
		return fmt.Sprintf("%#x", results[0]&mask)
	}
	native := start(t, metered).module
	for _, a := range operands {
		for _, b := range operands {
			want := outcome(plain.ExportedFunction("run").Call(t.Context(), uint64(a)&mask, uint64(b)&mask))
			got := outcome(native.ExportedFunction("run").Call(t.Context(), uint64(a)&mask, uint64(b)&mask))
			if got != want {
				t.Fatalf("with %d and %d: got %s, want %s", a, b, got, want)
			}
		}
	}
}

func TestReplacedRemaindersGiveTheSameResultsAndTraps(t *testing.T) {
	operands := []int64{0, 1, -1, 2, -2, 7, -7, 1000003, math.MaxInt32, math.MinInt32, 1 << 32, math.MaxInt64, math.MinInt64}
	for op, valueType := range map[int]int{opI32RemS: typeI32, opI32RemU: typeI32, opI64RemS: typeI64, opI64RemU: typeI64} {
		t.Run(fmt.Sprintf("%#x", op), func(t *testing.T) {
			// The check of memory.grow shares an added local with the remainder.
			wasm := binaryProgram(valueType, 1, asm(opLocalGet, 0, opLocalGet, 1, op, i32(0), opMemoryGrow, 0, opDrop))
			metered, err := instrumentFor(t.Context(), wasm, true)
			if err != nil {
				t.Fatal(err)
			}
			m, err := split(metered)
			if err != nil || strings.Contains(string(m.contents[sectionCode]), asm(op)) {
				t.Fatalf("the remainder is still in the code: %v", err)
			}
			mask := uint64(math.MaxUint64)
			if valueType == typeI32 {
				mask = math.MaxUint32
			}
			compareWithInterpreter(t, wasm, metered, operands, mask)
		})
	}
}

// On arm64, this is the code that wazero 1.12.0 compiles wrongly: more remainders are live at once than there are registers.
func TestRemaindersSurviveAShortageOfRegisters(t *testing.T) {
	const live = 48
	var code string
	for i := range live {
		code += asm(opLocalGet, 0, opLocalGet, 1, i32(i), opI32Add, opI32RemU, opLocalSet, 2+i)
	}
	// The sum is in a block of its own, so that no remainder is computed where it is used.
	code += asm(opLocalGet, 0, opIf, typeI32, i32(0))
	for i := range live {
		code += asm(i32(31), opI32Mul, opLocalGet, 2+i, opI32Add)
	}
	wasm := binaryProgram(typeI32, live, code+asm(opElse, i32(0), opEnd))
	compareWithInterpreter(t, wasm, instrument(t, wasm), []int64{3, 1000, 123456789}, math.MaxUint32)
}
