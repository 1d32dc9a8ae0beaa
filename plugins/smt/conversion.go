package main

import (
	"errors"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
)

// A conversion changes the type of a field, or of the whole operand. Its error messages have no subject,
// as in "is out of range", because the caller puts "it" or the field's name in front.
type conversion struct {
	path   path
	value  func(abi.Value) (abi.Value, error) // is never given null
	schema func(*abi.Schema) (*abi.Schema, error)
}

// convertWhole converts the operand itself.
func convertWhole(c conversion) func(*abi.Data) error {
	retype := guest.Derive(c.schema)
	return func(d *abi.Data) (err error) {
		if d.Schema != nil {
			d.Schema, err = retype(d.Schema)
		}
		if err == nil && !d.IsNull() {
			d.Value, err = c.value(d.Value)
		}
		if err != nil {
			return errors.New("it " + err.Error())
		}
		return nil
	}
}

// convertFields converts fields of the operand. When that is null, its schema still changes.
func (o *operand) convertFields(conversions ...conversion) func(*abi.Data) error {
	values := func(d *abi.Data) error {
		if d.IsNull() {
			return nil
		}
		err := o.open(d)
		for i := 0; i < len(conversions) && err == nil; i++ {
			err = conversions[i].path.change(d, conversions[i].value)
		}
		return err
	}
	retype := guest.Derive(func(from *abi.Schema) (*abi.Schema, error) {
		to := from.Clone()
		fallback := abi.Data{Value: from.Default, Schema: from}
		for _, c := range conversions {
			field, err := c.path.schema(to)
			if err != nil {
				return nil, err
			}
			if field == nil {
				continue
			}
			field, err = c.schema(field)
			if err != nil {
				return nil, fieldError(c.path.text, err.Error())
			}
			if err := c.path.putSchema(to, field); err != nil {
				return nil, err
			}
		}
		err := values(&fallback)
		to.Default = append(abi.Value(nil), fallback.Value...)
		return to, err
	})
	return func(d *abi.Data) error {
		err := values(d)
		if err == nil && d.Schema != nil {
			d.Schema, err = retype(d.Schema)
		}
		return err
	}
}
