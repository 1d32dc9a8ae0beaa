package convert

import (
	"fmt"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/java"
	"github.com/ferrule-connect/ferrule/internal/jsonvalue"
)

// writeValue appends v, which has passed s.Check, as JSON.
func (o jsonOptions) writeValue(dst []byte, s *abi.Schema, v abi.Value) (_ []byte, err error) {
	if s == nil {
		return jsonvalue.Append(dst, v), nil
	}
	if v.IsNull() {
		v, err = o.orDefault(s)
		if err != nil {
			return nil, err
		}
	}
	switch v.Kind() {
	case abi.KindDecimal:
		if !o.numericDecimals {
			v, err = unscaledBytes(s, v)
			if err != nil {
				return nil, err
			}
		}
	case abi.KindArray:
		dst = append(dst, '[')
		for item := range v.Items() {
			dst, err = o.writeValue(dst, s.Values, item)
			if err != nil {
				return nil, err
			}
			dst = append(dst, ',')
		}
		return jsonvalue.Close(dst, ']'), nil
	case abi.KindMap:
		return o.writeMap(dst, s, v)
	case abi.KindStruct:
		dst = append(dst, '{')
		fields := s.Fields
		for name, value := range v.Entries() {
			dst = append(jsonvalue.AppendString(dst, name.Bytes()), ':')
			dst, err = o.writeValue(dst, fields[0].Schema, value)
			if err != nil {
				return nil, inField(fields[0].Name, err)
			}
			dst = append(dst, ',')
			fields = fields[1:]
		}
		return jsonvalue.Close(dst, '}'), nil
	}
	return jsonvalue.Append(dst, v), nil
}

func (o jsonOptions) writeMap(dst []byte, s *abi.Schema, v abi.Value) (_ []byte, err error) {
	open, before, between, after, end := "[", "[", ",", "],", byte(']')
	if s.Keys.Type == abi.KindString {
		open, before, between, after, end = "{", "", ":", ",", '}'
	}
	dst = append(dst, open...)
	for key, value := range v.Entries() {
		if end == '}' && key.IsNull() {
			key = abi.String("null")
		}
		dst, err = o.writeValue(append(dst, before...), s.Keys, key)
		if err != nil {
			return nil, err
		}
		dst, err = o.writeValue(append(dst, between...), s.Values, value)
		if err != nil {
			return nil, err
		}
		dst = append(dst, after...)
	}
	return jsonvalue.Close(dst, end), nil
}

// unscaledBytes returns a decimal's digits at its schema's scale.
func unscaledBytes(s *abi.Schema, v abi.Value) (abi.Value, error) {
	scale, err := decimalScale(s)
	if err != nil {
		return nil, err
	}
	d, ok := java.NewDecimal(v.Decimal()).Rescale(scale)
	if !ok {
		return nil, fmt.Errorf("a decimal has more digits than its schema's scale of %d allows", scale)
	}
	unscaled, _ := d.Value().Decimal()
	return abi.Bytes(unscaled), nil
}
