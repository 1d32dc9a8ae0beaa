package builds

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/ferrule-connect/ferrule/host/internal/rollout"
	"github.com/ferrule-connect/ferrule/host/internal/sandbox"
)

func (d *stateDir) modulePath(hash string) string {
	return filepath.Join(d.path, modulesFolder, filepath.Base(hash)+".wasm")
}

func (d *stateDir) hasModule(hash string) bool { return d.has(d.modulePath(hash)) }

func (d *stateDir) readModule(hash string) ([]byte, error) {
	wasm, err := d.readChecked(d.modulePath(hash), hash)
	if errors.Is(err, errDamaged) {
		// A damaged copy would keep the module from being stored again.
		err = errors.Join(err, os.Remove(d.modulePath(hash)))
	}
	return wasm, err
}

var errDamaged = errors.New("is damaged")

func (d *stateDir) readChecked(path, hash string) ([]byte, error) {
	wasm, err := d.read(path)
	switch {
	case isAbsent(err):
		return nil, errors.New("state.dir has no copy of it")
	case err == nil && fmt.Sprintf("%x", sha256.Sum256(wasm)) != hash:
		return nil, fmt.Errorf("%s %w", path, errDamaged)
	default:
		return wasm, err
	}
}

// saveModules stores the loaded modules that a connector may run, or that were pushed. The caller holds d.mu.
func (d *stateDir) saveModules(state rollout.State, loaded func(hash string) *sandbox.Module) error {
	hashes := map[string]bool{}
	for _, c := range state.Connectors {
		for _, build := range c.Builds() {
			hashes[build.Hash] = true
		}
	}
	for _, deployment := range state.Catalog {
		if deployment.WasPushed {
			hashes[deployment.Build.Hash] = true
		}
	}
	for hash := range hashes {
		if module := loaded(hash); module != nil && !d.hasModule(hash) {
			if err := d.write(d.modulePath(hash), module.Wasm); err != nil {
				return err
			}
		}
	}
	return nil
}

// admit stores a module that is pushed to a standalone worker, if the stored modules then take no more than limit bytes.
func (d *stateDir) admit(module *sandbox.Module, limit int64) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.path == "" {
		return errors.New("state.dir is empty, so the build would be lost when the worker stops; set it")
	}
	if d.hasModule(module.Hash) {
		return nil
	}
	var total int64
	entries, _ := os.ReadDir(filepath.Join(d.path, modulesFolder)) // Writing reports a folder that cannot be used.
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			total += info.Size()
		}
	}
	if err := rollout.CheckRoom(total, int64(len(module.Wasm)), limit); err != nil {
		return err
	}
	if err := d.write(d.modulePath(module.Hash), module.Wasm); err != nil {
		return fmt.Errorf("%w; make state.dir writable", err)
	}
	return nil
}

// sweep removes the modules that are not in use. It spares those that any connector's folder or another worker's
// catalog names, because that connector may be created later, or be another worker's.
func (d *stateDir) sweep(inUse func() map[string]bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	used := inUse()
	if d.path == "" || d.isSwept.Load() && maps.Equal(used, d.swept) {
		return
	}
	d.isSwept.Store(true)
	d.swept = maps.Clone(used)
	folders, _ := os.ReadDir(d.path) // A folder that cannot be listed has nothing that could be removed.
	for _, folder := range folders {
		path := filepath.Join(d.path, folder.Name())
		if strings.HasPrefix(folder.Name(), catalogPrefix) && filepath.Ext(path) == ".json" && path != d.catalogPath {
			deployments, err := d.readDeployments(path)
			if err != nil {
				return // It may name any module.
			}
			for _, deployment := range deployments {
				used[deployment.Build.Hash] = true
			}
		}
		if !strings.HasPrefix(folder.Name(), connectorPrefix) {
			continue
		}
		c, err := d.readConnector(path)
		if err != nil {
			return // It may name any module.
		}
		for _, build := range c.Builds() {
			used[build.Hash] = true
		}
	}
	modules, _ := os.ReadDir(filepath.Join(d.path, modulesFolder))
	for _, module := range modules {
		hash, isModule := strings.CutSuffix(module.Name(), ".wasm")
		if !isModule || used[hash] {
			continue
		}
		if err := os.Remove(d.modulePath(hash)); err != nil && !isAbsent(err) {
			d.log.Debug("an unused module is still in state.dir", "error", err)
		}
	}
}
