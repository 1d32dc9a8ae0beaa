// Package plugins finds the module that provides a type name. It looks first in the plugin folders, which it watches,
// and then among the bundled modules.
package plugins

import (
	"cmp"
	"context"
	"errors"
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

	scanning sync.Mutex // held for a whole scan, compiling included

	mu    sync.Mutex
	files map[string]File // by path; each scan replaces the whole map
}

// A bundledModule is compiled the first time that a plugin in one of its roles is requested.
type bundledModule struct {
	asset  assets.Module
	mu     sync.Mutex
	loaded *sandbox.Module
}

// New returns a registry that knows the bundled modules. [Registry.Scan] adds those in dirs.
func New(engine *sandbox.Engine, dirs []string, log hclog.Logger) *Registry {
	r := &Registry{engine: engine, dirs: dirs, log: log}
	for _, m := range assets.Modules() {
		r.bundled = append(r.bundled, &bundledModule{asset: m})
	}
	return r
}

// A Query asks for a plugin.
type Query struct {
	Role abi.Role
	Type string
	// Version pins a version. If it is empty, the highest version is chosen.
	Version string
	// Skip, if set, excludes the plugins for which it returns true.
	Skip func(Plugin) bool
}

// ErrMissing is wrapped in the error when no plugin matches. A file that arrives later may match.
var ErrMissing = errors.New("no plugin provides")

// Lookup returns the plugin that serves a query now, and the matching plugins in the folders that have lower versions.
func (r *Registry) Lookup(ctx context.Context, q Query) (_ Plugin, outranked []Plugin, _ error) {
	var own []Plugin
	var refused strings.Builder
	for _, f := range r.Files() {
		if f.Module != nil {
			own = append(own, Provided(f.Module, q.Role, false)...)
		} else {
			fmt.Fprintf(&refused, "; %s was refused: %v", f.Path, f.Err)
		}
	}
	if found := q.among(own, q.Type); len(found) > 0 {
		return newest(found)
	}

	bundled, err := r.Bundled(ctx, q.Role)
	if err != nil {
		return Plugin{}, nil, err
	}
	if found := named(bundled, q.Type); len(found) > 0 {
		// A file that replaces a bundled type replaces it under its aliases too.
		if replacements := q.among(own, found[0].Types[0]); len(replacements) > 0 {
			return newest(replacements)
		}
		if q.Skip == nil || !q.Skip(found[0]) {
			// A config from Kafka Connect pins the version of Kafka, which the bundled plugins do not share.
			return found[0], nil, nil
		}
	}

	var known, versions []string
	for _, p := range append(own, bundled...) {
		known = append(known, p.Types...)
		if slices.Contains(p.Types, q.Type) {
			versions = append(versions, p.Module.Manifest.Version)
		}
	}
	hint := cmp.Or(settings.Suggest(q.Type, known), "; put its .wasm file in a folder of plugin.path")
	if slices.Contains(known, q.Type+"$Key") && slices.Contains(known, q.Type+"$Value") {
		hint = "; add $Key or $Value, which a shell drops unless it is in single quotes"
	}
	if len(versions) > 0 {
		hint = fmt.Sprintf(" in the version %q; there are %s", q.Version, strings.Join(versions, ", "))
	}
	return Plugin{}, nil, fmt.Errorf("%w the %s %s%s%s", ErrMissing, q.Role, q.Type, hint, &refused)
}

func (q Query) among(plugins []Plugin, typeName string) []Plugin {
	// Connect writes a pin as 1.2.3, or as the range [1.2.3].
	pin := strings.Trim(q.Version, "[]")
	return slices.DeleteFunc(named(plugins, typeName), func(p Plugin) bool {
		return pin != "" && p.Module.Manifest.Version != pin || q.Skip != nil && q.Skip(p)
	})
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

func (b *bundledModule) load(ctx context.Context, engine *sandbox.Engine) (m *sandbox.Module, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.loaded == nil {
		b.loaded, err = engine.Load(ctx, "bundled "+b.asset.Name, b.asset.Wasm)
	}
	return b.loaded, err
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

func named(plugins []Plugin, typeName string) []Plugin {
	return slices.DeleteFunc(slices.Clone(plugins), func(p Plugin) bool { return !slices.Contains(p.Types, typeName) })
}

// newest picks the highest version. It fails if two files have that version.
func newest(plugins []Plugin) (_ Plugin, outranked []Plugin, _ error) {
	compare := func(a, b Plugin) int {
		return semver.Compare("v"+strings.TrimPrefix(b.Module.Manifest.Version, "v"), "v"+strings.TrimPrefix(a.Module.Manifest.Version, "v"))
	}
	slices.SortStableFunc(plugins, compare)
	best := plugins[0]
	if len(plugins) > 1 && compare(best, plugins[1]) == 0 {
		return Plugin{}, nil, fmt.Errorf("both %v and %v provide %s; remove one, or give one a higher version", best.Module, plugins[1].Module, best.Types[0])
	}
	return best, plugins[1:], nil
}
