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
	edits    abi.Value

	fields  []field // by slot
	owners  []int   // by span: the slot whose field stands there now
	added   []int   // the slots of new fields, in the order in which they were added
	touched []int   // the slots to clear for the next record
	shape   []byte
}

// A field is the state of one slot.
type field struct {
	isThere, isOpen, isNarrowed bool
	span                        int       // whose place it has
	value                       abi.Value // nil while it has the value of that span
}

// NewEditor returns an editor for values that were opened with the table.
func NewEditor(t *Table) *Editor {
	return &Editor{table: t, fields: make([]field, len(t.nodes))}
}

// Load takes an original, and the edits that a guest has made to it. Nothing else may be called after an error.
func (e *Editor) Load(original Original, edits abi.Value) error {
	e.Forget()
	e.original = original
	e.edits = edits
	for i := range original.Spans {
		span := &original.Spans[i]
		slot := int(span.Slot)
		f := &e.fields[slot]
		f.isThere, f.isOpen, f.span = true, span.IsOpen, i
		e.owners = append(e.owners, slot)
		e.touched = append(e.touched, slot)
	}
	for rest := edits.Body(); len(rest) > 0; {
		op, slot, operand, after := abi.CutEdit(rest)
		if err := e.apply(op, int(slot), operand); err != nil {
			return fmt.Errorf("its edit of slot %d %w", slot, err)
		}
		rest = after
	}
	return nil
}

// Forget drops the references to the last record.
func (e *Editor) Forget() {
	for _, slot := range e.touched {
		e.fields[slot] = field{}
	}
	e.original, e.edits = Original{}, nil
	e.owners, e.added, e.touched = e.owners[:0], e.added[:0], e.touched[:0]
}

var (
	errNoSuchField = errors.New("is not of a named field in an open object")
	errNotOpen     = errors.New("narrows something that is not an open object")
	errBadMove     = errors.New("is not a move of a whole field to an empty slot of the same object")
)

func (e *Editor) apply(op abi.Op, slot int, operand abi.Value) error {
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
		return e.set(node, operand)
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

func (e *Editor) set(n *Node, v abi.Value) error {
	if v.Kind() >= abi.KindArray {
		if err := v.Check(e.table.maxDepth - n.depth); err != nil {
			return fmt.Errorf("is refused: %w", err)
		}
	}
	f := &e.fields[n.Number]
	e.closeObject(n)
	if !f.isThere {
		f.isThere, f.span = true, none
		e.added = append(e.added, n.Number)
		e.touched = append(e.touched, n.Number)
	}
	f.value = v
	return nil
}

func (e *Editor) remove(n *Node) {
	f := &e.fields[n.Number]
	if !f.isThere {
		return
	}
	e.closeObject(n)
	if f.span == none {
		e.added = slices.DeleteFunc(e.added, func(slot int) bool { return slot == n.Number })
	} else {
		e.owners[f.span] = none
	}
	*f = field{}
}

// closeObject empties the slots inside a field that is about to be replaced or removed.
func (e *Editor) closeObject(n *Node) {
	f := &e.fields[n.Number]
	if !f.isOpen {
		return
	}
	for _, child := range n.children {
		e.remove(child)
	}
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
		e.owners[f.span] = to.Number
	}
	e.fields[to.Number] = *f
	e.touched = append(e.touched, to.Number)
	*f = field{}
	return nil
}
