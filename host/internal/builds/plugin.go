package builds

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/internal/memory"
	"github.com/ferrule-connect/ferrule/host/internal/plugins"
	"github.com/ferrule-connect/ferrule/host/internal/rollout"
	"github.com/ferrule-connect/ferrule/host/internal/sandbox"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

// A Loader finds the plugins for stages.
type Loader struct {
	manager *Manager
	// waits says whether a call waits for a module to be compiled. If not, it returns a [rollout.NotReadyError] meanwhile.
	waits   bool
	edition plugins.Edition
}

// Waiting returns a loader whose calls wait until a module is compiled.
func (m *Manager) Waiting() Loader { return Loader{manager: m, waits: true} }

// Polling returns a loader that compiles in the background, and has the manager notify the connectors when it is done.
func (m *Manager) Polling() Loader { return Loader{manager: m} }

// For returns the loader for the stages of one connector, which have these types.
func (l Loader) For(types []string) Loader {
	l.edition = plugins.EditionFor(types)
	return l
}

// Waits reports whether the loader's calls wait.
func (l Loader) Waits() bool { return l.waits }

func (l Loader) get(ctx context.Context, key, pending string, load loader) (*sandbox.Module, error) {
	if l.waits {
		return l.manager.library.await(ctx, key, load)
	}
	return l.manager.library.poll(key, &rollout.NotReadyError{Reason: pending, IsBrief: true}, load)
}

// bundled returns the bundled plugins of a stage's role. Unless the stage's own is among them, it returns all that there are.
func (l Loader) bundled(ctx context.Context, stage rollout.Stage) ([]plugins.Plugin, error) {
	provided, err := l.bundledIn(ctx, stage.Role, l.edition)
	if _, isProvided := find(provided, stage); isProvided || err != nil {
		return provided, err
	}
	return l.bundledIn(ctx, stage.Role, plugins.Full)
}

func (l Loader) bundledIn(ctx context.Context, role abi.Role, edition plugins.Edition) ([]plugins.Plugin, error) {
	files := l.manager.files
	if !l.waits && !files.HasCompiled(role, edition) {
		key := fmt.Sprintf("bundled %s %d", role, edition)
		_, err := l.get(ctx, key, "the worker is compiling the bundled plugins", func(ctx context.Context) (*sandbox.Module, error) {
			_, err := files.Bundled(ctx, role, edition)
			return nil, err
		})
		if err != nil {
			return nil, err
		}
	}
	return files.Bundled(ctx, role, edition)
}

// Complete returns a stage with its BundledType, or an error if no build can serve it.
// It compiles the bundled modules only if no deployed build provides the type.
func (l Loader) Complete(ctx context.Context, state rollout.State, connector string, stage rollout.Stage) (rollout.Stage, error) {
	own := state.Connectors[connector]
	var bundled []plugins.Plugin
	if !own.Knows(stage) && !state.Catalog.Fits(connector, stage) {
		var err error
		bundled, err = l.bundled(ctx, stage)
		if err != nil {
			return stage, err
		}
	}
	if plugin, isBundled := find(bundled, stage); isBundled {
		stage.BundledType = plugin.Types[0]
	}
	err := own.CanServe(state.Catalog, connector, stage)
	if errors.Is(err, rollout.ErrMissing) {
		err = fmt.Errorf("%w%s", err, l.manager.hint(state.Catalog, connector, stage, bundled))
	}
	return stage, err
}

// hint says what a user can do about a type that nothing provides.
func (m *Manager) hint(catalog rollout.Catalog, connector string, stage rollout.Stage, bundled []plugins.Plugin) string {
	var known, versions []string
	for _, d := range catalog.Sorted() {
		for _, p := range d.Provides {
			if p.Role != stage.Role || !d.IsFor(connector) {
				continue
			}
			known = append(known, p.Types...)
			if stage.IsOneOf(p.Types) {
				versions = append(versions, d.Build.Version)
			}
		}
	}
	for _, p := range bundled {
		known = append(known, p.Types...)
	}
	var hint strings.Builder
	switch {
	case len(versions) > 0:
		fmt.Fprintf(&hint, " in the version %q; there are %s", stage.Pin, strings.Join(versions, ", "))
	case stage.Pin != "" && stage.BundledType != "":
		fmt.Fprintf(&hint, " in the version %q; deploy that version, or remove the pin", stage.Pin)
	case slices.Contains(known, stage.Type+"$Key") && slices.Contains(known, stage.Type+"$Value"):
		hint.WriteString("; add $Key or $Value, which a shell drops unless it is in single quotes")
	default:
		hint.WriteString(cmp.Or(settings.Suggest(stage.Type, known), "; put its .wasm file in a folder of plugin.path"))
	}
	for _, f := range m.files.Files() {
		if f.Module == nil {
			fmt.Fprintf(&hint, "; %s was refused: %v", f.Path, f.Err)
		}
	}
	return hint.String()
}

// Plugin returns what a build provides for a stage. It never returns another build's plugin.
func (l Loader) Plugin(ctx context.Context, stage rollout.Stage, build rollout.Build) (plugins.Plugin, error) {
	var provided []plugins.Plugin
	var err error
	if build == rollout.Bundled {
		provided, err = l.bundled(ctx, stage)
	} else {
		var module *sandbox.Module
		module, err = l.module(ctx, build)
		if err == nil {
			provided = plugins.Provided(module, stage.Role, false)
		}
	}
	if err != nil {
		return plugins.Plugin{}, err
	}
	plugin, isProvided := find(provided, stage)
	if !isProvided {
		return plugin, fmt.Errorf("%v does not provide the %s %s; deploy a build that does", build, stage.Role, stage.Type)
	}
	return plugin, nil
}

// PluginIn returns what a module that is not bundled provides for a stage.
func PluginIn(module *sandbox.Module, stage rollout.Stage) (plugins.Plugin, bool) {
	return find(plugins.Provided(module, stage.Role, false), stage)
}

// find prefers the plugin that has the very name which the config gives.
func find(provided []plugins.Plugin, stage rollout.Stage) (plugins.Plugin, bool) {
	for _, name := range []string{stage.Type, stage.BundledType} {
		if i := slices.IndexFunc(provided, func(p plugins.Plugin) bool { return slices.Contains(p.Types, name) }); i >= 0 {
			return provided[i], true
		}
	}
	return plugins.Plugin{}, false
}

func (l Loader) module(ctx context.Context, build rollout.Build) (*sandbox.Module, error) {
	m := l.manager
	for _, f := range m.files.Files() {
		if f.Module != nil && f.Module.Hash == build.Hash && (f.Module.Stem == build.Stem || build.Name == "") {
			return f.Module, nil
		}
	}
	load := func(ctx context.Context) (*sandbox.Module, error) { return m.load(ctx, build) }
	module, err := l.get(ctx, build.Hash, fmt.Sprintf("the worker is fetching and compiling %v", build), load)
	if err != nil {
		return nil, err
	}
	return module.WithStem(cmp.Or(build.Stem, module.Stem)), nil
}

// load compiles a build from state.dir, or else from the cluster's topic.
func (m *Manager) load(ctx context.Context, build rollout.Build) (*sandbox.Module, error) {
	source := m.dir.modulePath(build.Hash)
	wasm, err := m.dir.readModule(build.Hash)
	remedy := "put its file back in a folder of plugin.path, or deploy another build while the worker runs, or stop the worker and run `ferrule plugin forget`"
	if err != nil && m.isReady() && !m.isStandalone() {
		source = "stored in " + m.config.Group.Modules.Name
		wasm, err = m.cluster.FetchModule(ctx, build.Hash)
		remedy = "put its file in a folder of this worker's plugin.path, or deploy another build"
	}
	if err != nil {
		reason := fmt.Sprintf("this worker does not have %v (%v), and runs no other build in its place; %s", build, err, remedy)
		return nil, &rollout.NotReadyError{Reason: reason}
	}
	module, err := m.Compile(ctx, source, wasm)
	if errors.Is(err, memory.ErrExhausted) {
		return nil, &rollout.NotReadyError{Reason: fmt.Sprintf("%v cannot be loaded now: %v", build, err)}
	} else if err != nil {
		return nil, fmt.Errorf("%v cannot be loaded on this worker: %w", build, err)
	}
	m.Wake() // It is to be saved.
	return module, nil
}

// Lookup returns the plugin that a stage of a new connector would get.
func (m *Manager) Lookup(ctx context.Context, stage rollout.Stage) (plugins.Plugin, error) {
	state := rollout.State{Catalog: m.State().Catalog}
	stage, err := m.Waiting().Complete(ctx, state, "", stage)
	if err != nil {
		return plugins.Plugin{}, err
	}
	own, err := rollout.Connector{}.Configure(state.Catalog, rollout.Config{Stages: []rollout.Request{{Stage: stage}}}, time.Now())
	if err != nil {
		return plugins.Plugin{}, err
	}
	return m.Waiting().Plugin(ctx, stage, own.Slots[0].Serving.Build)
}

// Classes lists the sinks and sources that modules provide, without their settings. It loads no module.
// The latest deployment comes first. A class that a connector runs is listed even if its deployment has been removed.
// So is the one that state.dir has for the named connector, if the name is not empty.
func (m *Manager) Classes(connector string) (all []abi.Provided) {
	add := func(role abi.Role, types []string) {
		if role.IsConnector() {
			all = append(all, abi.Provided{Role: role, Types: types})
		}
	}
	state := m.State()
	if m.cluster != nil && !m.isStandalone() {
		state = m.cluster.Rollouts() // A worker is given its tasks before it is ready.
	}
	for _, d := range slices.Backward(state.Catalog.Sorted()) {
		for _, p := range d.Provides {
			add(p.Role, p.Types)
		}
	}
	for _, f := range m.files.Files() {
		if f.Module != nil {
			for _, p := range f.Module.Manifest.Provides {
				add(p.Role, p.Types)
			}
		}
	}
	all = append(all, plugins.BundledClasses()...)
	if _, isKnown := state.Connectors[connector]; !isKnown && connector != "" {
		state.Connectors[connector], _ = m.dir.readConnector(m.dir.folderOf(connector)) // StateFor reports the error.
	}
	for _, c := range state.Connectors {
		for _, slot := range c.Slots {
			add(slot.Stage.Role, []string{slot.Stage.Type})
		}
	}
	return all
}
