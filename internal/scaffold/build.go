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
	// maxKept bounds how much of a program's output is searched for a known error message.
	maxKept = 1 << 20
	// waitDelay is how long a program's children may hold its output open after it has ended.
	waitDelay = 2 * time.Second
)

// A job is one build.
type job struct {
	toolchain *toolchain
	dir       string
	out       string // a file for the module, which is thrown away
	log       io.Writer
}

// Build returns the module that the project in dir compiles to. The toolchain's output goes to log.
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
	j.out, err = filepath.Abs(filepath.Join(temp, "plugin.wasm"))
	if err != nil {
		return nil, err
	}
	if err := j.toolchain.build(ctx, j); err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	return os.ReadFile(j.out)
}

func (t toolchain) marks(entry os.DirEntry) bool {
	match, _ := filepath.Match(t.marker, entry.Name()) // The patterns are well formed.
	return match
}

// run runs a program in the project's folder, and says what to install if it fails because something is missing.
func (j *job) run(command *exec.Cmd) error {
	var output head
	command.Dir = j.dir
	command.Stderr = io.MultiWriter(j.log, &output)
	command.WaitDelay = waitDelay
	if command.Stdout == nil {
		command.Stdout = command.Stderr
	}
	program := command.Args[0]
	err := command.Run()
	if err == nil || errors.Is(err, exec.ErrWaitDelay) {
		return nil
	}
	if errors.Is(err, exec.ErrNotFound) {
		return fmt.Errorf("%s is not on the PATH; %s", program, j.toolchain.install)
	}
	for message, remedy := range j.toolchain.remedies {
		if bytes.Contains(output, []byte(message)) {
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
