package meter

import (
	"context"
	"fmt"
	"runtime"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
)

const (
	// ImportModule is the module of the function that a metered guest imports.
	ImportModule = "ferrule_meter"
	// ImportName is that function's name. Its type is () -> i64: it returns the
	// new fuel, or panics to stop the guest.
	ImportName = "refill"
)

// Version belongs in the key of any cache of Instrument's output. Raise its number
// when the output changes. Machines of different kinds may share a cache.
func Version() string {
	const number = "3"
	if mustAvoidRemainders {
		return number + "-norem"
	}
	return number
}

// Instrument returns a copy of wasm that calls ImportModule's ImportName
// whenever its fuel runs out; it starts with none. It refuses anything but valid
// WebAssembly 2.0, and a module that imports a table, a memory or anything from
// ImportModule, that exports an import, or whose tables start with over 1<<20 entries in all.
func Instrument(ctx context.Context, wasm []byte) ([]byte, error) {
	return instrumentFor(ctx, wasm, mustAvoidRemainders)
}

// InstrumentValid is [Instrument] for a module that is known to be valid. For any other, the result may not be safe to run.
// It uses every processor, since a worker waits for it as it starts.
func InstrumentValid(ctx context.Context, wasm []byte) ([]byte, error) {
	m, err := split(wasm)
	if err != nil {
		return nil, err
	}
	m.avoidRemainders = mustAvoidRemainders
	m.workers = runtime.GOMAXPROCS(0)
	if err := m.rewrite(ctx); err != nil {
		return nil, err
	}
	return m.appendCustom(m.encode())
}

func instrumentFor(ctx context.Context, wasm []byte, avoidRemainders bool) ([]byte, error) {
	m, err := split(wasm)
	if err != nil {
		return nil, err
	}
	m.avoidRemainders = avoidRemainders
	// Custom sections do not affect validity, and parts of them are dropped
	// unread, so wazero must not see them.
	original := m.encode()
	if err := m.rewrite(ctx); err != nil {
		return nil, err
	}
	if err := validate(ctx, original); err != nil {
		return nil, fmt.Errorf("not valid WebAssembly 2.0: %w", err)
	}
	return m.appendCustom(m.encode())
}

// An Import is a function that a module imports.
type Import struct{ Module, Name string }

// Imports lists the functions that wasm imports, without the cost of reading its code.
func Imports(wasm []byte) ([]Import, error) {
	m, err := split(wasm)
	if err != nil || m.source[sectionImport] == nil {
		return nil, err
	}
	m.imports(m.source[sectionImport])
	if err := m.source[sectionImport].finish(); err != nil {
		return nil, fmt.Errorf("import section: %w", err)
	}
	return m.imported, nil
}

// validate uses the interpreter, which is several times quicker than the compiler.
func validate(ctx context.Context, wasm []byte) (err error) {
	rt := wazero.NewRuntimeWithConfig(ctx, wazero.NewRuntimeConfigInterpreter().WithCoreFeatures(api.CoreFeaturesV2))
	defer func() {
		_ = rt.Close(ctx) // It holds only Go memory.
		// wazero uses some of a module's indexes before it has checked them.
		if p := recover(); p != nil {
			err = fmt.Errorf("the validator failed: %v", p)
		}
	}()
	_, err = rt.CompileModule(ctx, wasm)
	return err
}
