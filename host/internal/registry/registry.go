// Package registry knows which module provides each type name: those in the
// plugin folders, which it watches, and behind them the bundled ones.
package registry

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/mod/semver"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/internal/sandbox"
	"github.com/ferrule-connect/ferrule/internal/assets"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

// A Plugin is one thing that a module provides.
type Plugin struct {
	abi.Provided
	Module *sandbox.Module
	// Arrival orders the modules by when they were loaded. It is 0 for a bundled one.
	Arrival int
}

// A Registry is safe for concurrent use.
type Registry struct {
	engine  *sandbox.Engine
	dirs    []string
	log     hclog.Logger
	bundled []*bundledModule

	scanning sync.Mutex // held for a whole scan, compiling included
	arrivals int

	mu    sync.Mutex
	files map[string]file // by path; replaced whole, never changed
}

// A bundledModule is compiled when something in one of its roles is first asked for.
type bundledModule struct {
	assets.Module
	mu     sync.Mutex
	loaded *sandbox.Module
}

// New returns a registry that knows the bundled modules. [Registry.Scan] adds those in dirs.
func New(engine *sandbox.Engine, dirs []string, log hclog.Logger) *Registry {
	r := &Registry{engine: engine, dirs: dirs, log: log}
	for _, m := range assets.Modules() {
		r.bundled = append(r.bundled, &bundledModule{Module: m})
	}
	return r
}

// Lookup finds what serves a type name now.
func (r *Registry) Lookup(ctx context.Context, role abi.Role, typeName string) (Plugin, error) {
	r.mu.Lock()
	files := r.files
	r.mu.Unlock()
	var own []Plugin
	var refused []string
	for _, path := range slices.Sorted(maps.Keys(files)) {
		if f := files[path]; f.module != nil {
			own = append(own, provided(f.module, role, f.arrival)...)
		} else {
			refused = append(refused, fmt.Sprintf("; %s was refused: %v", path, f.err))
		}
	}
	if found := named(own, typeName); len(found) > 0 {
		return newest(found)
	}

	bundled, err := r.Bundled(ctx, role)
	if err != nil {
		return Plugin{}, err
	}
	if found := named(bundled, typeName); len(found) > 0 {
		// A file that replaces a bundled type replaces it under its aliases too.
		if replacements := named(own, found[0].Types[0]); len(replacements) > 0 {
			return newest(replacements)
		}
		return found[0], nil
	}

	var known []string
	for _, p := range append(own, bundled...) {
		known = append(known, p.Types...)
	}
	hint := settings.Suggest(typeName, known)
	if hint == "" {
		hint = "; put its .wasm file in a folder of plugin.path"
	}
	return Plugin{}, fmt.Errorf("no plugin provides the %s %s%s%s", role, typeName, strings.Join(refused, ""), hint)
}

// Bundled returns what the bundled modules provide in a role.
func (r *Registry) Bundled(ctx context.Context, role abi.Role) ([]Plugin, error) {
	var all []Plugin
	for _, b := range r.bundled {
		if slices.Contains(b.Roles, role) {
			m, err := b.load(ctx, r.engine)
			if err != nil {
				return nil, fmt.Errorf("the bundled module %s cannot be loaded: %w", b.Name, err)
			}
			all = append(all, provided(m, role, 0)...)
		}
	}
	return all, nil
}

func (b *bundledModule) load(ctx context.Context, engine *sandbox.Engine) (m *sandbox.Module, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.loaded == nil {
		b.loaded, err = engine.Load(ctx, "bundled "+b.Name, b.Wasm)
	}
	return b.loaded, err
}

func provided(m *sandbox.Module, role abi.Role, arrival int) []Plugin {
	var plugins []Plugin
	for _, p := range m.Manifest.Provides {
		if p.Role == role {
			plugins = append(plugins, Plugin{p, m, arrival})
		}
	}
	return plugins
}

func named(plugins []Plugin, typeName string) []Plugin {
	return slices.DeleteFunc(slices.Clone(plugins), func(p Plugin) bool { return !slices.Contains(p.Types, typeName) })
}

// newest picks the highest version, and refuses to choose between two builds of it.
func newest(plugins []Plugin) (Plugin, error) {
	compare := func(a, b Plugin) int {
		return semver.Compare("v"+strings.TrimPrefix(a.Module.Manifest.Version, "v"), "v"+strings.TrimPrefix(b.Module.Manifest.Version, "v"))
	}
	best := slices.MaxFunc(plugins, compare)
	for _, p := range plugins {
		if compare(p, best) == 0 && p.Module.Hash != best.Module.Hash {
			return Plugin{}, fmt.Errorf("both %v and %v provide %s; remove one, or give one a higher version", best.Module, p.Module, best.Types[0])
		}
	}
	return best, nil
}
