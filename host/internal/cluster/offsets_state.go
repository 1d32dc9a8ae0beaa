package cluster

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"sync"
)

// stateOffsets keeps the offsets of a standalone worker that has no offsets file. Each connector has a file in state.dir.
// The files are not locked, because by default all of a user's workers share that folder.
type stateOffsets struct {
	dir string // empty to keep the offsets only in memory

	mu      sync.Mutex
	offsets map[string]map[string]string // by connector name and partition
}

func (o *stateOffsets) path(connector string) string {
	digest := sha256.Sum256([]byte(connector))
	return filepath.Join(o.dir, fmt.Sprintf("offsets-%x.json", digest[:8]))
}

// load returns a connector's offsets, and reads its file the first time. The caller holds o.mu.
func (o *stateOffsets) load(connector string) (map[string]string, error) {
	if offsets, loaded := o.offsets[connector]; loaded {
		return offsets, nil
	}
	offsets := map[string]string{}
	// A worker may have no right to enter the folder. That must not stop a source that never stores an offset.
	if _, err := os.Stat(o.path(connector)); err == nil && o.dir != "" {
		content, err := readOffsetsFile(o.path(connector))
		if err != nil {
			return nil, fmt.Errorf("state.dir: %w", err)
		}
		maps.Copy(offsets, content.Connectors[connector])
	}
	o.offsets[connector] = offsets
	return offsets, nil
}

func (o *stateOffsets) open(_ context.Context, connector string, _ int) (Cursor, error) {
	return stateCursor{o, connector}, nil
}

func (o *stateOffsets) get(_ context.Context, connector string) (map[string]string, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	offsets, err := o.load(connector)
	return maps.Clone(offsets), err
}

func (*stateOffsets) close() {}

type stateCursor struct {
	store     *stateOffsets
	connector string
}

func (c stateCursor) Put(_ context.Context, changed map[string]string) error {
	c.store.mu.Lock()
	defer c.store.mu.Unlock()
	offsets, err := c.store.load(c.connector)
	if err != nil {
		return err
	}
	applyOffsets(offsets, changed)
	if c.store.dir == "" {
		return nil
	}
	err = os.MkdirAll(c.store.dir, 0o700)
	if err == nil {
		content := fileContent{Format: fileFormat, Connectors: map[string]map[string]string{c.connector: offsets}}
		err = writeOffsetsFile(c.store.path(c.connector), content)
	}
	if err != nil {
		return fmt.Errorf("state.dir: %w; make it writable, or set offset.storage.file.filename", err)
	}
	return nil
}

func (stateCursor) Close() {}
