// Package plugins holds the modules that a worker has by itself: those in the plugin folders, which it watches, and the bundled ones.
package plugins

import (
	"maps"
	"os"
	"slices"
	"sync"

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

// New returns a registry that knows the bundled modules. [Registry.Scan] adds those in dirs.
func New(engine *sandbox.Engine, dirs []string, log hclog.Logger) *Registry {
	r := &Registry{engine: engine, dirs: dirs, log: log, readFile: os.ReadFile}
	for _, m := range assets.Modules() {
		r.bundled = append(r.bundled, newBundledModule(m))
	}
	return r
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
