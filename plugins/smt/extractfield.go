package main

import (
	"github.com/ferrule-connect/ferrule/abi"
)

var extractField = keyAndValue(transform{
	name:     "ExtractField",
	doc:      "Replaces the key or value with one of its fields. Null stays null; so does a field that a map with no schema lacks.",
	settings: []abi.Setting{{Name: "field", Required: true, Doc: "The field to extract."}, fieldSyntax, replaceNullWithDefault},
	configure: func(s abi.Settings, operand *operand) (apply, error) {
		field := operand.pathToOne("field", s.String("field"))
		return func(r *abi.Record) (err error) {
			d := operand.of(r)
			if !d.IsNull() {
				err = hasFields(d)
			}
			if err == nil {
				*d, err = operand.read(d, field)
			}
			return err
		}, nil
	},
})
