package sandbox

import (
	"sync/atomic"

	"github.com/tetratelabs/wazero/experimental"
)

// A memory is an instance's linear memory. Unlike wazero's own limit, it
// remembers a refusal, so that the crash which follows can name its cause.
type memory struct {
	bytes   []byte
	limit   uint64
	refused bool
	size    atomic.Int64
}

func (m *memory) Allocate(_, _ uint64) experimental.LinearMemory { return m }

func (m *memory) Reallocate(size uint64) []byte {
	if size > m.limit {
		m.refused = true
		return nil
	}
	if size > uint64(cap(m.bytes)) || m.bytes == nil {
		m.bytes = append(make([]byte, 0, min(size+size/2, m.limit)), m.bytes...)
	}
	m.bytes = m.bytes[:size]
	m.size.Store(int64(size))
	return m.bytes
}

func (m *memory) Free() {
	m.bytes = nil
	m.size.Store(0)
}
