package main

import (
	"errors"
	"strconv"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
)

// An edit changes d, which is the key or the value of r.
type edit func(r *abi.Record, d *abi.Data) error

// keyAndValue returns the $Key and $Value forms of a transform.
func keyAndValue(name, doc string, settings []abi.Setting, newEdit func(abi.Settings) (edit, error)) []guest.Provider {
	form := func(suffix string, part abi.Parts) guest.Provider {
		return guest.Provider{
			Types: apache("transforms", name+suffix), Doc: doc, Settings: settings,
			New: func(s abi.Settings) (guest.Stage, error) {
				apply, err := newEdit(s)
				return guest.Stage{Writes: part, Apply: func(r *abi.Record) error {
					if part == abi.PartKey {
						return apply(r, &r.Key)
					}
					return apply(r, &r.Value)
				}}, err
			},
		}
	}
	return []guest.Provider{form("$Key", abi.PartKey), form("$Value", abi.PartValue)}
}

var replaceNullWithDefault = abi.Setting{
	Name: "replace.null.with.default", Type: abi.TypeBoolean, Default: "true",
	Doc: "Whether a struct's null field becomes its schema's default, where it has one.",
}

// fieldsOf returns the check that every transform of fields starts with. It wants a
// map with no schema or a struct, and fills in the struct's defaults as the settings say.
func fieldsOf(s abi.Settings) func(*abi.Data) error {
	useDefaults := s.Bool(replaceNullWithDefault.Name)
	defaulted := guest.Derive(func(s *abi.Schema) (fields []abi.Field, _ error) {
		for _, f := range s.Fields {
			if useDefaults && !f.Schema.Default.IsNull() {
				fields = append(fields, f)
			}
		}
		return fields, nil
	})
	return func(d *abi.Data) error {
		switch kind := d.Kind(); {
		case d.Schema == nil && kind.IsObject():
			return nil
		case kind == abi.KindNull:
			return errors.New("it is null; to let tombstones by, guard the transform with a negated RecordIsTombstone")
		case kind == abi.KindString || kind == abi.KindBytes:
			return errors.New("it is " + kind.String() + ", which has no fields; to read JSON, set the converter to JsonConverter")
		case kind != abi.KindStruct:
			return errors.New("it is " + kind.String() + ", and only a struct, or a map with no schema, has fields")
		}
		fields, err := defaulted(d.Schema)
		for _, f := range fields {
			if d.Field(f.Name).IsNull() {
				d.Value = guest.Update(d.Value, f.Name, func(abi.Value) abi.Value { return f.Schema.Default })
			}
		}
		return err
	}
}

// basics starts the schema of a struct that is made from another: Connect keeps all but its fields, default and optionality.
func basics(from *abi.Schema) *abi.Schema {
	return &abi.Schema{Type: abi.KindStruct, Name: from.Name, Version: from.Version, Doc: from.Doc, Parameters: from.Parameters}
}

func fieldError(name, problem string) error {
	return errors.New("field " + strconv.Quote(name) + " " + problem)
}
