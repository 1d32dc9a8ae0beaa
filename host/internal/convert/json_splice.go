package convert

import (
	"bytes"
	"reflect"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/internal/slots"
	"github.com/ferrule-connect/ferrule/internal/jsonvalue"
)

// A jsonSplicer is the [slots.Syntax] of JSON. It writes a comma after each member, and takes the last one back.
type jsonSplicer struct {
	converter *jsonConverter
	layouts   slots.Layouts
	// exactSchema is the last schema that was found to be read back as it is.
	exactSchema *abi.Schema
	readBack    abi.Builder
	names       []writtenName // by slot

	// These are for the record in progress.
	schemas []*abi.Schema // by slot; nil when the value has no schema
	exact   bool
	failed  bool
}

// A writtenName is a field's name in quotes, with its colon.
type writtenName struct {
	of   *slots.Node
	text []byte
}

// Splice implements [Splicer].
func (c *jsonConverter) Splice(dst []byte, e *slots.Editor, from, to *abi.Schema, exact bool) (_ []byte, ok bool) {
	s := &c.splicer
	s.schemas, s.exact, s.failed = nil, exact, false
	if !c.envelopes {
		if to != nil {
			return nil, false
		}
		dst = e.Append(dst, s)
		return dst[:len(dst)-len(",")], !s.failed
	}

	s.schemas = s.layouts.Of(e, from, to)
	if s.schemas == nil {
		return nil, false
	}
	start := len(dst)
	dst, err := c.beginEnvelope(dst, to)
	if err != nil || exact && !s.isReadBack(to, dst[start:]) {
		return nil, false
	}
	return jsonvalue.Close(e.Append(dst, s), '}'), !s.failed
}

// isReadBack reports whether the start of an envelope is read as the schema that it was written for.
func (s *jsonSplicer) isReadBack(schema *abi.Schema, envelope []byte) bool {
	if schema == s.exactSchema {
		return true
	}
	read, _ := s.converter.cutSchema(envelope)
	if !reflect.DeepEqual(read, schema) {
		return false
	}
	s.exactSchema = schema
	return true
}

func (*jsonSplicer) Punctuation() slots.Punctuation {
	return slots.Punctuation{Head: len("{"), Separator: len(","), Tail: len("}")}
}

func (*jsonSplicer) Begin(dst []byte, _ int, _ []byte) []byte { return append(dst, '{') }

func (*jsonSplicer) Copy(dst, original []byte) []byte {
	// No member starts or ends with a comma, white space or a control character.
	for len(original) > 0 && (original[0] == ',' || original[0] <= ' ') {
		original = original[1:]
	}
	if len(original) == 0 {
		return dst
	}
	end := len(original)
	for original[end-1] == ',' || original[end-1] <= ' ' {
		end--
	}
	return append(append(dst, original[:end]...), ',')
}

func (s *jsonSplicer) Name(dst []byte, n *slots.Node) []byte {
	for len(s.names) <= n.Number {
		s.names = append(s.names, writtenName{})
	}
	name := &s.names[n.Number]
	if name.of != n {
		name.of, name.text = n, append(jsonvalue.AppendString(name.text[:0], []byte(n.Name)), ':')
	}
	return append(dst, name.text...)
}

func (s *jsonSplicer) Value(dst []byte, slot int, v abi.Value) []byte {
	var schema *abi.Schema
	if s.schemas != nil {
		schema = s.schemas[slot]
	}
	if v.Kind() == abi.KindString && (schema == nil || schema.Type == abi.KindString) {
		return append(jsonvalue.AppendString(dst, v.Bytes()), ',')
	}
	written, ok := s.write(dst, schema, v)
	if !ok {
		s.failed = true
		return dst
	}
	return append(written, ',')
}

func (s *jsonSplicer) write(dst []byte, schema *abi.Schema, v abi.Value) (_ []byte, ok bool) {
	if schema.Check(v) != nil {
		return nil, false
	}
	written, err := s.converter.options.writeValue(dst, schema, v)
	if err != nil || !s.exact {
		return written, err == nil
	}
	s.readBack = s.readBack[:0]
	err = s.converter.readPart(&s.readBack, schema, written[len(dst):])
	return written, err == nil && bytes.Equal(s.readBack, v)
}

func (*jsonSplicer) End(dst []byte, _ int) []byte { return append(jsonvalue.Close(dst, '}'), ',') }
