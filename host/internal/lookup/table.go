package lookup

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/hashicorp/go-hclog"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/internal/convert"
	"github.com/ferrule-connect/ferrule/host/internal/tick"
	"github.com/ferrule-connect/ferrule/internal/failure"
)

// A table follows a topic, from its first use until it is closed. It is safe for concurrent use.
type table struct {
	topic *Topic
	log   hclog.Logger
	// ready is closed once the table has all that the topic had when it started, or has failed.
	ready     chan struct{}
	markReady func()
	starting  sync.Once
	stop      func()

	// Only the goroutine that follows the topic uses these.
	keys, values convert.Converter
	lastSchema   *abi.Schema
	definitions  map[string]string

	mu              sync.RWMutex
	rows            index
	definitionBytes int64
	// definition is the latest row's schema, which the null for a missing key has too.
	definition string
	// trouble is the outage that the table waits out, or the error that has ended it.
	trouble error
	// isGone says that the topic has been deleted. The client would go on waiting for it in silence.
	isGone bool
}

func newTable(topic *Topic, log hclog.Logger) *table {
	t := &table{
		topic: topic, log: log.With("lookup", topic.Name), ready: make(chan struct{}), stop: func() {},
		keys: topic.Key.New(), values: topic.Value.New(), definitions: map[string]string{},
	}
	t.markReady = sync.OnceFunc(func() { close(t.ready) })
	return t
}

func (t *table) start() {
	t.starting.Do(func() {
		t.stop = tick.Go(context.Background(), func(ctx context.Context) {
			t.note(t.follow(ctx))
			t.markReady()
		})
	})
}

func (t *table) close() { t.stop() }

func (t *table) isReady() bool {
	select {
	case <-t.ready:
		return true
	default:
		return false
	}
}

func (t *table) note(trouble error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.trouble = trouble
}

func (t *table) problem() error {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if t.trouble == nil && t.isGone {
		return t.missingTopic()
	}
	return t.trouble
}

func (t *table) missingTopic() error {
	return &failure.TemporaryError{Err: fmt.Errorf("the topic %s does not exist; create it, or check lookups.%s.topic", t.topic.Topic, t.topic.Name)}
}

func (t *table) hasFailed() bool {
	err := t.problem()
	return err != nil && !failure.IsTemporary(err)
}

func (t *table) get(key []byte) Answer {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if row := t.rows.get(key); row != nil && key != nil {
		return row.answer()
	}
	return Answer{Head: notFound.Head, Schema: t.definition}
}

func (t *table) prefetch(hashes []uint64) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	t.rows.prefetch(hashes)
}

// apply stores a record. A value that cannot be read fails the records that look it up. A key that cannot be read fails the table,
// since it may be any key's latest value.
func (t *table) apply(ctx context.Context, r *kgo.Record) error {
	if r.Attrs.IsControl() || r.Key == nil {
		return nil
	}
	key, err := t.read(ctx, t.keys, r.Key)
	if err != nil {
		return fmt.Errorf("the key cannot be read: %w; set lookups.%s.key.converter to the topic's format", err, t.topic.Name)
	}
	text, isKey := appendKey(nil, key.Value)
	if !isKey {
		return nil
	}
	if r.Value == nil {
		return t.store(text, Answer{})
	}
	value, err := t.read(ctx, t.values, r.Value)
	if _, isFatal := errors.AsType[*convert.FatalError](err); isFatal || ctx.Err() != nil {
		return errors.Join(err, ctx.Err())
	}
	if err != nil {
		reason := fmt.Sprintf("the value at %s[%d]@%d cannot be read: %v; check lookups.%s.value.converter", r.Topic, r.Partition, r.Offset, err, t.topic.Name)
		return t.store(text, failed(t.topic.Name, reason))
	}
	row := answerWith(value.Value)
	row.Schema = t.define(value.Schema)
	return t.store(text, row)
}

func (t *table) read(ctx context.Context, converter convert.Converter, p []byte) (d abi.Data, _ error) {
	err := t.retry(ctx, func() (err error) {
		var b abi.Builder
		d.Schema, err = converter.Read(ctx, &b, t.topic.Topic, p)
		d.Value = abi.Value(b)
		return err
	})
	return d, err
}

// define returns the encoding of a schema's optional form, which the rows that have it share.
func (t *table) define(schema *abi.Schema) string {
	if schema == nil {
		return ""
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if schema != t.lastSchema {
		nullable := schema.Clone()
		nullable.Optional, nullable.Default = true, nil // With a default, a key that is not found would be written as that.
		definition := string(nullable.Encode())
		if t.definitions[definition] == "" {
			t.definitions[definition] = definition
			t.definitionBytes += int64(len(definition))
		}
		t.lastSchema, t.definition = schema, t.definitions[definition]
	}
	return t.definition
}

// store deletes the key if the row is empty.
func (t *table) store(key []byte, row Answer) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if row.Head == "" {
		t.rows.delete(key)
		return nil
	}
	t.rows.put(newEntry(key, row))
	if t.rows.bytes+t.definitionBytes > t.topic.MaxBytes {
		return fmt.Errorf("the table has grown past %d bytes, with %d keys; raise lookups.%s.max.bytes, or look the keys up over HTTP",
			t.topic.MaxBytes, t.rows.count, t.topic.Name)
	}
	return nil
}
