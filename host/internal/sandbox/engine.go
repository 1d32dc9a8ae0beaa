// Package sandbox runs plugins. A guest gets memory, its settings, a clock,
// randomness and a log, and nothing that it returns is used before it is checked.
package sandbox

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/ferrule-connect/ferrule/host/internal/meter"
)

// MaxModuleSize is the size of the largest .wasm file that is loaded.
const MaxModuleSize = 128 << 20

// Limits bound each instance.
type Limits struct {
	Deadline time.Duration // for one call
	Memory   int64         // in bytes
	Depth    int           // how deeply the values that a guest returns may nest
}

// An Engine compiles modules. It is safe for concurrent use.
type Engine struct {
	limits     Limits
	cache      *diskCache
	log        hclog.Logger
	instrument func(context.Context, []byte) ([]byte, error)
}

// NewEngine returns an engine that keeps at most cacheSize bytes of compiled code in cacheDir, or none when that is empty.
func NewEngine(limits Limits, cacheDir string, cacheSize int64, log hclog.Logger) *Engine {
	return &Engine{limits: limits, cache: &diskCache{dir: cacheDir, size: cacheSize}, log: log, instrument: meter.Instrument}
}

// Load meters, compiles and checks a module, and asks it what it provides.
// source names the module in errors and logs.
func (e *Engine) Load(ctx context.Context, source string, wasm []byte) (*Module, error) {
	sum := sha256.Sum256(wasm)
	m := &Module{Source: source, Hash: hex.EncodeToString(sum[:]), Wasm: wasm, limits: e.limits}
	m.log = newGuestLog(e.log.With("plugin", source))

	if err := e.compile(ctx, m, wasm); err != nil {
		return nil, err
	}
	if err := errors.Join(m.checkExports(), m.checkImports()); err != nil {
		return nil, err
	}
	if err := linkHost(ctx, m.runtime); err != nil {
		return nil, err
	}
	if err := m.describe(ctx); err != nil {
		return nil, err
	}
	return m, nil
}

// compile goes by way of the cache where it can. The cache only saves time, so no fault in it stops a module.
func (e *Engine) compile(ctx context.Context, m *Module, wasm []byte) error {
	entry := e.cache.entry(fmt.Sprintf("%s-%d", m.Hash, meter.Version))
	if metered, ok := entry.read(); ok {
		if m.compile(ctx, metered, entry.dir) == nil {
			return nil
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		entry.remove()
	}
	metered, err := e.instrument(ctx, wasm)
	if err != nil {
		return err
	}
	if entry.dir != "" {
		if err = entry.write(metered); err == nil {
			err = m.compile(ctx, metered, entry.dir)
		}
		if err == nil {
			e.cache.trim(entry)
			return nil
		}
		e.log.Warn("compiled code is not cached, so each start is slower; check plugin.cache.dir", "error", err)
	}
	return m.compile(ctx, metered, "")
}

// compile gives the module a runtime of its own. That gives it a cache folder of
// its own, and lets the garbage collector free it once nothing refers to it.
func (m *Module) compile(ctx context.Context, metered []byte, cacheDir string) (err error) {
	config := wazero.NewRuntimeConfig()
	if cacheDir != "" {
		cache, err := wazero.NewCompilationCacheWithDir(cacheDir)
		if err != nil {
			return err
		}
		config = config.WithCompilationCache(cache)
	}
	m.runtime = wazero.NewRuntimeWithConfig(ctx, config)
	m.compiled, err = m.runtime.CompileModule(experimental.WithCompilationWorkers(ctx, runtime.GOMAXPROCS(0)), metered)
	return err
}
