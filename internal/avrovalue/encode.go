package avrovalue

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/ferrule-connect/ferrule/abi"
)

// Encode appends d, which is well formed and fits its own schema, to dst. Where s was not derived from
// that schema, fields are matched by name, maps serve as records, and a missing field takes its default.
func (s *Schema) Encode(dst []byte, d abi.Data) ([]byte, error) {
	e := encoder{schema: s, out: dst}
	if err := e.value(s.root, d.Schema, d.Value); err != nil {
		return nil, err
	}
	return e.out, nil
}

// EncodePayload is Encode for what follows Schema Registry's framing; see [Schema.DecodePayload].
func (s *Schema) EncodePayload(dst []byte, d abi.Data) ([]byte, error) {
	start := len(dst)
	dst, err := s.Encode(dst, d)
	if err == nil && s.root.form == formBytes {
		_, size := binary.Varint(dst[start:])
		dst = append(dst[:start], dst[start+size:]...)
	}
	return dst, err
}

type encoder struct {
	schema *Schema
	out    []byte
	slots  []abi.Data // the fields of each record that is open, in Avro's order
}

// noSchema stands in for nil, and has nil for every nested schema.
var noSchema = &abi.Schema{}

func (e *encoder) long(n int64) { e.out = binary.AppendVarint(e.out, n) }

func (e *encoder) bytes(p []byte) {
	e.long(int64(len(p)))
	e.out = append(e.out, p...)
}

// takes reports whether a value of the given kind can be written as n, which is not a union.
func (n *node) takes(kind abi.Kind) bool {
	switch {
	case n.form == formAnything:
		return true
	case n.form == formNull:
		return kind == abi.KindNull
	case kind == n.kind:
		return true
	case n.form == formInt || n.form == formLong:
		// Milliseconds must not be mistaken for another unit.
		return kind.IsInt() || n.logical == "" && n.kind.IsInt() && logicalTypes[kind] != ""
	case n.kind.IsFloat() || n.kind == abi.KindDecimal:
		return kind.IsInt() || kind.IsFloat()
	default:
		return n.kind.IsObject() && kind.IsObject()
	}
}

func (e *encoder) value(n *node, s *abi.Schema, v abi.Value) error {
	if s == nil {
		s = noSchema
	}
	if n.form == formNullable || n.form == formUnion {
		return e.union(n, s, v)
	}
	if !n.takes(v.Kind()) {
		return n.mismatch(v)
	}
	switch n.form {
	case formNull:
	case formBoolean:
		e.out = append(e.out, v[1])
	case formInt, formLong:
		e.long(v.Int())
		if !fits(n.kind, v.Int()) {
			return fmt.Errorf("a number is too large for %v", n.kind)
		}
		return n.checkUnit(s)
	case formFloat, formDouble:
		if v.Kind() != n.kind {
			f := v.Float() + float64(v.Int()) // one of them is zero
			v = abi.Float(n.kind, f)
			if math.IsInf(v.Float(), 0) && !math.IsInf(f, 0) {
				return errors.New("a number is too large for float32")
			}
		}
		e.out = append(e.out, v[1:]...)
	case formString:
		e.bytes(v.Bytes())
	case formBytes, formFixed:
		return e.binary(n, v)
	case formEnum:
		i, ok := n.index[string(v.Bytes())]
		e.long(int64(i))
		if !ok {
			return fmt.Errorf("a string is not a symbol of the enum %s", n.name)
		}
	case formAnything:
		return e.anything(n, v)
	case formRecord:
		return e.record(n, s, v)
	default:
		return e.block(n, s, v)
	}
	return nil
}

func (n *node) mismatch(v abi.Value) error {
	if v.IsNull() {
		return errors.New("it is null or missing, but is not optional and has no default")
	}
	return fmt.Errorf("the Avro schema has %s, but the value is %v", n.label(), v.Kind())
}

func (e *encoder) binary(n *node, v abi.Value) (err error) {
	p := v.Bytes()
	if n.kind == abi.KindDecimal {
		p, err = unscaled(v, n.scale)
		if err != nil {
			return err
		}
		p = signExtend(p, min(n.size, MaxSchemaBytes))
	}
	if n.form == formBytes {
		e.bytes(p)
		return nil
	}
	e.out = append(e.out, p...)
	if len(p) != n.size {
		return fmt.Errorf("the fixed %s takes %d bytes, but the value has %d", n.name, n.size, len(p))
	}
	return nil
}

func (e *encoder) block(n *node, s *abi.Schema, v abi.Value) error {
	if count := v.Len(); count > 0 {
		e.long(int64(count))
	}
	for item := range v.Items() {
		if err := e.value(n.items, s.Values, item); err != nil {
			return err
		}
	}
	for key, value := range v.Entries() {
		var err error
		values := n.items
		switch {
		case n.form == formEntries:
			values = n.items.fields[1].node
			err = e.value(n.items.fields[0].node, s.Keys, key)
		case key.Kind() == abi.KindString:
			e.bytes(key.Bytes())
		default:
			err = fmt.Errorf("an Avro map's keys are strings, but one is %v", key.Kind())
		}
		if err == nil {
			err = e.value(values, s.Values, value)
		}
		if err != nil {
			return err
		}
	}
	e.long(0)
	return nil
}

// find returns the index of the field or member that key names. It tries the index guess first, which is usually right.
func (e *encoder) find(n *node, key abi.Value, guess int) (int, bool) {
	if guess < len(n.fields) && (e.schema.derived || string(n.fields[guess].key) == string(key)) {
		return guess, true
	}
	i, ok := n.index[string(key.Bytes())]
	if !ok && e.schema.options.ScrubNames {
		i, ok = n.index[e.schema.options.scrub(key.Text())]
	}
	return i, ok
}

func (e *encoder) record(n *node, s *abi.Schema, v abi.Value) error {
	first := len(e.slots)
	position := 0
	e.slots = append(e.slots, make([]abi.Data, len(n.fields))...)
	for key, value := range v.Entries() {
		d := abi.Data{Value: value, Schema: s.Values}
		if position < len(s.Fields) {
			d.Schema = s.Fields[position].Schema
			if value.IsNull() && !d.Schema.Default.IsNull() && (!d.Schema.Optional || !e.schema.options.KeepNulls) {
				d.Value = d.Schema.Default
			}
		}
		if i, ok := e.find(n, key, position); ok {
			e.slots[first+i] = d
		} else if !d.IsNull() {
			// A struct's field is named in the error, but a map's key is not, because it is record content.
			which := fmt.Sprintf("entry %d", position+1)
			if position < len(s.Fields) {
				which = "field " + s.Fields[position].Name
			}
			return fmt.Errorf("the Avro record %s has no place for %s; add it to the schema, or drop it with ReplaceField", n.name, which)
		}
		position++
	}
	for i := range n.fields {
		f := &n.fields[i]
		d := e.slots[first+i]
		if d.Value == nil || d.IsNull() && f.node.nullBranch() < 0 {
			d = abi.Data{Value: f.fallback}
		}
		if err := e.value(f.node, d.Schema, d.Value); err != nil {
			return inField(f.name, err)
		}
	}
	e.slots = e.slots[:first]
	return nil
}
