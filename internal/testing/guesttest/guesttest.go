// Package guesttest builds plugins for tests.
package guesttest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// Root returns the root of the checkout.
var Root = sync.OnceValue(func() string {
	gomod, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		panic(err)
	}
	return filepath.Dir(strings.TrimSpace(string(gomod)))
})

// CacheDir returns the cache of compiled plugins that all tests share.
func CacheDir() string { return filepath.Join(Root(), ".cache", "wasm") }

var (
	mu    sync.Mutex
	built = map[string][]byte{}
)

// Build returns the plugin in dir, which is relative to the root. Each of vars is name=value, and sets a string of its main package.
func Build(t testing.TB, dir string, vars ...string) []byte {
	t.Helper()
	return build(t, "c-shared", dir, vars)
}

// BuildAsCommand is like Build, but makes the mistake of a plain go build.
func BuildAsCommand(t testing.TB, dir string) []byte {
	t.Helper()
	return build(t, "default", dir, nil)
}

func build(t testing.TB, mode, dir string, vars []string) []byte {
	t.Helper()
	ldflags := strings.Join(append([]string{"-ldflags=-buildid="}, vars...), " -X main.")
	mu.Lock()
	defer mu.Unlock()
	if wasm := built[mode+dir+ldflags]; wasm != nil {
		return wasm
	}
	// Reading the folder lets go test's cache see that the sources count.
	if _, err := os.ReadDir(filepath.Join(Root(), dir)); err != nil {
		t.Fatal(err)
	}
	out := filepath.Join(t.TempDir(), "guest.wasm")
	command := exec.Command("go", "build", "-buildmode="+mode, "-trimpath", "-buildvcs=false", ldflags, "-o", out, "./"+dir)
	command.Dir, command.Env = Root(), append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm")
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("building %s: %v\n%s", dir, err, output)
	}
	wasm, err := os.ReadFile(out)
	if err != nil {
		t.Fatal(err)
	}
	built[mode+dir+ldflags] = wasm
	return wasm
}

// Probe returns a version of testdata/guests/probe, which does whatever a record tells it to.
func Probe(t testing.TB, version string) []byte {
	t.Helper()
	return Build(t, "testdata/guests/probe", "version="+version)
}

// Install puts a plugin at path in one step, as a careful deployment does.
func Install(t testing.TB, path string, wasm []byte) {
	t.Helper()
	if err := os.WriteFile(path+".tmp", wasm, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Rename(path+".tmp", path); err != nil {
		t.Fatal(err)
	}
}
