package cluster

import (
	"context"
	"errors"

	"github.com/ferrule-connect/ferrule/internal/failure"
)

// A Cursor stores the offsets of one source task.
type Cursor interface {
	// Put stores offsets by partition, and returns once they are durable. An empty offset deletes its partition.
	// After an error, close the cursor.
	Put(ctx context.Context, offsets map[string]string) error
	Close()
}

type offsetStore interface {
	open(ctx context.Context, connector string, task int) (Cursor, error)
	get(ctx context.Context, connector string) (map[string]string, error)
	close()
}

// OpenOffsets makes the caller the only writer of a task's offsets, and returns all of the connector's offsets by partition.
// During an outage it returns a connector.TemporaryError.
func (c *Cluster) OpenOffsets(ctx context.Context, connector string, task int) (Cursor, map[string]string, error) {
	// Check first, because opening would fence the cursor of the worker that owns the task now.
	if err := c.checkOwner(connector, task); err != nil {
		return nil, nil, err
	}
	cursor, err := c.offsets.open(ctx, connector, task)
	if err != nil {
		return nil, nil, err
	}
	offsets, err := c.offsets.get(ctx, connector)
	// If this worker still owns the task now, the next owner will open its cursor later, and so fence this one.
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
		return &failure.TemporaryError{Err: errors.New("the task is no longer this worker's")}
	}
	return nil
}

// Offsets returns a source's offsets, by partition.
func (c *Cluster) Offsets(ctx context.Context, connector string) (map[string]string, error) {
	return c.offsets.get(ctx, connector)
}

// AlterOffsets stores offsets for a stopped source. An empty offset deletes its partition. It fences every task's cursor first.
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
		cursor.Close()
		if err != nil {
			return err
		}
	}
	return nil
}
