package main

import (
	"errors"
	"strconv"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
	"github.com/ferrule-connect/ferrule/internal/java"
)

// An insertion is one field that InsertField adds.
type insertion struct {
	path     path
	kind     abi.Kind
	required bool
	// Either fixed is the value, or value returns it, or nil when the record has none.
	fixed abi.Value
	value func(r *abi.Record, hasSchema bool) abi.Value
}

var insertField = keyAndValue(transform{
	name: "InsertField",
	doc: "Adds the record's topic, partition, offset or timestamp, or a fixed string, as fields. With a schema, a name that ends in ! makes a required field. " +
		"A nested field's missing parents are added; under a null parent nothing is.",
	settings: []abi.Setting{
		{Name: "topic.field", Doc: "The field for the topic."},
		{Name: "partition.field", Doc: "The field for the partition."},
		{Name: "offset.field", Doc: "The field for the offset. Sinks only."},
		{Name: "timestamp.field", Doc: "The field for the timestamp."},
		{Name: "static.field", Doc: "The field for static.value."},
		{Name: "static.value", Doc: "The fixed string."},
		fieldSyntax, replaceNullWithDefault,
	},
	table: java.CopiedTable,
	configure: func(s abi.Settings, operand *operand) (apply, error) {
		operand.usesOnlyNames = true
		insertions, err := insertionsOf(s, operand)
		needsOffset := s.Has("offset.field")
		extend := guest.Derive(func(from *abi.Schema) (*abi.Schema, error) {
			to := copied(from)
			for _, in := range insertions {
				if field, _ := in.path.schema(to); field != nil {
					return nil, fieldError(in.path.text, "is in the schema already; insert it under another name")
				}
				if err := in.path.putSchema(to, abi.SchemaOf(abi.Value{byte(in.kind)}, !in.required)); err != nil {
					return nil, err
				}
			}
			return to, nil
		})

		return func(r *abi.Record) error {
			d := operand.of(r)
			if d.IsNull() {
				return nil
			}
			if needsOffset && r.Offset == abi.None {
				return errors.New("offset.field works only in a sink, as a source's record has no offset yet")
			}
			if !operand.isReady(d) {
				if err := operand.open(d); err != nil {
					return err
				}
			}
			if d.Schema != nil {
				extended, err := extend(d.Schema)
				if err != nil {
					return err
				}
				d.Schema = extended
			}
			for i := range insertions {
				in := &insertions[i]
				v := in.fixed
				if v == nil {
					v = in.value(r, d.Schema != nil)
				}
				if v == nil && d.Schema != nil {
					v = null
				}
				if v == nil {
					continue
				}
				if len(in.path.steps) == 1 && d.Kind().IsOpen() {
					in.path.slot.Put(v) // This is the common case, and makes the fewest calls.
				} else if err := in.path.put(&d.Value, v); err != nil {
					return err
				}
			}
			return nil
		}, err
	},
})

func insertionsOf(s abi.Settings, operand *operand) (all []insertion, err error) {
	add := func(setting string, kind abi.Kind, value func(*abi.Record, bool) abi.Value) {
		if s.Has(setting) {
			name, required := strings.CutSuffix(s.String(setting), "!")
			if !required {
				name = strings.TrimSuffix(name, "?")
			}
			field := operand.path(setting, name)
			if field.endsInSubscript() {
				operand.refuse(setting, strconv.Quote(name)+" ends in a subscript; end it with the new field's name, as in items[*].source")
			}
			in := insertion{path: field, kind: kind, required: required, value: value}
			if value == nil {
				in.fixed = abi.String(s.String("static.value"))
			} else {
				operand.alsoReads = abi.PartMeta
			}
			all = append(all, in)
		}
	}
	add("topic.field", abi.KindString, func(r *abi.Record, _ bool) abi.Value {
		b := guest.Scratch(len(r.Topic))
		b.String(r.Topic)
		return abi.Value(b)
	})
	add("partition.field", abi.KindInt32, func(r *abi.Record, _ bool) abi.Value { return numberIfAny(abi.KindInt32, int64(r.Partition)) })
	add("offset.field", abi.KindInt64, func(r *abi.Record, _ bool) abi.Value { return numberIfAny(abi.KindInt64, r.Offset) })
	add("timestamp.field", abi.KindTimestamp, func(r *abi.Record, hasSchema bool) abi.Value {
		if hasSchema {
			return numberIfAny(abi.KindTimestamp, r.Timestamp)
		}
		return numberIfAny(abi.KindInt64, r.Timestamp)
	})
	add("static.field", abi.KindString, nil)

	switch {
	case len(all) == 0:
		return nil, errors.New("nothing to insert; set one of topic.field, partition.field, offset.field, timestamp.field and static.field")
	case s.Has("static.field") && !s.Has("static.value"):
		return nil, settingError("static.value", "is required with static.field")
	}
	return all, nil
}

func numberIfAny(kind abi.Kind, n int64) abi.Value {
	if n == abi.None {
		return nil
	}
	return number(kind, n)
}
