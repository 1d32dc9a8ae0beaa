package main

import (
	"errors"
	"slices"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
)

var hoistField = keyAndValue(transform{
	name:     "HoistField",
	doc:      "Wraps the key or value in a struct, or with no schema in a map, as its only field. A tombstone stops being one.",
	settings: []abi.Setting{{Name: "field", Required: true, Doc: "The field's name."}, fieldSyntax},
	configure: func(s abi.Settings, operand *operand) (apply, error) {
		operand.useWhole()
		field := operand.path("field", s.String("field"))
		if hasSubscript(field.steps) {
			return nil, settingError("field", "has a subscript, but a value is wrapped only in fields; if the brackets are part of the name, put it in backticks")
		}
		wrap := guest.Derive(func(from *abi.Schema) (*abi.Schema, error) {
			to := &abi.Schema{Type: abi.KindStruct}
			return to, field.putSchema(to, from)
		})
		return func(r *abi.Record) (err error) {
			d := operand.of(r)
			kind := abi.KindMap
			if d.Schema != nil {
				if d.IsNull() && !d.Schema.Optional {
					return errors.New("it is null, but its schema is not optional; guard the transform with a negated RecordIsTombstone")
				}
				kind = abi.KindStruct
				d.Schema, err = wrap(d.Schema)
			}
			for _, step := range slices.Backward(field.steps) {
				b := guest.Scratch(len(step.name) + len(d.Value))
				start := b.Open(kind)
				b.Field(step.name, d.Value)
				b.Close(start)
				d.Value = abi.Value(b)
			}
			return err
		}, nil
	},
})
