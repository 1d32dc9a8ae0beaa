package main

import (
	"slices"

	"github.com/ferrule-connect/ferrule/abi"
)

// entersSchema is like enters, but a map that has a schema is not entered, because its values share one schema.
func (s step) entersSchema(of *abi.Schema) bool { return s.enters(of.Type) && of.Type != abi.KindMap }

// schema returns the field's schema, or nil when s has no such field.
func (p path) schema(s *abi.Schema) (*abi.Schema, error) {
	for i := 0; i < len(p.steps) && s != nil; i++ {
		if !p.steps[i].entersSchema(s) {
			return nil, p.blocked(i, s.Kind())
		}
		s = p.steps[i].inSchema(s)
	}
	return s, nil
}

// putSchema is like put, for a struct's schema, which it changes in place. Parent schemas are copied, and lose their defaults.
func (p path) putSchema(s, field *abi.Schema) error { return p.putSchemaFrom(0, s, field) }

func (p path) putSchemaFrom(i int, s, field *abi.Schema) error {
	here, rest := p.steps[i], p.steps[i+1:]
	if len(rest) > 0 {
		parent := here.inSchema(s)
		switch {
		case parent == nil && (field == nil || hasSubscript(rest)):
			return nil
		case parent == nil:
			parent = &abi.Schema{Type: abi.KindStruct}
		case !rest[0].entersSchema(parent):
			return p.blocked(i+1, parent.Kind())
		}
		parent = parent.Clone()
		parent.Default = nil
		if err := p.putSchemaFrom(i+1, parent, field); err != nil {
			return err
		}
		field = parent
	}
	if here.isSubscript {
		if here.index != every {
			return p.sharedSchema()
		}
		s.Values = field
		return nil
	}
	switch at := slices.IndexFunc(s.Fields, func(f abi.Field) bool { return f.Name == here.name }); {
	case at >= 0 && field == nil:
		s.Fields = slices.Delete(s.Fields, at, at+1)
	case at >= 0:
		s.Fields[at].Schema = field
	case field != nil:
		s.Fields = append(s.Fields, abi.Field{Name: here.name, Schema: field})
	}
	return nil
}

// sharedSchema is the error for a path that would change the schema of one element.
func (p path) sharedSchema() error {
	return fieldError(p.text, "is in one element of an array, whose elements share one schema; write [*] to change them all")
}
