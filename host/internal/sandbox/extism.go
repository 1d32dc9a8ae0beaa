package sandbox

import (
	"bytes"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	extism "github.com/extism/go-sdk"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/internal/meter"
)

const (
	extismModule = "extism:host/env"
	// extismConfigure is the export that may check the settings. The others are named for their roles.
	extismConfigure = "configure"

	// goProducer is how Go's own linker names itself in the custom section "producers".
	goProducer = "\x0cprocessed-by\x01\x0eGo cmd/compile"

	extismDoc = "An Extism plugin. It declares no settings, and gets each that is given as Extism config."
)

func (e *Engine) loadExtism(ctx context.Context, m *Module, imports []meter.Import) error {
	if err := checkImports(imports, extismModule); err != nil {
		return err
	}
	// The level is the whole process's, and a PDK asks for it before it logs. Each module's log does its own filtering.
	extism.SetLogLevel(extism.LogLevelDebug)
	refuel := extism.NewHostFunctionWithStack(meter.ImportName,
		func(ctx context.Context, _ *extism.CurrentPlugin, stack []uint64) { refill(ctx, stack) }, nil, []api.ValueType{api.ValueTypeI64})
	refuel.SetNamespace(meter.ImportModule)
	var compiled *extism.CompiledPlugin
	err := e.compile(ctx, m, func(ctx context.Context, config wazero.RuntimeConfig, metered []byte) (err error) {
		// The manifest allows no host and no path. A time-out in it would turn on wazero's slow way to interrupt.
		compiled, err = extism.NewCompiledPlugin(withChecks(ctx, extismChecks), extism.Manifest{Wasm: []extism.Wasm{extism.WasmData{Data: metered}}},
			extism.PluginConfig{RuntimeConfig: config, EnableWasi: true}, []extism.HostFunction{refuel})
		return err
	})
	if err != nil {
		return err
	}
	m.namedByFile = true
	m.newGuest = func(_ context.Context, in *Instance) (Guest, error) { return newExtismGuest(in, compiled), nil }

	in, err := m.Instantiate(ctx)
	if err != nil {
		return err
	}
	defer in.Close()
	err = in.use(func() error {
		stage, err := in.guest.(*extismGuest).start(ctx, nil)
		if err != nil {
			return err
		}
		defer stage.close()
		// Go's runtime is started only by one of these exports. Commands from TinyGo or Rust work without _start.
		isCommand := stage.plugin.FunctionExists("_start") && !stage.plugin.FunctionExists(exportInitialize)
		if isCommand && bytes.Contains(m.Wasm, []byte(goProducer)) {
			return errors.New("it is built as a Go command, whose exports cannot be called; build it with `GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared`")
		}
		for _, role := range []abi.Role{abi.Transform, abi.Predicate} {
			if stage.plugin.FunctionExists(string(role)) {
				m.Manifest.Provides = append(m.Manifest.Provides, abi.Provided{Role: role, Doc: extismDoc})
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	if len(m.Manifest.Provides) == 0 {
		return errors.New(`it is an Extism plugin, but exports no function called "transform" or "predicate"`)
	}
	*m = *m.WithStem(strings.TrimSuffix(filepath.Base(m.Source), filepath.Ext(m.Source)))
	if m.Manifest.Name == "" {
		return errors.New("it is an Extism plugin, so its file must be named TYPE.wasm or TYPE@VERSION.wasm")
	}
	return nil
}

// WithStem returns the module as it would be in a file with that stem, which is an Extism
// plugin's type name, and after an @ its version. A native module is the same in any file.
func (m *Module) WithStem(stem string) *Module {
	if !m.namedByFile || m.Stem == stem {
		return m
	}
	named := *m
	named.Stem, named.Manifest.Provides = stem, slices.Clone(m.Manifest.Provides)
	named.Manifest.Name, named.Manifest.Version, _ = strings.Cut(stem, "@")
	named.log = m.log.named(named.Manifest.Name)
	for i := range named.Manifest.Provides {
		named.Manifest.Provides[i].Types = []string{named.Manifest.Name}
	}
	return &named
}
