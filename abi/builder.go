package abi

import (
	"encoding/binary"
	"math"
)

// A Builder encodes values onto the end of a buffer. Once it holds exactly one
// value, convert it: Value(b).
type Builder []byte

// Null adds null.
func (b *Builder) Null() { *b = append(*b, byte(KindNull)) }

// Bool adds a boolean.
func (b *Builder) Bool(v bool) {
	var bit byte
	if v {
		bit = 1
	}
	*b = append(*b, byte(KindBoolean), bit)
}

// Int adds an integer, date, time or timestamp. It truncates n to the width of the kind.
func (b *Builder) Int(kind Kind, n int64) {
	end := len(*b) + int(fixedSizes[kind])
	*b = binary.LittleEndian.AppendUint64(append(*b, byte(kind)), uint64(n))[:end]
}

// Float adds a number of kind [KindFloat32] or [KindFloat64].
func (b *Builder) Float(kind Kind, f float64) {
	if kind == KindFloat32 {
		b.Int(kind, int64(math.Float32bits(float32(f))))
	} else {
		b.Int(kind, int64(math.Float64bits(f)))
	}
}

// String adds a string, which must be UTF-8.
func (b *Builder) String(s string) {
	*b = append(binary.LittleEndian.AppendUint32(append(*b, byte(KindString)), uint32(len(s))), s...)
}

// Bytes adds p as a value of kind [KindBytes] or [KindString].
func (b *Builder) Bytes(kind Kind, p []byte) {
	*b = append(binary.LittleEndian.AppendUint32(append(*b, byte(kind)), uint32(len(p))), p...)
}

// Decimal adds the number unscaled × 10^-scale; unscaled is big-endian two's complement, and not empty.
func (b *Builder) Decimal(unscaled []byte, scale int32) {
	start := b.Open(KindDecimal)
	*b = append(binary.LittleEndian.AppendUint32(*b, uint32(scale)), unscaled...)
	b.Close(start)
}

// Add adds a value that is already encoded.
func (b *Builder) Add(v Value) {
	if len(v) == 0 {
		b.Null()
		return
	}
	*b = append(*b, v...)
}

// Field adds one entry to an open map or struct.
func (b *Builder) Field(name string, v Value) {
	b.String(name)
	b.Add(v)
}

// Open starts an array, map or struct. Add its elements, or its alternating keys and
// values, and then pass the result of Open to [Builder.Close].
func (b *Builder) Open(kind Kind) (start int) {
	start = len(*b)
	*b = append(*b, byte(kind), 0, 0, 0, 0)
	return start
}

// Close ends what [Builder.Open] started.
func (b *Builder) Close(start int) {
	binary.LittleEndian.PutUint32((*b)[start+1:], uint32(len(*b)-start-headSize))
}

// minRoom is the least capacity of a new scalar. A guest copies a short value quickest if it may read that much.
const minRoom = 24

// Null returns the null value.
func Null() Value { return Value{byte(KindNull)} }

// Bool returns a boolean value.
func Bool(v bool) Value {
	b := make(Builder, 0, minRoom)
	b.Bool(v)
	return Value(b)
}

// Int returns an integer, date, time or timestamp value.
func Int(kind Kind, n int64) Value {
	b := make(Builder, 0, minRoom)
	b.Int(kind, n)
	return Value(b)
}

// Float returns a value of kind [KindFloat32] or [KindFloat64].
func Float(kind Kind, f float64) Value {
	b := make(Builder, 0, minRoom)
	b.Float(kind, f)
	return Value(b)
}

// String returns a string value.
func String(s string) Value {
	b := make(Builder, 0, max(minRoom, headSize+len(s)))
	b.String(s)
	return Value(b)
}

// Bytes returns a bytes value.
func Bytes(p []byte) Value {
	b := make(Builder, 0, headSize+len(p))
	b.Bytes(KindBytes, p)
	return Value(b)
}

// Array returns an array of the items.
func Array(items ...Value) Value { return container(KindArray, items) }

// Map returns a map of the given keys and values, which alternate.
func Map(keysAndValues ...Value) Value { return container(KindMap, keysAndValues) }

func container(kind Kind, elements []Value) Value {
	var b Builder
	start := b.Open(kind)
	for _, v := range elements {
		b.Add(v)
	}
	b.Close(start)
	return Value(b)
}

// text adds an entry to an open map, unless s is empty.
func (b *Builder) text(name, s string) {
	if s != "" {
		b.String(name)
		b.String(s)
	}
}

// number adds an entry to an open map, unless n is 0.
func (b *Builder) number(name string, n int64) {
	if n != 0 {
		b.String(name)
		b.Int(KindInt64, n)
	}
}

// list adds an entry that holds an array to an open map, unless there are no items.
func list[T any](b *Builder, name string, items []T, encode func(T) Value) {
	if len(items) == 0 {
		return
	}
	b.String(name)
	start := b.Open(KindArray)
	for _, item := range items {
		b.Add(encode(item))
	}
	b.Close(start)
}

func texts(array Value) []string {
	var out []string
	for item := range array.Items() {
		out = append(out, item.Text())
	}
	return out
}

func items(array Value) (all []Value) {
	for item := range array.Items() {
		all = append(all, item)
	}
	return all
}

func same(v Value) Value { return v }
