package cluster

import (
	"context"
	"fmt"
	"net/url"

	"github.com/ferrule-connect/ferrule/internal/kafka"
)

// offsetKey is followed by a connector's escaped name, a colon and one of its partitions.
const offsetKey = "offset:"

// topicOffsets keeps sources' offsets in a table.
type topicOffsets struct{ *table }

func offsetPrefix(connector string) string { return offsetKey + url.QueryEscape(connector) + ":" }

func (o topicOffsets) open(ctx context.Context, connector string, task int) (Cursor, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	w, err := o.topic.takeOver(ctx, fmt.Sprintf("offsets-%s-%d", connector, task))
	if err != nil {
		return nil, err
	}
	return topicCursor{o.topic, w, offsetPrefix(connector)}, nil
}

func (o topicOffsets) get(ctx context.Context, connector string) (map[string]string, error) {
	err := o.sync(ctx)
	return under[string](o.table, offsetPrefix(connector)), err
}

func (topicOffsets) close() {}

type topicCursor struct {
	topic  *topic
	writer *kafka.Transactor
	prefix string
}

func (c topicCursor) Put(ctx context.Context, offsets map[string]string) error {
	updates := changes{}
	for partition, offset := range offsets {
		updates[c.prefix+partition] = offset
		if offset == "" {
			updates[c.prefix+partition] = nil
		}
	}
	return c.writer.Commit(ctx, c.topic.records(updates), nil)
}

func (c topicCursor) Close() { c.writer.Close() }
