package cluster

import (
	"context"
	"strings"
	"sync"

	"golang.org/x/sync/semaphore"
)

// changes are new values by key, where nil removes one.
type changes map[string]any

// A table is the latest value of each key: in a compacted topic, or only in memory. Its values never change.
type table struct {
	topic    *topic // nil when standalone
	changed  func()
	updating *semaphore.Weighted // held by one update at a time

	mu     sync.Mutex
	values map[string]any
}

func newTable(changed func()) *table {
	return &table{changed: changed, updating: semaphore.NewWeighted(1), values: map[string]any{}}
}

func get[V any](t *table, key string) (V, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	v, ok := t.values[key].(V)
	return v, ok
}

// under returns the values whose keys have a prefix, by the rest of the key.
func under[V any](t *table, prefix string) map[string]V {
	t.mu.Lock()
	defer t.mu.Unlock()
	found := map[string]V{}
	for key, value := range t.values {
		if rest, ok := strings.CutPrefix(key, prefix); ok {
			found[rest] = value.(V)
		}
	}
	return found
}

func (t *table) apply(news changes) {
	t.mu.Lock()
	for key, value := range news {
		if t.values[key] = value; value == nil {
			delete(t.values, key)
		}
	}
	t.mu.Unlock()
	t.changed()
}

// sync returns once the table has all that had been written when it was called.
func (t *table) sync(ctx context.Context) error {
	if t.topic == nil {
		return nil
	}
	return t.topic.sync(ctx)
}

// put writes values that depend on no others.
func (t *table) put(ctx context.Context, news changes) error {
	switch {
	case len(news) == 0:
		return nil
	case t.topic == nil:
		t.apply(news)
		return nil
	default:
		return t.topic.put(ctx, news)
	}
}

// update writes what decide makes of the table, with no other update in between, and returns once the table has it.
func (t *table) update(ctx context.Context, decide func() (changes, error)) error {
	if err := t.updating.Acquire(ctx, 1); err != nil {
		return err
	}
	defer t.updating.Release(1)
	if t.topic != nil {
		return t.topic.update(ctx, decide)
	}
	news, err := decide()
	if err == nil {
		t.apply(news)
	}
	return err
}
