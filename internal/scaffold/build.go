package scaffold

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"
)

const (
	// maxKept bounds how much of a program's output is searched for a known complaint.
	maxKept = 1 << 20
	// lingering is how long a program's children may hold its output open after it has ended.
	lingering = 2 * time.Second
)

// A job is one build.
type job struct {
	*toolchain
	dir string
	out string // a file for the module, which is thrown away
	log io.Writer
}

// Build returns the module that the project in dir compiles to. What the toolchain says goes to log.
func Build(ctx context.Context, dir string, log io.Writer) ([]byte, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(toolchains, func(t toolchain) bool { return slices.ContainsFunc(entries, t.marks) })
	if i < 0 {
		return nil, fmt.Errorf("%s holds no .go file, Cargo.toml, asconfig.json or compile_flags.txt; start a plugin with `ferrule plugin new`", dir)
	}
	temp, err := os.MkdirTemp("", "ferrule-build-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(temp)

	j := &job{toolchain: &toolchains[i], dir: dir, log: log}
	if j.out, err = filepath.Abs(filepath.Join(temp, "plugin.wasm")); err != nil {
		return nil, err
	}
	if err := j.build(ctx, j); err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	return os.ReadFile(j.out)
}

func (t toolchain) marks(entry os.DirEntry) bool {
	match, _ := filepath.Match(t.marker, entry.Name()) // The patterns are well formed.
	return match
}

// run runs a program in the project's folder, and says what to install where that is why it fails.
func (j *job) run(command *exec.Cmd) error {
	var said head
	command.Dir, command.Stderr, command.WaitDelay = j.dir, io.MultiWriter(j.log, &said), lingering
	if command.Stdout == nil {
		command.Stdout = command.Stderr
	}
	program := command.Args[0]
	err := command.Run()
	if err == nil || errors.Is(err, exec.ErrWaitDelay) {
		return nil
	}
	if errors.Is(err, exec.ErrNotFound) {
		return fmt.Errorf("%s is not on the PATH; %s", program, j.install)
	}
	for complaint, remedy := range j.remedies {
		if bytes.Contains(said, []byte(complaint)) {
			return fmt.Errorf("%s failed; %s", program, remedy)
		}
	}
	return fmt.Errorf("%s failed: %w", program, err)
}

// A head keeps the start of what is written to it.
type head []byte

func (h *head) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), maxKept-len(*h))]...)
	return len(p), nil
}
