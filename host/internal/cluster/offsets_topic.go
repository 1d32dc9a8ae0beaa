package cluster

import (
	"context"
	"fmt"
	"net/url"
)

// offsetKey is followed by a connector's escaped name, a colon and one of its partitions.
const offsetKey = "offset:"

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
