// Package keeper remembers which plugins a connector runs, and which were the last good ones. It holds
// on to them when their files go, also across a restart: a masking step must never vanish, or fall back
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

// bundled stands for whichever bundled module provides a type, since its hash changes with Ferrule.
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
	modules   map[string]*sandbox.Module // those that state names, once they are loaded
	outranked map[string][]string        // by slot, as Choose last saw them
	refused   map[string]error           // by hash; not stored, as the settings may change
	warned    map[string]bool            // by slot: that its file is gone
}

// Open reads what is stored under dir for a connector. With no dir, nothing is stored.
// It returns a Keeper that remembers nothing along with an error.
func Open(dir, connector string, plugins *plugins.Registry, query func(*pipeline.Stage) plugins.Query, log hclog.Logger) (*Keeper, error) {
	k := &Keeper{
		folder: folderOf(dir, connector), plugins: plugins, query: query, log: log,
		modules: map[string]*sandbox.Module{}, outranked: map[string][]string{}, refused: map[string]error{}, warned: map[string]bool{},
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

// nameOf is what finds a plugin again in its module's copy, whose file is named for its hash.
func nameOf(p plugins.Plugin) string { return cmp.Or(p.Module.Stem, p.Types[0]) }

// Choose is a [pipeline.Lookup]. It takes a plugin that has arrived, and else the one that serves.
func (k *Keeper) Choose(ctx context.Context, stage *pipeline.Stage) (plugins.Plugin, error) {
	q := k.query(stage)
	name := slotOf(q)
	s, known := k.state.Slots[name]
	var why error
	q.Skip = func(p plugins.Plugin) bool {
		id := idOf(p)
		if !known || id == s.Serving {
			return false
		}
		if i := slices.IndexFunc(k.state.RolledBack, func(r rollback) bool { return r.Hash == id }); i >= 0 {
			why = fmt.Errorf("%v was rolled back: %s", p.Module, k.state.RolledBack[i].Reason)
			return true
		}
		if err := k.refused[id]; err != nil {
			why = fmt.Errorf("%v was refused: %w", p.Module, err)
			return true
		}
		return id == bundled || slices.Contains(s.Outranked, id)
	}
	found, outranked, err := k.plugins.Lookup(ctx, q)
	if err == nil || !known || ctx.Err() != nil {
		k.outranked[name], k.warned[name] = nil, false
		for _, p := range outranked {
			k.outranked[name] = append(k.outranked[name], idOf(p))
		}
		return found, err
	}

	kept, keptErr := k.fetch(ctx, q, s.Serving)
	if keptErr == nil && !k.warned[name] {
		if why == nil && errors.Is(err, plugins.ErrMissing) {
			err = errors.New("its file is gone, or no longer provides the type")
		}
		k.warned[name] = true
		k.log.Warn("keeping the plugin in use until a new one arrives, or `ferrule plugin forget` is run", "stage", stage.String(),
			"plugin", kept.Module.String(), "reason", cmp.Or(why, err))
	}
	return kept, keptErr
}

// Keeps reports whether a stage is served by a plugin that the folders no longer offer.
func (k *Keeper) Keeps(stage *pipeline.Stage) bool { return k.warned[slotOf(k.query(stage))] }

// Reconsider gives the plugins that have refused the connector's settings another chance, since those have changed.
func (k *Keeper) Reconsider() { clear(k.refused) }

// LastGood is a [pipeline.Lookup] for a program that has been served.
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

// Serve notes the program that the connector runs from now on. What it has not run before is good at once.
func (k *Keeper) Serve(program *pipeline.Program) {
	slots := map[string]slot{}
	for stage, plugin := range program.Plugins() {
		name, id := slotOf(k.query(stage)), idOf(plugin)
		was := k.state.Slots[name]
		s := slot{Serving: id, Good: cmp.Or(was.Good, id), Outranked: slices.Clone(k.outranked[name]), Types: map[string]string{id: nameOf(plugin)}}
		if s.Good != id {
			s.Types[s.Good] = was.Types[s.Good]
		}
		// A file that was outranked stays so for as long as it is there, whatever becomes of the one above it.
		for _, f := range k.plugins.Files() {
			if f.Module != nil && slices.Contains(was.Outranked, f.Module.Hash) {
				s.Outranked = append(s.Outranked, f.Module.Hash)
			}
		}
		if was.Serving != id && slices.ContainsFunc(k.plugins.Files(), func(f plugins.File) bool { return f.Module != nil && f.Module.Hash == was.Serving }) {
			s.Outranked = append(s.Outranked, was.Serving)
		}
		s.Outranked = slices.Compact(slices.Sorted(slices.Values(s.Outranked)))
		slots[name], k.modules[id] = s, plugin.Module
	}
	k.state.Slots = slots
	k.save()
}

// Approve makes the plugins that serve the last good ones.
func (k *Keeper) Approve() {
	k.settle(func(s slot) string { return s.Serving })
}

// RollBack makes the last good plugins serve, and keeps those that served from coming back.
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

// Refuse keeps Choose from the plugins of a program that would replace ones that serve. It reports whether there are any.
func (k *Keeper) Refuse(program *pipeline.Program, reason error) (found bool) {
	for stage, plugin := range program.Plugins() {
		if s, known := k.state.Slots[slotOf(k.query(stage))]; known && s.Serving != idOf(plugin) {
			k.refused[idOf(plugin)], found = reason, true
		}
	}
	return found
}

// save never stops a connector: the plugins in memory are as they should be.
func (k *Keeper) save() {
	maps.DeleteFunc(k.modules, func(id string, _ *sandbox.Module) bool { return id == bundled || !k.state.names(id) })
	if err := k.folder.write(k.state, k.modules); err != nil {
		k.log.Warn("the plugins in use are not stored, so a restart will take whatever is in the folders; check state.dir", "error", err)
	}
}
