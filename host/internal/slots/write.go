package slots

import "github.com/ferrule-connect/ferrule/abi"

// A Syntax is how one format writes the fields of an object. Each method appends to dst.
type Syntax interface {
	Punctuation() Punctuation
	// Begin starts the object in that slot. head is what it starts with in the original.
	Begin(dst []byte, slot int, head []byte) []byte
	// Copy adds a run of fields from the original, which may be empty, or the value of a field whose name is written.
	Copy(dst, original []byte) []byte
	// Name starts a field.
	Name(dst []byte, n *Node) []byte
	// Value ends a field with the value that a stage has put into that slot.
	Value(dst []byte, slot int, v abi.Value) []byte
	// End ends the object that starts at dst[start], and with it the field that holds the object.
	End(dst []byte, start int) []byte
}

// Punctuation is how many bytes an object has before its first field, between two fields, and after its last.
type Punctuation struct{ Head, Separator, Tail int }

// Append appends the edited value, in the syntax of the original.
func (e *Editor) Append(dst []byte, syntax Syntax) []byte { return e.appendObject(dst, syntax, 0) }

// appendObject appends the open object of the span at that index.
func (e *Editor) appendObject(dst []byte, syntax Syntax, index int) []byte {
	bytes, spans := e.original.Bytes, e.original.Spans
	object := &spans[index]
	keepsOthers := !e.fields[object.Slot].isNarrowed
	punctuation := syntax.Punctuation()
	start := len(dst)
	done := object.Value + punctuation.Head // Everything before this offset is dealt with.
	dst = syntax.Begin(dst, int(object.Slot), bytes[object.Value:done])

	for i := index + 1; i < len(spans) && spans[i].Key < object.End; i++ {
		span := &spans[i]
		if span.Key < done {
			continue // It is inside a field that is dealt with.
		}
		slot := int(e.owners[i])
		if keepsOthers && slot == int(span.Slot) && !span.IsOpen && !e.fields[slot].isSet() {
			continue // It is copied along with its neighbours.
		}
		if keepsOthers && span.Key > done+punctuation.Separator {
			dst = syntax.Copy(dst, bytes[done:span.Key])
		}
		done = span.End
		if slot != none {
			dst = e.appendField(dst, syntax, slot)
		}
	}
	if end := object.End - punctuation.Tail; keepsOthers && end > done {
		dst = syntax.Copy(dst, bytes[done:end])
	}
	for _, slot := range e.added {
		if e.table.nodes[slot].parent.Number == int(object.Slot) {
			dst = e.appendField(dst, syntax, slot)
		}
	}
	return syntax.End(dst, start)
}

func (e *Editor) appendField(dst []byte, syntax Syntax, slot int) []byte {
	dst = syntax.Name(dst, e.table.nodes[slot])
	f := &e.fields[slot]
	switch {
	case f.isSet():
		return syntax.Value(dst, slot, e.edits[f.valueAt:f.valueEnd])
	case f.isOpen:
		return e.appendObject(dst, syntax, int(f.span))
	default:
		span := &e.original.Spans[f.span]
		return syntax.Copy(dst, e.original.Bytes[span.Value:span.End])
	}
}

// Values is the [Syntax] of the ABI's own values.
type Values struct{}

// Punctuation implements [Syntax].
func (Values) Punctuation() Punctuation { return Punctuation{Head: headSize} }

// Begin implements [Syntax].
func (Values) Begin(dst []byte, _ int, head []byte) []byte { return append(dst, head...) }

// Copy implements [Syntax].
func (Values) Copy(dst, original []byte) []byte { return append(dst, original...) }

// Name implements [Syntax].
func (Values) Name(dst []byte, n *Node) []byte {
	b := abi.Builder(dst)
	b.String(n.Name)
	return b
}

// Value implements [Syntax].
func (Values) Value(dst []byte, _ int, v abi.Value) []byte { return append(dst, v...) }

// End implements [Syntax].
func (Values) End(dst []byte, start int) []byte {
	b := abi.Builder(dst)
	b.Close(start)
	return b
}
