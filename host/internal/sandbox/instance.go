package sandbox

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
	"github.com/tetratelabs/wazero/sys"

	"github.com/ferrule-connect/ferrule/abi"
)

// maxDescription bounds a manifest, and the answer to a configuration.
const maxDescription = 4 << 20

var errDeadline = errors.New("deadline")

// A Crash is a call that trapped, hung, ran out of memory or broke the ABI. The instance is of no more use.
type Crash struct {
	Reason string
	Trace  string // the guest's own account and its call stack, when there is one
	// Record and Step are where in its batch the guest says it was, or -1. They are hints.
	Record, Step int
}

func (c *Crash) Error() string { return c.Reason }

func breach(format string, args ...any) *Crash {
	return &Crash{Reason: "it broke the ABI: " + fmt.Sprintf(format, args...), Record: -1, Step: -1}
}

// An Instance is one running copy of a module, and belongs to one goroutine at a time.
// After any error that is not a refusal of settings, close it.
type Instance struct {
	of              *Module
	module          api.Module
	buffer, process api.Function
	memory          memory
	stdout, stderr  output
	codec           *abi.Codec
	request         abi.Builder
	requestAt       uint32

	inside   context.Context // what wazero hands to host functions
	call     context.Context // of the call in progress
	deadline time.Time
}

// Instantiate starts a new instance.
func (m *Module) Instantiate(ctx context.Context) (*Instance, error) {
	in := &Instance{of: m, memory: memory{limit: uint64(m.limits.Memory)}, codec: abi.NewHostCodec(m.limits.Depth)}
	in.inside = experimental.WithMemoryAllocator(context.WithValue(context.Background(), instanceKey{}, in), &in.memory)
	config := wazero.NewModuleConfig().WithName("").WithStartFunctions("_initialize").
		WithStdout(&in.stdout).WithStderr(&in.stderr).
		WithRandSource(rand.Reader).WithSysWalltime().WithSysNanotime().WithNanosleep(in.sleep)

	in.begin(ctx)
	module, err := m.runtime.InstantiateModule(in.inside, m.compiled, config)
	if err == nil && module.IsClosed() {
		err = sys.NewExitError(0)
	}
	if err = in.end(err); err != nil {
		return nil, fmt.Errorf("while it started, %w", err)
	}
	in.module, in.buffer, in.process = module, module.ExportedFunction(exportBuffer), module.ExportedFunction(exportProcess)
	return in, nil
}

// Close frees the instance.
func (in *Instance) Close() { _ = in.module.Close(in.inside) } // It holds nothing but memory.

// MemoryBytes returns the size of the instance's memory. Any goroutine may call it.
func (in *Instance) MemoryBytes() int64 { return in.memory.size.Load() }

func (in *Instance) begin(ctx context.Context) {
	in.call, in.deadline, in.memory.refused = ctx, time.Now().Add(in.of.limits.Deadline), false
}

// checkDeadline stops the guest by a panic, which wazero turns into the call's error.
func (in *Instance) checkDeadline() {
	if in.call.Err() != nil || time.Until(in.deadline) <= 0 {
		panic(errDeadline)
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

// end turns what wazero made of a call into a [Crash], or the context's error.
func (in *Instance) end(err error) error {
	in.stdout.flush(in.of.log, levelInfo)
	if err == nil {
		in.stderr.flush(in.of.log, levelWarn)
		return nil
	}
	if in.call.Err() != nil {
		return in.call.Err()
	}
	reason, stack, _ := strings.Cut(err.Error(), "\n")
	crash := &Crash{Trace: strings.TrimSpace(printable(in.stderr) + "\n" + printable([]byte(stack))), Record: -1, Step: -1}
	exit, exited := errors.AsType[*sys.ExitError](err)
	switch panicked := panicLine(in.stderr); {
	case errors.Is(err, errDeadline):
		crash.Reason = fmt.Sprintf("it ran past its deadline of %v (plugin.call.timeout.ms)", in.of.limits.Deadline)
	case in.memory.refused:
		crash.Reason = fmt.Sprintf("it ran out of its %d bytes of memory (plugin.memory.max.bytes)", in.memory.limit)
	case panicked != "":
		crash.Reason = "it crashed: " + panicked
	case exited:
		crash.Reason = fmt.Sprintf("it exited with status %d", exit.ExitCode())
	default:
		crash.Reason = "it crashed: " + reason
	}
	return crash
}

// panicLine finds the line in which a language's runtime says why it gave up.
func panicLine(stderr []byte) string {
	for line := range bytes.Lines(stderr) {
		if bytes.Contains(line, []byte("panic")) || bytes.HasPrefix(line, []byte("fatal error")) {
			return printable(line)
		}
	}
	return ""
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
