package main

import (
	"strconv"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
	"github.com/ferrule-connect/ferrule/internal/java"
)

var maskField = keyAndValue("MaskField",
	"Replaces fields with the empty value of their type (0, false, an empty string, and so on), or with a replacement.",
	[]abi.Setting{
		{Name: "fields", Type: abi.TypeList, Required: true, Doc: "The fields to mask."},
		{Name: "replacement", Doc: "What to put in the place of strings and numbers."},
		replaceNullWithDefault,
	},
	func(s abi.Settings) (edit, error) {
		names, open, masks := s.List("fields"), fieldsOf(s), emptyValues()
		if s.Has("replacement") {
			if s.String("replacement") == "" {
				return nil, &abi.SettingError{Setting: "replacement", Message: "is empty; leave it out to mask with empty values"}
			}
			masks = replacements(s.String("replacement"))
		}
		masks[abi.KindNull] = abi.Null()

		return func(_ *abi.Record, d *abi.Data) error {
			err := open(d)
			for i := 0; i < len(names) && err == nil; i++ {
				d.Value = guest.Update(d.Value, names[i], func(old abi.Value) abi.Value {
					if old == nil && d.Schema != nil {
						return nil
					}
					if masks[old.Kind()] == nil {
						err = fieldError(names[i], "is "+old.Kind().String()+", which cannot be masked so; remove it with ReplaceField")
					}
					return masks[old.Kind()]
				})
			}
			return err
		}, nil
	})

// masks holds what stands in for a value of each kind, or nil.
type masks [abi.KindStruct + 1]abi.Value

func emptyValues() *masks {
	m := replacements("0")
	m[abi.KindBoolean], m[abi.KindString], m[abi.KindArray], m[abi.KindMap] = abi.Bool(false), abi.String(""), abi.Array(), abi.Map()
	for _, kind := range []abi.Kind{abi.KindDate, abi.KindTime, abi.KindTimestamp} {
		m[kind] = abi.Int(kind, 0)
	}
	return m
}

func replacements(text string) *masks {
	m := &masks{abi.KindString: abi.String(text)}
	for kind := abi.KindInt8; kind <= abi.KindInt64; kind++ {
		if n, err := strconv.ParseInt(text, 10, 8<<(kind-abi.KindInt8)); err == nil {
			m[kind] = abi.Int(kind, n)
		}
	}
	if d, ok := java.ParseDecimal(text); ok {
		f, _ := strconv.ParseFloat(text, 64) // Out of range, it is infinite, as in Java.
		m[abi.KindFloat32], m[abi.KindFloat64], m[abi.KindDecimal] = abi.Float(abi.KindFloat32, f), abi.Float(abi.KindFloat64, f), d.Value()
	}
	return m
}
