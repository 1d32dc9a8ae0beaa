package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"sync"

	"github.com/ferrule-connect/ferrule/host/internal/offsetfile"
)

// offsetKey is followed by a connector's escaped name, a colon and one of its partitions.
const offsetKey = "offset:"

// A Cursor stores the offsets of one source task.
type Cursor interface {
	// Put returns once the offsets, by partition, are safe. An empty one removes its partition. After an error, close the cursor.
	Put(ctx context.Context, offsets map[string]string) error
	Close()
}

type offsetStore interface {
	open(ctx context.Context, connector string, task int) (Cursor, error)
	get(ctx context.Context, connector string) (map[string]string, error)
	close()
}

// OpenOffsets makes the caller the only one who can store a task's offsets. It returns the connector's, by partition.
// An outage is a connector.PassingError.
func (c *Cluster) OpenOffsets(ctx context.Context, connector string, task int) (Cursor, map[string]string, error) {
	// Opening would fence the cursor of the worker that has the task now.
	if err := c.checkOwner(connector, task); err != nil {
		return nil, nil, err
	}
	cursor, err := c.offsets.open(ctx, connector, task)
	if err != nil {
		return nil, nil, err
	}
	offsets, err := c.offsets.get(ctx, connector)
	// If the task is still this worker's after that, whoever gets it next will fence this cursor in turn.
	if err == nil {
		err = c.checkOwner(connector, task)
	}
	if err != nil {
		cursor.Close()
		return nil, nil, err
	}
	return cursor, offsets, nil
}

func (c *Cluster) checkOwner(connector string, task int) error {
	if c.group != nil && !c.group.owns(connector, task) {
		return passing(errors.New("the task is no longer this worker's"))
	}
	return nil
}

// Offsets returns a source's offsets, by partition.
func (c *Cluster) Offsets(ctx context.Context, connector string) (map[string]string, error) {
	return c.offsets.get(ctx, connector)
}

// AlterOffsets stores some offsets of a source that is stopped; an empty one removes its partition. None of its tasks can undo that.
func (c *Cluster) AlterOffsets(ctx context.Context, connector string, offsets map[string]string) error {
	d, _ := c.Definition(connector)
	for task := max(d.MaxTasks, 1) - 1; task >= 0; task-- {
		cursor, err := c.offsets.open(ctx, connector, task)
		if err != nil {
			return err
		}
		if task == 0 && len(offsets) > 0 {
			err = cursor.Put(ctx, offsets)
		}
		if cursor.Close(); err != nil {
			return err
		}
	}
	return nil
}

// topicOffsets keeps them in a table.
type topicOffsets struct{ *table }

func offsetPrefix(connector string) string { return offsetKey + url.QueryEscape(connector) + ":" }

func (o topicOffsets) open(ctx context.Context, connector string, task int) (Cursor, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	w, err := o.topic.takeOver(ctx, fmt.Sprintf("offsets-%s-%d", connector, task))
	if err != nil {
		return nil, passing(err)
	}
	return topicCursor{w, offsetPrefix(connector)}, nil
}

func (o topicOffsets) get(ctx context.Context, connector string) (map[string]string, error) {
	err := o.sync(ctx)
	return under[string](o.table, offsetPrefix(connector)), passing(err)
}

func (topicOffsets) close() {}

type topicCursor struct {
	*soleWriter
	prefix string
}

func (c topicCursor) Put(ctx context.Context, offsets map[string]string) error {
	news := changes{}
	for partition, offset := range offsets {
		if news[c.prefix+partition] = offset; offset == "" {
			news[c.prefix+partition] = nil
		}
	}
	return passing(c.commit(ctx, news))
}

func (c topicCursor) Close() { c.client.Close() }

// fileOffsets keeps them in a file, which it takes when a source first needs it.
type fileOffsets struct {
	path  string
	mu    sync.Mutex
	store *offsetfile.Store
}

func (o *fileOffsets) take() (_ *offsetfile.Store, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.store == nil {
		if o.store, err = offsetfile.Open(o.path); err != nil {
			return nil, fmt.Errorf("offset.storage.file.filename: %w", err)
		}
	}
	return o.store, nil
}

func (o *fileOffsets) open(_ context.Context, connector string, _ int) (Cursor, error) {
	store, err := o.take()
	return fileCursor{store, connector}, err
}

func (o *fileOffsets) get(_ context.Context, connector string) (map[string]string, error) {
	if o.path == "" {
		return nil, nil
	}
	store, err := o.take()
	if err != nil {
		return nil, err
	}
	return store.Get(connector), nil
}

func (o *fileOffsets) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.store != nil {
		_ = o.store.Close() // It only lets go of a lock.
	}
}

type fileCursor struct {
	store     *offsetfile.Store
	connector string
}

func (c fileCursor) Put(_ context.Context, offsets map[string]string) error {
	return passing(c.store.Put(c.connector, offsets))
}

func (fileCursor) Close() {}
