package scaffold

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
)

// A toolchain builds the projects of one language.
type toolchain struct {
	language string
	marker   string // a pattern for a file that such a project has
	build    func(context.Context, *job) error
	install  string            // what to do when a program is missing
	remedies map[string]string // what to do when a program's output contains the key
}

const (
	rustTarget   = "wasm32-unknown-unknown"
	addTarget    = "run `rustup target add " + rustTarget + "`"
	installClang = "install LLVM's clang and lld, with `apt install clang lld` or `brew install llvm lld`, and put them first on the PATH"
)

var toolchains = []toolchain{
	{language: "go", marker: "*.go", build: buildGo, install: "install Go 1.26 or later from https://go.dev/dl"},
	{
		language: "rust", marker: "Cargo.toml", build: buildRust,
		install:  "install Rust from https://rustup.rs, and " + addTarget,
		remedies: map[string]string{"target may not be installed": addTarget + ", or install that target the way that you installed Rust"},
	},
	{
		language: "assemblyscript", marker: "asconfig.json", build: buildAssemblyScript,
		install: "install Node.js 20 or later, with npm, from https://nodejs.org",
	},
	{
		language: "c", marker: "compile_flags.txt", build: buildC, install: installClang,
		remedies: map[string]string{"unable to execute command": installClang, "No available targets": installClang},
	},
}

func buildGo(ctx context.Context, j *job) error {
	build := exec.CommandContext(ctx, "go", "build", "-buildmode=c-shared", "-trimpath", "-buildvcs=false", "-o", j.out, ".")
	build.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm", "CGO_ENABLED=0")
	return j.run(build)
}

// buildRust asks cargo where the module is, since a config or a workspace may move it.
func buildRust(ctx context.Context, j *job) error {
	var messages bytes.Buffer
	build := exec.CommandContext(ctx, "cargo", "build", "--release", "--target", rustTarget, "--message-format=json-render-diagnostics")
	build.Stdout = &messages
	if err := j.run(build); err != nil {
		return err
	}
	j.out = ""
	for line := range bytes.Lines(messages.Bytes()) {
		var artifact struct{ Filenames []string }
		_ = json.Unmarshal(line, &artifact) // A macro may print anything.
		for _, name := range artifact.Filenames {
			if filepath.Ext(name) == ".wasm" {
				j.out = name
			}
		}
	}
	if j.out == "" {
		return errors.New(`cargo made no .wasm file; put crate-type = ["cdylib"] under [lib] in Cargo.toml`)
	}
	return nil
}

func buildAssemblyScript(ctx context.Context, j *job) error {
	compiler := filepath.Join("node_modules", "assemblyscript", "bin", "asc.js")
	if _, err := os.Stat(filepath.Join(j.dir, compiler)); err != nil {
		if err := j.run(exec.CommandContext(ctx, "npm", "install", "--include=dev", "--no-audit", "--no-fund")); err != nil {
			return err
		}
	}
	return j.run(exec.CommandContext(ctx, "node", compiler, "--outFile", j.out))
}

func buildC(ctx context.Context, j *job) error {
	// With the stack first in memory, a stack overflow traps instead of overwriting data.
	args := []string{"@compile_flags.txt", "-nostdlib", "-Wl,--no-entry,--stack-first,-z,stack-size=1048576", "-o", j.out}
	err := fs.WalkDir(os.DirFS(j.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
		case hidden(entry.Name()) && entry.IsDir():
			return fs.SkipDir
		case !hidden(entry.Name()) && filepath.Ext(name) == ".c":
			args = append(args, "./"+name)
		}
		return err
	})
	if err != nil {
		return err
	}
	return j.run(exec.CommandContext(ctx, "clang", args...))
}
