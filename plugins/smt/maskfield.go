package main

import (
	"strconv"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
	"github.com/ferrule-connect/ferrule/internal/java"
)

var maskField = keyAndValue("MaskField", 0,
	"Replaces fields with the empty value of their type (0, false, an empty string, and so on), or with a replacement.",
	[]abi.Setting{
		{Name: "fields", Type: abi.TypeList, Required: true, Doc: "The fields to mask."},
		{Name: "replacement", Doc: "What to put in the place of strings and numbers."},
		replaceNullWithDefault,
	},
	func(s abi.Settings, operand *operand) (apply, error) {
		names, masks := s.List("fields"), emptyValues()
		if s.Has("replacement") {
			if s.String("replacement") == "" {
				return nil, &abi.SettingError{Setting: "replacement", Message: "is empty; leave it out to mask with empty values"}
			}
			masks = replacements(s.String("replacement"))
		}
		masks[abi.KindNull] = abi.Null()

		return func(r *abi.Record) error {
			d := operand.of(r)
			if err := operand.open(d); err != nil {
				return err
			}
			for _, name := range names {
				if field, ok := guest.Find(&d.Value, name); !ok {
					if d.Schema == nil {
						guest.Put(&d.Value, name, abi.Null())
					}
				} else if kind := field.Value().Kind(); masks[kind] != nil {
					field.Replace(masks[kind])
				} else {
					return fieldError(name, "is "+kind.String()+", which cannot be masked so; remove it with ReplaceField")
				}
			}
			return nil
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
