package builds

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ferrule-connect/ferrule/host/internal/rollout"
	"github.com/ferrule-connect/ferrule/host/internal/sandbox"
)

// maxUploads is how many modules are written to the cluster's topic at once.
const maxUploads = 4

// upkeep stores the modules that are in use, and removes the others from memory, from state.dir and from the cluster's topic.
func (m *Manager) upkeep(ctx context.Context) {
	m.save()
	m.library.trim(m.cluster.Rollouts, m.dir.hasModule)
	m.dir.sweep(m.inUse)
	if m.isStandalone() {
		return
	}
	if time.Now().After(m.nextUpload) {
		m.upload(ctx, m.unstored(m.cluster.Rollouts()))
	}
	if err := m.cluster.RemoveModules(ctx); err != nil && ctx.Err() == nil {
		m.log.Warn("unused modules are still in the cluster's topic", "error", err)
	}
}

// inUse returns the hashes of the modules that the cluster uses, or is about to.
func (m *Manager) inUse() map[string]bool {
	// A module is held until the state has it, so the held ones must be listed first.
	held := m.library.held()
	used := m.cluster.Rollouts().Uses()
	for _, hash := range held {
		used[hash] = true
	}
	return used
}

// running returns the hashes of the modules that a task may need at any moment.
func running(state rollout.State) map[string]bool {
	hashes := map[string]bool{}
	for _, c := range state.Connectors {
		for _, s := range c.Slots {
			hashes[s.Serving.Build.Hash] = true
			for _, fallback := range s.Fallbacks {
				hashes[fallback.Build.Hash] = true
			}
		}
	}
	return hashes
}

// save writes to state.dir the modules that would be lost with their files, and a standalone worker's state.
func (m *Manager) save() {
	hadProblem := m.dir.problem() != nil
	m.dir.save(m.cluster.Rollouts, m.isStandalone(), m.library.loaded)
	if hadProblem != (m.dir.problem() != nil) {
		m.notify()
	}
	m.backups.wake.Send()
}

// unstored returns the modules in use that this worker has, and the cluster's topic lacks.
func (m *Manager) unstored(state rollout.State) (modules []*sandbox.Module) {
	for hash := range state.Uses() {
		if _, isStored := state.Stored(hash); isStored {
			continue
		}
		if module := m.library.loaded(hash); module != nil {
			modules = append(modules, module)
		} else if wasm, err := m.dir.readModule(hash); err == nil {
			modules = append(modules, &sandbox.Module{Hash: hash, Wasm: wasm})
		}
	}
	return modules
}

// upload writes modules to the cluster's topic. A failure does not stop the worker. Its log and its status say what to do.
func (m *Manager) upload(ctx context.Context, modules []*sandbox.Module) {
	if m.isStandalone() {
		return
	}
	var uploads errgroup.Group
	uploads.SetLimit(maxUploads)
	started := map[string]bool{}
	for _, module := range modules {
		if !started[module.Hash] {
			started[module.Hash] = true
			uploads.Go(func() error { return m.cluster.StoreModule(ctx, module.Hash, module.Wasm, m.config.StorageBytes) })
		}
	}
	err := uploads.Wait()
	if ctx.Err() != nil {
		return
	}
	if err != nil {
		m.nextUpload = time.Now().Add(upkeepInterval)
		err = fmt.Errorf("a module cannot be shared with the other workers, so each needs its file: %w", err)
	}
	m.mu.Lock()
	isNews := fmt.Sprint(err) != fmt.Sprint(m.uploadErr)
	m.uploadErr = err
	m.mu.Unlock()
	if !isNews {
		return
	}
	if err != nil {
		m.log.Warn("plugins are not stored in the cluster", "reason", errors.Unwrap(err))
	}
	m.notify()
}
