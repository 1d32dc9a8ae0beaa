package plugins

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
	"github.com/ferrule-connect/ferrule/host/internal/memory"
	"github.com/ferrule-connect/ferrule/host/internal/sandbox"
	"github.com/ferrule-connect/ferrule/internal/assets"
	"github.com/ferrule-connect/ferrule/internal/testing/guesttest"
)

func tiny(typeName, version string) []byte {
	return guesttest.Tiny{Type: typeName, Version: version}.Native()
}

// newRegistry returns a registry and its one folder. Its only bundled plugin is the transform Mask, in version 5.0.0.
func newRegistry(t *testing.T) (*Registry, string) {
	dir := t.TempDir()
	log := hclog.NewNullLogger()
	engine := sandbox.NewEngine(sandbox.Limits{Budget: memory.NewBudget(0), Deadline: time.Minute, Memory: 64 << 20, Depth: 64}, guesttest.CacheDir(), 1<<30, log)
	r := New(engine, []string{dir}, log)
	r.bundled = []*bundledModule{{asset: assets.Module{Name: "mask", Roles: []abi.Role{abi.Transform}, Wasm: tiny("Mask", "5.0.0")}}}
	return r, dir
}

func TestLookup(t *testing.T) {
	type files map[string][]byte
	two := files{"a.wasm": tiny("Tiny", "1.9.0"), "b.wasm": tiny("Tiny", "1.10.0")}
	for _, c := range []struct {
		name      string
		files     files
		query     Query
		version   string
		outranked int
		err       string
		missing   bool
	}{
		{name: "highest version", files: two, query: Query{Type: "Tiny"}, version: "1.10.0", outranked: 1},
		{name: "pinned version", files: two, query: Query{Type: "Tiny", Version: "1.9.0"}, version: "1.9.0"},
		{name: "pinned as a range", files: two, query: Query{Type: "Tiny", Version: "[1.9.0]"}, version: "1.9.0"},
		{name: "pinned version is absent", files: two, query: Query{Type: "Tiny", Version: "3"}, err: "there are 1.9.0, 1.10.0", missing: true},
		{name: "skipped", files: two, query: Query{Type: "Tiny", Skip: func(p Plugin) bool { return p.Module.Manifest.Version == "1.10.0" }}, version: "1.9.0"},
		{name: "other role", files: two, query: Query{Role: abi.Predicate, Type: "Tiny"}, err: "plugin.path", missing: true},
		{name: "misspelt type", files: two, query: Query{Type: "Tinyy"}, err: "did you mean Tiny", missing: true},
		{name: "same version twice", files: files{"a.wasm": tiny("Tiny", "1.0.0"), "b.wasm": tiny("Tiny", "v1.0.0")}, query: Query{Type: "Tiny"}, err: "remove one"},
		{name: "refused file", files: files{"a.wasm": []byte("junk")}, query: Query{Type: "Tiny"}, err: "a.wasm was refused", missing: true},
		{name: "ignored files", files: files{".a.wasm": two["a.wasm"], "b.wasm.bak": two["b.wasm"]}, query: Query{Type: "Tiny"}, err: "plugin.path", missing: true},
		{name: "bundled ignores a pin", query: Query{Type: "Mask", Version: "4.4.0"}, version: "5.0.0"},
		{name: "a file replaces a bundled type", files: files{"a.wasm": tiny("Mask", "0.1.0")}, query: Query{Type: "Mask"}, version: "0.1.0"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r, dir := newRegistry(t)
			for name, wasm := range c.files {
				guesttest.Install(t, filepath.Join(dir, name), wasm)
			}
			r.Scan(t.Context())
			c.query.Role = cmp.Or(c.query.Role, abi.Transform)
			got, outranked, err := r.Lookup(t.Context(), c.query)
			switch {
			case c.err != "":
				if err == nil || !strings.Contains(err.Error(), c.err) || errors.Is(err, ErrMissing) != c.missing {
					t.Errorf("got %v, want %q with ErrMissing %v", err, c.err, c.missing)
				}
			case err != nil:
				t.Error(err)
			case got.Module.Manifest.Version != c.version || len(outranked) != c.outranked:
				t.Errorf("got %v and %d outranked, want %s and %d", got.Module, len(outranked), c.version, c.outranked)
			}
		})
	}
}

func TestScanFollowsAFile(t *testing.T) {
	r, dir := newRegistry(t)
	path := filepath.Join(dir, "a.wasm")
	for _, step := range []struct {
		name             string
		content          []byte
		changed, refused bool
		version          string
	}{
		{"created", tiny("Tiny", "1.0.0"), true, false, "1.0.0"},
		{"rewritten with the same content", tiny("Tiny", "1.0.0"), false, false, "1.0.0"},
		{"damaged", []byte("junk"), false, true, "1.0.0"},
		{"replaced", tiny("Tiny", "2.0.0"), true, false, "2.0.0"},
	} {
		guesttest.Install(t, path, step.content)
		changed := r.Scan(t.Context())
		f := r.Files()[0]
		if changed != step.changed || (f.Err != nil) != step.refused || f.Module.Manifest.Version != step.version {
			t.Errorf("%s: got changed %v, error %v and module %v", step.name, changed, f.Err, f.Module)
		}
	}
	if err := os.Remove(path); err != nil {
		t.Fatal(err)
	}
	if changed := r.Scan(t.Context()); !changed || len(r.Files()) > 0 {
		t.Errorf("removed: got changed %v and files %v", changed, r.Files())
	}
}

func TestWatchReportsEachNewBuild(t *testing.T) {
	r, dir := newRegistry(t)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer cancel()
	versions := make(chan string, 10)
	watching.Go(func() { r.Watch(ctx, func() { versions <- r.Files()[0].Module.Manifest.Version }) })
	for _, want := range []string{"1.0.0", "2.0.0"} {
		guesttest.Install(t, filepath.Join(dir, "a.wasm"), tiny("Tiny", want))
		select {
		case got := <-versions:
			if got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		case <-ctx.Done():
			t.Fatalf("%s was not reported", want)
		}
	}
}
