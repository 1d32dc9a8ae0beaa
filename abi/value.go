// Package abi is the contract between Ferrule and its plugins: records, values,
// schemas, settings and manifests, and their encoding. docs/abi.md specifies the bytes.
//
// The package is linked into every Go plugin, so it leaves out fmt and math/big,
// which would make each of them larger and slower to compile.
package abi

import (
	"encoding/binary"
	"iter"
	"math"
)

// Version is the ABI version that this package implements.
const Version = 1

// Kind is the type of a value, and the first byte of its encoding.
type Kind uint8

// The kinds whose size is fixed.
const (
	KindNull Kind = iota
	KindBoolean
	KindInt8
	KindInt16
	KindInt32
	KindInt64
	KindFloat32
	KindFloat64
	KindDate      // days since 1970-01-01
	KindTime      // milliseconds since midnight
	KindTimestamp // milliseconds since 1970-01-01T00:00Z
)

// The kinds that carry their length.
const (
	KindString Kind = iota + 16
	KindBytes
	KindDecimal
	KindArray
	KindMap
	KindStruct // laid out as a map from field names, in the order of the schema
)

const (
	// fixedSizes holds the whole size of each fixed kind; 0 marks a kind that does not exist.
	fixedSizes = "\x01\x02\x02\x03\x05\x09\x05\x09\x05\x05\x09\x00\x00\x00\x00\x00"
	// headSize is the kind byte and the length before the body of every other kind.
	headSize = 5
)

var kindNames = [...]string{
	KindNull: "null", KindBoolean: "boolean", KindInt8: "int8", KindInt16: "int16", KindInt32: "int32",
	KindInt64: "int64", KindFloat32: "float32", KindFloat64: "float64", KindDate: "date", KindTime: "time",
	KindTimestamp: "timestamp", KindString: "string", KindBytes: "bytes", KindDecimal: "decimal",
	KindArray: "array", KindMap: "map", KindStruct: "struct", KindOpenMap: "map", KindOpenStruct: "struct",
}

func (k Kind) String() string {
	if int(k) < len(kindNames) && kindNames[k] != "" {
		return kindNames[k]
	}
	return "unknown"
}

// IsInt reports whether k is one of the four integer kinds.
func (k Kind) IsInt() bool { return k >= KindInt8 && k <= KindInt64 }

// IsFloat reports whether k is one of the two floating-point kinds.
func (k Kind) IsFloat() bool { return k == KindFloat32 || k == KindFloat64 }

// IsObject reports whether k is a map or a struct, which may be open; see [Kind.IsOpen].
func (k Kind) IsObject() bool { return k >= KindMap && k <= KindOpenStruct }

// hasEntries reports whether k is a map or a struct that is whole.
func (k Kind) hasEntries() bool { return k == KindMap || k == KindStruct }

// A Value is exactly one encoded value of Kafka Connect's data model. Values
// share memory, so they are never changed in place. The nil Value stands for
// something absent, and reads as null.
//
// An accessor returns its zero value for null. In a plugin, it panics if the Value is of any other
// kind than it reads; see [StrictReaders]. Accessors trust the encoding, so run [Value.Check] first on bytes from outside.
type Value []byte

// StrictReaders makes an accessor panic on a value of the wrong kind, where it would otherwise return its zero value.
// So a plugin cannot take 249.99 for 0, or JSON text for an object with no fields. Package guest sets it in
// WebAssembly. A plugin that tries accessors on values of any kind, and expects the zero value, clears it in its init.
var StrictReaders bool

// A misreading is what an accessor panics with.
type misreading struct {
	accessor string
	kind     Kind
}

func (m misreading) Error() string {
	if m.kind.IsOpen() {
		return m.accessor + " cannot read the value of a stage that has Fields; name the field with Add, and not with AddUnread, and read it with Get"
	}
	advice := "check Kind first"
	if m.kind.IsInt() || m.kind.IsFloat() || m.kind == KindDecimal {
		advice += ", or read any number with Number"
	}
	return m.accessor + " cannot read " + m.kind.String() + "; " + advice
}

// misread is called by an accessor that cannot read the kind. It is small enough that the accessors are still inlined.
func (k Kind) misread(accessor string) {
	if StrictReaders && k != KindNull {
		panic(misreading{accessor, k})
	}
}

// Kind returns the value's type.
func (v Value) Kind() Kind {
	if len(v) == 0 {
		return KindNull
	}
	return Kind(v[0])
}

// Cut returns the value at the start of p, and what follows it.
func Cut(p []byte) (first Value, rest []byte) {
	end := Value(p).skip(0)
	return p[:end:end], p[end:]
}

// IsNull reports whether the value is null or absent.
func (v Value) IsNull() bool { return len(v) == 0 || v[0] == byte(KindNull) }

// Bool reads a boolean.
func (v Value) Bool() bool {
	if k := v.Kind(); k != KindBoolean {
		k.misread("Bool")
		return false
	}
	return v[1] != 0
}

// Int reads an integer of any width, or the number behind a date, time or timestamp. For an amount, see [Value.Number].
func (v Value) Int() int64 {
	switch v.Kind() {
	case KindInt8:
		return int64(int8(v[1]))
	case KindInt16:
		return int64(int16(binary.LittleEndian.Uint16(v[1:])))
	case KindInt32, KindDate, KindTime:
		return int64(int32(binary.LittleEndian.Uint32(v[1:])))
	case KindInt64, KindTimestamp:
		return int64(binary.LittleEndian.Uint64(v[1:]))
	default:
		v.Kind().misread("Int")
		return 0
	}
}

// Float reads a floating-point number of either width.
func (v Value) Float() float64 {
	switch v.Kind() {
	case KindFloat32:
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(v[1:])))
	case KindFloat64:
		return math.Float64frombits(binary.LittleEndian.Uint64(v[1:]))
	default:
		v.Kind().misread("Float")
		return 0
	}
}

// Bytes reads bytes or a string, without copying.
func (v Value) Bytes() []byte {
	if k := v.Kind(); k != KindString && k != KindBytes {
		k.misread("Text or Bytes")
		return nil
	}
	return v[headSize:]
}

// Text reads a string or bytes into a new string.
func (v Value) Text() string { return string(v.Bytes()) }

// Decimal reads the number unscaled × 10^-scale; unscaled is big-endian two's complement.
func (v Value) Decimal() (unscaled []byte, scale int32) {
	if v.Kind() != KindDecimal {
		v.Kind().misread("Decimal")
		return nil, 0
	}
	return v[headSize+4:], int32(binary.LittleEndian.Uint32(v[headSize:]))
}

// Items yields the elements of an array.
func (v Value) Items() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		if v.Kind() != KindArray {
			v.Kind().misread("Items")
			return
		}
		for at := headSize; at < len(v); {
			end := v.skip(at)
			if !yield(v[at:end:end]) {
				return
			}
			at = end
		}
	}
}

// Entries yields the keys and values of a map, or the field names and values of a struct, in order.
func (v Value) Entries() iter.Seq2[Value, Value] {
	return func(yield func(Value, Value) bool) {
		if !v.Kind().hasEntries() {
			v.Kind().misread("Entries")
			return
		}
		for at := headSize; at < len(v); {
			mid := v.skip(at)
			end := v.skip(mid)
			if !yield(v[at:mid:mid], v[mid:end:end]) {
				return
			}
			at = end
		}
	}
}

// Len counts the elements of an array, or the entries of a map or struct.
func (v Value) Len() int {
	if v.Kind() < KindArray || v.Kind() > KindStruct {
		v.Kind().misread("Len")
		return 0
	}
	n := 0
	for at := headSize; at < len(v); at = v.skip(at) {
		n++
	}
	if v.Kind() == KindArray {
		return n
	}
	return n / 2
}

// Field returns what a map or struct holds under name, or nil when it has no such entry.
func (v Value) Field(name string) Value {
	start, end := v.Locate(name)
	if start == end {
		return nil
	}
	return v[start:end:end]
}

// Locate returns where in v the value of the entry called name starts and ends.
// Both are the end of v when there is no such entry.
func (v Value) Locate(name string) (start, end int) {
	if !v.Kind().hasEntries() {
		v.Kind().misread("Field")
		return len(v), len(v)
	}
	for key := headSize; key < len(v); key = end {
		start = v.skip(key)
		end = v.skip(start)
		if start-key == headSize+len(name) && v.isString(key, name) {
			return start, end
		}
	}
	return len(v), len(v)
}

// isString reports whether the value at v[at] is the string s. The caller has checked that the lengths match.
// Names are short, so in a guest this loop is faster than the function call that == makes.
func (v Value) isString(at int, s string) bool {
	for i := range len(s) {
		if v[at+headSize+i] != s[i] {
			return false
		}
	}
	return v[at] == byte(KindString)
}
