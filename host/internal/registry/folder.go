package registry

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/ferrule-connect/ferrule/host/internal/sandbox"
)

const (
	// settle is how long a folder must be quiet before it is read, so that most copies are whole by then.
	settle = 100 * time.Millisecond
	// rescan catches what sends no event: network mounts, a link's target, a folder that is made later.
	rescan = 2 * time.Second
)

// A File is what is known of one .wasm file.
type File struct {
	Path   string
	Module *sandbox.Module // its last good content, if it has had any
	Err    error           // why its present content was refused
	info   fs.FileInfo
}

// Files lists the files as the last scan found them.
func (r *Registry) Files() []File {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.SortedFunc(maps.Values(r.files), func(a, b File) int { return strings.Compare(a.Path, b.Path) })
}

// Load compiles a module that is in no folder.
func (r *Registry) Load(ctx context.Context, source string, wasm []byte) (*sandbox.Module, error) {
	return r.engine.Load(ctx, source, wasm)
}

// Scan loads the files that are new or changed, and reports whether any module came or went.
// A file that is refused leaves its last good module in place.
func (r *Registry) Scan(ctx context.Context) (changed bool) {
	r.scanning.Lock()
	defer r.scanning.Unlock()
	files := map[string]File{}
	for _, dir := range r.dirs {
		entries, _ := os.ReadDir(dir) // A folder that cannot be read holds nothing; Watch says so.
		for _, entry := range entries {
			if !strings.EqualFold(filepath.Ext(entry.Name()), ".wasm") || strings.HasPrefix(entry.Name(), ".") {
				continue
			}
			path := filepath.Join(dir, entry.Name())
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
				files[path] = r.refresh(ctx, path, info, r.files[path])
				changed = changed || files[path].Module != r.files[path].Module
			}
		}
	}
	for path, old := range r.files {
		if _, ok := files[path]; !ok && old.Module != nil {
			r.log.Info("plugin file is gone", "file", path)
			changed = true
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.files = files
	return changed
}

func (r *Registry) refresh(ctx context.Context, path string, info fs.FileInfo, f File) File {
	if old := f.info; old != nil && os.SameFile(old, info) && old.Size() == info.Size() && old.Mode() == info.Mode() && old.ModTime().Equal(info.ModTime()) {
		return f
	}
	f.Path, f.info = path, info
	module, err := r.load(ctx, path, info, f.Module)
	switch f.Err = err; {
	case ctx.Err() != nil:
		f.info = nil
	case err != nil:
		r.log.Error("plugin file refused; what ran before keeps running", "file", path, "reason", err)
	case module != f.Module:
		f.Module = module
		r.log.Info("plugin loaded", "plugin", module.String())
	}
	return f
}

func (r *Registry) load(ctx context.Context, path string, info fs.FileInfo, current *sandbox.Module) (*sandbox.Module, error) {
	if info.Size() > sandbox.MaxModuleSize {
		return nil, fmt.Errorf("it has %d bytes, and the limit is %d", info.Size(), sandbox.MaxModuleSize)
	}
	wasm, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if sum := sha256.Sum256(wasm); current != nil && current.Hash == hex.EncodeToString(sum[:]) {
		return current, nil
	}
	return r.engine.Load(ctx, path, wasm)
}

// Watch scans whenever a folder changes, and calls changed after each scan that found something. It returns when ctx ends.
func (r *Registry) Watch(ctx context.Context, changed func()) {
	if len(r.dirs) == 0 {
		return
	}
	var events <-chan fsnotify.Event
	var overflows <-chan error
	if watcher, err := fsnotify.NewWatcher(); err != nil {
		r.log.Warn("plugin folders cannot be watched, so they are polled", "every", rescan, "error", err)
	} else {
		defer watcher.Close()
		events, overflows = watcher.Events, watcher.Errors
		for _, dir := range r.dirs {
			if err := watcher.Add(dir); err != nil {
				r.log.Warn("a folder of plugin.path cannot be watched, so it is polled", "folder", dir, "every", rescan, "error", err)
			}
		}
	}

	quiet, poll := time.NewTimer(0), time.NewTicker(rescan)
	defer quiet.Stop()
	defer poll.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-events:
			quiet.Reset(settle)
			continue
		case err := <-overflows:
			r.log.Debug("events from the plugin folders were lost", "error", err)
		case <-quiet.C:
		case <-poll.C:
		}
		if r.Scan(ctx) {
			changed()
		}
	}
}
