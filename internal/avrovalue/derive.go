package avrovalue

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/jsonvalue"
)

// Derive returns the Avro schema for values of s, which is nil for values with no schema.
func Derive(s *abi.Schema, o Options) (*Schema, error) {
	text := anythingSchema
	if s != nil {
		d := deriver{options: o, names: newNames()}
		d.schema(s, "")
		if d.err != nil {
			return nil, d.err
		}
		text = string(jsonvalue.Append(nil, abi.Value(d.out)))
	}
	derived, err := Parse(text, nil, o)
	if err == nil {
		derived.derived = true
		_, err = derived.validate()
	}
	if err != nil {
		return nil, fmt.Errorf("its schema has no form in Avro: %w", err)
	}
	return derived, nil
}

// A deriver writes attributes in the order that Confluent's converter does, since a registry tells schemas apart by their text.
type deriver struct {
	options Options
	names   *names
	out     abi.Builder
	err     error
}

func (d *deriver) text(name, value string) {
	if value != "" {
		d.out.Field(name, abi.String(value))
	}
}

func (d *deriver) number(name string, n int) { d.out.Field(name, abi.Int(abi.KindInt64, int64(n))) }

// nullFirst reports whether a nullable type starts with null. A field's default is of the type that comes first.
func nullFirst(s *abi.Schema) bool {
	return s.Optional && (s.Default.IsNull() || s.Type == abi.KindStruct)
}

func isUnion(s *abi.Schema) bool { return s.Type == abi.KindStruct && s.Name == unionName }

func hasStringKeys(s *abi.Schema) bool { return s.Keys.Type == abi.KindString && !s.Keys.Optional }

func intParameter(s *abi.Schema, name string, fallback int) int {
	text, _ := s.Parameter(name)
	// The bound keeps a fixed's padding small.
	if n, err := strconv.ParseInt(text, 10, 24); err == nil {
		return int(n)
	}
	return fallback
}

func (d *deriver) schema(s *abi.Schema, space string) {
	if !s.Optional && !isUnion(s) {
		d.required(s, space, d.options.Enhanced)
		return
	}
	start := d.out.Open(abi.KindArray)
	if nullFirst(s) {
		d.out.String("null")
	}
	if isUnion(s) {
		d.members(s, space)
	} else {
		d.required(s, space, d.options.Enhanced)
	}
	if s.Optional && !nullFirst(s) {
		d.out.String("null")
	}
	d.out.Close(start)
}

// members keeps a union's enums as enums where they would otherwise become several strings.
func (d *deriver) members(s *abi.Schema, space string) {
	texts := 0
	for _, f := range s.Fields {
		if f.Schema.Type == abi.KindString {
			texts++
		}
	}
	seen := map[digest]int{}
	for _, f := range s.Fields {
		d.required(d.names.apart(f.Schema, seen), space, d.options.Enhanced || texts > 1)
	}
}

var plainForms = map[abi.Kind]form{
	abi.KindBoolean: formBoolean, abi.KindInt8: formInt, abi.KindInt16: formInt, abi.KindInt32: formInt, abi.KindInt64: formLong,
	abi.KindFloat32: formFloat, abi.KindFloat64: formDouble, abi.KindString: formString, abi.KindBytes: formBytes,
	abi.KindArray: formArray, abi.KindMap: formMap, abi.KindStruct: formRecord,
}

func (d *deriver) required(s *abi.Schema, space string, keepEnum bool) {
	if len(d.out) > MaxSchemaBytes {
		d.err = errTooLong
		return
	}
	f := plainForms[s.Type]
	name := s.Name
	if enum, ok := s.Parameter(enumParameter); ok && f == formString && keepEnum {
		f = formEnum
		name = enum
	} else if f == formBytes && intParameter(s, sizeParameter, -1) >= 0 {
		f = formFixed
	} else if f == formMap && !hasStringKeys(s) {
		f = formEntries
	}
	start, isNew := 0, true
	if f == formRecord || f == formEnum || f == formFixed {
		start, space, isNew = d.define(f, cmp.Or(name, defaultName), s, space)
	} else {
		start = d.out.Open(abi.KindMap)
		d.text("type", f.String())
	}
	if !isNew {
		return
	}
	bare := len(d.out)
	d.body(f, s, space)
	d.properties(s, f)
	d.out.Close(start)
	if len(d.out) == bare {
		d.out = d.out[:start]
		d.out.String(f.String())
	}
}

// define opens a named type's definition and returns its namespace, or else writes a reference to an existing definition.
func (d *deriver) define(f form, name string, s *abi.Schema, enclosing string) (start int, space string, isNew bool) {
	parts := strings.Split(name, ".")
	for i, part := range parts {
		parts[i] = d.checked(part)
	}
	full, isNew := d.names.claim(strings.Join(parts, "."), s)
	space, short := splitName(full)
	if !isNew {
		if space == enclosing {
			full = short
		}
		d.out.String(full)
		return 0, space, false
	}
	start = d.out.Open(abi.KindMap)
	d.text("type", f.String())
	d.text("name", short)
	if space != enclosing {
		d.out.Field("namespace", abi.String(space))
	}
	return start, space, true
}

func (d *deriver) body(f form, s *abi.Schema, space string) {
	switch f {
	case formArray, formMap:
		d.out.String(map[form]string{formArray: "items", formMap: "values"}[f])
		d.schema(s.Values, space)
	case formEntries:
		d.out.String("items")
		entry := &abi.Schema{Type: abi.KindStruct, Fields: []abi.Field{{Name: "key", Schema: s.Keys}, {Name: "value", Schema: s.Values}}}
		if start, space, isNew := d.define(formRecord, cmp.Or(s.Name, mapEntryName), entry, space); isNew {
			renamed := s.Name != "" || d.names.uses[mapEntryName] > 1
			d.fields(entry, space)
			if renamed {
				d.text("connect.internal.type", "MapEntry")
			}
			d.out.Close(start)
		}
	case formRecord:
		doc, _ := s.Parameter(recordDocParameter)
		d.text("doc", doc)
		d.fields(s, space)
	case formEnum:
		d.enum(s)
	case formFixed:
		d.number("size", intParameter(s, sizeParameter, 0))
	default:
	}
}

func (d *deriver) fields(s *abi.Schema, space string) {
	docs := map[string]string{}
	for _, p := range s.Parameters {
		docs[p.Name] = p.Value
	}
	d.out.String("fields")
	list := d.out.Open(abi.KindArray)
	for _, f := range s.Fields {
		start := d.out.Open(abi.KindMap)
		d.text("name", d.checked(f.Name))
		d.out.String("type")
		d.schema(f.Schema, space)
		d.text("doc", docs[fieldDocParameter+f.Name])
		if nullFirst(f.Schema) {
			d.out.Field("default", abi.Null())
		} else if !f.Schema.Default.IsNull() {
			d.out.Field("default", d.defaultJSON(f.Schema, f.Schema.Default))
		}
		d.out.Close(start)
	}
	d.out.Close(list)
}
