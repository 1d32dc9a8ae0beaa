package plugins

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

	"github.com/ferrule-connect/ferrule/host/internal/sandbox"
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

// Load compiles a module that is not in a plugin folder.
func (r *Registry) Load(ctx context.Context, source string, wasm []byte) (*sandbox.Module, error) {
	return r.engine.Load(ctx, source, wasm)
}

// Scan loads the files that are new or changed, and reports whether any module came or went.
// A file that is refused leaves its last good module in place.
func (r *Registry) Scan(ctx context.Context) (changed bool) { return r.scan(ctx, r.engine, nil) }

func isPlugin(path string) bool {
	return strings.EqualFold(filepath.Ext(path), ".wasm") && !strings.HasPrefix(filepath.Base(path), ".")
}

// scan reads a touched file even if its size and time are unchanged, as they are after cp -p of a reproducible build.
func (r *Registry) scan(ctx context.Context, engine *sandbox.Engine, touched map[string]bool) (changed bool) {
	r.scanning.Lock()
	defer r.scanning.Unlock()
	files := map[string]File{}
	for _, dir := range r.dirs {
		entries, _ := os.ReadDir(dir) // An unreadable folder counts as empty. Watch logs the problem.
		for _, entry := range entries {
			if !isPlugin(entry.Name()) {
				continue
			}
			path := filepath.Join(dir, entry.Name())
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
				known := r.files[path]
				if touched[path] {
					known.info = nil
				}
				files[path] = r.refresh(ctx, engine, path, info, known)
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

func (r *Registry) refresh(ctx context.Context, engine *sandbox.Engine, path string, info fs.FileInfo, f File) File {
	if old := f.info; old != nil && os.SameFile(old, info) && old.Size() == info.Size() && old.Mode() == info.Mode() && old.ModTime().Equal(info.ModTime()) {
		return f
	}
	f.Path, f.info = path, info
	module, err := load(ctx, engine, path, info, f.Module)
	f.Err = err
	switch {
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

func load(ctx context.Context, engine *sandbox.Engine, path string, info fs.FileInfo, current *sandbox.Module) (*sandbox.Module, error) {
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
	return engine.Load(ctx, path, wasm)
}
