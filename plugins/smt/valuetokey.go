package main

import (
	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
	"github.com/ferrule-connect/ferrule/internal/java"
)

var valueToKey = guest.Provider{
	Types: apache("transforms", "ValueToKey"),
	Doc:   "Replaces the key with a struct, or with no schema a map, of some of the value's fields. Each is named as it is in the setting.",
	Settings: []abi.Setting{
		{Name: "fields", Type: abi.TypeList, Required: true, Doc: "The fields of the value."},
		fieldSyntax, replaceNullWithDefault,
	},
	New: func(s abi.Settings) (guest.Stage, error) {
		value := newOperand(abi.PartValue, s)
		fields := value.pathList("fields", s.List("fields"))
		for _, p := range fields {
			value.wantOne("fields", p)
		}
		keySchema := guest.Derive(func(from *abi.Schema) (*abi.Schema, error) {
			to := &abi.Schema{Type: abi.KindStruct}
			for _, p := range fields {
				field, err := value.read(&abi.Data{Schema: from}, p)
				if err != nil {
					return nil, err
				}
				to.Fields = append(to.Fields, abi.Field{Name: p.text, Schema: field.Schema})
			}
			return to, nil
		})
		hashed := hashOrdered(fields, java.SizedTable(len(fields)))

		return guest.Stage{Reads: abi.PartValue, Writes: abi.PartKey, Fields: value.fields, Apply: func(r *abi.Record) (err error) {
			if err := hasFields(&r.Value); err != nil {
				return err
			}
			var key abi.Data
			kind, order := abi.KindMap, hashed
			if r.Value.Schema != nil {
				key.Schema, err = keySchema(r.Value.Schema)
				if err != nil {
					return err
				}
				kind, order = abi.KindStruct, fields
			}
			b := guest.Scratch(len(r.Value.Value))
			start := b.Open(kind)
			for _, p := range order {
				field, err := value.export(&r.Value, p)
				if err != nil {
					return err
				}
				if field.IsNull() && field.Schema != nil && !field.Schema.Optional {
					return fieldError(p.text, "is required, but it or a parent is null; guard the transform with a predicate")
				}
				b.Field(p.text, field.Value)
			}
			b.Close(start)
			key.Value = abi.Value(b)
			r.Key = key
			return nil
		}}, value.err
	},
}
