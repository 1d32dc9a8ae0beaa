package main

import (
	"errors"
	"slices"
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
	value func(r *abi.Record, d *abi.Data) abi.Value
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

		settled, general := operand.settling(func(r *abi.Record) error {
			d := operand.of(r)
			if d.IsNull() {
				return nil
			}
			if needsOffset && r.Offset == abi.None {
				return errors.New("offset.field works only in a sink, as a source's record has no offset yet")
			}
			err := operand.open(d)
			if err == nil && d.Schema != nil {
				d.Schema, err = extend(d.Schema)
			}
			for i := 0; i < len(insertions) && err == nil; i++ {
				in := &insertions[i]
				if v := in.valueFor(r, d); v != nil {
					err = in.path.put(&d.Value, v)
				} else if d.Schema != nil {
					err = in.path.put(&d.Value, abi.Null())
				}
			}
			return err
		})
		if slices.ContainsFunc(insertions, func(in insertion) bool { return len(in.path.steps) > 1 }) {
			return general, err
		}

		return func(r *abi.Record) error {
			if !settled.holdsFor(r) {
				return general(r)
			}
			for i := range insertions {
				in := &insertions[i]
				v := in.valueFor(r, &r.Value)
				if v == nil {
					return general(r) // It does no harm to insert the earlier fields again.
				}
				in.path.slot.Put(v)
			}
			settled.retype(r)
			return nil
		}, err
	},
})

func (in *insertion) valueFor(r *abi.Record, d *abi.Data) abi.Value {
	if in.fixed != nil {
		return in.fixed
	}
	return in.value(r, d)
}

func insertionsOf(s abi.Settings, operand *operand) (all []insertion, err error) {
	add := func(setting string, kind abi.Kind, value func(*abi.Record, *abi.Data) abi.Value) {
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
	add("topic.field", abi.KindString, func(r *abi.Record, _ *abi.Data) abi.Value {
		b := guest.Scratch(len(r.Topic))
		b.String(r.Topic)
		return abi.Value(b)
	})
	add("partition.field", abi.KindInt32, func(r *abi.Record, _ *abi.Data) abi.Value { return numberIfAny(abi.KindInt32, int64(r.Partition)) })
	add("offset.field", abi.KindInt64, func(r *abi.Record, _ *abi.Data) abi.Value { return numberIfAny(abi.KindInt64, r.Offset) })
	add("timestamp.field", abi.KindTimestamp, func(r *abi.Record, d *abi.Data) abi.Value {
		if d.Schema != nil {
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
