package plugins

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrule-connect/ferrule/host/internal/memory"
	"github.com/ferrule-connect/ferrule/host/internal/sandbox"
	"github.com/ferrule-connect/ferrule/internal/testing/guesttest"
)

func tiny(version string) []byte {
	return guesttest.Tiny{Version: version}.Native()
}

// newRegistry returns a registry and its one folder.
func newRegistry(t *testing.T) (*Registry, string) {
	dir := t.TempDir()
	log := hclog.NewNullLogger()
	engine := sandbox.NewEngine(sandbox.Limits{Budget: memory.NewBudget(0), Deadline: time.Minute, Memory: 64 << 20, Depth: 64}, guesttest.CacheDir(), 1<<30, log)
	return New(engine, []string{dir}, log), dir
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
		{"created", tiny("1.0.0"), true, false, "1.0.0"},
		{"rewritten with the same content", tiny("1.0.0"), false, false, "1.0.0"},
		{"damaged", []byte("junk"), false, true, "1.0.0"},
		{"replaced", tiny("2.0.0"), true, false, "2.0.0"},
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

// Nothing about the file changes between the scans.
func TestAFileThatCouldNotBeLoadedIsTriedAgain(t *testing.T) {
	r, dir := newRegistry(t)
	guesttest.Install(t, filepath.Join(dir, "a.wasm"), tiny("1.0.0"))
	r.readFile = func(path string) ([]byte, error) { return nil, &fs.PathError{Op: "read", Path: path, Err: syscall.EIO} }
	r.Scan(t.Context())
	if f := r.Files()[0]; f.Module != nil || !errors.Is(f.Err, syscall.EIO) {
		t.Fatalf("got module %v and error %v", f.Module, f.Err)
	}
	r.readFile = os.ReadFile
	changed := r.Scan(t.Context())
	if f := r.Files()[0]; !changed || f.Module == nil || f.Err != nil || !f.IsFromStart {
		t.Errorf("got changed %v and %+v", changed, f)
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
		guesttest.Install(t, filepath.Join(dir, "a.wasm"), tiny(want))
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
