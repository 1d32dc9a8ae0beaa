package java

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"unicode/utf16"

	"github.com/ferrule-connect/ferrule/abi"
)

// A HashMap iterates over its entries by bucket, and within a bucket in insertion order.
// The buckets depend on the keys' hashes and the table's size, so the order depends on
// which constructor made the map.

// DefaultTable is the first table size of new HashMap().
const DefaultTable = 16

// SizedTable is the first table size of new HashMap(n).
func SizedTable(n int) int { return 1 << bits.Len(uint(max(n, 1)-1)) }

// CopiedTable is the first table size of a copy of a map of n entries, since Java 19.
func CopiedTable(n int) int {
	if n == 0 {
		return DefaultTable
	}
	return SizedTable((4*n + 2) / 3)
}

const (
	maxChain     = 8  // a longer one doubles a small table, and becomes a tree in a large one
	minTreeTable = 64 // the order within a tree is not reproduced
)

type hashed struct {
	hash       uint32
	start, end int
}

// HashOrder sorts the entries of the map m, in place, into the iteration order of a HashMap
// that has the given initial table size and received the entries in their current order.
func HashOrder(m abi.Value, table int) {
	var room [16]hashed
	entries := room[:0]
	first := len(emptyMap)
	at := first
	for key, value := range m.Entries() {
		h := hashCode(key)
		end := at + len(key) + len(value)
		entries = append(entries, hashed{h ^ h>>16, at, end})
		at = end
		if len(entries) > maxChain && table < minTreeTable && lastChain(entries, table) > maxChain {
			table *= 2
		}
		if len(entries) > table*3/4 {
			table *= 2
		}
	}
	mask := uint32(table - 1)
	byBucket := func(a, b hashed) int { return cmp.Or(cmp.Compare(a.hash&mask, b.hash&mask), a.start-b.start) }
	if slices.IsSortedFunc(entries, byBucket) {
		return
	}
	slices.SortFunc(entries, byBucket)
	var small [256]byte
	old := append(small[:0], m...)
	at = first
	for _, e := range entries {
		at += copy(m[at:], old[e.start:e.end])
	}
}

var emptyMap = abi.Map()

// lastChain counts the entries in the bucket of the last one.
func lastChain(entries []hashed, table int) (n int) {
	for _, e := range entries {
		if (e.hash^entries[len(entries)-1].hash)&uint32(table-1) == 0 {
			n++
		}
	}
	return n
}

// HashOrderAll sorts every map in v, in place, as Connect's converters build it: with new HashMap().
func HashOrderAll(v abi.Value) {
	if v.Kind() < abi.KindArray {
		return
	}
	for item := range v.Items() {
		HashOrderAll(item)
	}
	for _, value := range v.Entries() {
		HashOrderAll(value)
	}
	if v.Kind() == abi.KindMap {
		HashOrder(v, DefaultTable)
	}
}

// hashCode returns the hash code of the Java object that represents v. Java hashes bytes and structs by address; here they hash to 0.
func hashCode(v abi.Value) (h uint32) {
	fold := func(n uint64) uint32 { return uint32(n ^ n>>32) }
	switch v.Kind() {
	case abi.KindString:
		for _, r := range string(v.Bytes()) {
			if r > 0xFFFF {
				var high rune
				high, r = utf16.EncodeRune(r)
				h = 31*h + uint32(high)
			}
			h = 31*h + uint32(r)
		}
	case abi.KindBoolean:
		h = 1237
		if v.Bool() {
			h = 1231
		}
	case abi.KindInt8, abi.KindInt16, abi.KindInt32:
		h = uint32(v.Int())
	case abi.KindInt64, abi.KindDate, abi.KindTime, abi.KindTimestamp:
		h = fold(uint64(Millis(v)))
	case abi.KindFloat32:
		h = math.Float32bits(float32(v.Float()))
	case abi.KindFloat64:
		h = fold(math.Float64bits(v.Float()))
	case abi.KindDecimal:
		d := NewDecimal(v.Decimal())
		magnitude := d.Unscaled.FillBytes(make([]byte, (d.Unscaled.BitLen()+31)/32*4))
		for word := range slices.Chunk(magnitude, 4) {
			h = 31*h + binary.BigEndian.Uint32(word)
		}
		h = 31*h*uint32(d.Unscaled.Sign()) + uint32(d.Scale)
	case abi.KindArray:
		h = 1
		for item := range v.Items() {
			h = 31*h + hashCode(item)
		}
	case abi.KindMap:
		for key, value := range v.Entries() {
			h += hashCode(key) ^ hashCode(value)
		}
	}
	return h
}
