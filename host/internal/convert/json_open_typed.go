package convert

import (
	"bytes"
	"slices"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/internal/slots"
	"github.com/ferrule-connect/ferrule/internal/jsonvalue"
)

// This file has the part of a jsonOpener that follows a schema. Text may be copied only if reading it and writing it again
// would give the same data. So a struct must have all of its fields and no others, in their order, and no null may have a default.

// openStruct opens a struct. Its name starts at key.
func (o *jsonOpener) openStruct(node *slots.Node, s *abi.Schema, key, at, depth int) int {
	mark := o.out.BeginObject(node, key, at, abi.KindStruct)
	end := o.scanStruct(node, s, at, depth)
	o.out.EndObject(mark, end)
	return end
}

// scanStruct scans a struct's fields. node is nil unless the struct is being opened.
func (o *jsonOpener) scanStruct(node *slots.Node, s *abi.Schema, at, depth int) int {
	text := o.text
	if depth <= 0 || len(s.Fields) == 0 {
		return jsonvalue.Unusual
	}
	separator := byte('{')
	for i := range s.Fields {
		f := &s.Fields[i]
		if !o.holds(at, separator) {
			return jsonvalue.Unusual
		}
		separator = ','
		key, quote := jsonvalue.Next(text, at+1)
		if quote != '"' {
			return jsonvalue.Unusual
		}
		keyEnd := jsonvalue.PlainString(text, key)
		colon, c := jsonvalue.Next(text, keyEnd)
		if c != ':' || string(text[key+1:keyEnd-1]) != f.Name {
			return jsonvalue.Unusual
		}
		at, c = jsonvalue.Next(text, colon+1)

		var child *slots.Node
		if node != nil {
			child = node.Child(text[key+1 : keyEnd-1])
		}
		switch {
		case child == nil:
			at = o.scanTyped(f.Schema, at, depth-1)
		case child.MayOpen() && c == '{' && f.Schema.Type == abi.KindStruct:
			at = o.openStruct(child, f.Schema, key, at, depth-1)
		default:
			at = o.convert(child, f.Schema, key, at, o.scanTyped(f.Schema, at, depth-1))
		}
		at, _ = jsonvalue.Next(text, at)
	}
	if !o.holds(at, '}') {
		return jsonvalue.Unusual
	}
	return at + 1
}

// scanTyped scans a value of the given schema.
func (o *jsonOpener) scanTyped(s *abi.Schema, at, depth int) int {
	if at >= len(o.text) {
		return jsonvalue.Unusual
	}
	first, kind := o.text[at], s.Kind()
	switch {
	case first == '"' && kind == abi.KindString:
		return o.scanner.String(at)
	case first == '{' && kind == abi.KindStruct:
		return o.scanStruct(nil, s, at, depth)
	case first == '[' && kind == abi.KindArray:
		return o.scanArray(s.Values, at, depth)
	}
	end := o.scanner.Value(at, depth)
	if end == jsonvalue.Unusual || fitsPlainly(s, kind, o.text[at:end]) || o.isWrittenBack(s, o.text[at:end]) {
		return end
	}
	return jsonvalue.Unusual
}

func (o *jsonOpener) scanArray(items *abi.Schema, at, depth int) int {
	if depth <= 0 {
		return jsonvalue.Unusual
	}
	at, c := jsonvalue.Next(o.text, at+1)
	if c == ']' {
		return at + 1
	}
	for {
		at, c = jsonvalue.Next(o.text, o.scanTyped(items, at, depth-1))
		if c == ']' {
			return at + 1
		}
		if c != ',' {
			return jsonvalue.Unusual
		}
		at, _ = jsonvalue.Next(o.text, at+1)
	}
}

// safeLengths holds, for each kind of number, how long a literal may be that always fits it exactly.
var safeLengths = [abi.KindStruct + 1]int{
	abi.KindInt8: 2, abi.KindInt16: 4, abi.KindInt32: 9, abi.KindInt64: 18, abi.KindDate: 9, abi.KindTimestamp: 18, abi.KindFloat64: 15,
}

// fitsPlainly reports whether a value that has been scanned is one of the common ones that need no closer look.
func fitsPlainly(s *abi.Schema, kind abi.Kind, literal []byte) bool {
	switch literal[0] {
	case 'n':
		return s.Optional && s.Default.IsNull()
	case 't', 'f':
		return kind == abi.KindBoolean
	case '"', '{', '[':
		return false
	}
	isUnsafe := func(c byte) bool { return c > '9' || c == '.' && kind != abi.KindFloat64 }
	return len(literal) <= safeLengths[kind] && !slices.ContainsFunc(literal, isUnsafe)
}

// isWrittenBack reports whether reading the value and writing it again gives the same text.
func (o *jsonOpener) isWrittenBack(s *abi.Schema, literal []byte) bool {
	o.value = o.value[:0]
	err := o.converter.readPart(&o.value, s, literal)
	if err != nil || abi.Value(o.value).IsNull() {
		return false
	}
	written, err := o.converter.options.writeValue(o.written[:0], s, abi.Value(o.value))
	o.written = written
	return err == nil && bytes.Equal(written, literal)
}
