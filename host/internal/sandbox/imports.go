package sandbox

import (
	"context"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/ferrule-connect/ferrule/host/internal/meter"
)

// fuel is how much a guest may do between two looks at the clock: well under a millisecond's worth.
const fuel = 100_000

// instanceKey finds the calling instance in the context that wazero hands to a host function.
type instanceKey struct{}

func caller(ctx context.Context) *Instance { return ctx.Value(instanceKey{}).(*Instance) }

// linkHost defines everything that a guest can import.
func linkHost(ctx context.Context, rt wazero.Runtime) error {
	refill := func(ctx context.Context, stack []uint64) {
		caller(ctx).checkDeadline()
		stack[0] = fuel
	}
	_, err := rt.NewHostModuleBuilder(meter.ImportModule).NewFunctionBuilder().
		WithGoFunction(api.GoFunc(refill), nil, []api.ValueType{api.ValueTypeI64}).Export(meter.ImportName).Instantiate(ctx)
	if err != nil {
		return err
	}

	// A host call costs next to no fuel however long it takes, so each one checks the deadline.
	ctx = experimental.WithFunctionListenerFactory(ctx, experimental.FunctionListenerFactoryFunc(
		func(api.FunctionDefinition) experimental.FunctionListener {
			return experimental.FunctionListenerFunc(
				func(ctx context.Context, _ api.Module, _ api.FunctionDefinition, _ []uint64, _ experimental.StackIterator) {
					caller(ctx).checkDeadline()
				})
		}))
	log := func(ctx context.Context, m api.Module, level, at, size uint32) {
		if text, ok := m.Memory().Read(at, min(size, maxLogLine)); ok {
			caller(ctx).of.log.write(level, text)
		}
	}
	if _, err := rt.NewHostModuleBuilder(hostModule).NewFunctionBuilder().WithFunc(log).Export("log").Instantiate(ctx); err != nil {
		return err
	}
	_, err = wasi_snapshot_preview1.Instantiate(ctx, rt)
	return err
}
