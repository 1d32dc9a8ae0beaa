//go:build real

package scaffold

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ferrule-connect/ferrule/internal/testing/peer"
)

// rustc is given an empty folder for its targets, and clang an empty file for its linker.
func TestRealBuildSaysHowToGetAMissingTargetOrLinker(t *testing.T) {
	peer.Toolchains(t)
	t.Setenv("CARGO_ENCODED_RUSTFLAGS", "--sysroot="+t.TempDir())
	for language, want := range map[string]string{"rust": "rustup target add", "c": "apt install clang lld"} {
		dir := t.TempDir()
		err := New("transform", language, dir)
		if err == nil && language == "c" {
			linker := filepath.Join(t.TempDir(), "wasm-ld")
			flags := "--target=wasm32\n-mbulk-memory\n-Isdk\n-fuse-ld=" + linker + "\n"
			err = errors.Join(os.WriteFile(linker, nil, 0o700), os.WriteFile(filepath.Join(dir, "compile_flags.txt"), []byte(flags), 0o600))
		}
		if err != nil {
			t.Fatal(err)
		}
		var log bytes.Buffer
		if _, err := Build(t.Context(), dir, &log); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: %v\n%s", language, err, &log)
		}
	}
}
