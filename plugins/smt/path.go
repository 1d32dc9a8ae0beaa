package main

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
)

// enters reports whether the step can be taken from a value of this kind.
func (s step) enters(kind abi.Kind) bool {
	if s.isSubscript {
		return kind == abi.KindArray
	}
	return kind.IsObject()
}

// in returns the field or element that the step leads to, or nil. The step must not be [*].
func (s step) in(v abi.Value) abi.Value {
	if v.Kind().IsOpen() {
		return s.slot.Value()
	}
	if !s.isSubscript {
		return v.Field(s.name)
	}
	index := 0
	for element := range v.Items() {
		if index == s.index {
			return element
		}
		index++
	}
	return nil
}

// put gives object's field the value v, or removes it if v is nil. An object that is not open is replaced with a copy.
func (s *step) put(object *abi.Value, v abi.Value) {
	switch {
	case !object.Kind().IsOpen():
		guest.Put(object, s.name, v)
	case !v.Kind().IsOpen(): // An open field has been changed through its own slots.
		s.slot.Put(v)
	}
}

// inSchema returns the schema of what the step leads to, or nil.
func (s step) inSchema(of *abi.Schema) *abi.Schema {
	if s.isSubscript {
		return of.Values
	}
	return of.Field(s.name)
}

// get returns the field, or nil when it is missing, or one of its parents is missing or null. The path must not have [*].
func (p path) get(v abi.Value) (abi.Value, error) {
	for i, s := range p.steps {
		if v.IsNull() {
			return nil, nil
		}
		if !s.enters(v.Kind()) {
			return nil, p.blocked(i, v.Kind())
		}
		parent := v
		v = s.in(parent)
		if v == nil {
			return nil, p.checkBrackets(i, parent)
		}
	}
	return v, nil
}

// checkBrackets is called when object lacks the field of step i. It returns an error if
// the subscripts after that step are really part of a field's name, as in a field called "tags[0]".
func (p path) checkBrackets(i int, object abi.Value) error {
	for end := i + 1; end < len(p.steps) && p.steps[end].isSubscript; end++ {
		lookalike := p.lookalike(i, end)
		if object.Kind().IsOpen() {
			lookalike = p.lookalikes[end-i-1]
		}
		if lookalike.in(object) != nil {
			meant := slices.Concat(p.steps[:i], []step{lookalike}, p.steps[end+1:])
			return fieldError(p.text, "has brackets that are part of a field's name; write "+spell(meant))
		}
	}
	return nil
}

// lookalike returns the step to a field whose name is that of step i, with the subscripts up to step last.
func (p path) lookalike(i, last int) step {
	return step{name: p.steps[i].name + spell(p.steps[i+1:last+1])}
}

// An update replaces each value that a path leads to.
type update struct {
	path path
	// addsParents adds the objects that are missing on the way, unless an array would have to be added too.
	addsParents bool
	// skipsBlocked takes a step that cannot be taken, such as into a string, for a missing field.
	skipsBlocked bool
	// to is given nil for a field that is missing, and returns nil to remove the value, or to leave it missing.
	to func(abi.Value) (abi.Value, error)
}

// from returns a copy of v, which step i starts from, with the update made. Nothing happens under a null.
func (u *update) from(i int, v abi.Value) (abi.Value, error) {
	steps := u.path.steps
	switch {
	case i == len(steps):
		return u.to(v)
	case v.IsNull() || u.skipsBlocked && !steps[i].enters(v.Kind()):
		return v, nil
	case !steps[i].enters(v.Kind()):
		return nil, u.path.blocked(i, v.Kind())
	case steps[i].isSubscript:
		return u.elements(i, v)
	}
	field := steps[i].in(v)
	if field == nil {
		if err := u.path.checkBrackets(i, v); err != nil {
			return nil, err
		}
		if rest := steps[i+1:]; u.addsParents && len(rest) > 0 && !hasSubscript(rest) {
			b := guest.Scratch(0)
			b.Open(v.Kind().Whole())
			field = abi.Value(b)
		}
	}
	field, err := u.from(i+1, field)
	if err != nil {
		return nil, err
	}
	steps[i].put(&v, field)
	return v, nil
}

func (u *update) elements(i int, array abi.Value) (_ abi.Value, err error) {
	b := guest.Scratch(len(array))
	start := b.Open(abi.KindArray)
	index := 0
	for element := range array.Items() {
		if u.path.steps[i].selects(index) {
			element, err = u.from(i+1, element)
			if err != nil {
				return nil, err
			}
		}
		b = append(b, element...)
		index++
	}
	b.Close(start)
	return abi.Value(b), nil
}

// put makes object a copy that holds v in the field, or lacks the field when v is nil.
// It adds parents that are missing, and does nothing under one that is null.
func (p *path) put(object *abi.Value, v abi.Value) (err error) {
	if len(p.steps) == 1 {
		p.steps[0].put(object, v)
		return nil
	}
	u := update{path: *p, addsParents: v != nil, to: func(abi.Value) (abi.Value, error) { return v, nil }}
	*object, err = u.from(0, *object)
	return err
}

// change replaces the field with the result of to, unless the field is null.
// As in Connect, a map with no schema gains a null in place of a missing top-level field.
func (p *path) change(d *abi.Data, to func(abi.Value) (abi.Value, error)) (err error) {
	gainsNull := d.Schema == nil && len(p.steps) == 1
	u := update{path: *p, to: func(v abi.Value) (abi.Value, error) {
		if v == nil && gainsNull {
			return null, nil
		}
		if v.IsNull() {
			return v, nil
		}
		v, err := to(v)
		if err != nil {
			return nil, fieldError(p.text, err.Error())
		}
		return v, nil
	}}
	d.Value, err = u.from(0, d.Value)
	return err
}

var null = abi.Null()

// blocked is the error for step i, which cannot be taken from a value of this kind.
func (p path) blocked(i int, kind abi.Kind) error {
	problem := "cannot be reached through " + kind.String() + "; "
	switch {
	case p.steps[i].isSubscript:
		problem += spell(p.steps[:i]) + " is not an array, so leave out its subscript"
	case kind == abi.KindArray:
		problem += "for its elements write " + spell(slices.Concat(p.steps[:i], []step{{isSubscript: true, index: every}}, p.steps[i:])) + ", or [N] for one"
	default:
		problem += "a path leads through structs, arrays, and maps with no schema"
	}
	return fieldError(p.text, problem)
}

// hint returns advice to append to the error for a field that was not found.
func (p path) hint() string {
	if len(p.steps) == 1 && p.steps[0].name == p.text && strings.ContainsAny(p.text, ".[") {
		return ", or for a nested field set field.syntax.version=V2"
	}
	return ""
}

func fieldError(name, problem string) error {
	return errors.New("field " + strconv.Quote(name) + " " + problem)
}
