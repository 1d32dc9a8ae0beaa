//go:build real

package peer

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// .ci/lint-sdks runs this to have Rust installed.
func TestRealRustHasTheWebAssemblyTarget(t *testing.T) {
	rustc := exec.CommandContext(t.Context(), "env", "rustc", "--print", "target-libdir", "--target", "wasm32-unknown-unknown")
	rustc.Env = Rust(t)
	dir, err := rustc.Output()
	check(t, err)
	if found, _ := filepath.Glob(filepath.Join(strings.TrimSpace(string(dir)), "libstd-*")); len(found) == 0 {
		t.Errorf("there is no standard library in %s", dir)
	}
}
