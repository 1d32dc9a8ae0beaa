package guest

import (
	"runtime"
	"unsafe"

	"github.com/ferrule-connect/ferrule/abi"
)

func init() { abi.StrictReaders = true }

//go:wasmimport ferrule_v1 log
func hostLog(level uint32, message string)

//go:wasmimport ferrule_v1 notice
func hostNotice(step uint32, message string)

//go:wasmimport ferrule_v1 count_notice
func hostCountNotice(step uint32)

//go:wasmimport ferrule_v1 lookup
func importedLookup(name string, key unsafe.Pointer, keySize uint32, answer unsafe.Pointer, room uint32) (size uint32)

// hostLookup returns the size of the answer, which the host has written only if it fits.
func hostLookup(name string, key, answer []byte) int {
	return int(importedLookup(name, unsafe.Pointer(unsafe.SliceData(key)), uint32(len(key)), unsafe.Pointer(unsafe.SliceData(answer)), uint32(len(answer))))
}

//go:wasmexport ferrule_v1_describe
func describe() uint64 { return reply(self.manifest.Encode()) }

//go:wasmexport ferrule_v1_buffer
func buffer(size uint32) unsafe.Pointer {
	return unsafe.Pointer(unsafe.SliceData(self.buffer(int(size))))
}

//go:wasmexport ferrule_v1_configure
func configure(size uint32) uint64 { return reply(self.configure(abi.Value(self.in[:size]))) }

//go:wasmexport ferrule_v1_process
func process(size uint32) uint64 {
	// The garbage collector has no thread of its own here, so yield to it. Otherwise, in a plugin that allocates
	// little, a collection that has started never ends, and its write barriers slow every record.
	runtime.Gosched()
	return reply(self.process(self.in[:size]))
}

//go:wasmexport ferrule_v1_call
func call(size uint32) uint64 {
	runtime.Gosched() // as in process
	return reply(self.call(abi.Value(self.in[:size])))
}

// lastAnswer must be kept until the next call.
var lastAnswer []byte

// reply keeps p alive until the next call, and packs its address and length.
func reply(p []byte) uint64 {
	lastAnswer = p
	return uint64(uintptr(unsafe.Pointer(unsafe.SliceData(p))))<<32 | uint64(len(p))
}
