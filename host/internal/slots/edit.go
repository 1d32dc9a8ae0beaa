package slots

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ferrule-connect/ferrule/abi"
)

// none is the span of a field that a stage has added, and the owner of a span whose field it has removed.
const none = -1

// An Editor applies one record's edits at a time. It is not safe for concurrent use.
type Editor struct {
	table    *Table
	original Original
	edits    abi.Value // their body

	fields []field // by slot
	added  []int   // the slots of new fields, in the order in which they were added
	shape  []byte
	// owners holds, for each span, the slot whose field stands there now.
	owners [abi.MaxSlots + 1]int16
}

// A field is the state of one slot.
type field struct {
	isThere, isOpen, isNarrowed bool
	span                        int16 // whose place it has
	// These say where its value is among the edits. They are 0 while it has the value of that span.
	valueAt, valueEnd int
}

func (f *field) isSet() bool { return f.valueEnd != 0 }

// NewEditor returns an editor for values that were opened with the table.
func NewEditor(t *Table) *Editor {
	return &Editor{table: t, fields: make([]field, len(t.nodes))}
}

// Load takes an original, and the edits that a guest has made to it. Nothing else may be called after an error.
func (e *Editor) Load(original *Original, edits abi.Value) error {
	clear(e.fields)
	e.added = e.added[:0]
	e.original = *original
	e.edits = edits.Body()
	for i := range original.Spans {
		span := &original.Spans[i]
		f := &e.fields[span.Slot]
		f.isThere, f.isOpen, f.span = true, span.IsOpen, int16(i)
		e.owners[i] = int16(span.Slot)
	}
	for rest := e.edits; len(rest) > 0; {
		op, slot, operand, after := abi.CutEdit(rest)
		rest = after
		if err := e.apply(op, int(slot), operand, len(e.edits)-len(rest)); err != nil {
			return fmt.Errorf("its edit of slot %d %w", slot, err)
		}
	}
	return nil
}

// Forget drops the references to the last record.
func (e *Editor) Forget() { e.original, e.edits = Original{}, nil }

var (
	errNoSuchField = errors.New("is not of a named field in an open object")
	errNotOpen     = errors.New("narrows something that is not an open object")
	errBadMove     = errors.New("is not a move of a whole field to an empty slot of the same object")
)

// apply makes the edit that ends at that offset.
func (e *Editor) apply(op abi.Op, slot int, operand abi.Value, end int) error {
	if op == abi.OpNarrow {
		if slot >= len(e.fields) || !e.fields[slot].isOpen {
			return errNotOpen
		}
		e.fields[slot].isNarrowed = true
		return nil
	}
	node := e.reachable(slot)
	switch {
	case node == nil:
		return errNoSuchField
	case op == abi.OpSet:
		return e.set(node, operand, end)
	case op == abi.OpMove:
		return e.move(node, e.reachable(int(operand[0])))
	default:
		e.remove(node)
		return nil
	}
}

// reachable returns a slot's node, or nil unless its parent is open.
func (e *Editor) reachable(slot int) *Node {
	if slot == 0 || slot >= len(e.fields) {
		return nil
	}
	node := e.table.nodes[slot]
	if node == nil || !e.fields[node.parent.Number].isOpen {
		return nil
	}
	return node
}

func (e *Editor) set(n *Node, v abi.Value, end int) error {
	if v.Kind() >= abi.KindArray {
		if err := v.Check(e.table.maxDepth - n.depth); err != nil {
			return fmt.Errorf("is refused: %w", err)
		}
	}
	f := &e.fields[n.Number]
	if f.isOpen {
		e.closeObject(n)
	}
	if !f.isThere {
		f.isThere, f.span = true, none
		e.added = append(e.added, n.Number)
	}
	f.valueAt, f.valueEnd = end-len(v), end
	return nil
}

func (e *Editor) remove(n *Node) {
	f := &e.fields[n.Number]
	if !f.isThere {
		return
	}
	if f.isOpen {
		e.closeObject(n)
	}
	if f.span == none {
		e.added = slices.DeleteFunc(e.added, func(slot int) bool { return slot == n.Number })
	} else {
		e.owners[f.span] = none
	}
	*f = field{}
}

// closeObject empties the slots inside an open field that is about to be replaced or removed.
func (e *Editor) closeObject(n *Node) {
	for _, child := range n.children {
		e.remove(child)
	}
	f := &e.fields[n.Number]
	f.isOpen, f.isNarrowed = false, false
}

func (e *Editor) move(from, to *Node) error {
	f := &e.fields[from.Number]
	if to == nil || to.parent != from.parent || !f.isThere || f.isOpen || e.fields[to.Number].isThere {
		return errBadMove
	}
	if f.span == none {
		e.added[slices.Index(e.added, from.Number)] = to.Number
	} else {
		e.owners[f.span] = int16(to.Number)
	}
	e.fields[to.Number] = *f
	*f = field{}
	return nil
}
