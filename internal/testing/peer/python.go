package peer

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Python returns a command, not yet started, that runs testdata/peers/<set>/<script> with the packages of the set's
// requirements.txt. They are installed into .cache/peers/<set>, again only when that changes.
func Python(t testing.TB, set, script string, args ...string) *exec.Cmd {
	t.Helper()
	root := moduleRoot(t)
	source := filepath.Join(root, "testdata", "peers", set)
	home := filepath.Join(root, ".cache", "peers", set)
	ctx, unlock := lock(t, home)
	defer unlock()
	python := filepath.Join(home, "bin", "python")
	list := filepath.Join(source, "requirements.txt")
	marker := filepath.Join(home, "installed.txt")
	wanted, err := os.ReadFile(list)
	check(t, err)
	if installed, err := os.ReadFile(marker); err != nil || !bytes.Equal(installed, wanted) {
		for _, argv := range [][]string{{"python3", "-m", "venv", "--clear", home}, {python, "-m", "pip", "install", "--quiet", "--requirement", list}} {
			if out, err := exec.CommandContext(ctx, argv[0], argv[1:]...).CombinedOutput(); err != nil {
				t.Fatalf("peer: installing %s, which needs Python 3 and its venv module: %v\n%s", set, err, out)
			}
		}
		check(t, os.WriteFile(marker, wanted, 0o600))
	}
	return exec.CommandContext(t.Context(), python, append([]string{filepath.Join(source, script)}, args...)...)
}
