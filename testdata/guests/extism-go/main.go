//go:build wasip1

// Command extism-go is an Extism transform that drops every record. It calls Extism's host functions itself, as a PDK does.
package main

//go:wasmimport extism:host/env alloc
func alloc(size uint64) uint64

//go:wasmimport extism:host/env store_u8
func storeByte(at uint64, value uint32)

//go:wasmimport extism:host/env output_set
func setOutput(at, size uint64)

//go:wasmexport transform
func transform() int32 {
	const output = "null"
	size := uint64(len(output))
	at := alloc(size)
	for i := range size {
		storeByte(at+i, uint32(output[i]))
	}
	setOutput(at, size)
	return 0
}

func main() {}
