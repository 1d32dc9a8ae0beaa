package sandbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/tetratelabs/wazero/experimental"
	"golang.org/x/sys/unix"

	"github.com/ferrule-connect/ferrule/host/internal/memory"
)

var errNoMemory = errors.New("out of memory")

// An allocator makes an instance's linear memories, which share plugin.memory.max.bytes. Unlike
// wazero's own limit, it remembers a refusal, so that the crash which follows can name its cause.
type allocator struct {
	instance *Instance
	account  *memory.Account
	limit    int64
	used     atomic.Int64
	refused  bool
	failure  error // the operating system's error, for which no record may be blamed
	all      []*linearMemory
	next     *linearMemory // if set, what the next module to start gets
}

func (a *allocator) Allocate(_, _ uint64) experimental.LinearMemory {
	m := a.next
	if m == nil {
		m = &linearMemory{}
	}
	m.allocator = a
	a.next = nil
	a.all = append(a.all, m)
	return m
}

// sweep unmaps the memories that wazero has freed, or all of them. It is called between calls,
// because the host still reads the memory of a guest that has exited in the middle of one.
func (a *allocator) sweep(all bool) {
	a.all = slices.DeleteFunc(a.all, func(m *linearMemory) bool {
		if !m.freed && !all {
			return false
		}
		a.used.Add(-int64(len(m.bytes)))
		a.account.Give(int64(len(m.bytes)))
		_ = unix.Munmap(m.reserved) // It fails only if nothing was mapped.
		m.bytes, m.reserved = nil, nil
		return true
	})
}

// A linearMemory lies outside Go's heap, in address space that is reserved up to the limit.
// So growing it copies nothing, and closing the instance returns it to the system at once.
type linearMemory struct {
	allocator *allocator
	reserved  []byte
	bytes     []byte // the start of reserved that the guest may use
	freed     bool
	// mustGrow says that the module cannot handle a refusal of memory, so a refusal stops the call.
	mustGrow bool
}

func (m *linearMemory) Reallocate(size uint64) []byte {
	if m.grow(int64(size)) {
		return m.bytes
	}
	m.allocator.refused = true
	if m.mustGrow || m.bytes == nil {
		panic(errNoMemory)
	}
	return nil
}

func (m *linearMemory) grow(size int64) bool {
	a := m.allocator
	growth := size - int64(len(m.bytes))
	if a.used.Load()+growth > a.limit {
		return false
	}
	ctx, cancel := context.WithDeadline(a.instance.call, a.instance.deadline)
	defer cancel()
	if a.account.Take(ctx, growth) != nil {
		return false
	}
	var err error
	if m.reserved == nil {
		m.reserved, err = unix.Mmap(-1, 0, int(a.limit), unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON)
	}
	if err == nil && growth > 0 {
		err = unix.Mprotect(m.reserved[len(m.bytes):size], unix.PROT_READ|unix.PROT_WRITE)
	}
	if err != nil {
		a.account.Give(growth)
		a.failure = fmt.Errorf("the system has no memory for an instance: %w", err)
		return false
	}
	m.bytes = m.reserved[:size:size]
	a.used.Add(growth)
	return true
}

func (m *linearMemory) Free() { m.freed = true }
