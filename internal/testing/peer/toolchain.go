package peer

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const rustVersion = "1.96.0"

// Rust returns this process's environment, changed so that "cargo build --target wasm32-unknown-unknown" works.
// exec.Command looks for a program on this process's own PATH, so run cargo through "env".
func Rust(t testing.TB) []string {
	t.Helper()
	return append(os.Environ(), "PATH="+pathWithRust(t))
}

// Toolchains puts every SDK's toolchain on this process's PATH, until the test ends.
func Toolchains(t testing.TB) {
	t.Helper()
	require(t, "npm")
	require(t, "clang")
	t.Setenv("PATH", pathWithRust(t))
}

func pathWithRust(t testing.TB) string {
	t.Helper()
	home := conda(t, "rust", "rust="+rustVersion, "rust-std-wasm32-unknown-unknown="+rustVersion)
	return filepath.Join(home, "bin") + string(os.PathListSeparator) + os.Getenv("PATH")
}

// conda installs packages from conda-forge into .cache/peers/<name>, and returns that folder.
// A list of the packages, written last, marks it as complete.
func conda(t testing.TB, name string, packages ...string) string {
	t.Helper()
	home := filepath.Join(moduleRoot(t), ".cache", "peers", name)
	ctx, unlock := lock(t, home)
	defer unlock()
	marker := filepath.Join(home, "installed.txt")
	list := strings.Join(packages, "\n")
	if installed, err := os.ReadFile(marker); err == nil && string(installed) == list {
		return home
	}
	require(t, "micromamba")
	check(t, os.RemoveAll(home))
	args := append([]string{"create", "-y", "-p", home, "-c", "conda-forge"}, packages...)
	if out, err := exec.CommandContext(ctx, "micromamba", args...).CombinedOutput(); err != nil {
		t.Fatalf("peer: installing %s: %v\n%s", name, err, out)
	}
	check(t, os.WriteFile(marker, []byte(list), 0o600))
	return home
}
