package sandbox

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
	"github.com/tetratelabs/wazero/sys"

	"github.com/ferrule-connect/ferrule/abi"
)

// maxDescription bounds a manifest, and the answer to a configuration.
const maxDescription = 4 << 20

// An Instance is one running copy of a module, and belongs to one goroutine at a time.
// After any error that is not a refusal of settings, close it.
type Instance struct {
	// Hide, if set, takes the secrets out of what the guest logs.
	Hide func(string) string

	of             *Module
	memory         budget
	stdout, stderr output

	// An Extism plugin has this, and a native one has the rest.
	extism          *extismInstance
	module          api.Module
	buffer, process api.Function
	codec           *abi.Codec
	request         abi.Builder
	requestAt       uint32

	inside   context.Context // what wazero hands to host functions
	call     context.Context // of the call in progress
	deadline time.Time
	halted   string // why the host stopped it
}

// Instantiate starts a new instance.
func (m *Module) Instantiate(ctx context.Context) (*Instance, error) {
	in := &Instance{of: m, memory: budget{limit: m.limits.Memory}}
	in.inside = experimental.WithMemoryAllocator(context.WithValue(context.Background(), instanceKey{}, in), &in.memory)
	if m.extism != nil {
		in.extism = newExtismInstance(in)
		return in, nil
	}

	if err := m.starting.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer m.starting.Release(1)
	in.begin(ctx)
	module, err := m.runtime.InstantiateModule(in.inside, m.compiled, in.config().WithName("").WithStartFunctions(exportInitialize))
	if err == nil && module.IsClosed() {
		err = sys.NewExitError(0)
	}
	if err = in.end(err); err != nil {
		return nil, fmt.Errorf("while it started, %w", err)
	}
	in.codec = abi.NewHostCodec(m.limits.Depth)
	in.module, in.buffer, in.process = module, module.ExportedFunction(exportBuffer), module.ExportedFunction(exportProcess)
	return in, nil
}

// config is all that a guest has of the world.
func (in *Instance) config() wazero.ModuleConfig {
	return wazero.NewModuleConfig().WithStdout(&in.stdout).WithStderr(&in.stderr).
		WithRandSource(rand.Reader).WithSysWalltime().WithSysNanotime().WithNanosleep(in.sleep)
}

// Close frees the instance.
func (in *Instance) Close() {
	if in.extism != nil {
		in.extism.close()
		return
	}
	_ = in.module.Close(in.inside) // It holds nothing but memory.
}

// MemoryBytes returns the size of the instance's memory. Any goroutine may call it.
func (in *Instance) MemoryBytes() int64 { return in.memory.used.Load() }

func (in *Instance) begin(ctx context.Context) {
	in.call, in.deadline, in.memory.refused, in.halted = ctx, time.Now().Add(in.of.limits.Deadline), false, ""
}

func (in *Instance) checkDeadline() {
	if in.call.Err() != nil || time.Until(in.deadline) <= 0 {
		in.halt("it ran past its deadline of %v (plugin.call.timeout.ms)", in.of.limits.Deadline)
	}
}

func (in *Instance) sleep(nanoseconds int64) {
	timer := time.NewTimer(min(time.Duration(nanoseconds), time.Until(in.deadline)))
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-in.call.Done():
	}
	in.checkDeadline()
}

// exchange hands request to f, unless that is nil, and returns the answer, which is in the guest's memory.
func (in *Instance) exchange(ctx context.Context, f api.Function, request []byte) ([]byte, error) {
	in.begin(ctx)
	in.requestAt = 0
	stack := []uint64{uint64(len(request))}
	if request != nil {
		if err := in.buffer.CallWithStack(in.inside, stack); err != nil {
			return nil, in.end(err)
		}
		if !in.module.Memory().Write(uint32(stack[0]), request) {
			return nil, breach("its buffer lies outside its memory")
		}
		in.requestAt, stack[0] = uint32(stack[0]), uint64(len(request))
	}
	if err := in.end(f.CallWithStack(in.inside, stack)); err != nil {
		return nil, err
	}
	answer, ok := in.module.Memory().Read(uint32(stack[0]>>32), uint32(stack[0]))
	if !ok {
		return nil, breach("its answer lies outside its memory")
	}
	return answer, nil
}

func (in *Instance) callForValue(ctx context.Context, f api.Function, request []byte) (abi.Value, error) {
	answer, err := in.exchange(ctx, f, request)
	if err != nil {
		return nil, err
	}
	if len(answer) > maxDescription {
		return nil, breach("its answer is longer than %d bytes", maxDescription)
	}
	if err := abi.Value(answer).Check(16); err != nil {
		return nil, breach("%v", err)
	}
	return answer, nil
}
