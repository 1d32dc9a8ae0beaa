package abi

import "unsafe"

// skip returns the end of the value that starts at v[at].
//
// It is the inner loop of every plugin. WebAssembly is little-endian and checks
// each load itself, and callers slice v with the result, which Go checks.
func (v Value) skip(at int) int {
	p := unsafe.Add(unsafe.Pointer(unsafe.SliceData(v)), at)
	if k := *(*byte)(p); k < byte(KindString) {
		return at + int(fixedSizes[k])
	}
	return at + headSize + int(*(*uint32)(unsafe.Add(p, 1)))
}
