package main

import (
	"errors"
	"math"
	"slices"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
	"github.com/ferrule-connect/ferrule/internal/java"
)

var maskField = keyAndValue(transform{
	name: "MaskField",
	doc:  "Replaces fields with the empty value of their type (0, false, an empty string, and so on), or with a replacement.",
	settings: []abi.Setting{
		{Name: "fields", Type: abi.TypeList, Required: true, Doc: "The fields to mask."},
		{Name: "replacement", Doc: "What to put in the place of strings and numbers."},
		fieldSyntax, replaceNullWithDefault,
	},
	table: java.CopiedTable,
	configure: func(s abi.Settings, operand *operand) (apply, error) {
		fields := hashOrdered(operand.hidden("fields", s.List("fields")), java.DefaultTable)
		masks := emptyValues()
		if s.Has("replacement") {
			if s.String("replacement") == "" {
				return nil, settingError("replacement", "is empty; leave it out to mask with empty values")
			}
			masks = replacements(s.String("replacement"))
		}
		mask := masks.of
		retype := guest.Derive(func(from *abi.Schema) (*abi.Schema, error) { return withoutUUIDs(from, fields) })

		settled, general := operand.settling(func(r *abi.Record) error {
			d := operand.of(r)
			if err := operand.open(d); err != nil {
				return err
			}
			if d.Schema != nil {
				d.Schema, _ = retype(d.Schema) // open has reported a path that cannot be followed.
			}
			for i := range fields {
				if err := fields[i].change(d, mask); err != nil {
					return err
				}
			}
			return nil
		})
		var slots []*guest.Slot
		for _, field := range fields {
			slots = append(slots, field.slot)
		}
		if slices.Contains(slots, nil) {
			return general, nil
		}

		return func(r *abi.Record) error {
			if !settled.holdsFor(r) {
				return general(r)
			}
			for _, slot := range slots {
				v := masks[slot.Kind()]
				if v == nil {
					return general(r) // It does no harm to mask the earlier fields again.
				}
				slot.Put(v)
			}
			settled.retype(r)
			return nil
		}, nil
	},
})

// withoutUUIDs returns a schema in which the fields no longer have Avro's logical type uuid, because a mask is no UUID.
func withoutUUIDs(from *abi.Schema, fields []path) (*abi.Schema, error) {
	uuid := abi.Parameter{Name: "logicalType", Value: "uuid"}
	to := from
	for _, p := range fields {
		field, err := p.schema(to)
		if err != nil {
			return nil, err
		}
		if field == nil || !slices.Contains(field.Parameters, uuid) {
			continue
		}
		field = field.Clone()
		field.Parameters = slices.DeleteFunc(field.Parameters, func(other abi.Parameter) bool { return other == uuid })
		to = to.Clone()
		if err := p.toEveryElement().putSchema(to, field); err != nil {
			return nil, err
		}
	}
	return to, nil
}

// masks holds the replacement for a value of each kind, or nil if that kind cannot be masked.
type masks [abi.KindStruct + 1]abi.Value

func (m *masks) of(v abi.Value) (abi.Value, error) {
	switch kind := v.Kind(); {
	case m[kind] != nil:
		return m[kind], nil
	case kind == abi.KindBytes || kind == abi.KindStruct:
		return nil, errors.New("is " + kind.String() + ", which cannot be masked; remove it with ReplaceField")
	default:
		return nil, errors.New("is " + kind.String() + ", which cannot hold the replacement; choose another replacement, or set none")
	}
}

func emptyValues() *masks {
	m := replacements("0")
	m[abi.KindBoolean] = abi.Bool(false)
	m[abi.KindString] = abi.String("")
	m[abi.KindArray] = abi.Array()
	m[abi.KindMap] = abi.Map()
	for _, kind := range []abi.Kind{abi.KindDate, abi.KindTime, abi.KindTimestamp} {
		m[kind] = abi.Int(kind, 0)
	}
	return m
}

func replacements(text string) *masks {
	m := &masks{abi.KindString: abi.String(text)}
	d, ok := java.ParseDecimal(text)
	if !ok {
		return m
	}
	m[abi.KindDecimal] = d.Value()
	n, isInt64 := d.Truncate()
	for kind := abi.KindInt8; kind <= abi.KindInt64; kind++ {
		if v := abi.Int(kind, n); isInt64 && v.Int() == n {
			m[kind] = v
		}
	}
	if f, ok := java.ParseFloat(d.String(), 64); ok {
		m[abi.KindFloat64] = abi.Float(abi.KindFloat64, f)
		if math.Abs(f) <= math.MaxFloat32 {
			m[abi.KindFloat32] = abi.Float(abi.KindFloat32, f)
		}
	}
	return m
}
