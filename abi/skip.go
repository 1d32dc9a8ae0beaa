//go:build !wasm

package abi

import "encoding/binary"

// skip returns the end of the value that starts at v[at].
func (v Value) skip(at int) int {
	if k := v[at]; k < byte(KindString) {
		return at + int(fixedSizes[k])
	}
	return at + headSize + int(binary.LittleEndian.Uint32(v[at+1:]))
}
