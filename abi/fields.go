package abi

import (
	"errors"
)

// These kinds belong to the fields form, in which a stage gets only the fields that it has named.
// They are never part of an ordinary value.
const (
	// KindOpenMap and KindOpenStruct stand for an object whose named fields are in slots. The body of a record's value
	// holds a table with an entry for each slot, and then the fields. That of an object inside it is empty.
	KindOpenMap Kind = iota + KindStruct + 1
	KindOpenStruct
	// KindEdits is the answer to an open object. The body is a list of edits.
	KindEdits
)

// MaxSlots is the highest number that a slot may have. Slot 0 is the record's value.
const MaxSlots = 255

// SlotEntrySize is the size of an entry in an open value's table. It holds where the slot's field starts and ends, as two
// 32-bit offsets from the start of the value, or zeros. The entry of slot 0 holds the number of entries in its place.
const SlotEntrySize = 8

// IsOpen reports whether k is [KindOpenMap] or [KindOpenStruct].
func (k Kind) IsOpen() bool { return k == KindOpenMap || k == KindOpenStruct }

// Whole returns the kind of the object that an open kind stands for. It returns any other kind as it is.
func (k Kind) Whole() Kind {
	if k.IsOpen() {
		return k - KindOpenMap + KindMap
	}
	return k
}

// An Op says what one edit of an open value does.
type Op uint8

// The operations.
const (
	OpSet    Op = iota + 1 // gives the field a value; a field that is new goes last in its object
	OpRemove               // removes the field
	OpMove                 // gives the field the name of another slot, which must be empty, and keeps its place
	OpNarrow               // removes from an open object each field that has no slot
)

// EditHeadSize is the size of an edit's operation and slot number.
const EditHeadSize = 2

// CutEdit reads the first edit in the body of a value that has passed [Codec.CheckRecord].
// The operand is the value of an [OpSet], or the one byte that holds the other slot of an [OpMove].
func CutEdit(body Value) (op Op, slot uint8, operand, rest Value) {
	op, end := Op(body[0]), EditHeadSize
	switch op {
	case OpSet:
		end = body.skip(EditHeadSize)
	case OpMove:
		end++
	}
	return op, body[1], body[EditHeadSize:end:end], body[end:]
}

// Body returns what follows the kind and the length of a value that carries its length.
func (v Value) Body() Value { return v[headSize:] }

// checkEdits checks the encoding of the edits at the start of p, and returns their size.
// Only the host can tell whether they fit the record.
func checkEdits(p []byte, depth int) (int, error) {
	if len(p) < headSize {
		return 0, errCutShort
	}
	size := Value(p).skip(0)
	if size < 0 || size > len(p) {
		return 0, errCutShort
	}
	for at := headSize; at < size; {
		op := Op(p[at])
		at += EditHeadSize
		if op == OpMove {
			at++
		}
		if op < OpSet || op > OpNarrow {
			return 0, errors.New("an edit has an operation that does not exist")
		}
		if at > size {
			return 0, errCutShort
		}
		if op == OpSet {
			n, err := checkPrefix(p[at:size], depth-1)
			if err != nil {
				return 0, err
			}
			at += n
		}
	}
	return size, nil
}
