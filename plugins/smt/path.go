package main

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
)

var fieldSyntax = abi.Setting{
	Name: "field.syntax.version", Default: "V1", Choices: []string{"V1", "V2"},
	Doc: "With V2, a field's name is a path: dots separate its steps, and backticks enclose a name that has dots. With V1 it is one name.",
}

// A path names a field, perhaps a nested one. It leads through structs, and maps with no schema.
type path struct {
	text  string
	steps []string // at least one
}

func parsePath(text string, nested bool) (path, error) {
	if !nested {
		return path{text, []string{text}}, nil
	}
	p := path{text: text}
	for rest, more := text, true; more; {
		var step string
		if quoted, ok := strings.CutPrefix(rest, "`"); ok {
			step, rest, ok = cutQuoted(quoted + ".")
			if !ok {
				return path{text, []string{text}}, errors.New(strconv.Quote(text) + " has a backtick that is not closed before a dot or the end")
			}
			rest, more = strings.CutSuffix(rest, ".")
		} else {
			step, rest, more = strings.Cut(rest, ".")
		}
		p.steps = append(p.steps, step)
	}
	return p, nil
}

// cutQuoted cuts s at the first backtick and dot that no backslash escapes.
func cutQuoted(s string) (name, rest string, closed bool) {
	for {
		part, after, found := strings.Cut(s, "`.")
		part, escaped := strings.CutSuffix(part, `\`)
		name += part
		s = after
		if !found || !escaped {
			return name, s, found
		}
		name += "`."
	}
}

// get returns the field, or nil when it is missing, or one of its parents is missing or null.
func (p path) get(v abi.Value) (abi.Value, error) {
	for _, step := range p.steps {
		if !v.Kind().IsObject() && !v.IsNull() {
			return nil, p.blocked(v.Kind())
		}
		v = v.Field(step)
	}
	return v, nil
}

// put makes object a copy that holds v in the field, or lacks the field when v is nil.
// It adds parents that are missing, and does nothing under one that is null.
func (p path) put(object *abi.Value, v abi.Value) error {
	if len(p.steps) > 1 {
		parent := object.Field(p.steps[0])
		switch {
		case parent == nil && v != nil:
			b := guest.Scratch(0)
			b.Open(object.Kind())
			parent = abi.Value(b)
		case parent.IsNull():
			return nil
		case !parent.Kind().IsObject():
			return p.blocked(parent.Kind())
		}
		if err := (path{p.text, p.steps[1:]}).put(&parent, v); err != nil {
			return err
		}
		v = parent
	}
	guest.Put(object, p.steps[0], v)
	return nil
}

// change replaces the field with the result of to, unless the field is null.
// As in Connect, a map with no schema gains a null in place of a missing top-level field.
func (p path) change(d *abi.Data, to func(abi.Value) (abi.Value, error)) error {
	v, err := p.get(d.Value)
	switch {
	case err != nil:
		return err
	case v == nil && d.Schema == nil && len(p.steps) == 1:
		v = abi.Null()
	case v.IsNull():
		return nil
	default:
		v, err = to(v)
		if err != nil {
			return fieldError(p.text, err.Error())
		}
	}
	return p.put(&d.Value, v)
}

// schema returns the field's schema, or nil when s has no such field.
func (p path) schema(s *abi.Schema) (*abi.Schema, error) {
	for _, step := range p.steps {
		if s != nil && s.Type != abi.KindStruct {
			return nil, p.blocked(s.Kind())
		}
		s = s.Field(step)
	}
	return s, nil
}

// putSchema is like put, for a struct's schema, which it changes in place. Parent schemas are copied, and lose their defaults.
func (p path) putSchema(s, field *abi.Schema) error {
	name := p.steps[0]
	if len(p.steps) > 1 {
		parent := s.Field(name)
		switch {
		case parent == nil && field == nil:
			return nil
		case parent == nil:
			parent = &abi.Schema{Type: abi.KindStruct}
		case parent.Type != abi.KindStruct:
			return p.blocked(parent.Kind())
		}
		parent = parent.Clone()
		parent.Default = nil
		if err := (path{p.text, p.steps[1:]}).putSchema(parent, field); err != nil {
			return err
		}
		field = parent
	}
	switch i := slices.IndexFunc(s.Fields, func(f abi.Field) bool { return f.Name == name }); {
	case i >= 0 && field == nil:
		s.Fields = slices.Delete(s.Fields, i, i+1)
	case i >= 0:
		s.Fields[i].Schema = field
	case field != nil:
		s.Fields = append(s.Fields, abi.Field{Name: name, Schema: field})
	}
	return nil
}

func (p path) blocked(kind abi.Kind) error {
	return fieldError(p.text, "cannot be reached through "+kind.String()+"; a path leads through structs, and maps with no schema")
}

// hint returns advice to append to the error for a field that was not found.
func (p path) hint() string {
	if len(p.steps) == 1 && p.steps[0] == p.text && strings.Contains(p.text, ".") {
		return ", or for a nested field set field.syntax.version=V2"
	}
	return ""
}

func fieldError(name, problem string) error {
	return errors.New("field " + strconv.Quote(name) + " " + problem)
}
