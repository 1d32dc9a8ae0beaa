package sandbox

import "encoding/binary"

// extismChecks keeps Extism's host functions within the sandbox's rules.
var extismChecks = map[string]check{
	"alloc":     checkAlloc,
	"reset":     func(in *Instance, _ []uint64) { runningKernel(in).last = 0 },
	"store_u8":  checkStore(1),
	"store_u64": checkStore(8),

	"log_debug": logAt(levelDebug),
	"log_info":  logAt(levelInfo),
	"log_warn":  logAt(levelWarn),
	"log_error": logAt(levelError),

	// The SDK refuses this too, but quotes the address, which may be a record's content.
	"http_request": func(in *Instance, _ []uint64) { in.halt("it made an HTTP request, and a plugin has no network") },
	// The SDK treats an exit with status 0 as a successful call.
	"proc_exit": func(in *Instance, params []uint64) {
		if uint32(params[0]) == 0 {
			in.halt("it exited with status 0")
		}
	},
}

// The layout of the kernel's memory.
const (
	kernelUsedAt   = 9  // u64: the bytes that all blocks take
	kernelBlocksAt = 65 // then each block follows the one before it
	blockSizeAt    = 4  // u32: the room for its data
	blockLengthAt  = 8  // u32: how much of that was asked for
	blockDataAt    = 12
)

// A kernel is the memory of the module through which the SDK and a plugin pass data.
//
// The SDK compiles that module itself, so it is not metered, and it finds a block by walking from
// each one's header to the next. One header with a size of -12 would keep it walking forever, which
// freezes the process. So a guest may neither write to a header, nor ask for a size that wraps round.
type kernel struct {
	memory linearMemory
	// last is the header of the block that was last found, since a value is stored 8 bytes at a time.
	// A header stays where it is until the kernel is reset, though its block may be split.
	last uint64
}

// from returns a block's data from an address to the block's end. It returns nil for an address outside every block.
func (k *kernel) from(at uint64) []byte {
	word := func(at uint64) uint64 { return uint64(binary.LittleEndian.Uint32(k.memory.bytes[at:])) }
	if k.last == 0 || at < k.last {
		k.last = kernelBlocksAt
	}
	end := min(kernelBlocksAt+word(kernelUsedAt), uint64(len(k.memory.bytes)))
	for header := k.last; header+blockDataAt <= min(at, end); header += blockDataAt + word(header+blockSizeAt) {
		if stop := min(header+blockDataAt+word(header+blockLengthAt), end); at < stop {
			k.last = header
			return k.memory.bytes[at:stop]
		}
	}
	return nil
}

func checkAlloc(in *Instance, params []uint64) {
	if params[0] > uint64(in.memory.limit) {
		in.memory.refused = true
		panic(errNoMemory)
	}
}

func checkStore(size int) check {
	return func(in *Instance, params []uint64) {
		if len(runningKernel(in).from(params[0])) < size {
			in.halt("it broke the ABI: it stored to Extism's memory outside any block")
		}
	}
}

func logAt(level uint32) check {
	return func(in *Instance, params []uint64) { in.log(level, runningKernel(in).from(params[0])) }
}
