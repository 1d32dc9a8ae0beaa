package main

import (
	"errors"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
)

// An insertion is one field that InsertField adds.
type insertion struct {
	name   string
	schema *abi.Schema
	value  func(r *abi.Record, hasSchema bool) abi.Value // nil when the record has none
}

var insertField = keyAndValue("InsertField", abi.PartMeta,
	"Adds the record's topic, partition, offset or timestamp, or a fixed string, as fields. With a schema, a name that ends in ! makes a required field.",
	[]abi.Setting{
		{Name: "topic.field", Doc: "The field for the topic."},
		{Name: "partition.field", Doc: "The field for the partition."},
		{Name: "offset.field", Doc: "The field for the offset. Sinks only."},
		{Name: "timestamp.field", Doc: "The field for the timestamp."},
		{Name: "static.field", Doc: "The field for static.value."},
		{Name: "static.value", Doc: "The fixed string."},
		replaceNullWithDefault,
	},
	func(s abi.Settings, operand *operand) (apply, error) {
		insertions, err := insertionsOf(s)
		needsOffset := s.Has("offset.field")
		extend := guest.Derive(func(from *abi.Schema) (*abi.Schema, error) {
			to := basics(from)
			to.Fields = append(to.Fields, from.Fields...)
			for _, in := range insertions {
				if to.Field(in.name) != nil {
					return nil, fieldError(in.name, "is in the schema already; insert it under another name")
				}
				to.Fields = append(to.Fields, abi.Field{Name: in.name, Schema: in.schema})
			}
			return to, nil
		})

		return func(r *abi.Record) (err error) {
			d := operand.of(r)
			if d.IsNull() {
				return nil
			}
			if needsOffset && r.Offset == abi.None {
				return errors.New("offset.field works only in a sink, as a source's record has no offset yet")
			}
			if err = operand.open(d); err == nil && d.Schema != nil {
				d.Schema, err = extend(d.Schema)
			}
			if err != nil {
				return err
			}
			for _, in := range insertions {
				v := in.value(r, d.Schema != nil)
				if v == nil && d.Schema != nil {
					v = abi.Null()
				}
				if v != nil {
					guest.Put(&d.Value, in.name, v)
				}
			}
			return nil
		}, err
	})

func insertionsOf(s abi.Settings) (all []insertion, err error) {
	add := func(setting string, kind abi.Kind, value func(*abi.Record, bool) abi.Value) {
		if s.Has(setting) {
			name, required := strings.CutSuffix(s.String(setting), "!")
			if !required {
				name = strings.TrimSuffix(name, "?")
			}
			all = append(all, insertion{name, abi.SchemaOf(abi.Value{byte(kind)}, !required), value})
		}
	}
	static := abi.String(s.String("static.value"))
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
	add("static.field", abi.KindString, func(*abi.Record, bool) abi.Value { return static })

	switch {
	case len(all) == 0:
		return nil, errors.New("nothing to insert; set one of topic.field, partition.field, offset.field, timestamp.field and static.field")
	case s.Has("static.field") && !s.Has("static.value"):
		return nil, &abi.SettingError{Setting: "static.value", Message: "is required with static.field"}
	}
	return all, nil
}

func numberIfAny(kind abi.Kind, n int64) abi.Value {
	if n == abi.None {
		return nil
	}
	b := guest.Scratch(0)
	b.Int(kind, n)
	return abi.Value(b)
}
