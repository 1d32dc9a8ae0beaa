// Package memory divides the worker's memory between its tasks' records and its guests.
//
// Guests share half of the budget. Records get a quarter, which the running tasks divide evenly, so that a task
// which is stuck cannot starve the others. The last quarter is for compiled code, Kafka clients and garbage.
package memory

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// minShare lets a task make progress however many tasks there are.
const minShare = 1 << 20

// ErrExhausted says that a guest was stopped because all guests together need more than the budget gives them.
var ErrExhausted = errors.New("the worker's plugins have used up their half of worker.memory.max.bytes")

// A Budget is one worker's memory. It is safe for concurrent use.
type Budget struct {
	total int64
	tasks atomic.Int64
	busy  crowd

	mu       sync.Mutex
	accounts map[*Account]bool
	used     int64
	freed    chan struct{} // closed when memory is given back or a guest is evicted; nil while nobody waits
}

// NewBudget returns a budget of so many bytes. With 0, it takes the container's limit, or else the machine's memory.
func NewBudget(bytes int64) *Budget {
	if bytes == 0 {
		bytes = math.MaxInt64
		for _, provider := range []memlimit.Provider{memlimit.FromCgroup, memlimit.FromSystem} {
			if limit, err := provider(); err == nil && limit < uint64(bytes) {
				bytes = int64(limit)
			}
		}
	}
	return &Budget{total: bytes, accounts: map[*Account]bool{}}
}

// Total returns the size of the budget in bytes.
func (b *Budget) Total() int64 { return b.total }

// AddTask counts a running task until remove is called.
func (b *Budget) AddTask() (remove func()) {
	b.tasks.Add(1)
	return func() { b.tasks.Add(-1) }
}

// A Share is how many bytes one task may hold at each point of a record's way.
type Share struct {
	ReadAhead int // fetched and decompressed, and not yet read
	Results   int // returned by one stage, and not yet delivered
	Pending   int // delivered, and not yet acknowledged
}

// Share returns each task's share. It shrinks as tasks are added.
func (b *Budget) Share() Share {
	bytes := int(max(b.total/4/max(b.tasks.Load(), 1), minShare))
	return Share{ReadAhead: bytes / 2, Results: bytes / 4, Pending: bytes / 4}
}

// GuestBytes returns the memory that all guests have now.
func (b *Budget) GuestBytes() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.used
}

// An Account is one guest's memory.
type Account struct {
	budget  *Budget
	evict   func()
	used    int64 // guarded by budget.mu
	evicted atomic.Pointer[error]
}

// OpenAccount adds a guest. evict is called when another guest needs the memory. It must not wait, and the account must be closed soon after.
func (b *Budget) OpenAccount(evict func()) *Account {
	a := &Account{budget: b, evict: evict}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.accounts[a] = true
	return a
}

// Evicted returns an [ErrExhausted] once the guest must stop.
func (a *Account) Evicted() error {
	if err := a.evicted.Load(); err != nil {
		return *err
	}
	return nil
}

// Take adds bytes to the account. If the guests' memory is used up, it evicts the largest guest,
// which may be the caller, and waits until that guest's memory is free. If ctx ends first, the caller counts as evicted.
func (a *Account) Take(ctx context.Context, bytes int64) error {
	for a.Evicted() == nil {
		granted, victim, freed := a.request(bytes)
		switch {
		case granted:
			return nil
		case victim != nil:
			victim.evict()
		default:
			select {
			case <-freed:
			case <-ctx.Done():
				a.evicted.Store(new(fmt.Errorf("%w, and no memory was freed in time", ErrExhausted)))
			}
		}
	}
	return a.Evicted()
}

// request grants the bytes, or chooses a guest to evict, or else returns a channel on which to wait for earlier evictions.
func (a *Account) request(bytes int64) (granted bool, victim *Account, freed <-chan struct{}) {
	b := a.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	lacking := b.used + bytes - b.total/2
	if lacking <= 0 {
		a.used += bytes
		b.used += bytes
		return true, nil, nil
	}

	victim, largest := a, a.used+bytes
	for other := range b.accounts {
		if other.Evicted() != nil {
			lacking -= other.used
		} else if other.used > largest {
			victim, largest = other, other.used
		}
	}
	if lacking <= 0 {
		if b.freed == nil {
			b.freed = make(chan struct{})
		}
		return false, nil, b.freed
	}
	err := fmt.Errorf("%w, which is %d bytes, and this instance is the largest with %d; raise that setting, run fewer tasks, or make the plugin use less", ErrExhausted, b.total/2, largest)
	victim.evicted.Store(&err)
	b.notify()
	return false, victim, nil
}

// Give returns bytes to the budget.
func (a *Account) Give(bytes int64) {
	b := a.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	a.used -= bytes
	b.used -= bytes
	b.notify()
}

// Close removes an account that has given back all of its bytes.
func (a *Account) Close() {
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	delete(a.budget.accounts, a)
}

func (b *Budget) notify() {
	if b.freed != nil {
		close(b.freed)
		b.freed = nil
	}
}
