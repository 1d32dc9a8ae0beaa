package plugins

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ferrule-connect/ferrule/host/internal/memory"
	"github.com/ferrule-connect/ferrule/host/internal/sandbox"
)

// A File is what is known of one .wasm file.
type File struct {
	Path   string
	Module *sandbox.Module // its last good content, if it has had any
	Err    error           // why its present content was refused
	// IsFromStart says that it has not been written since the worker started.
	IsFromStart bool

	info     fs.FileInfo
	isUnread bool // whether the next scan must read it, even if it has not changed
}

// Files lists the files as the last scan found them.
func (r *Registry) Files() []File {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.SortedFunc(maps.Values(r.files), func(a, b File) int { return strings.Compare(a.Path, b.Path) })
}

// Load compiles a module that is not in a plugin folder. It leaves half of the processors to the tasks.
func (r *Registry) Load(ctx context.Context, source string, wasm []byte) (*sandbox.Module, error) {
	return r.engine.Background().Load(ctx, source, wasm)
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
		paths, err := list(dir)
		if err != nil {
			r.keep(dir, files)
			continue
		}
		for _, path := range paths {
			known, isKnown := r.files[path]
			known.isUnread = known.isUnread || touched[path]
			switch info, err := os.Stat(path); {
			case err == nil && info.Mode().IsRegular():
				files[path] = r.refresh(ctx, engine, path, info, known)
			case err != nil && !errors.Is(err, fs.ErrNotExist) && isKnown:
				files[path] = known
			}
			changed = changed || files[path].Module != known.Module
		}
	}
	r.scanned = true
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

// keep adds the files that a folder had, while it is missing or cannot be read.
// If they counted as deleted, their return would deploy them again, over any build that has been pushed since.
func (r *Registry) keep(dir string, files map[string]File) {
	for path, f := range r.files {
		if filepath.Dir(path) == filepath.Clean(dir) {
			files[path] = f
		}
	}
}

// list returns the paths of a folder's plugins.
func list(dir string) (paths []string, _ error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if isPlugin(entry.Name()) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths, err
}

func (r *Registry) refresh(ctx context.Context, engine *sandbox.Engine, path string, info fs.FileInfo, f File) File {
	old := f.info
	isSame := old != nil && os.SameFile(old, info) && old.Size() == info.Size() && old.ModTime().Equal(info.ModTime())
	if isSame && old.Mode() == info.Mode() && !f.isUnread {
		return f
	}
	module, err := r.load(ctx, engine, path, info, f.Module)
	_, isUnreadable := errors.AsType[*fs.PathError](err)
	isNews := err != nil && (!isSame || f.Err == nil || f.Err.Error() != err.Error())
	isReplaced := err == nil && f.Module != nil && module != f.Module
	f.IsFromStart = !r.scanned || f.IsFromStart && isSame && !isReplaced
	f.Path, f.info, f.Err = path, info, err
	f.isUnread = isUnreadable || errors.Is(err, memory.ErrExhausted) || ctx.Err() != nil
	switch {
	case ctx.Err() != nil:
	case isNews:
		r.log.Error("plugin file refused; what ran before keeps running", "file", path, "reason", err)
	case err == nil && module != f.Module:
		f.Module = module
		r.log.Info("plugin loaded", "plugin", module.String())
	}
	return f
}

func (r *Registry) load(ctx context.Context, engine *sandbox.Engine, path string, info fs.FileInfo, current *sandbox.Module) (*sandbox.Module, error) {
	if info.Size() > sandbox.MaxModuleSize {
		return nil, fmt.Errorf("it has %d bytes, and the limit is %d", info.Size(), sandbox.MaxModuleSize)
	}
	wasm, err := r.readFile(path)
	if err != nil {
		return nil, err
	}
	if sum := sha256.Sum256(wasm); current != nil && current.Hash == hex.EncodeToString(sum[:]) {
		return current, nil
	}
	return engine.Load(ctx, path, wasm)
}
