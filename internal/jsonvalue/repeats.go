package jsonvalue

import (
	"bytes"

	"github.com/ferrule-connect/ferrule/abi"
)

// A map that kept two equal keys would let one of them slip past a masking
// transform. Repeats are rare, so looking for them has to be cheap.

// maxScanned bounds the keys that are compared one by one, which keeps a large object's cost linear.
const maxScanned = 64

// A keyFilter is a small Bloom filter of the keys that an object has had.
type keyFilter [4]uint64

// add reports whether key may have been added before.
func (f *keyFilter) add(key []byte) bool {
	var hash uint8
	if n := len(key); n > 0 {
		hash = uint8(n)*29 + key[0]*7 + key[n/2]*3 + key[n-1]
	}
	word := &f[hash>>6]
	bit := uint64(1) << (hash & 63)
	seen := *word&bit != 0
	*word |= bit
	return seen
}

// mayRepeat reports whether the key at out[at:] may also be at one of the earlier offsets.
func mayRepeat(out []byte, earlier []int, at int) bool {
	if len(earlier) > maxScanned {
		return true
	}
	for _, other := range earlier {
		if bytes.HasPrefix(out[other:], out[at:]) {
			return true
		}
	}
	return false
}

// DropRepeats rewrites the map at out[start:], so that each key has its first position and its last value.
func DropRepeats(out abi.Builder, start int) abi.Builder {
	object := abi.Value(out[start:])
	last := map[string]abi.Value{}
	entries := 0
	for key, value := range object.Entries() {
		last[string(key)] = value
		entries++
	}
	if len(last) == entries {
		return out
	}
	var b abi.Builder
	b.Open(abi.KindMap)
	for key := range object.Entries() {
		if value, ok := last[string(key)]; ok {
			b.Add(key)
			b.Add(value)
			delete(last, string(key))
		}
	}
	b.Close(0)
	return append(out[:start], b...)
}
