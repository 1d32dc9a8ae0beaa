package avrovalue

import (
	"bytes"
	"encoding/binary"
	"slices"
	"unicode/utf8"

	"github.com/ferrule-connect/ferrule/abi"
)

// Unusual is the offset that a [Scanner] returns for data that has to be decoded: it is broken, or Encode would write it in another way.
const Unusual = -1

// A Type is a type in a schema for which [Schema.Copyable] holds.
type Type struct{ node *node }

// Copyable returns the type of a record whose fields have the same layout in the schema that is derived from
// [Schema.Connect]. The bytes of such a field can be copied into a record of any derived schema that has the field.
func (s *Schema) Copyable() (_ Type, ok bool) {
	s.checkCopyable.Do(func() {
		if s.connect == nil || s.root.required().form != formRecord {
			return
		}
		derived, err := Derive(s.connect, s.options)
		s.isCopyable = err == nil && hasSameLayout(s.root, derived.root, s.connect)
	})
	return Type{s.root}, s.isCopyable
}

// hasSameLayout reports whether a value of s has the same bytes in both types. It refuses a type that takes
// no bytes, because a few bytes can hold any number of those.
func hasSameLayout(read, written *node, s *abi.Schema) bool {
	if read.form != written.form || read.kind != written.kind || read.scale != written.scale || read.size != written.size {
		return false
	}
	switch read.form {
	case formNull, formUnion, formEntries, formAnything:
		return false
	case formNullable:
		return read.nullBranch() == written.nullBranch() && hasSameLayout(read.items, written.items, s)
	case formArray, formMap:
		return hasSameLayout(read.items, written.items, s.Values)
	case formEnum:
		return slices.Equal(read.symbols, written.symbols)
	case formFixed:
		return read.size > 0
	case formRecord:
		return hasSameFields(read, written, s)
	default:
		return written.checkUnit(s) == nil
	}
}

func hasSameFields(read, written *node, s *abi.Schema) bool {
	for i, f := range read.fields {
		if !hasSameLayout(f.node, written.fields[i].node, s.Fields[i].Schema) {
			return false
		}
	}
	return len(read.fields) > 0
}

// Field returns the name and the type of a record's field.
func (t Type) Field(index int) (name []byte, _ Type) {
	f := &t.node.fields[index]
	return f.key.Bytes(), Type{f.node}
}

// Decode adds the value in p, which a [Scanner] has passed, to out.
func (t Type) Decode(out *abi.Builder, p []byte, maxDepth int) error {
	return t.node.decode(out, p, abi.KindStruct, maxDepth)
}

// RecordStart returns the bytes with which a derived schema starts a struct of s, before its first field.
// It reports false if the struct is not written as a record.
func RecordStart(s *abi.Schema) (_ string, ok bool) {
	if s.Optional {
		return "\x02", !isUnion(s) // The record is the second branch, after null.
	}
	return "", !isUnion(s)
}

// A Scanner finds where values end, and checks that decoding and encoding them would give the same bytes.
// Its methods take the offset of a value in Data, which may be [Unusual].
type Scanner struct {
	Data []byte
	keys [][]byte // of the maps that are being scanned
}

// Record returns the record that stands at an offset, and where its first field starts. It reports false for any other value.
func (s *Scanner) Record(t Type, at int) (_ Type, firstField int, ok bool) {
	n := t.node
	if n.form == formNullable {
		n, at = s.branch(n, at)
	}
	return Type{n}, at, at != Unusual && n.form == formRecord
}

// Value returns the end of a value, or [Unusual].
func (s *Scanner) Value(t Type, at, depth int) int { return s.value(t.node, at, depth) }

func (s *Scanner) value(n *node, at, depth int) int {
	switch n.form {
	case formNull:
		return at
	case formBoolean:
		end := s.skip(at, 1)
		return endIf(end != Unusual && s.Data[at] <= 1, end)
	case formInt, formLong:
		number, end := s.long(at)
		return endIf(fits(n.kind, number), end)
	case formFloat:
		return s.skip(at, 4)
	case formDouble:
		return s.skip(at, 8)
	case formString:
		text, end := s.sized(at)
		return endIf(utf8.Valid(text), end)
	case formBytes:
		p, end := s.sized(at)
		return endIf(n.kind != abi.KindDecimal || len(p) > 0 && len(trimSign(p)) == len(p), end)
	case formFixed:
		return s.skip(at, int64(n.size))
	case formEnum:
		symbol, end := s.long(at)
		return endIf(symbol >= 0 && symbol < int64(len(n.symbols)), end)
	case formNullable:
		n, at = s.branch(n, at)
		return s.value(n, at, depth)
	case formRecord:
		for i := range n.fields {
			at = s.value(n.fields[i].node, at, depth-1)
		}
		return endIf(depth > 0, at)
	default:
		return endIf(depth > 0, s.block(n, at, depth-1))
	}
}

func endIf(isUsual bool, end int) int {
	if !isUsual {
		return Unusual
	}
	return end
}

// long refuses a number that is padded.
func (s *Scanner) long(at int) (_ int64, end int) {
	if at == Unusual {
		return 0, Unusual
	}
	number, size := binary.Varint(s.Data[at:])
	if size <= 0 || size > 1 && s.Data[at+size-1] == 0 {
		return 0, Unusual
	}
	return number, at + size
}

func (s *Scanner) skip(at int, size int64) int {
	return endIf(at != Unusual && size >= 0 && size <= int64(len(s.Data)-at), at+int(size))
}

// sized returns the content of a string or of bytes.
func (s *Scanner) sized(at int) (_ []byte, end int) {
	size, at := s.long(at)
	end = s.skip(at, size)
	if end == Unusual {
		return nil, Unusual
	}
	return s.Data[at:end], end
}

// branch returns the type that a nullable value has. It refuses a null that may be replaced with a default.
func (s *Scanner) branch(n *node, at int) (_ *node, end int) {
	index, end := s.long(at)
	if index < 0 || index >= int64(len(n.branches)) {
		return n.items, Unusual
	}
	chosen := n.branches[index]
	return chosen, endIf(chosen == n.items || n.items.own.Default.IsNull(), end)
}

// block scans an array or a map. Encode writes all of its items as one block, with no size in bytes.
func (s *Scanner) block(n *node, at, depth int) int {
	count, at := s.long(at)
	if count <= 0 {
		return endIf(count == 0, at)
	}
	firstKey := len(s.keys)
	for ; count > 0 && at != Unusual; count-- {
		if n.form == formMap {
			var key []byte
			key, at = s.sized(at)
			at = endIf(utf8.Valid(key), at)
			s.keys = append(s.keys, key)
		}
		at = s.value(n.items, at, depth)
	}
	keys := s.keys[firstKey:]
	isRepeated := hasRepeats(keys)
	clear(keys)
	s.keys = s.keys[:firstKey]

	count, at = s.long(at)
	return endIf(count == 0 && !isRepeated, at)
}

// hasRepeats reports whether a key stands twice among keys, which it reorders.
func hasRepeats(keys [][]byte) bool {
	slices.SortFunc(keys, bytes.Compare)
	return len(slices.CompactFunc(keys, bytes.Equal)) < len(keys)
}
