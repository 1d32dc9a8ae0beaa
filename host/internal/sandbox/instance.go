package sandbox

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/internal/slots"
)

// A Guest is one kind of module, as it runs in an [Instance]. The instance gives it memory, a deadline and a log.
type Guest interface {
	// Configure adds a stage. Settings that the guest refuses come back as joined [abi.SettingError] values.
	Configure(ctx context.Context, role abi.Role, typeName string, settings abi.Settings) (Stage, error)
	// Process hands the first n of the records to the guest, and fills in their answers.
	// n is at least 1, and is returned with an error too.
	Process(ctx context.Context, call *Call, records []abi.Record, answers []Answer, arena *Arena) (n int, err error)
	Close()
}

// A Stage is something that an instance provides, configured.
type Stage struct {
	Handle uint32
	Needs  Needs
	// Slots are all that the stage uses of the value. They are nil if it needs the whole.
	Slots []slots.Slot
	// Lookups are the names of those that the stage uses.
	Lookups []string
	// Traits are a sink's or a source's.
	Traits abi.Traits
}

// WantsSame reports whether two stages ask for the same of a record.
func (s Stage) WantsSame(other Stage) bool {
	return s.Needs == other.Needs && reflect.DeepEqual(s.Slots, other.Slots) && slices.Equal(s.Lookups, other.Lookups)
}

// Needs is what a stage wants of a record.
type Needs struct {
	Reads, Writes abi.Parts // Reads includes Writes
	Form          abi.Form
}

// An Instance is one running copy of a module. It is a [Guest] itself, and belongs to one goroutine at a time.
// After any error that is not a refusal of settings, close it.
type Instance struct {
	// Hide, if set, takes the secrets out of what the guest logs.
	Hide func(string) string
	// Muted discards what the guest logs or prints.
	Muted bool

	of             *Module
	guest          Guest // nil once the instance is closed
	memory         allocator
	stdout, stderr output
	// busy is held during each call. It keeps an eviction, which comes from another goroutine, from freeing memory that is in use.
	busy sync.Mutex

	inside   context.Context // what wazero hands to host functions
	call     context.Context // of the call in progress
	batch    *Call           // that the guest is working on, if any
	deadline time.Time
	halted   string // why the host stopped the call
}

// Instantiate starts a new instance.
func (m *Module) Instantiate(ctx context.Context) (*Instance, error) {
	in := &Instance{of: m}
	in.memory = allocator{instance: in, limit: m.limits.Memory, account: m.limits.Budget.OpenAccount(in.evict)}
	in.inside = experimental.WithMemoryAllocator(context.WithValue(context.Background(), instanceKey{}, in), &in.memory)
	err := in.use(func() (err error) {
		in.guest, err = m.newGuest(ctx, in)
		return err
	})
	if err != nil {
		in.Close()
		return nil, err
	}
	return in, nil
}

// Configure implements [Guest].
func (in *Instance) Configure(ctx context.Context, role abi.Role, typeName string, settings abi.Settings) (stage Stage, err error) {
	err = in.use(func() error {
		stage, err = in.guest.Configure(ctx, role, typeName, settings)
		return err
	})
	return stage, err
}

// Process implements [Guest].
func (in *Instance) Process(ctx context.Context, call *Call, records []abi.Record, answers []Answer, arena *Arena) (n int, err error) {
	in.batch = call
	defer func() { in.batch = nil }()
	n = 1
	err = in.use(func() error {
		n, err = in.guest.Process(ctx, call, records, answers, arena)
		return err
	})
	return n, err
}

// Close frees the instance. It may be called more than once.
func (in *Instance) Close() {
	in.busy.Lock()
	defer in.busy.Unlock()
	if in.guest != nil {
		in.guest.Close()
		in.guest = nil
	}
	in.memory.sweep(true)
	in.memory.account.Close()
}

// MemoryBytes returns the size of the instance's memory. Any goroutine may call it.
func (in *Instance) MemoryBytes() int64 { return in.memory.used.Load() }

// use calls f, unless the instance has been evicted. A lack of the worker's memory replaces f's error, because it is the cause.
func (in *Instance) use(f func() error) error {
	in.busy.Lock()
	defer in.busy.Unlock()
	if err := in.memory.account.Evicted(); err != nil {
		return err
	}
	err := f()
	in.memory.sweep(false)
	return cmp.Or(in.memory.account.Evicted(), in.memory.failure, err)
}

// evict frees the instance as soon as no call is in progress. A call notices the eviction at its next check of the deadline.
func (in *Instance) evict() { go in.Close() }

// config gives a guest its output, randomness and clocks, and nothing else.
func (in *Instance) config() wazero.ModuleConfig {
	return wazero.NewModuleConfig().WithStdout(&in.stdout).WithStderr(&in.stderr).
		WithRandSource(rand.Reader).WithSysWalltime().WithSysNanotime().WithNanosleep(in.sleep)
}

// begin starts the clock for one call into the guest.
func (in *Instance) begin(ctx context.Context) {
	in.call = ctx
	in.deadline = time.Now().Add(in.of.limits.Deadline)
	in.memory.refused = false
	in.halted = ""
}

// start calls f, which starts a module.
func (in *Instance) start(ctx context.Context, f func() error) (err error) {
	defer func() {
		// wazero recovers a panic in a call, but not a panic in making a memory.
		if p := recover(); p == errNoMemory { //nolint:errorlint // It is the very value that the memory panics with.
			err = errNoMemory
		} else if p != nil {
			panic(p)
		}
		err = in.end(err)
		if err != nil {
			err = fmt.Errorf("while it started, %w", err)
		}
	}()
	in.begin(ctx)
	return f()
}

func (in *Instance) checkDeadline() {
	if in.call.Err() != nil || time.Until(in.deadline) <= 0 {
		in.halt("it ran past its deadline of %v (plugin.call.timeout.ms)", in.of.limits.Deadline)
	}
	if err := in.memory.account.Evicted(); err != nil {
		in.halt("%v", err)
	}
}

func (in *Instance) sleep(nanoseconds int64) {
	select {
	case <-time.After(min(time.Duration(nanoseconds), time.Until(in.deadline))):
	case <-in.call.Done():
	}
	in.checkDeadline()
}
