package cluster

import (
	"context"
	"errors"
)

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
// An outage is a connector.TemporaryError.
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
