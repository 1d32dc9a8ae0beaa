package slots

import (
	"bytes"
	"reflect"

	"github.com/ferrule-connect/ferrule/abi"
)

// maxLayouts bounds the layouts that are remembered.
const maxLayouts = 256

// Layouts tells whether edits turn a struct of one schema into a struct of another. The answer depends only
// on the schemas and on which slots are edited, so it is worked out once for each case, and not for each record.
type Layouts struct {
	known map[layoutKey]*layout
	last  *layout
}

type layoutKey struct {
	table    *Table
	from, to *abi.Schema
	shape    string
}

type layout struct {
	table    *Table
	from, to *abi.Schema
	shape    []byte
	schemas  []*abi.Schema // by slot; nil if the result does not fit
}

// Of returns the new schemas of the open objects and of the values that e has set, by slot. It returns nil unless
// the result has the fields of to, in their order, and each field that is copied has kept its schema.
// The original must have had the fields of from, in their order.
func (l *Layouts) Of(e *Editor, from, to *abi.Schema) []*abi.Schema {
	shape := e.appendShape()
	if last := l.last; last != nil && last.table == e.table && last.from == from && last.to == to && bytes.Equal(last.shape, shape) {
		return last.schemas
	}
	key := layoutKey{e.table, from, to, string(shape)}
	if l.known[key] == nil {
		if l.known == nil || len(l.known) == maxLayouts {
			l.known = map[layoutKey]*layout{}
		}
		schemas := make([]*abi.Schema, len(e.fields))
		if !e.fits(0, from, to, schemas) {
			schemas = nil
		}
		l.known[key] = &layout{e.table, from, to, bytes.Clone(shape), schemas}
	}
	l.last = l.known[key]
	return l.last.schemas
}

// appendShape describes the original's spans and the edits, without any value. The result is valid until the next call.
func (e *Editor) appendShape() []byte {
	shape := e.shape[:0]
	for _, span := range e.original.Spans {
		var isOpen byte
		if span.IsOpen {
			isOpen = 1
		}
		shape = append(shape, 0, byte(span.Slot), isOpen)
	}
	for rest := e.edits; len(rest) > 0; {
		op, slot, operand, after := abi.CutEdit(rest)
		shape = append(shape, byte(op), slot)
		if op == abi.OpMove {
			shape = append(shape, operand...)
		}
		rest = after
	}
	e.shape = shape
	return shape
}

// fits holds the open object in a slot against its new schema, and fills in schemas.
func (e *Editor) fits(object int, from, to *abi.Schema, schemas []*abi.Schema) bool {
	if to == nil || to.Type != abi.KindStruct {
		return false
	}
	schemas[object] = to
	wanted := to.Fields
	// next takes the next field of the result. was is its old schema, and slot is none if no stage has named it.
	next := func(name string, was *abi.Schema, slot int) bool {
		if len(wanted) == 0 || wanted[0].Name != name {
			return false
		}
		is := wanted[0].Schema
		wanted = wanted[1:]
		switch {
		case slot != none && e.fields[slot].isSet():
			schemas[slot] = is
			return true
		case slot != none && e.fields[slot].isOpen:
			return e.fits(slot, was, is, schemas)
		default:
			return reflect.DeepEqual(was, is)
		}
	}

	node := e.table.nodes[object]
	fits := true
	for _, f := range from.Fields {
		child := node.children[f.Name]
		if child == nil {
			fits = fits && (e.fields[object].isNarrowed || next(f.Name, f.Schema, none))
		} else if slot := e.ownerOfPlace(child.Number); slot != none {
			fits = fits && next(e.table.nodes[slot].Name, f.Schema, slot)
		}
	}
	for _, slot := range e.added {
		if added := e.table.nodes[slot]; added.parent == node {
			fits = fits && next(added.Name, nil, slot)
		}
	}
	return fits && len(wanted) == 0
}

// ownerOfPlace returns the slot whose field stands where that of the given slot stood in the original.
func (e *Editor) ownerOfPlace(slot int) int {
	for i, span := range e.original.Spans {
		if int(span.Slot) == slot {
			return int(e.owners[i])
		}
	}
	return none
}
