package main

import (
	"errors"
	"strconv"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
)

type apply = func(*abi.Record) error

// An operand is the part of a record that a transform works on: its key or its value.
type operand struct {
	isKey     bool
	defaulted func(*abi.Schema) ([]abi.Field, error) // the fields whose null becomes a default
}

var replaceNullWithDefault = abi.Setting{
	Name: "replace.null.with.default", Type: abi.TypeBoolean, Default: "true",
	Doc: "Whether a struct's null field becomes its schema's default, where it has one.",
}

// keyAndValue returns the $Key and $Value forms of a transform, which reads the given parts besides its operand.
func keyAndValue(name string, reads abi.Parts, doc string, settings []abi.Setting, configure func(abi.Settings, *operand) (apply, error)) []guest.Provider {
	form := func(suffix string, part abi.Parts) guest.Provider {
		return guest.Provider{
			Types: apache("transforms", name+suffix), Doc: doc, Settings: settings,
			New: func(s abi.Settings) (guest.Stage, error) {
				apply, err := configure(s, newOperand(part, s.Bool(replaceNullWithDefault.Name)))
				return guest.Stage{Reads: reads, Writes: part, Apply: apply}, err
			},
		}
	}
	return []guest.Provider{form("$Key", abi.PartKey), form("$Value", abi.PartValue)}
}

func newOperand(part abi.Parts, useDefaults bool) *operand {
	return &operand{isKey: part == abi.PartKey, defaulted: guest.Derive(func(s *abi.Schema) (fields []abi.Field, _ error) {
		for _, f := range s.Fields {
			if useDefaults && !f.Schema.Default.IsNull() {
				fields = append(fields, f)
			}
		}
		return fields, nil
	})}
}

func (o *operand) of(r *abi.Record) *abi.Data {
	if o.isKey {
		return &r.Key
	}
	return &r.Value
}

// open is how every transform of fields starts. It wants a map with no schema or
// a struct, and fills in the struct's defaults as the settings say.
func (o *operand) open(d *abi.Data) error {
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
	fields, err := o.defaulted(d.Schema)
	for _, f := range fields {
		if d.Field(f.Name).IsNull() {
			guest.Put(&d.Value, f.Name, f.Schema.Default)
		}
	}
	return err
}

// basics starts the schema of a struct that is made from another: Connect keeps all but its fields, default and optionality.
func basics(from *abi.Schema) *abi.Schema {
	return &abi.Schema{Type: abi.KindStruct, Name: from.Name, Version: from.Version, Doc: from.Doc, Parameters: from.Parameters}
}

func fieldError(name, problem string) error {
	return errors.New("field " + strconv.Quote(name) + " " + problem)
}
