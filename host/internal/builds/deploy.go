package builds

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/internal/plugins"
	"github.com/ferrule-connect/ferrule/host/internal/rollout"
	"github.com/ferrule-connect/ferrule/host/internal/sandbox"
)

// Describe returns what the cluster records of a module.
func Describe(module *sandbox.Module) rollout.Module {
	manifest := module.Manifest
	described := rollout.Module{Build: rollout.Build{Hash: module.Hash, Name: manifest.Name, Version: manifest.Version, Stem: module.Stem}}
	for _, p := range manifest.Provides {
		provided := rollout.Provided{Role: p.Role, Types: p.Types}
		for _, s := range p.Settings {
			if s.Type == abi.TypePassword {
				provided.Passwords = append(provided.Passwords, s.Name)
			}
		}
		described.Provides = append(described.Provides, provided)
	}
	return described
}

// folder describes the worker's files. offered holds the builds that their paths had when they were last deployed.
func (m *Manager) folder(worker string, files []plugins.File, offered map[string]rollout.Build) rollout.Folder {
	folder := rollout.Folder{Worker: worker, Standalone: m.isStandalone()}
	moved := maps.Clone(offered) // the builds whose paths are gone
	for _, f := range files {
		delete(moved, f.Path)
	}
	for _, f := range files {
		if f.Module == nil {
			continue
		}
		file := rollout.File{Module: Describe(f.Module), Path: f.Path}
		before, isOverwritten := offered[f.Path]
		isRenamed := !isOverwritten && slices.Contains(slices.Collect(maps.Values(moved)), file.Build)
		file.Changed = !f.IsFromStart && before != file.Build && !isRenamed
		folder.Files = append(folder.Files, file)
	}
	for _, build := range offered {
		if !slices.ContainsFunc(folder.Files, func(f rollout.File) bool { return f.Build == build }) {
			folder.Deleted = append(folder.Deleted, build)
		}
	}
	return folder
}

// offerFiles makes the catalog agree with the worker's folders.
func (m *Manager) offerFiles(ctx context.Context) error {
	files := m.files.Files()
	folder := m.folder(m.cluster.Self().Name, files, m.offered)
	var modules []*sandbox.Module
	for _, f := range files {
		if f.Module != nil {
			modules = append(modules, f.Module)
		}
	}
	defer m.library.hold(modules...)()

	sync := func(s rollout.State) error {
		s.Catalog.Sync(folder, m.cluster.Members(), time.Now())
		return nil
	}
	if m.cluster.WouldChangeRollouts(sync) {
		// A module that cannot be stored is deployed all the same. It serves once every worker that needs it has the file.
		m.upload(ctx, modules)
		if err := m.Update(ctx, sync); err != nil {
			return err
		}
	}
	clear(m.offered)
	for _, f := range folder.Files {
		m.offered[f.Path] = f.Build
	}
	return nil
}

// Compile checks and compiles a module that a user has sent. name is that of its file.
func (m *Manager) Compile(ctx context.Context, name string, wasm []byte) (module *sandbox.Module, err error) {
	err = m.library.limit(ctx, func() error {
		module, err = m.files.Load(ctx, name, wasm)
		return err
	})
	return module, err
}

// Push stores a module, and deploys it to the connectors in only, or to all if that is empty.
// If it returns an error, no connector changes.
func (m *Manager) Push(ctx context.Context, module *sandbox.Module, only []string) (rollout.Deployment, error) {
	defer m.library.hold(module)()
	var err error
	if m.isStandalone() {
		err = m.dir.admit(module, m.config.StorageBytes)
	} else {
		err = m.cluster.StoreModule(ctx, module.Hash, module.Wasm, m.config.StorageBytes)
	}
	if err != nil {
		return rollout.Deployment{}, fmt.Errorf("it cannot be stored: %w", err)
	}
	described := Describe(module)
	err = m.Update(ctx, func(s rollout.State) error { return s.Catalog.Push(described, only, time.Now()) })
	return m.cluster.Rollouts().Catalog[rollout.DeploymentID(described.Build, only)], err
}
