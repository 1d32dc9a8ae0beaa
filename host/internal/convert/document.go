package convert

import (
	"bytes"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/jsonvalue"
)

// Documents turns data into [abi.FormDocument]. It belongs to one task.
type Documents struct {
	jsonvalue.Reader
	text []byte
}

// Document returns d in JSON's data model. If it has to build a new value, it appends that to arena.
func (c *Documents) Document(arena *abi.Builder, d abi.Data) (_ abi.Value, err error) {
	text := d.Bytes()
	switch start := bytes.TrimLeft(text, " \t\r\n\uFEFF"); {
	case len(start) > 0 && (start[0] == '{' || start[0] == '['):
	case d.Schema == nil || d.IsNull() || text != nil:
		return d.Value, nil
	default:
		c.text, err = jsonOptions{useDefaults: true, numericDecimals: true}.writeValue(c.text[:0], d.Schema, d.Value)
		if err != nil {
			return nil, err
		}
		text = c.text
	}
	start := len(*arena)
	err = c.Read(arena, text)
	return abi.Value((*arena)[start:]), err
}
