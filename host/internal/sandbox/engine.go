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
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/experimental"
	"golang.org/x/sync/semaphore"

	"github.com/ferrule-connect/ferrule/host/internal/memory"
	"github.com/ferrule-connect/ferrule/host/internal/meter"
)

// MaxModuleSize is the size of the largest .wasm file that is loaded.
const MaxModuleSize = 128 << 20

// slowCompileSize is the size from which a module takes so long to compile that the log explains the wait.
const slowCompileSize = 512 << 10

// Limits bound each instance.
type Limits struct {
	Deadline time.Duration // for one call
	Memory   int64         // in bytes
	Depth    int           // how deeply the values that a guest returns may nest
	// Budget is the memory that all instances share.
	Budget *memory.Budget
}

// An Engine compiles modules. It is safe for concurrent use.
type Engine struct {
	limits     Limits
	cache      *diskCache
	log        hclog.Logger
	workers    int // how many goroutines compile one module
	instrument func(context.Context, []byte) ([]byte, error)
}

// NewEngine returns an engine that keeps at most cacheSize bytes of compiled code in cacheDir, or none when that is empty.
func NewEngine(limits Limits, cacheDir string, cacheSize int64, log hclog.Logger) *Engine {
	return &Engine{limits: limits, cache: &diskCache{dir: cacheDir, size: cacheSize}, log: log, workers: runtime.GOMAXPROCS(0), instrument: meter.Instrument}
}

// Background returns the engine for use while records flow. It compiles on half of the processors,
// since a task that finds them all taken waits for the scheduler at each step of each batch.
func (e *Engine) Background() *Engine {
	background := *e
	background.workers = max(1, e.workers/2)
	return &background
}

// LoadBundled is [Engine.Load] for one of Ferrule's own modules, which is known to be valid, and whose hash is known.
func (e *Engine) LoadBundled(ctx context.Context, source string, wasm []byte, hash string) (*Module, error) {
	bundled := *e
	bundled.instrument = meter.InstrumentValid
	return bundled.load(ctx, source, wasm, hash)
}

// Load meters, compiles and checks a module, and asks it what it provides.
// source is its path, or else names it in errors and logs.
func (e *Engine) Load(ctx context.Context, source string, wasm []byte) (*Module, error) {
	sum := sha256.Sum256(wasm)
	return e.load(ctx, source, wasm, hex.EncodeToString(sum[:]))
}

func (e *Engine) load(ctx context.Context, source string, wasm []byte, hash string) (*Module, error) {
	m := &Module{Source: source, Hash: hash, Wasm: wasm, limits: e.limits, starting: semaphore.NewWeighted(int64(runtime.GOMAXPROCS(0)))}
	m.image = &image{}
	m.log = newGuestLog(e.log, source)

	imports, err := meter.Imports(wasm)
	if err != nil {
		return nil, err
	}
	load := e.loadNative
	if slices.ContainsFunc(imports, func(f meter.Import) bool { return f.Module == extismModule }) {
		load = e.loadExtism
	}
	if err := load(ctx, m, imports); err != nil {
		return nil, err
	}
	m.log = m.log.named(m.Manifest.Name)
	return m, nil
}

func (e *Engine) loadNative(ctx context.Context, m *Module, imports []meter.Import) error {
	// The module gets a runtime of its own. That gives it a cache folder of its
	// own, and lets the garbage collector free it once nothing refers to it.
	var own wazero.Runtime
	var compiled wazero.CompiledModule
	err := e.compile(ctx, m, func(ctx context.Context, config wazero.RuntimeConfig, metered []byte) (err error) {
		own = wazero.NewRuntimeWithConfig(ctx, config)
		compiled, err = own.CompileModule(ctx, metered)
		return err
	})
	if err != nil {
		return err
	}
	if err := errors.Join(m.checkExports(compiled), checkImports(imports, hostModule)); err != nil {
		return err
	}
	if err := linkHost(ctx, own); err != nil {
		return err
	}
	m.newGuest = func(ctx context.Context, in *Instance) (Guest, error) { return newNativeGuest(ctx, in, own, compiled) }
	return m.describe(ctx)
}

// A compiler compiles a metered module in a runtime that has the given config.
type compiler func(ctx context.Context, config wazero.RuntimeConfig, metered []byte) error

// compile uses the cache where it can. The cache only saves time, so no fault in it stops a module.
func (e *Engine) compile(ctx context.Context, m *Module, compile compiler) error {
	ctx = experimental.WithCompilationWorkers(ctx, e.workers)
	entry := e.cache.entry(fmt.Sprintf("%s-%s", m.Hash, meter.Version()))
	if metered, ok := entry.read(); ok {
		if compile.in(ctx, entry.dir, metered) == nil {
			return nil
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		entry.remove()
	}
	if len(m.Wasm) >= slowCompileSize {
		e.log.Info("compiling a plugin that is not in the cache, which can take some seconds", "file", m.Source, "bytes", len(m.Wasm))
	}
	metered, err := e.instrument(ctx, m.Wasm)
	if err != nil {
		return err
	}
	if entry.dir != "" {
		err = entry.write(metered)
		if err == nil {
			err = compile.in(ctx, entry.dir, metered)
		}
		if err == nil {
			e.cache.trim(entry)
			return nil
		}
		e.log.Warn("compiled code is not cached, so each start is slower; check plugin.cache.dir", "error", err)
	}
	return compile.in(ctx, "", metered)
}

func (compile compiler) in(ctx context.Context, cacheDir string, metered []byte) error {
	config := wazero.NewRuntimeConfig()
	if cacheDir != "" {
		cache, err := wazero.NewCompilationCacheWithDir(cacheDir)
		if err != nil {
			return err
		}
		config = config.WithCompilationCache(cache)
	}
	return compile(ctx, config, metered)
}
