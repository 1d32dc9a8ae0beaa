// Package plugins holds the modules that a worker has by itself: those in the plugin folders, which it watches, and the bundled ones.
package plugins

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/internal/sandbox"
	"github.com/ferrule-connect/ferrule/internal/assets"
)

// A Plugin is one thing that a module provides.
type Plugin struct {
	abi.Provided
	Module  *sandbox.Module
	Bundled bool
}

// Declared returns the plugin's settings. An Extism plugin declares none, so it accepts every given setting as a string.
func (p Plugin) Declared(given map[string]string) (declared []abi.Setting) {
	if p.Module.Stem == "" {
		return p.Settings
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		declared = append(declared, abi.Setting{Name: name})
	}
	return declared
}

// A Registry holds the modules in the plugin folders and the bundled modules. It is safe for concurrent use.
type Registry struct {
	engine  *sandbox.Engine
	dirs    []string
	log     hclog.Logger
	bundled []*bundledModule
	// readFile is os.ReadFile, except in tests.
	readFile func(path string) ([]byte, error)

	scanning sync.Mutex // held for a whole scan, compiling included
	scanned  bool       // whether the first scan is over

	mu    sync.Mutex
	files map[string]File // by path; each scan replaces the whole map
}

// A bundledModule is compiled the first time that a plugin in one of its roles is requested.
type bundledModule struct {
	asset  assets.Module
	mu     sync.Mutex // held while it is compiled
	loaded atomic.Pointer[sandbox.Module]
}

// New returns a registry that knows the bundled modules. [Registry.Scan] adds those in dirs.
func New(engine *sandbox.Engine, dirs []string, log hclog.Logger) *Registry {
	r := &Registry{engine: engine, dirs: dirs, log: log, readFile: os.ReadFile}
	for _, m := range assets.Modules() {
		r.bundled = append(r.bundled, &bundledModule{asset: m})
	}
	return r
}

// Bundled returns what the bundled modules provide in a role.
func (r *Registry) Bundled(ctx context.Context, role abi.Role) ([]Plugin, error) {
	var all []Plugin
	for _, b := range r.bundled {
		if slices.Contains(b.asset.Roles, role) {
			m, err := b.load(ctx, r.engine)
			if err != nil {
				return nil, fmt.Errorf("the bundled module %s cannot be loaded: %w", b.asset.Name, err)
			}
			all = append(all, Provided(m, role, true)...)
		}
	}
	return all, nil
}

// HasCompiled reports whether [Registry.Bundled] can answer for a role at once.
func (r *Registry) HasCompiled(role abi.Role) bool {
	return !slices.ContainsFunc(r.bundled, func(b *bundledModule) bool { return slices.Contains(b.asset.Roles, role) && b.loaded.Load() == nil })
}

func (b *bundledModule) load(ctx context.Context, engine *sandbox.Engine) (*sandbox.Module, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if m := b.loaded.Load(); m != nil {
		return m, nil
	}
	m, err := engine.Load(ctx, "bundled "+b.asset.Name, b.asset.Wasm)
	b.loaded.Store(m)
	return m, err
}

// Provided returns what a module provides in a role.
func Provided(m *sandbox.Module, role abi.Role, bundled bool) []Plugin {
	var plugins []Plugin
	for _, p := range m.Manifest.Provides {
		if p.Role == role {
			plugins = append(plugins, Plugin{p, m, bundled})
		}
	}
	return plugins
}
