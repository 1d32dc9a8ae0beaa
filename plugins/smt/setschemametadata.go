package main

import (
	"errors"
	"math"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
)

var setSchemaMetadata = keyAndValue(transform{
	name: "SetSchemaMetadata",
	doc:  "Sets the name or version of a struct's schema.",
	settings: []abi.Setting{
		{Name: "schema.name", Doc: "The name."},
		{Name: "schema.version", Type: abi.TypeInt, Min: math.MinInt32, Max: math.MaxInt32, Doc: "The version."},
		replaceNullWithDefault,
	},
	configure: func(s abi.Settings, operand *operand) (apply, error) {
		if !s.Has("schema.name") && !s.Has("schema.version") {
			return nil, errors.New("nothing to set; give schema.name or schema.version")
		}
		relabel := guest.Derive(func(from *abi.Schema) (*abi.Schema, error) {
			if from.Type != abi.KindStruct {
				return nil, errors.New("its schema is " + from.Kind().String() + ", not a struct; wrap it with HoistField")
			}
			to := from.Clone()
			if s.Has("schema.name") {
				to.Name = s.String("schema.name")
			}
			if s.Has("schema.version") {
				to.Version = new(int32(s.Int("schema.version")))
			}
			return to, nil
		})
		return func(r *abi.Record) (err error) {
			d := operand.of(r)
			switch {
			case d.Schema != nil:
				d.Schema, err = relabel(d.Schema)
			case !d.IsNull():
				err = errors.New("it has no schema; use a converter that reads one, such as JsonConverter with schemas.enable=true")
			}
			if err != nil || d.IsNull() {
				return err
			}
			return operand.open(d)
		}, nil
	},
})
