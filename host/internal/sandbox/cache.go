package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/ferrule-connect/ferrule/internal/atomicfile"
)

// entryName matches the cache's own folders. Nothing else in the cache's directory is ever removed.
var entryName = regexp.MustCompile(`^[0-9a-f]{64}-\d+(-[a-z]+)?$`)

// A diskCache has a folder for each module, with its metered Wasm and wazero's machine code.
// Workers may share a cache, because each file is written atomically.
type diskCache struct {
	dir  string
	size int64
}

// A cacheEntry is one module's folder. With no cache, dir is empty.
type cacheEntry struct{ dir string }

func (c *diskCache) entry(name string) cacheEntry {
	if c.dir == "" {
		return cacheEntry{}
	}
	return cacheEntry{filepath.Join(c.dir, name)}
}

func (e cacheEntry) wasm() string { return filepath.Join(e.dir, "metered.wasm") }

func (e cacheEntry) read() ([]byte, bool) {
	if e.dir == "" {
		return nil, false
	}
	metered, err := os.ReadFile(e.wasm())
	_ = os.Chtimes(e.dir, time.Time{}, time.Now()) // At worst it is trimmed early.
	return metered, err == nil
}

func (e cacheEntry) write(metered []byte) error {
	// What is in the cache runs unchecked, so no other user may write there.
	if err := os.MkdirAll(e.dir, 0o700); err != nil {
		return err
	}
	return atomicfile.Write(e.wasm(), metered)
}

func (e cacheEntry) remove() { _ = os.RemoveAll(e.dir) } // What stays is overwritten or trimmed later.

func (e cacheEntry) size() (total int64) {
	_ = filepath.WalkDir(e.dir, func(_ string, d fs.DirEntry, _ error) error {
		if d != nil && d.Type().IsRegular() {
			if info, err := d.Info(); err == nil {
				total += info.Size()
			}
		}
		return nil
	})
	return total
}

// trim removes the entries that were used longest ago, until the rest fit. It never removes keep.
func (c *diskCache) trim(keep cacheEntry) {
	children, _ := os.ReadDir(c.dir)
	var entries []fs.FileInfo
	for _, child := range children {
		if info, err := child.Info(); err == nil && entryName.MatchString(child.Name()) && c.entry(child.Name()) != keep {
			entries = append(entries, info)
		}
	}
	slices.SortFunc(entries, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	total := keep.size()
	for _, info := range entries {
		entry := c.entry(info.Name())
		total += entry.size()
		if total > c.size {
			entry.remove()
		}
	}
}
