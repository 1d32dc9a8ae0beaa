package builds

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/internal/rollout"
	"github.com/ferrule-connect/ferrule/host/internal/sandbox"
)

// keptFile is where a connector's folder has format 1 of what one worker kept by itself. The modules are beside it, named by hash.
const keptFile = "plugins.json"

// A kept is the content of keptFile. It identifies a module by its SHA-256, or as bundled.
type kept struct {
	Format int `json:"format"`
	// Slots is by role, type and pinned version, with a space between them.
	Slots map[string]struct {
		Serving string `json:"serving"`
		Good    string `json:"good"`
		// Types holds the type's first name in each of those modules, or the stem of an Extism plugin's file.
		Types map[string]string `json:"types"`
	} `json:"slots"`
	RolledBack []struct {
		Hash   string `json:"hash"`
		Reason string `json:"reason"`
	} `json:"rolledBack"`
}

// readOwn returns what state.dir holds for a connector, or the zero state. It also returns the modules that it had to load for that.
func (m *Manager) readOwn(ctx context.Context, name string) (own rollout.Connector, modules []*sandbox.Module, err error) {
	folder := m.dir.folderOf(name)
	own, err = m.dir.readConnector(folder)
	if err == nil && own.Generation == 0 {
		own, modules, err = m.readKept(ctx, folder)
	}
	if err != nil && ctx.Err() == nil {
		err = fmt.Errorf("which plugins the connector last ran is not known: %w; to take those in the folders, run `ferrule plugin forget`", err)
	}
	return own, modules, err
}

func (m *Manager) readKept(ctx context.Context, folder string) (own rollout.Connector, modules []*sandbox.Module, _ error) {
	path := filepath.Join(folder, keptFile)
	text, err := m.dir.read(path)
	if isAbsent(err) {
		return own, nil, nil
	} else if err != nil {
		return own, nil, err
	}
	var content kept
	if json.Unmarshal(text, &content) != nil || content.Format != 1 {
		return own, nil, fmt.Errorf("%s is damaged, or from a later Ferrule", path)
	}

	own = rollout.Forget(time.Now())
	for _, key := range slices.Sorted(maps.Keys(content.Slots)) {
		k := content.Slots[key]
		role, rest, _ := strings.Cut(key, " ")
		end := max(strings.LastIndex(rest, " "), 0)
		slot := rollout.Slot{Stage: rollout.Stage{Role: abi.Role(role), Type: rest[:end], Pin: strings.Trim(rest[end:], " []")}}
		version := func(hash string) rollout.Version {
			if hash == rollout.Bundled.Hash {
				slot.Stage.BundledType = k.Types[hash]
				return rollout.Version{Build: rollout.Bundled}
			}
			module := m.loadKept(ctx, folder, hash)
			if module == nil {
				return rollout.Version{Build: rollout.Build{Hash: hash}}
			}
			module = module.WithStem(k.Types[hash])
			modules = append(modules, module)
			if module.Stem == "" && k.Types[hash] != slot.Stage.Type {
				slot.Stage.BundledType = k.Types[hash]
			}
			return rollout.Version{Build: Describe(module).Build}
		}
		slot.Serving = version(k.Serving)
		if k.Good != k.Serving {
			good := version(k.Good)
			slot.Fallbacks, slot.Earlier = []rollout.Version{good}, []rollout.Past{{Build: good.Build}}
		}
		own.Slots = append(own.Slots, slot)
	}
	for _, r := range content.RolledBack {
		own.Bans = append(own.Bans, rollout.Ban{Build: rollout.Build{Hash: r.Hash}, Reason: r.Reason})
	}
	return own, modules, ctx.Err()
}

// loadKept returns nil if neither the plugin folders nor the connector's folder has the module. The connector then waits for it.
func (m *Manager) loadKept(ctx context.Context, folder, hash string) *sandbox.Module {
	for _, f := range m.files.Files() {
		if f.Module != nil && f.Module.Hash == hash {
			return f.Module
		}
	}
	module, err := m.library.await(ctx, hash, func(ctx context.Context) (*sandbox.Module, error) {
		path := filepath.Join(folder, filepath.Base(hash)+".wasm")
		wasm, err := m.dir.readChecked(path, hash)
		if err != nil {
			return nil, &rollout.NotReadyError{Reason: fmt.Sprintf("the build that the connector last ran (sha256 %.12s) cannot be loaded: %v; put its file back", hash, err)}
		}
		return m.Compile(ctx, path, wasm)
	})
	if err != nil {
		m.log.Warn("a module in state.dir cannot be loaded", "error", err)
	}
	return module
}

// takeOver gives a cluster what this worker has in state.dir for its connectors, and then removes that.
func (m *Manager) takeOver(ctx context.Context) error {
	for name := range m.cluster.Definitions() {
		own, modules, err := m.readOwn(ctx, name)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
			m.log.Warn("a connector's folder in state.dir cannot be taken over", "connector", name, "error", err)
		case own.Generation > 0:
			if err := m.adopt(ctx, name, own, modules); err != nil {
				return err
			}
		}
	}
	return nil
}

func (m *Manager) adopt(ctx context.Context, name string, own rollout.Connector, modules []*sandbox.Module) error {
	defer m.library.hold(modules...)()
	m.upload(ctx, modules)
	var described []rollout.Module
	for _, module := range modules {
		described = append(described, Describe(module))
	}
	err := m.Update(ctx, func(s rollout.State) error {
		s.Adopt(name, own, described, time.Now())
		return nil
	})
	if err != nil {
		return err
	}
	m.log.Info("the cluster has taken over the connector's builds from state.dir", "connector", name)
	m.save()
	if m.dir.problem() != nil {
		return nil // The folder may have the only copy of a module.
	}
	if err := m.dir.removeConnector(name); err != nil {
		m.log.Warn("the connector's folder is still in state.dir, and is taken over again at the next start", "connector", name, "error", err)
	}
	return nil
}
