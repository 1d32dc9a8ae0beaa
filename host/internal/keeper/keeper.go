// Package keeper remembers which plugins a connector runs, and which were the last good ones. It keeps
// them when their files are removed, also across a restart: a masking step must never vanish, or fall back
// to other code, because a file was deleted or a bad build took its place.
package keeper

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrule-connect/ferrule/host/internal/pipeline"
	"github.com/ferrule-connect/ferrule/host/internal/plugins"
	"github.com/ferrule-connect/ferrule/host/internal/sandbox"
)

// bundled identifies whichever bundled module provides a type. Its hash is not used, because that changes with each release.
const bundled = "bundled"

// maxRolledBack bounds how many bad builds are remembered.
const maxRolledBack = 100

// A Keeper serves one connector. It is not safe for concurrent use.
type Keeper struct {
	folder  folder
	plugins *plugins.Registry
	query   func(*pipeline.Stage) plugins.Query
	log     hclog.Logger

	state     state
	modules   map[string]*sandbox.Module // by hash: the modules in state that have been loaded
	outranked map[string][]string        // by slot, as Choose last saw them
	refused   map[string]error           // by hash; not stored, as the settings may change
	kept      map[string]bool            // by slot: whether it serves from the stored copy
}

// Open reads what is stored under dir for a connector. If dir is empty, nothing is stored.
// If Open fails, it also returns a usable Keeper that remembers nothing.
func Open(dir, connector string, plugins *plugins.Registry, query func(*pipeline.Stage) plugins.Query, log hclog.Logger) (*Keeper, error) {
	k := &Keeper{
		folder: folderOf(dir, connector), plugins: plugins, query: query, log: log,
		modules: map[string]*sandbox.Module{}, outranked: map[string][]string{}, refused: map[string]error{}, kept: map[string]bool{},
	}
	var err error
	k.state, err = k.folder.read()
	return k, err
}

func slotOf(q plugins.Query) string { return fmt.Sprintf("%s %s %s", q.Role, q.Type, q.Version) }

func idOf(p plugins.Plugin) string {
	if p.Bundled {
		return bundled
	}
	return p.Module.Hash
}

// nameOf returns the name that finds a plugin in the stored copy of its module, whose file is named after its hash.
func nameOf(p plugins.Plugin) string { return cmp.Or(p.Module.Stem, p.Types[0]) }

// Choose is a [pipeline.Lookup]. It returns a newly arrived plugin if there is one, and otherwise the serving plugin.
func (k *Keeper) Choose(ctx context.Context, stage *pipeline.Stage) (plugins.Plugin, error) {
	q := k.query(stage)
	name := slotOf(q)
	s, known := k.state.Slots[name]
	var skipReason error
	q.Skip = func(p plugins.Plugin) bool {
		id := idOf(p)
		if !known || id == s.Serving {
			return false
		}
		if i := slices.IndexFunc(k.state.RolledBack, func(r rollback) bool { return r.Hash == id }); i >= 0 {
			skipReason = fmt.Errorf("%v was rolled back: %s", p.Module, k.state.RolledBack[i].Reason)
			return true
		}
		if err := k.refused[id]; err != nil {
			skipReason = fmt.Errorf("%v was refused: %w", p.Module, err)
			return true
		}
		return id == bundled || slices.Contains(s.Outranked, id)
	}
	found, outranked, err := k.plugins.Lookup(ctx, q)
	if err == nil || !known || ctx.Err() != nil {
		k.kept[name] = false
		k.outranked[name] = nil
		for _, p := range outranked {
			k.outranked[name] = append(k.outranked[name], idOf(p))
		}
		return found, err
	}

	serving, fetchErr := k.fetch(ctx, q, s.Serving)
	if fetchErr == nil && !k.kept[name] {
		if skipReason == nil && errors.Is(err, plugins.ErrMissing) {
			err = errors.New("its file is gone, or no longer provides the type")
		}
		k.kept[name] = true
		k.log.Warn("keeping the plugin in use until a new one arrives, or `ferrule plugin forget` is run", "stage", stage.String(),
			"plugin", serving.Module.String(), "reason", cmp.Or(skipReason, err))
	}
	return serving, fetchErr
}

// Keeps reports whether a stage is served by a plugin that the folders no longer offer.
func (k *Keeper) Keeps(stage *pipeline.Stage) bool { return k.kept[slotOf(k.query(stage))] }

// Reconsider lets Choose return the plugins that refused the connector's settings. Call it when the settings change.
func (k *Keeper) Reconsider() { clear(k.refused) }

// LastGood is a [pipeline.Lookup] that returns a stage's last good plugin. Call [Keeper.Serve] first.
func (k *Keeper) LastGood(ctx context.Context, stage *pipeline.Stage) (plugins.Plugin, error) {
	q := k.query(stage)
	return k.fetch(ctx, q, k.state.Slots[slotOf(q)].Good)
}

func (k *Keeper) fetch(ctx context.Context, q plugins.Query, id string) (plugins.Plugin, error) {
	if id == bundled {
		q.Skip = func(p plugins.Plugin) bool { return !p.Bundled }
		plugin, _, err := k.plugins.Lookup(ctx, q)
		return plugin, err
	}
	if k.modules[id] == nil {
		path, wasm, err := k.folder.readModule(id)
		if err == nil {
			k.modules[id], err = k.plugins.Load(ctx, path, wasm)
		}
		if err != nil {
			return plugins.Plugin{}, fmt.Errorf("the plugin that the connector last ran cannot be loaded: %w; put its file back, or run `ferrule plugin forget`", err)
		}
	}
	typeName := k.state.Slots[slotOf(q)].Types[id]
	for _, p := range plugins.Provided(k.modules[id].WithStem(typeName), q.Role, false) {
		if nameOf(p) == typeName {
			return p, nil
		}
	}
	return plugins.Plugin{}, fmt.Errorf("%v does not provide %s; run `ferrule plugin forget`", k.modules[id], typeName)
}

// Serve records the program that the connector runs from now on. The first plugin in a slot counts as good without a trial.
func (k *Keeper) Serve(program *pipeline.Program) {
	slots := map[string]slot{}
	for stage, plugin := range program.Plugins() {
		name, id := slotOf(k.query(stage)), idOf(plugin)
		was := k.state.Slots[name]
		s := slot{Serving: id, Good: cmp.Or(was.Good, id), Outranked: slices.Clone(k.outranked[name]), Types: map[string]string{id: nameOf(plugin)}}
		if s.Good != id {
			s.Types[s.Good] = was.Types[s.Good]
		}
		// A file that was outranked or replaced stays outranked for as long as it exists.
		for _, f := range k.plugins.Files() {
			if m := f.Module; m != nil && (slices.Contains(was.Outranked, m.Hash) || m.Hash == was.Serving && m.Hash != id) {
				s.Outranked = append(s.Outranked, m.Hash)
			}
		}
		s.Outranked = slices.Compact(slices.Sorted(slices.Values(s.Outranked)))
		slots[name] = s
		k.modules[id] = plugin.Module
	}
	k.state.Slots = slots
	k.save()
}

// Approve records the serving plugins as the last good ones.
func (k *Keeper) Approve() {
	k.settle(func(s slot) string { return s.Serving })
}

// RollBack returns to the last good plugins, and prevents Choose from returning the builds that were rolled back.
func (k *Keeper) RollBack(reason error) {
	k.settle(func(s slot) string {
		if s.Serving != s.Good {
			k.state.RolledBack = append(k.state.RolledBack, rollback{s.Serving, reason.Error()})
			k.state.RolledBack = k.state.RolledBack[max(0, len(k.state.RolledBack)-maxRolledBack):]
		}
		return s.Good
	})
}

func (k *Keeper) settle(on func(slot) string) {
	for name, s := range k.state.Slots {
		id := on(s)
		k.state.Slots[name] = slot{Serving: id, Good: id, Outranked: s.Outranked, Types: map[string]string{id: s.Types[id]}}
	}
	k.save()
}

// Refuse prevents Choose from returning the program's plugins that would replace a serving one. It reports whether there are any.
func (k *Keeper) Refuse(program *pipeline.Program, reason error) (found bool) {
	for stage, plugin := range program.Plugins() {
		if s, known := k.state.Slots[slotOf(k.query(stage))]; known && s.Serving != idOf(plugin) {
			k.refused[idOf(plugin)] = reason
			found = true
		}
	}
	return found
}

// save stores the state. A failure is only logged, because the plugins in memory are still the right ones.
func (k *Keeper) save() {
	maps.DeleteFunc(k.modules, func(id string, _ *sandbox.Module) bool { return id == bundled || !k.state.uses(id) })
	if err := k.folder.write(k.state, k.modules); err != nil {
		k.log.Warn("the plugins in use are not stored, so a restart will take whatever is in the folders; check state.dir", "error", err)
	}
}
