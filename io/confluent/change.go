package confluent

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/abi"
)

// A change is what a record does to its table. before is null for a new row, and after for one that is deleted.
type change struct {
	op            byte
	before, after abi.Data
}

// readChange parses Debezium's envelope, and returns its rows' schema, if they have one.
func readChange(envelope abi.Data) (change, *abi.Schema, error) {
	row := func(name string) abi.Data {
		return abi.Data{Value: envelope.Field(name), Schema: envelope.Schema.Field(name)}
	}
	c := change{before: row("before"), after: row("after")}
	switch op := envelope.Field("op").Text(); {
	case (op == "c" || op == "r" || op == "u" && c.before.IsNull()) && c.after.Kind().IsObject():
		// Some databases give no old row for an update. Then only the new row is written.
		c.op = 'c'
		if op == "u" {
			c.op = 'u'
		}
		c.before = abi.Data{}
	case op == "u" && c.before.Kind().IsObject() && c.after.Kind().IsObject():
		c.op = 'u'
	case op == "d" && c.before.Kind().IsObject():
		c.op = 'd'
		c.after = abi.Data{}
		return c, c.before.Schema, nil
	default:
		return c, nil, errors.New("a change stream holds Debezium's events: op c, r or u with a row in after, or d with one in before; filter others out, or check stream.type and value.converter")
	}
	return c, c.after.Schema, nil
}

// A builder adds one change's records to an output.
type builder struct {
	formats    *formats
	stream     *stream
	out        *output
	schemaless bool // the encoders write rows as they are, so the columns are chosen here
}

func (b *builder) add(c change) error {
	oldKey, oldErr := b.keyOf(c.before)
	newKey, err := b.keyOf(c.after)
	err = cmp.Or(err, oldErr)
	if err != nil {
		return err
	}
	// When a row's key changes, the old key must be deleted. Otherwise a compacted topic would keep both rows.
	keyChanged := !c.before.IsNull() && !bytes.Equal(oldKey, newKey)
	switch {
	case !b.formats.value.IsChangelog():
		if keyChanged {
			b.out.records = append(b.out.records, &kgo.Record{Key: oldKey})
		}
		if c.op == 'd' {
			return nil
		}
		value, err := b.out.encoders.value.AppendRow(nil, b.valueOf(c.after))
		b.out.records = append(b.out.records, &kgo.Record{Key: newKey, Value: value})
		return err
	case c.op == 'u' && b.formats.singleUpdate && !keyChanged:
		return b.event(newKey, c)
	}
	if !c.before.IsNull() {
		err = b.event(oldKey, change{op: 'd', before: c.before})
	}
	if !c.after.IsNull() && err == nil {
		err = b.event(newKey, change{op: 'c', after: c.after})
	}
	return err
}

func (b *builder) event(key []byte, c change) error {
	value, err := b.out.encoders.value.AppendChange(nil, c.op, b.valueOf(c.before), b.valueOf(c.after))
	b.out.records = append(b.out.records, &kgo.Record{Key: key, Value: value})
	return err
}

// keyOf returns nil when there is no row, or the stream has no key.
func (b *builder) keyOf(row abi.Data) ([]byte, error) {
	if row.IsNull() || b.out.encoders.key == nil {
		return nil, nil
	}
	if b.schemaless {
		var entries []abi.Value
		for _, name := range b.stream.key {
			if row.Field(name).IsNull() && b.stream.primary {
				return nil, fmt.Errorf("column %s: it is null or missing, but is part of the primary key", name)
			}
			entries = append(entries, abi.String(name), row.Field(name))
		}
		row = abi.Data{Value: abi.Map(entries...)}
	}
	return b.out.encoders.key.AppendRow(nil, row)
}

func (b *builder) valueOf(row abi.Data) abi.Data {
	if row.IsNull() || !b.schemaless || !b.formats.exceptKey {
		return row
	}
	var entries []abi.Value
	for name, value := range row.Entries() {
		if !slices.Contains(b.stream.key, name.Text()) {
			entries = append(entries, name, value)
		}
	}
	return abi.Data{Value: abi.Map(entries...)}
}
