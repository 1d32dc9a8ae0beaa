package sandbox

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"
	"golang.org/x/sync/semaphore"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/internal/meter"
)

const (
	hostModule       = "ferrule_v1"
	exportInitialize = "_initialize"
	exportDescribe   = "ferrule_v1_describe"
	exportBuffer     = "ferrule_v1_buffer"
	exportConfigure  = "ferrule_v1_configure"
	exportProcess    = "ferrule_v1_process"
	exportCall       = "ferrule_v1_call"

	pageSize = 64 << 10
)

var anyDescribe = regexp.MustCompile(`^ferrule_v(\d+)_describe$`)

// A Module is a compiled plugin. It is safe for concurrent use.
type Module struct {
	Source   string
	Hash     string // SHA-256 of the file, in hex
	Manifest abi.Manifest
	Wasm     []byte // the file as it came
	// Stem is the name of an Extism plugin's file, less its extension. It is empty for a native one.
	Stem string

	namedByFile bool
	limits      Limits
	log         *guestLog
	newGuest    func(context.Context, *Instance) (Guest, error)
	// starting limits how many instances start at once. If a hundred shared the processors, all would miss the deadline.
	starting *semaphore.Weighted
	image    *image
}

func (m *Module) String() string {
	return fmt.Sprintf("%s (%s, sha256 %.12s)", strings.TrimSpace(m.Manifest.Name+" "+m.Manifest.Version), m.Source, m.Hash)
}

func (m *Module) checkExports(compiled wazero.CompiledModule) error {
	exports := compiled.ExportedFunctions()
	if exports[exportDescribe] == nil {
		for name := range exports {
			if match := anyDescribe.FindStringSubmatch(name); match != nil {
				return fmt.Errorf("it is built for ABI %s, and this Ferrule runs ABI %d; upgrade Ferrule, or rebuild it", match[1], abi.Version)
			}
		}
		return fmt.Errorf("it is no Ferrule plugin, as it does not export %s; build it with a Ferrule SDK or an Extism PDK", exportDescribe)
	}
	if exports["_start"] != nil && exports[exportInitialize] == nil {
		return errors.New("it is built as a command; build it as a library (in Go, with -buildmode=c-shared)")
	}
	i32, i64 := []api.ValueType{api.ValueTypeI32}, []api.ValueType{api.ValueTypeI64}
	for _, want := range []struct {
		name            string
		params, results []api.ValueType
	}{{exportDescribe, nil, i64}, {exportBuffer, i32, i32}, {exportConfigure, i32, i64}, {exportProcess, i32, i64}} {
		if f := exports[want.name]; f == nil || !slices.Equal(f.ParamTypes(), want.params) || !slices.Equal(f.ResultTypes(), want.results) {
			return fmt.Errorf("its export %s is missing, or has another signature than the ABI's", want.name)
		}
	}
	memory := compiled.ExportedMemories()["memory"]
	if memory == nil {
		return errors.New(`it does not export its memory as "memory"`)
	}
	if need := int64(memory.Min()) * pageSize; need > m.limits.Memory {
		return fmt.Errorf("it starts with %d bytes of memory, and plugin.memory.max.bytes is %d", need, m.limits.Memory)
	}
	return nil
}

// checkImports refuses a function that is neither from WASI nor from host.
func checkImports(imports []meter.Import, host string) error {
	for _, f := range imports {
		if f.Module != host && f.Module != wasi_snapshot_preview1.ModuleName {
			return fmt.Errorf("it imports %.64q from %.64q, and may import only from %s and %s", f.Name, f.Module, host, wasi_snapshot_preview1.ModuleName)
		}
	}
	return nil
}

func (m *Module) describe(ctx context.Context) error {
	in, err := m.Instantiate(ctx)
	if err != nil {
		return err
	}
	defer in.Close()
	var description abi.Value
	var takesCalls bool
	err = in.use(func() (err error) {
		g := in.guest.(*nativeGuest)
		takesCalls = g.takesCalls()
		description, err = g.callForValue(ctx, g.module.ExportedFunction(exportDescribe), nil)
		return err
	})
	if err != nil {
		return fmt.Errorf("asked to describe itself, %w", err)
	}
	m.Manifest = abi.DecodeManifest(description)
	if m.Manifest.Name == "" || len(m.Manifest.Provides) == 0 {
		return errors.New("its manifest has no name, or provides nothing (in Go, call guest.Register from init, not from main)")
	}
	for _, p := range m.Manifest.Provides {
		if len(p.Types) == 0 || slices.Contains(p.Types, "") {
			return fmt.Errorf("its manifest provides a %s with no type name", p.Role)
		}
		if p.Role.IsConnector() && !takesCalls {
			return fmt.Errorf("it provides a %s, but its export %s is missing, or has another signature than the ABI's", p.Role, exportCall)
		}
	}
	return nil
}
