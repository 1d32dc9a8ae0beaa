package plugins

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/internal/sandbox"
	"github.com/ferrule-connect/ferrule/internal/assets"
)

// An Edition says which build of a bundled module serves. All of a connector's stages get the same, so that they share an instance.
type Edition int

const (
	// Full has every type.
	Full Edition = iota
	// Core is the smaller build where a module has one, which is quicker to compile and to start.
	Core
)

// EditionFor returns the smallest edition that has every bundled type among these.
func EditionFor(types []string) Edition {
	for _, m := range assets.Modules() {
		for _, name := range m.BeyondCore {
			if slices.ContainsFunc(types, func(t string) bool { return strings.Contains(t, name) }) {
				return Full
			}
		}
	}
	return Core
}

// BundledClasses lists the bundled sinks and sources, without their settings.
func BundledClasses() (all []abi.Provided) {
	for _, m := range assets.Modules() {
		if m.Class != nil {
			all = append(all, abi.Provided{Role: m.Roles[0], Types: m.Class})
		}
	}
	return all
}

type bundledModule struct {
	roles    []abi.Role
	editions [2]*bundledBuild
}

// A bundledBuild is compiled the first time that a plugin of it is requested.
type bundledBuild struct {
	name   string
	asset  assets.Build
	mu     sync.Mutex // held while it is compiled
	loaded atomic.Pointer[sandbox.Module]
}

func newBundledModule(m assets.Module) *bundledModule {
	full := &bundledBuild{name: m.Name, asset: m.Full}
	core := full
	if m.Core.Hash != m.Full.Hash {
		core = &bundledBuild{name: m.Name, asset: m.Core}
	}
	return &bundledModule{roles: m.Roles, editions: [2]*bundledBuild{Full: full, Core: core}}
}

// Bundled returns what the bundled modules provide in a role.
func (r *Registry) Bundled(ctx context.Context, role abi.Role, edition Edition) ([]Plugin, error) {
	var all []Plugin
	for _, b := range r.bundled {
		if slices.Contains(b.roles, role) {
			build := b.editions[edition]
			m, err := build.load(ctx, r.engine)
			if err != nil {
				return nil, fmt.Errorf("the bundled module %s cannot be loaded: %w", build.name, err)
			}
			all = append(all, Provided(m, role, true)...)
		}
	}
	return all, nil
}

// HasCompiled reports whether [Registry.Bundled] can answer at once.
func (r *Registry) HasCompiled(role abi.Role, edition Edition) bool {
	return !slices.ContainsFunc(r.bundled, func(b *bundledModule) bool {
		return slices.Contains(b.roles, role) && b.editions[edition].loaded.Load() == nil
	})
}

func (b *bundledBuild) load(ctx context.Context, engine *sandbox.Engine) (*sandbox.Module, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if m := b.loaded.Load(); m != nil {
		return m, nil
	}
	m, err := engine.LoadBundled(ctx, "bundled "+b.name, b.asset.Wasm, b.asset.Hash)
	b.loaded.Store(m)
	return m, err
}
