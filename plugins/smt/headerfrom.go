package main

import (
	"strconv"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
	"github.com/ferrule-connect/ferrule/internal/java"
)

var headerFrom = keyAndValue(transform{
	name: "HeaderFrom",
	doc:  "Moves or copies fields into headers, which go after any others of their names.",
	settings: []abi.Setting{
		{Name: "fields", Type: abi.TypeList, Required: true, Doc: "The fields."},
		{Name: "headers", Type: abi.TypeList, Required: true, Doc: "The header for each of them."},
		{Name: "operation", Required: true, Choices: []string{"move", "copy"}, Doc: "Whether the fields are taken out (move) or stay (copy)."},
		fieldSyntax, replaceNullWithDefault,
	},
	writes: abi.PartHeaders,
	table:  java.CopiedTable,
	configure: func(s abi.Settings, operand *operand) (apply, error) {
		moves := s.String("operation") == "move"
		var fields []path
		for _, name := range s.List("fields") {
			field := operand.pathToOne("fields", name)
			if moves && field.endsInSubscript() {
				operand.refuse("fields", strconv.Quote(name)+" is an element of an array, which cannot be moved; copy it, and remove it with ReplaceField")
			} else if moves {
				operand.hide("fields", field)
			}
			fields = append(fields, field)
		}
		headers := s.List("headers")
		if len(headers) != len(fields) {
			return nil, settingError("headers", "must name one header for each of fields")
		}
		shrink := guest.Derive(func(from *abi.Schema) (to *abi.Schema, err error) {
			to = copied(from)
			for i := 0; i < len(fields) && err == nil; i++ {
				err = fields[i].putSchema(to, nil)
			}
			return to, err
		})

		return func(r *abi.Record) error {
			d := operand.of(r)
			if err := hasFields(d); err != nil {
				return err
			}
			for i, field := range fields {
				value, err := operand.export(d, field)
				if err != nil {
					return err
				}
				r.Headers = append(r.Headers, abi.Header{Name: headers[i], Data: value})
			}
			if !moves {
				return nil
			}
			err := operand.open(d)
			if err == nil && d.Schema != nil {
				d.Schema, err = shrink(d.Schema)
			}
			for i := 0; i < len(fields) && err == nil; i++ {
				err = fields[i].put(&d.Value, nil)
			}
			return err
		}, nil
	},
})
