package cluster

import (
	"context"
	"fmt"
	"sync"

	"github.com/ferrule-connect/ferrule/host/internal/offsetfile"
)

// fileOffsets keeps a standalone worker's offsets in a file, which it opens and locks when a source first needs it.
type fileOffsets struct {
	path  string
	mu    sync.Mutex
	store *offsetfile.Store
}

func (o *fileOffsets) openStore() (_ *offsetfile.Store, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.store == nil {
		o.store, err = offsetfile.Open(o.path)
		if err != nil {
			return nil, fmt.Errorf("offset.storage.file.filename: %w", err)
		}
	}
	return o.store, nil
}

func (o *fileOffsets) open(_ context.Context, connector string, _ int) (Cursor, error) {
	store, err := o.openStore()
	return fileCursor{store, connector}, err
}

func (o *fileOffsets) get(_ context.Context, connector string) (map[string]string, error) {
	if o.path == "" {
		return nil, nil
	}
	store, err := o.openStore()
	if err != nil {
		return nil, err
	}
	return store.Get(connector), nil
}

func (o *fileOffsets) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.store != nil {
		_ = o.store.Close() // Closing only releases the lock.
	}
}

type fileCursor struct {
	store     *offsetfile.Store
	connector string
}

func (c fileCursor) Put(_ context.Context, offsets map[string]string) error {
	return c.store.Put(c.connector, offsets)
}

func (fileCursor) Close() {}
