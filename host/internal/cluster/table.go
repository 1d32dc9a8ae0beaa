package cluster

import (
	"context"
	"strings"
	"sync"

	"golang.org/x/sync/semaphore"
)

// changes holds new values by key. A nil value deletes its key.
type changes map[string]any

// A table holds the latest value of each key, in a compacted topic or only in memory. Stored values must not be modified.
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
	return valuesUnder[V](t.values, prefix)
}

func valuesUnder[V any](values map[string]any, prefix string) map[string]V {
	found := map[string]V{}
	for key, value := range values {
		if rest, ok := strings.CutPrefix(key, prefix); ok {
			found[rest] = value.(V)
		}
	}
	return found
}

func (t *table) apply(updates changes) {
	t.mu.Lock()
	for key, value := range updates {
		t.values[key] = value
		if value == nil {
			delete(t.values, key)
		}
	}
	t.mu.Unlock()
	t.changed()
}

// sync returns once the table holds everything that was written before the call.
func (t *table) sync(ctx context.Context) error {
	if t.topic == nil {
		return nil
	}
	return t.topic.sync(ctx)
}

// put writes values that do not depend on the table's content, so it takes no lock.
func (t *table) put(ctx context.Context, updates changes) error {
	switch {
	case len(updates) == 0:
		return nil
	case t.topic == nil:
		t.apply(updates)
		return nil
	default:
		return t.topic.put(ctx, updates)
	}
}

// update calls decide and writes its changes, with no other update in between. It returns once the table holds them.
func (t *table) update(ctx context.Context, decide func() (changes, error)) error {
	if err := t.updating.Acquire(ctx, 1); err != nil {
		return err
	}
	defer t.updating.Release(1)
	if t.topic != nil {
		return t.topic.update(ctx, decide)
	}
	updates, err := decide()
	if err == nil {
		t.apply(updates)
	}
	return err
}
