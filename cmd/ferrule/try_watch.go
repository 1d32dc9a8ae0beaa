package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

const (
	// pollInterval is how often the files are checked. Polling also works through links and mounts, and for folders that
	// are created later.
	pollInterval = 100 * time.Millisecond
	// maxReplayed limits the size of records that come from a pipe. They can be read only once, so they are kept in
	// memory.
	maxReplayed = 64 << 20
)

// watch runs try, and runs it again after each change until the command's context ends. A failed run does not stop it.
func (c *cli) watch(command *cobra.Command, flags *tryFlags, path, records string) error {
	files := append([]string{path, flags.worker.file}, flags.resources...)
	open := func() (io.ReadCloser, error) { return openRecords(records) }
	if info, err := os.Stat(records); err == nil && info.Mode().IsRegular() {
		files = append(files, records)
	} else {
		kept, err := readOnce(records)
		if err != nil {
			return err
		}
		open = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(kept)), nil }
	}

	look := func() snapshot { return takeSnapshot(append(flags.worker.pluginFiles(), files...)) }
	seen := look()
	for {
		if err := c.try(command, flags, path, open); err != nil && !errors.Is(err, errReported) {
			fmt.Fprintf(command.ErrOrStderr(), "ferrule: %v\n", err)
		}
		fmt.Fprintln(command.ErrOrStderr(), "waiting for a plugin or a file to change; Ctrl-C stops")
		next, changed := awaitChange(command.Context(), seen, look)
		if !changed {
			return nil
		}
		seen = next
	}
}

func readOnce(records string) ([]byte, error) {
	in, err := openRecords(records)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	kept, err := io.ReadAll(io.LimitReader(in, maxReplayed+1))
	if len(kept) > maxReplayed {
		return nil, fmt.Errorf("--watch keeps at most %d bytes of records from a pipe; put them in a file", maxReplayed)
	}
	return kept, err
}

// pluginFiles lists the modules that are in the plugin folders now. It skips what it cannot read, because the next run
// reports that error.
func (f *workerFlags) pluginFiles() (paths []string) {
	file, err := f.read()
	if err != nil {
		return nil
	}
	for dir := range strings.SplitSeq(file.Config["plugin.path"], ",") {
		dir = strings.TrimSpace(dir)
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if isPluginName(entry.Name()) {
				paths = append(paths, filepath.Join(dir, entry.Name()))
			}
		}
	}
	return paths
}

// A snapshot maps the path of each watched file that exists to its metadata.
type snapshot map[string]fs.FileInfo

func takeSnapshot(paths []string) snapshot {
	s := snapshot{}
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			s[path] = info
		}
	}
	return s
}

func (s snapshot) equal(other snapshot) bool {
	return maps.EqualFunc(s, other, func(a, b fs.FileInfo) bool {
		return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
	})
}

// awaitChange waits until the files differ from those seen and have stopped changing, or ctx ends.
func awaitChange(ctx context.Context, seen snapshot, look func() snapshot) (_ snapshot, changed bool) {
	tick := time.NewTicker(pollInterval)
	defer tick.Stop()
	for last := seen; ; {
		select {
		case <-ctx.Done():
			return nil, false
		case <-tick.C:
		}
		now := look()
		if !now.equal(seen) && now.equal(last) {
			return now, true
		}
		last = now
	}
}
