package guest

import (
	"encoding/binary"
	"slices"

	"github.com/ferrule-connect/ferrule/abi"
)

// A Slot holds one field of an open object. Most plugins need only [Field], which is built on slots.
//
// The host opens an object when every stage in a call has named its fields. It may also send any object whole.
// So use a slot only while its parent is open, which [abi.Kind.IsOpen] tells. A slot changes no schema.
type Slot struct {
	number   uint8
	name     string
	parent   *Slot
	children []*Slot
}

// allSlots are those of the whole instance, by number. The first stands for the record's value.
// Stages that name the same field share its slot.
var allSlots = []*Slot{{}}

// child returns the slot of a field inside s. It returns nil if s is nil, or the instance has no slot left.
func (s *Slot) child(name string) *Slot {
	if s == nil {
		return nil
	}
	for _, child := range s.children {
		if child.name == name {
			return child
		}
	}
	if len(allSlots) > abi.MaxSlots {
		return nil
	}
	child := &Slot{number: uint8(len(allSlots)), name: name, parent: s}
	s.children = append(s.children, child)
	allSlots = append(allSlots, child)
	return child
}

// The slots' state is the open value's own table, which is changed in place. So a record costs nothing for a slot that is not used.
// inAnswer marks an entry whose offsets are into the answer, where the edit that has set the field holds its value.
const inAnswer = 1 << 63

// An entry is one slot's place in the table.
type entry [abi.SlotEntrySize]byte

func entryOf(number uint8) *entry {
	at := batch.openAt + headSize + int(number)*abi.SlotEntrySize
	return (*entry)(batch.in[at : at+abi.SlotEntrySize : at+abi.SlotEntrySize])
}

func (e *entry) get() uint64      { return binary.LittleEndian.Uint64(e[:]) }
func (e *entry) set(place uint64) { binary.LittleEndian.PutUint64(e[:], place) }

// Kind returns the kind of the field, which is null if it is missing.
func (s *Slot) Kind() abi.Kind {
	switch place := entryOf(s.number).get(); {
	case place == 0:
		return abi.KindNull
	case place&inAnswer != 0:
		return abi.Kind(batch.out[uint32(place)])
	default:
		return abi.Kind(batch.in[batch.openAt+int(uint32(place))])
	}
}

// Value returns the field, or nil if it is missing. A field that leads to other named fields may be open.
func (s *Slot) Value() abi.Value {
	place := entryOf(s.number).get()
	start, end := int(uint32(place)), int(place&^inAnswer>>32)
	switch {
	case place == 0:
		return nil
	case place&inAnswer != 0:
		return abi.Value(batch.out[start:end:end])
	default:
		return batch.in[batch.openAt+start : batch.openAt+end : batch.openAt+end]
	}
}

// Put gives the field a value, or removes it if v is nil. A new field goes last.
func (s *Slot) Put(v abi.Value) {
	at := len(batch.out)
	if uint(len(v)-1) >= shortValue || cap(v) < shortValue || cap(batch.out)-at < len(shortEdit{}) || len(s.children) > 0 {
		s.putSlowly(v)
		return
	}
	// A copy of a fixed size needs no call. What it takes along from past the end of v is left past the end of the answer.
	edit := (*shortEdit)(batch.out[at : at+len(shortEdit{}) : at+len(shortEdit{})])
	from := (*[shortValue]byte)(v[:shortValue])
	edit[0], edit[1] = byte(abi.OpSet), s.number
	binary.LittleEndian.PutUint64(edit[abi.EditHeadSize:], binary.LittleEndian.Uint64(from[:]))
	binary.LittleEndian.PutUint64(edit[abi.EditHeadSize+8:], binary.LittleEndian.Uint64(from[8:]))
	binary.LittleEndian.PutUint64(edit[abi.EditHeadSize+16:], binary.LittleEndian.Uint64(from[16:]))
	end := at + abi.EditHeadSize + len(v)
	batch.out = batch.out[:end]
	entryOf(s.number).set(inAnswer | uint64(at+abi.EditHeadSize) | uint64(end)<<32)
}

// shortValue is the size up to which Put copies a value the quick way.
const shortValue = 24

type shortEdit [abi.EditHeadSize + shortValue]byte

func (s *Slot) putSlowly(v abi.Value) {
	if len(v) == 0 {
		s.Remove()
		return
	}
	if len(s.children) > 0 {
		s.emptyChildren()
	}
	batch.out = append(batch.out, byte(abi.OpSet), s.number)
	start := len(batch.out)
	batch.out = append(batch.out, v...)
	entryOf(s.number).set(inAnswer | uint64(start) | uint64(len(batch.out))<<32)
}

// Remove removes the field, if it is there.
func (s *Slot) Remove() {
	e := entryOf(s.number)
	if e.get() == 0 {
		return
	}
	e.set(0)
	batch.out = append(batch.out, byte(abi.OpRemove), s.number)
	if len(s.children) > 0 {
		s.emptyChildren()
	}
}

// MoveTo renames the field, if it is there, and keeps its place. See [Field.MayMoveTo].
// It reports false, and does nothing, if both fields are there.
func (s *Slot) MoveTo(other *Slot) bool {
	from, to := entryOf(s.number), entryOf(other.number)
	if from.get() == 0 {
		return true
	}
	if to.get() != 0 {
		return false
	}
	to.set(from.get())
	from.set(0)
	batch.out = append(batch.out, byte(abi.OpMove), s.number, other.number)
	return true
}

// KeepOnly removes every field of an open object but those in the given slots.
func (s *Slot) KeepOnly(kept []*Slot) {
	batch.out = append(batch.out, byte(abi.OpNarrow), s.number)
	for _, child := range s.children {
		if child.isInTable() && !slices.Contains(kept, child) {
			child.Remove()
		}
	}
}

func (s *Slot) emptyChildren() {
	for _, child := range s.children {
		if child.isInTable() {
			entryOf(child.number).set(0)
			child.emptyChildren()
		}
	}
}

// isInTable is false for a slot whose number is past those of the stages in this call.
func (s *Slot) isInTable() bool { return int(s.number) < tableEntries() }

func tableEntries() int { return int(uint32(entryOf(0).get())) }

func table() []byte { return batch.in[batch.openAt+headSize:][:tableEntries()*abi.SlotEntrySize] }

// savedSlots is a copy of the slots, for a record that a stage has emitted.
type savedSlots struct{ table, edits []byte }

// saveSlots returns nil unless the record's value came open.
func saveSlots() *savedSlots {
	if batch.openAt == 0 {
		return nil
	}
	return &savedSlots{slices.Clone(table()), slices.Clone(batch.out[batch.start+editsAt:])}
}

func restoreSlots(saved *savedSlots) {
	if saved != nil {
		copy(table(), saved.table)
		batch.out = append(batch.out[:batch.start+editsAt], saved.edits...)
	}
}

// detach gives an emitted record copies of its values. One that a stage has set and then read lies among
// the edits, which the results before this one overwrite.
func detach(r *abi.Record) {
	r.Key.Value = slices.Clone(r.Key.Value)
	if !r.Value.Kind().IsOpen() {
		r.Value.Value = slices.Clone(r.Value.Value)
	}
	r.Headers = slices.Clone(r.Headers)
	for i := range r.Headers {
		r.Headers[i].Value = slices.Clone(r.Headers[i].Value)
	}
}
