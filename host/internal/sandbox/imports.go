package sandbox

import (
	"context"
	"slices"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/internal/meter"
)

// fuel is how much work a guest may do between two checks of its deadline. That takes well under a millisecond.
const fuel = 100_000

// maxNotice is the length at which a notice is cut.
const maxNotice = 1 << 10

// A lookup whose key and answer are within these sizes takes about a microsecond at most. So the fuel that a guest
// spends on calling it brings the next check of the deadline soon enough, and it needs none of its own.
const quickKeySize, quickAnswerSize = 256, 16 << 10

// instanceKey finds the calling instance in the context that wazero hands to a host function.
type instanceKey struct{}

func caller(ctx context.Context) *Instance { return ctx.Value(instanceKey{}).(*Instance) }

func refill(ctx context.Context, stack []uint64) {
	caller(ctx).checkDeadline()
	stack[0] = fuel
}

func notice(ctx context.Context, m api.Module, stack []uint64) {
	step, at, size := api.DecodeU32(stack[0]), api.DecodeU32(stack[1]), api.DecodeU32(stack[2])
	text, ok := m.Memory().Read(at, min(size, maxNotice))
	if call := caller(ctx).batch; ok && call != nil && call.Notice != nil && int64(step) < int64(len(call.Steps)) {
		call.Notice(int(step), printable(text))
	}
}

func countNotice(ctx context.Context, stack []uint64) {
	step := api.DecodeU32(stack[0])
	if call := caller(ctx).batch; call != nil && call.CountNotice != nil && int64(step) < int64(len(call.Steps)) {
		call.CountNotice(int(step))
	}
}

// lookup writes the answer to a key if the guest has room for it, and returns its size.
func lookup(ctx context.Context, m api.Module, stack []uint64) {
	in, memory := caller(ctx), m.Memory()
	if in.batch == nil || in.batch.Lookup == nil {
		in.halt("it broke the ABI: it uses a lookup outside a batch, or in a stage that has named none")
	}
	name, hasName := memory.Read(api.DecodeU32(stack[0]), api.DecodeU32(stack[1]))
	key, hasKey := memory.Read(api.DecodeU32(stack[2]), api.DecodeU32(stack[3]))
	room, hasRoom := memory.Read(api.DecodeU32(stack[4]), api.DecodeU32(stack[5]))
	if !hasName || !hasKey || !hasRoom {
		in.halt("it broke the ABI: a lookup's name, key or answer lies outside its memory")
	}
	if len(key) > quickKeySize {
		in.checkDeadline()
	}
	if !isWholeText(key) {
		if err := abi.Value(key).Check(in.of.limits.Depth); err != nil {
			in.halt("it broke the ABI: a lookup's key is no whole value: %v", err)
		}
	}
	head, schema := in.batch.Lookup(name, key)
	size := len(head) + len(schema)
	if size > quickAnswerSize {
		in.checkDeadline()
	}
	if size <= len(room) {
		copy(room[copy(room, head):], schema)
	}
	stack[0] = api.EncodeU32(uint32(size))
}

// isWholeText reports whether p is a string of the right length. A key is only compared, so it need not be UTF-8.
func isWholeText(p []byte) bool {
	size, text, ok := cutWord(p[min(1, len(p)):])
	return ok && abi.Kind(p[0]) == abi.KindString && size == len(text)
}

// A check looks at a call of a host function before it is made, and may halt the guest.
type check func(in *Instance, params []uint64)

// withChecks makes each host function that is defined under the context check the deadline first, since
// a call of one costs next to no fuel however long it takes. A function that is named in more also gets that check.
// Only [lookup] sees to its own deadline, because a stage calls it for each record.
func withChecks(ctx context.Context, more map[string]check) context.Context {
	return experimental.WithFunctionListenerFactory(ctx, experimental.FunctionListenerFactoryFunc(func(f api.FunctionDefinition) experimental.FunctionListener {
		if f.GoFunction() == nil || f.ModuleName() == hostModule && f.Name() == "lookup" {
			return nil
		}
		check := more[f.Name()]
		return experimental.FunctionListenerFunc(
			func(ctx context.Context, _ api.Module, _ api.FunctionDefinition, params []uint64, _ experimental.StackIterator) {
				in := caller(ctx)
				in.checkDeadline()
				if check != nil {
					check(in, params)
				}
			})
	}))
}

// linkHost defines everything that a native guest can import.
func linkHost(ctx context.Context, rt wazero.Runtime) error {
	_, err := rt.NewHostModuleBuilder(meter.ImportModule).NewFunctionBuilder().
		WithGoFunction(api.GoFunc(refill), nil, []api.ValueType{api.ValueTypeI64}).Export(meter.ImportName).Instantiate(ctx)
	if err != nil {
		return err
	}

	ctx = withChecks(ctx, nil)
	log := func(ctx context.Context, m api.Module, level, at, size uint32) {
		if text, ok := m.Memory().Read(at, min(size, maxLogLine)); ok {
			caller(ctx).log(level, text)
		}
	}
	host := rt.NewHostModuleBuilder(hostModule)
	host.NewFunctionBuilder().WithFunc(log).Export("log")
	// A stage may raise a notice for each record, so these functions do without reflection.
	host.NewFunctionBuilder().WithGoModuleFunction(api.GoModuleFunc(notice), []api.ValueType{api.ValueTypeI32, api.ValueTypeI32, api.ValueTypeI32}, nil).Export("notice")
	host.NewFunctionBuilder().WithGoFunction(api.GoFunc(countNotice), []api.ValueType{api.ValueTypeI32}, nil).Export("count_notice")
	i32 := []api.ValueType{api.ValueTypeI32}
	host.NewFunctionBuilder().WithGoModuleFunction(api.GoModuleFunc(lookup), slices.Repeat(i32, 6), i32).WithName("lookup").Export("lookup")
	if _, err := host.Instantiate(ctx); err != nil {
		return err
	}
	_, err = wasi_snapshot_preview1.Instantiate(ctx, rt)
	return err
}
