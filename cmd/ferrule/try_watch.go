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
	// watchEvery is how often the files are looked at. Polling sees through links, mounts and folders that are made later.
	watchEvery = 100 * time.Millisecond
	// maxReplayed bounds records that can be read only once, and so are kept.
	maxReplayed = 64 << 20
)

// watch is try, again after each change, until the command's context ends. No failure ends it.
func (c *cli) watch(command *cobra.Command, flags *tryFlags, path, records string) error {
	files := append([]string{path, flags.file}, flags.resources...)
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

	look := func() snapshot { return takeSnapshot(append(flags.pluginFiles(), files...)) }
	for seen, changed := look(), true; changed; seen, changed = awaitChange(command.Context(), seen, look) {
		if err := c.try(command, flags, path, open); err != nil && !errors.Is(err, errReported) {
			fmt.Fprintf(command.ErrOrStderr(), "ferrule: %v\n", err)
		}
		fmt.Fprintln(command.ErrOrStderr(), "waiting for a plugin or a file to change; Ctrl-C stops")
	}
	return nil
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

// pluginFiles lists what is in the plugin folders now. What cannot be read holds nothing, and a run says why.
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

// A snapshot holds, by path, those of some files that exist.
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

// awaitChange waits until the files differ from those seen and have come to rest, or ctx ends.
func awaitChange(ctx context.Context, seen snapshot, look func() snapshot) (_ snapshot, changed bool) {
	tick := time.NewTicker(watchEvery)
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
