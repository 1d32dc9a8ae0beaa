package slots

import (
	"encoding/binary"

	"github.com/ferrule-connect/ferrule/abi"
)

// headSize is the kind and the length before the fields of an object that is a value.
const headSize = 5

// A Span says where a named field stands in the original. Its name starts at Key, and its value at Value.
type Span struct {
	Key, Value, End int
	Slot            int32
	IsOpen          bool
}

// An Original is a value or its bytes, with the places of its named fields.
type Original struct {
	Bytes []byte
	// Spans are in the order of the bytes. The first is that of the whole value.
	Spans []Span
}

// An Opener builds open values, one after another.
type Opener struct {
	// Out is where they are built. A caller adds a field's value to it between Begin and End.
	Out   abi.Builder
	spans []Span
	start int // of the record's value in Out
}

// A Mark is how far an opener had got at some point.
type Mark struct{ out, spans int }

// Mark returns how far the opener has got.
func (o *Opener) Mark() Mark { return Mark{len(o.Out), len(o.spans)} }

// Undo drops what was added after the mark.
func (o *Opener) Undo(m Mark) {
	o.Out = o.Out[:m.out]
	o.spans = o.spans[:m.spans]
}

// Since returns the open value that was built after the mark, and where its fields stand in bytes.
func (o *Opener) Since(m Mark, bytes []byte) (abi.Value, Original) {
	return abi.Value(o.Out[m.out:]), Original{bytes, o.spans[m.spans:]}
}

// Begin starts a field that is sent whole. key and value are where those start in the original.
func (o *Opener) Begin(n *Node, key, value int) Mark {
	m := o.Mark()
	o.spans = append(o.spans, Span{})
	span := &o.spans[m.spans]
	span.Key, span.Value, span.Slot = key, value, int32(n.Number)
	return m
}

// End ends what Begin has started. end is where the field ends in the original.
func (o *Opener) End(m Mark, end int) {
	span := &o.spans[m.spans]
	span.End = end
	entry := o.Out[o.start+headSize+int(span.Slot)*abi.SlotEntrySize:]
	binary.LittleEndian.PutUint64(entry, uint64(m.out-o.start)|uint64(len(o.Out)-o.start)<<32)
}

// AddUnread adds a field whose value no stage uses. It stands in its slot as an open map with nothing in it.
func (o *Opener) AddUnread(n *Node, key, value, end int) {
	m := o.Begin(n, key, value)
	o.Out.Open(abi.KindOpenMap)
	o.End(m, end)
}

// BeginObject is like Begin, for a map or a struct that is opened, which may be the record's value. Its own fields follow.
func (o *Opener) BeginObject(n *Node, key, value int, kind abi.Kind) Mark {
	m := o.Begin(n, key, value)
	o.spans[m.spans].IsOpen = true
	o.Out.Open(openKind(kind))
	if n.parent != nil {
		o.End(m, 0)
		return m
	}
	o.start = m.out
	o.Out = append(o.Out, n.emptyTable...)
	return m
}

// EndObject ends what BeginObject has started.
func (o *Opener) EndObject(m Mark, end int) {
	o.spans[m.spans].End = end
	if m.out == o.start {
		o.Out.Close(m.out)
	}
}

// OpenValue builds the open form of d. It reports false, and builds nothing, if d has to go to the guest whole.
func (o *Opener) OpenValue(t *Table, d abi.Data) bool {
	if !canOpen(d) {
		return false
	}
	m := o.Mark()
	o.object(t.Root(), d, 0, 0)
	// An earlier stage may have made a map with one name twice, and a slot holds only one of them.
	var seen [(abi.MaxSlots + 1) / 64]uint64
	for _, span := range o.spans[m.spans:] {
		word, bit := &seen[span.Slot/64], uint64(1)<<(span.Slot%64)
		if *word&bit != 0 {
			o.Undo(m)
			return false
		}
		*word |= bit
	}
	return true
}

// object opens d, whose name and value stand at those offsets in the record's value.
func (o *Opener) object(n *Node, d abi.Data, key, value int) {
	m := o.BeginObject(n, key, value, d.Kind())
	at := value + headSize
	index := 0
	for name, v := range d.Entries() {
		if child := n.Child(name.Bytes()); child != nil && name.Kind() == abi.KindString {
			field := abi.Data{Value: v}
			if d.Schema != nil {
				field.Schema = d.Schema.Fields[index].Schema
			}
			o.field(child, field, at, at+len(name))
		}
		at += len(name) + len(v)
		index++
	}
	o.EndObject(m, at)
}

func (o *Opener) field(n *Node, d abi.Data, key, value int) {
	if n.IsUnread() {
		o.AddUnread(n, key, value, value+len(d.Value))
		return
	}
	if n.MayOpen() && canOpen(d) {
		o.object(n, d, key, value)
		return
	}
	m := o.Begin(n, key, value)
	o.Out.Add(d.Value)
	o.End(m, value+len(d.Value))
}

// canOpen reports whether d is an object with no schema, or a struct in which no null field has a default.
func canOpen(d abi.Data) bool {
	switch {
	case d.Schema == nil:
		return d.Kind().IsObject()
	case d.Kind() != abi.KindStruct:
		return false
	}
	// A transform may have to replace such a null with its default, though it has not named the field.
	fields := d.Schema.Fields
	for _, v := range d.Entries() {
		if v.IsNull() && !fields[0].Schema.Default.IsNull() {
			return false
		}
		fields = fields[1:]
	}
	return true
}

// In returns what a slot of an open value holds, which is empty for a field that is missing.
func In(open abi.Value, slot int) abi.Value {
	entry := open.Body()[slot*abi.SlotEntrySize:]
	return open[binary.LittleEndian.Uint32(entry):binary.LittleEndian.Uint32(entry[4:])]
}
