package scaffold

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestNames(t *testing.T) {
	for dir, want := range map[string]string{
		"shipping": "shipping Shipping", "a/add-region/": "add-region AddRegion", "Add  region_v2": "add-region-v2 AddRegionV2",
		"3d": "3d 3d", "maskPII": "maskpii MaskPII", `über"$x\`: "über-x ÜberX", ".": "scaffold Scaffold",
	} {
		if module, typeName, err := Names(dir); module+" "+typeName != want {
			t.Errorf("%s: got %s %s (%v), want %s", dir, module, typeName, err, want)
		}
	}
	if _, _, err := Names("--"); err == nil {
		t.Error("a name with no letter is taken")
	}
}

func TestNewOverwritesNothing(t *testing.T) {
	dir := t.TempDir()
	ignore := filepath.Join(dir, ".gitignore")
	if err := os.WriteFile(ignore, []byte("mine"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := New("transform", "c", dir); err != nil {
		t.Fatal(err)
	}
	if kept, _ := os.ReadFile(ignore); string(kept) != "mine" {
		t.Errorf(".gitignore holds %q", kept)
	}
	if err := New("transform", "rust", dir); !strings.Contains(fmt.Sprint(err), "is not empty") {
		t.Errorf("a second project in the folder: %v", err)
	}
	if _, err := os.Stat(filepath.Join(dir, "Cargo.toml")); err == nil {
		t.Error("the refused project is written")
	}
}

func TestBuildSaysHowToGetAMissingToolchain(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	for language, want := range map[string]string{
		"go": "go is not on the PATH; install Go", "rust": "cargo is not on the PATH; install Rust",
		"assemblyscript": "npm is not on the PATH; install Node.js", "c": "clang is not on the PATH; install LLVM",
	} {
		dir := t.TempDir()
		if err := New("transform", language, dir); err != nil {
			t.Fatal(err)
		}
		if _, err := Build(t.Context(), dir, io.Discard); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: %v", language, err)
		}
	}
}
