package slots

import "github.com/ferrule-connect/ferrule/abi"

// A Syntax is how one format writes the fields of an object. Each method appends to dst.
type Syntax interface {
	// Brackets returns how many bytes an object has before its first field, and after its last.
	Brackets() (head, tail int)
	// Copy adds a run of fields from the original, which may be empty, or the value of a field whose name is written.
	Copy(dst, original []byte) []byte
	// Name starts a field.
	Name(dst []byte, n *Node) []byte
	// Value ends a field with the value that a stage has put into that slot.
	Value(dst []byte, slot int, v abi.Value) []byte
	// End ends the object that starts at dst[start], and with it the field that holds the object.
	End(dst []byte, start int) []byte
}

// Append appends the edited value, in the syntax of the original.
func (e *Editor) Append(dst []byte, syntax Syntax) []byte { return e.appendObject(dst, syntax, 0) }

// appendObject appends the open object of the span at that index.
func (e *Editor) appendObject(dst []byte, syntax Syntax, index int) []byte {
	bytes, spans := e.original.Bytes, e.original.Spans
	object := &spans[index]
	keepsOthers := !e.fields[object.Slot].isNarrowed
	head, tail := syntax.Brackets()
	start := len(dst)
	done := object.Value + head // Everything before this offset is dealt with.
	dst = append(dst, bytes[object.Value:done]...)

	for i := index + 1; i < len(spans) && spans[i].Key < object.End; i++ {
		span := &spans[i]
		if span.Key < done {
			continue // It is inside a field that is dealt with.
		}
		slot := int(e.owners[i])
		if keepsOthers && slot == int(span.Slot) && !span.IsOpen && !e.fields[slot].isSet() {
			continue // It is copied along with its neighbours.
		}
		if keepsOthers && span.Key > done+1 { // No field is as short as one byte.
			dst = syntax.Copy(dst, bytes[done:span.Key])
		}
		done = span.End
		if slot != none {
			dst = e.appendField(dst, syntax, slot)
		}
	}
	if keepsOthers && object.End-tail > done {
		dst = syntax.Copy(dst, bytes[done:object.End-tail])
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

// Brackets implements [Syntax].
func (Values) Brackets() (head, tail int) { return headSize, 0 }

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
