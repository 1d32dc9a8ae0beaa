package keeper

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/internal/memory"
	"github.com/ferrule-connect/ferrule/host/internal/pipeline"
	"github.com/ferrule-connect/ferrule/host/internal/plugins"
	"github.com/ferrule-connect/ferrule/host/internal/sandbox"
	"github.com/ferrule-connect/ferrule/internal/testing/guesttest"
)

// A rig is a connector with one transform, a plugin folder and a state folder.
type rig struct {
	t                   *testing.T
	pluginDir, stateDir string
	stage               *pipeline.Stage
	registry            *plugins.Registry
	keeper              *Keeper
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, pluginDir: t.TempDir(), stateDir: t.TempDir(), stage: &pipeline.Stage{Role: abi.Transform, Type: "Tiny"}}
	r.restart()
	return r
}

// open drops everything that is in memory, as a restart of the worker does.
func (r *rig) open() (err error) {
	log := hclog.NewNullLogger()
	engine := sandbox.NewEngine(sandbox.Limits{Budget: memory.NewBudget(0), Deadline: time.Minute, Memory: 64 << 20, Depth: 64}, guesttest.CacheDir(), 1<<30, log)
	r.registry = plugins.New(engine, []string{r.pluginDir}, log)
	r.registry.Scan(r.t.Context())
	query := func(s *pipeline.Stage) plugins.Query { return plugins.Query{Role: s.Role, Type: s.Type} }
	r.keeper, err = Open(r.stateDir, "orders", r.registry, query, log)
	return err
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) restart() { r.must(r.open()) }

func (r *rig) install(file, version string) {
	guesttest.Install(r.t, filepath.Join(r.pluginDir, file), guesttest.Tiny{Version: version}.Native())
	r.registry.Scan(r.t.Context())
}

func (r *rig) remove(file string) {
	r.must(os.Remove(filepath.Join(r.pluginDir, file)))
	r.registry.Scan(r.t.Context())
}

func (r *rig) bind() *pipeline.Program {
	spec := &pipeline.Spec{Steps: []pipeline.Step{{Stage: r.stage}}}
	program, problems := spec.Bind(r.t.Context(), r.keeper.Choose)
	r.must(problems.Err())
	return program
}

func (r *rig) deploy(file, version string) {
	r.install(file, version)
	r.keeper.Serve(r.bind())
}

func (r *rig) version(lookup pipeline.Lookup) string {
	plugin, err := lookup(r.t.Context(), r.stage)
	r.must(err)
	return plugin.Module.Manifest.Version
}

func (r *rig) storedModules() []string {
	paths, err := filepath.Glob(r.keeper.folder.path("*.wasm"))
	r.must(err)
	return paths
}

// Each case starts with version 1.0.0 serving from a.wasm. Its result must also hold after a restart.
func TestWhichBuildIsChosen(t *testing.T) {
	for _, c := range []struct {
		name             string
		act              func(*rig)
		chosen, lastGood string
		kept             bool
	}{
		{"a new build is on trial", func(r *rig) { r.deploy("a.wasm", "2.0.0") }, "2.0.0", "1.0.0", false},
		{"an approved build is the last good one", func(r *rig) {
			r.deploy("a.wasm", "2.0.0")
			r.keeper.Approve()
		}, "2.0.0", "2.0.0", false},
		{"a build that was rolled back does not return", func(r *rig) {
			r.deploy("a.wasm", "2.0.0")
			r.keeper.RollBack(errors.New("it crashed"))
		}, "1.0.0", "1.0.0", true},
		{"another build is accepted after a rollback", func(r *rig) {
			r.deploy("a.wasm", "2.0.0")
			r.keeper.RollBack(errors.New("it crashed"))
			r.install("a.wasm", "2.0.1")
		}, "2.0.1", "1.0.0", false},
		{"a deleted file keeps serving", func(r *rig) { r.remove("a.wasm") }, "1.0.0", "1.0.0", true},
		{"an outranked file does not take over", func(r *rig) {
			r.deploy("b.wasm", "2.0.0")
			r.keeper.Approve()
			r.remove("b.wasm")
		}, "2.0.0", "2.0.0", true},
		{"a file that is overwritten with a lower version is a deployment", func(r *rig) { r.install("a.wasm", "0.9.0") }, "0.9.0", "1.0.0", false},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t)
			r.deploy("a.wasm", "1.0.0")
			c.act(r)
			for _, when := range []string{"before a restart", "after a restart"} {
				chosen, lastGood := r.version(r.keeper.Choose), r.version(r.keeper.LastGood)
				if kept := r.keeper.Keeps(r.stage); chosen != c.chosen || lastGood != c.lastGood || kept != c.kept {
					t.Errorf("%s: got chosen %s, last good %s, kept %v; want %s, %s, %v", when, chosen, lastGood, kept, c.chosen, c.lastGood, c.kept)
				}
				r.restart()
			}
		})
	}
}

func TestARefusedBuildIsSkippedUntilTheSettingsChange(t *testing.T) {
	r := newRig(t)
	r.deploy("a.wasm", "1.0.0")
	if r.keeper.Refuse(r.bind(), errors.New("bad setting")) {
		t.Error("the serving build was refused")
	}
	r.install("a.wasm", "2.0.0")
	if !r.keeper.Refuse(r.bind(), errors.New("bad setting")) {
		t.Error("the new build was not refused")
	}
	if got := r.version(r.keeper.Choose); got != "1.0.0" {
		t.Errorf("after Refuse: got %s, want 1.0.0", got)
	}
	r.keeper.Reconsider()
	if got := r.version(r.keeper.Choose); got != "2.0.0" {
		t.Errorf("after Reconsider: got %s, want 2.0.0", got)
	}
}

func TestOnlyModulesInUseAreStored(t *testing.T) {
	r := newRig(t)
	r.deploy("a.wasm", "1.0.0")
	r.deploy("a.wasm", "2.0.0")
	if got := r.storedModules(); len(got) != 2 {
		t.Errorf("during the trial: got %v, want two modules", got)
	}
	r.keeper.Approve()
	if got := r.storedModules(); len(got) != 1 {
		t.Errorf("after the trial: got %v, want one module", got)
	}
}

func TestDamagedStateIsAnErrorUntilItIsForgotten(t *testing.T) {
	for name, pathOf := range map[string]func(*rig) string{
		"state":  func(r *rig) string { return r.keeper.folder.path(stateFile) },
		"module": func(r *rig) string { return r.storedModules()[0] },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.install("old.wasm", "1.0.0")
			r.deploy("new.wasm", "2.0.0")
			r.remove("new.wasm")
			r.must(os.WriteFile(pathOf(r), []byte("junk"), 0o600))
			err := r.open()
			if err == nil {
				_, err = r.keeper.Choose(t.Context(), r.stage)
			}
			if err == nil || !strings.Contains(err.Error(), "is damaged") || !strings.Contains(err.Error(), "ferrule plugin forget") {
				t.Errorf("got %v, want an error that names the damage and the remedy", err)
			}

			if found, err := Forget(r.stateDir, "orders"); !found || err != nil {
				t.Fatalf("Forget returned %v, %v", found, err)
			}
			r.restart()
			if got := r.version(r.keeper.Choose); got != "1.0.0" {
				t.Errorf("after Forget: got %s, want the 1.0.0 in the folder", got)
			}
		})
	}
}

func TestEachConnectorHasItsOwnFolderInTheStateFolder(t *testing.T) {
	dir := t.TempDir()
	long := strings.Repeat("注文", 30)
	for _, name := range []string{"orders", "..", "../orders", "a/b", "a%2Fb", long + "1", long + "2"} {
		path := string(folderOf(dir, name))
		if filepath.Dir(path) != dir {
			t.Fatalf("%s: %s is not directly in %s", name, path, dir)
		}
		// Mkdir fails if the name is too long, or if another connector has the same folder.
		if err := os.Mkdir(path, 0o700); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}
