package builds

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/internal/cluster"
	"github.com/ferrule-connect/ferrule/host/internal/config"
	"github.com/ferrule-connect/ferrule/host/internal/plugins"
	"github.com/ferrule-connect/ferrule/host/internal/rollout"
	"github.com/ferrule-connect/ferrule/host/internal/sandbox"
	"github.com/ferrule-connect/ferrule/internal/testing/guesttest"
)

func tiny(typeName, version string) []byte {
	return guesttest.Tiny{Type: typeName, Version: version}.Native()
}

func newManager(t *testing.T, pluginDir, stateDir string) *Manager {
	t.Helper()
	log := hclog.NewNullLogger()
	raw := map[string]string{"bootstrap.servers": "127.0.0.1:1", "plugin.path": pluginDir, "state.dir": stateDir}
	w, problems := config.ParseWorker(raw, config.Context{Log: log})
	if err := problems.Err(); err != nil {
		t.Fatal(err)
	}
	files := plugins.New(sandbox.NewEngine(w.Limits, guesttest.CacheDir(), 1<<30, log), w.PluginPath, log)
	files.Scan(t.Context())
	return New(w, files, log)
}

func TestLookup(t *testing.T) {
	type files map[string][]byte
	const filter = "org.apache.kafka.connect.transforms.Filter"
	two := files{"a.wasm": tiny("Tiny", "1.9.0"), "b.wasm": tiny("Tiny", "1.10.0")}
	for _, c := range []struct {
		name      string
		files     files
		stage     rollout.Stage
		version   string // or "bundled"
		err       string
		isMissing bool
	}{
		{name: "highest version", files: two, stage: rollout.Stage{Type: "Tiny"}, version: "1.10.0"},
		{name: "pinned version", files: two, stage: rollout.Stage{Type: "Tiny", Pin: "1.9.0"}, version: "1.9.0"},
		{name: "pinned version is absent", files: two, stage: rollout.Stage{Type: "Tiny", Pin: "3"}, err: "there are 1.9.0, 1.10.0", isMissing: true},
		{name: "other role", files: two, stage: rollout.Stage{Role: abi.Predicate, Type: "Tiny"}, err: "plugin.path", isMissing: true},
		{name: "misspelt type", files: two, stage: rollout.Stage{Type: "Tinyy"}, err: "did you mean Tiny", isMissing: true},
		{name: "same version twice", files: files{"a.wasm": tiny("Tiny", "1.0.0"), "b.wasm": tiny("Tiny", "v1.0.0")}, stage: rollout.Stage{Type: "Tiny"}, err: "remove one"},
		{name: "refused file", files: files{"a.wasm": []byte("junk")}, stage: rollout.Stage{Type: "Tiny"}, err: "a.wasm was refused", isMissing: true},
		{name: "ignored files", files: files{".a.wasm": two["a.wasm"], "b.wasm.bak": two["b.wasm"]}, stage: rollout.Stage{Type: "Tiny"}, err: "plugin.path", isMissing: true},
		{name: "bundled ignores a pin", stage: rollout.Stage{Type: filter, Pin: "4.4.0"}, version: "bundled"},
		{name: "a file replaces a bundled type", files: files{"a.wasm": tiny(filter, "0.1.0")}, stage: rollout.Stage{Type: filter}, version: "0.1.0"},
		{name: "a file replaces its other names too", files: files{"a.wasm": tiny(filter, "0.1.0")}, stage: rollout.Stage{Type: "Filter"}, version: "0.1.0"},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir := t.TempDir()
			for name, wasm := range c.files {
				guesttest.Install(t, filepath.Join(dir, name), wasm)
			}
			c.stage.Role, c.stage.Alias = cmp.Or(c.stage.Role, abi.Transform), "t"
			got, err := newManager(t, dir, "").Lookup(t.Context(), c.stage)
			switch {
			case c.err != "":
				if err == nil || !strings.Contains(err.Error(), c.err) || errors.Is(err, rollout.ErrMissing) != c.isMissing {
					t.Errorf("got %v, want %q with ErrMissing %v", err, c.err, c.isMissing)
				}
			case err != nil:
				t.Error(err)
			case got.Bundled != (c.version == "bundled") || !got.Bundled && got.Module.Manifest.Version != c.version:
				t.Errorf("got %v, want %s", got.Module, c.version)
			}
		})
	}
}

// idle is a [cluster.Runner] that runs nothing.
type idle struct{}

func (idle) Assign(map[string]cluster.Work, bool) {}
func (idle) Held() map[string][]int               { return nil }
func (idle) Report(string) (cluster.Report, bool) { return cluster.Report{}, false }
func (idle) TakeTopics() map[string][]string      { return nil }

const connectorName = "orders"

var stage = rollout.Stage{Role: abi.Transform, Alias: "t", Type: "Tiny"}

// A rig is a standalone worker whose one connector has one transform. The test takes the supervisor's part.
type rig struct {
	t                   *testing.T
	pluginDir, stateDir string
	manager             *Manager
	stop                func()
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, pluginDir: t.TempDir(), stateDir: t.TempDir(), stop: func() {}}
	t.Cleanup(func() { r.stop() })
	r.must(r.restart())
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// restart drops everything that is in memory.
func (r *rig) restart() error {
	r.stop()
	m := newManager(r.t, r.pluginDir, r.stateDir)
	c := cluster.New(cluster.Options{Name: "worker", Runner: idle{}, Log: m.log})
	m.Attach(c, func() {})
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { _ = c.Run(ctx, func() {}) })
	r.manager = m
	r.stop = func() {
		cancel()
		running.Wait()
	}
	<-c.Ready()
	r.must(c.Configure(ctx, map[string]cluster.Definition{connectorName: {Type: "sink", Target: cluster.Stopped}}))
	own, _, err := m.readOwn(ctx, connectorName)
	if err != nil {
		return err
	}
	r.change(func(rollout.Connector) rollout.Connector { return own })
	return m.step(ctx)
}

func (r *rig) change(transition func(rollout.Connector) rollout.Connector) {
	r.must(r.manager.Update(r.t.Context(), func(s rollout.State) error {
		s.Connectors[connectorName] = transition(s.Connectors[connectorName])
		return nil
	}))
}

// follow takes in the folder, and returns the stage's slot once the rollout has settled.
func (r *rig) follow() rollout.Slot {
	r.manager.files.Scan(r.t.Context())
	config := rollout.Config{Connector: connectorName, Revision: "1", Trials: true, Stages: []rollout.Request{{Stage: stage}}}
	for {
		r.must(r.manager.step(r.t.Context()))
		state := r.manager.State()
		current := state.Connectors[connectorName]
		next, err := current.Next(state.Catalog, config, time.Now(), func(rollout.Connector) error { return nil })
		r.must(err)
		if next.Is(current) {
			return current.Slots[0]
		}
		r.change(func(rollout.Connector) rollout.Connector { return next })
	}
}

func (r *rig) deploy(file, version string) rollout.Slot {
	guesttest.Install(r.t, filepath.Join(r.pluginDir, file), tiny("Tiny", version))
	return r.follow()
}

func (r *rig) remove(file string) {
	r.must(os.Remove(filepath.Join(r.pluginDir, file)))
	r.follow()
}

func (r *rig) pass(s rollout.Slot) {
	r.change(func(c rollout.Connector) rollout.Connector { return c.Pass(stage, s.Serving, time.Now()) })
}

func (r *rig) crash(s rollout.Slot) {
	crash := rollout.Crash{Stage: stage, Tried: s.Serving, Survivor: &s.Fallbacks[0], Reason: "it crashed"}
	catalog := r.manager.State().Catalog
	r.change(func(c rollout.Connector) rollout.Connector { return c.Crash(catalog, crash, time.Now()) })
}

func (r *rig) load(v rollout.Version) (version string, _ error) {
	plugin, err := r.manager.Waiting().Plugin(r.t.Context(), stage, v.Build)
	if err != nil {
		return "", err
	}
	return plugin.Module.Manifest.Version, nil
}

// Each case starts with version 1.0.0 serving from a.wasm. Its result must also hold after a restart.
func TestWhichBuildServes(t *testing.T) {
	for _, c := range []struct {
		name              string
		act               func(*rig)
		serving, lastGood string
		isKept            bool
	}{
		{"a new build is on trial", func(r *rig) { r.deploy("a.wasm", "2.0.0") }, "2.0.0", "1.0.0", false},
		{"a build that has passed is the last good one", func(r *rig) { r.pass(r.deploy("a.wasm", "2.0.0")) }, "2.0.0", "2.0.0", false},
		{"a build that was rolled back does not return", func(r *rig) { r.crash(r.deploy("a.wasm", "2.0.0")) }, "1.0.0", "1.0.0", true},
		{"another build is accepted after a rollback", func(r *rig) {
			r.crash(r.deploy("a.wasm", "2.0.0"))
			r.deploy("a.wasm", "2.0.1")
		}, "2.0.1", "1.0.0", false},
		{"a deleted file keeps serving", func(r *rig) { r.remove("a.wasm") }, "1.0.0", "1.0.0", true},
		{"an outranked file does not take over", func(r *rig) {
			r.pass(r.deploy("b.wasm", "2.0.0"))
			r.remove("b.wasm")
		}, "2.0.0", "2.0.0", true},
		{"a file that is overwritten with a lower version is a deployment", func(r *rig) { r.deploy("a.wasm", "0.9.0") }, "0.9.0", "1.0.0", false},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t)
			r.deploy("a.wasm", "1.0.0")
			c.act(r)
			for _, when := range []string{"before a restart", "after a restart"} {
				slot := r.follow()
				versions := append([]rollout.Version{slot.Serving}, slot.Fallbacks...)
				serving, err := r.load(versions[0])
				r.must(err)
				lastGood, err := r.load(versions[len(versions)-1])
				r.must(err)
				isKept := !r.manager.State().Catalog.Has(slot.Serving.Build)
				if serving != c.serving || lastGood != c.lastGood || isKept != c.isKept {
					t.Errorf("%s: got serving %s, last good %s, kept %v; want %s, %s, %v", when, serving, lastGood, isKept, c.serving, c.lastGood, c.isKept)
				}
				r.must(r.restart())
			}
		})
	}
}

func TestDamagedStateIsAnErrorUntilItIsForgotten(t *testing.T) {
	for _, damaged := range []string{"state", "module"} {
		t.Run(damaged, func(t *testing.T) {
			r := newRig(t)
			r.deploy("old.wasm", "1.0.0")
			serving := r.deploy("new.wasm", "2.0.0").Serving
			r.remove("new.wasm")
			path := filepath.Join(r.manager.dir.folderOf(connectorName), connectorFile)
			if damaged == "module" {
				path = r.manager.dir.modulePath(serving.Build.Hash)
			}
			r.must(os.WriteFile(path, []byte("junk"), 0o600))
			err := r.restart()
			if err == nil {
				_, err = r.load(r.follow().Serving)
			}
			if err == nil || !strings.Contains(err.Error(), "is damaged") || !strings.Contains(err.Error(), "ferrule plugin forget") {
				t.Errorf("got %v, want an error that names the damage and the remedy", err)
			}

			r.stop()
			wasStored, err := newManager(t, r.pluginDir, r.stateDir).Reset(connectorName)
			if !wasStored || err != nil {
				t.Fatalf("Reset returned %v, %v", wasStored, err)
			}
			r.must(r.restart())
			if got := r.follow().Serving.Build.Version; got != "1.0.0" {
				t.Errorf("after Reset: got %s, want the 1.0.0 in the folder", got)
			}
		})
	}
}

func TestEachConnectorHasItsOwnFolderInTheStateFolder(t *testing.T) {
	dir := stateDir{path: t.TempDir()}
	long := strings.Repeat("注文", 30)
	for _, name := range []string{"orders", "..", "../orders", "a/b", "a%2Fb", long + "1", long + "2"} {
		path := dir.folderOf(name)
		if filepath.Dir(path) != dir.path {
			t.Fatalf("%s: %s is not directly in %s", name, path, dir.path)
		}
		// Mkdir fails if the name is too long, or if another connector has the same folder.
		if err := os.Mkdir(path, 0o700); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAModuleIsRemovedOnceTheStoredStateHasLetGoOfIt(t *testing.T) {
	dir := &stateDir{path: t.TempDir(), log: hclog.NewNullLogger(), connectors: map[string]rollout.Connector{}}
	module := &sandbox.Module{Hash: strings.Repeat("a", 64), Wasm: tiny("Tiny", "1.0.0")}
	save := func(connectors map[string]rollout.Connector) {
		state := rollout.State{Connectors: connectors}
		dir.save(func() rollout.State { return state }, true, func(string) *sandbox.Module { return module })
	}
	nothingInUse := func() map[string]bool { return map[string]bool{} }

	serving := rollout.Version{Build: rollout.Build{Hash: module.Hash}}
	save(map[string]rollout.Connector{"orders": {Generation: 1, Slots: []rollout.Slot{{Serving: serving}}}})
	// The connector has been deleted, and this sweep comes before the save that stores that.
	dir.sweep(nothingInUse)
	if !dir.hasModule(module.Hash) {
		t.Fatalf("a module that the stored state names is gone (%v)", dir.problem())
	}
	save(nil)
	dir.sweep(nothingInUse)
	if dir.hasModule(module.Hash) {
		t.Error("a module that nothing names is still stored")
	}
}
