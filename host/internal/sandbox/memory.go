package sandbox

import (
	"errors"
	"sync/atomic"

	"github.com/tetratelabs/wazero/experimental"
)

var errNoMemory = errors.New("out of memory")

// A budget is the limit that an instance's linear memories share. Unlike wazero's own
// limit, it remembers a refusal, so that the crash which follows can name its cause.
type budget struct {
	limit   int64
	used    atomic.Int64
	refused bool
	next    *memory // if set, what the next module to start gets
}

func (b *budget) Allocate(_, _ uint64) experimental.LinearMemory {
	m := b.next
	if b.next = nil; m == nil {
		m = &memory{}
	}
	m.budget = b
	return m
}

type memory struct {
	*budget
	bytes []byte
	// vital says that its module cannot cope with a refusal, which therefore stops the call.
	vital bool
}

func (m *memory) Reallocate(size uint64) []byte {
	growth := int64(size) - int64(len(m.bytes))
	room := m.limit - m.used.Load() - growth
	if room < 0 {
		if m.refused = true; m.vital || m.bytes == nil {
			panic(errNoMemory)
		}
		return nil
	}
	if size > uint64(cap(m.bytes)) || m.bytes == nil {
		m.bytes = append(make([]byte, 0, size+min(size/4, uint64(room))), m.bytes...)
	}
	m.bytes = m.bytes[:size]
	m.used.Add(growth)
	return m.bytes
}

func (m *memory) Free() {
	m.used.Add(-int64(len(m.bytes)))
	m.bytes = nil
}
