package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/sys"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/internal/slots"
)

// maxDescription bounds a manifest, and the answer to a configuration.
const maxDescription = 4 << 20

// A nativeGuest is a module that is built for Ferrule's own ABI.
type nativeGuest struct {
	instance        *Instance
	module          api.Module
	buffer, process api.Function
	codec           *abi.Codec
	requestAt       uint32
	slots           map[int]slots.Slot // of all its stages, by number
}

func newNativeGuest(ctx context.Context, in *Instance, runtime wazero.Runtime, compiled wazero.CompiledModule) (Guest, error) {
	if err := in.of.starting.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer in.of.starting.Release(1)
	g := &nativeGuest{instance: in, codec: abi.NewHostCodec(in.of.limits.Depth)}
	err := in.start(ctx, func() (err error) {
		g.module, err = runtime.InstantiateModule(in.inside, compiled, in.config().WithName("").WithStartFunctions(exportInitialize))
		if err == nil && g.module.IsClosed() {
			return sys.NewExitError(0)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, memory := range in.memory.all {
		if err := in.of.image.share(memory.bytes); err != nil {
			return nil, fmt.Errorf("the system has no memory for an instance: %w", err)
		}
	}
	g.buffer, g.process = g.module.ExportedFunction(exportBuffer), g.module.ExportedFunction(exportProcess)
	return g, nil
}

func (g *nativeGuest) Close() { _ = g.module.Close(g.instance.inside) } // It holds nothing but memory.

// takesCalls reports whether the module has the export that only a sink or a source needs.
func (g *nativeGuest) takesCalls() bool {
	call := g.module.ExportedFunctionDefinitions()[exportCall]
	process := g.process.Definition()
	return call != nil && slices.Equal(call.ParamTypes(), process.ParamTypes()) && slices.Equal(call.ResultTypes(), process.ResultTypes())
}

// exchange hands request to f, unless that is nil, and returns the answer, which is in the guest's memory.
func (g *nativeGuest) exchange(ctx context.Context, f api.Function, request []byte) ([]byte, error) {
	in := g.instance
	in.begin(ctx)
	g.requestAt = 0
	stack := []uint64{uint64(len(request))}
	if request != nil {
		if err := g.buffer.CallWithStack(in.inside, stack); err != nil {
			return nil, in.end(err)
		}
		if !g.module.Memory().Write(uint32(stack[0]), request) {
			return nil, abiViolation("its buffer lies outside its memory")
		}
		g.requestAt = uint32(stack[0])
		stack[0] = uint64(len(request))
	}
	if err := in.end(f.CallWithStack(in.inside, stack)); err != nil {
		return nil, err
	}
	answer, ok := g.module.Memory().Read(uint32(stack[0]>>32), uint32(stack[0]))
	if !ok {
		return nil, abiViolation("its answer lies outside its memory")
	}
	return answer, nil
}

// callForValue is exchange for an answer that is one value. It returns a copy.
func (g *nativeGuest) callForValue(ctx context.Context, f api.Function, request []byte) (abi.Value, error) {
	answer, err := g.exchange(ctx, f, request)
	if err != nil {
		return nil, err
	}
	if len(answer) > maxDescription {
		return nil, abiViolation("its answer is longer than %d bytes", maxDescription)
	}
	if err := abi.Value(answer).Check(16); err != nil {
		return nil, abiViolation("%v", err)
	}
	return bytes.Clone(answer), nil
}

func (g *nativeGuest) Configure(ctx context.Context, role abi.Role, typeName string, settings abi.Settings) (Stage, error) {
	request := abi.Map(
		abi.String("role"), abi.String(string(role)),
		abi.String("type"), abi.String(typeName),
		abi.String("settings"), abi.Value(settings))
	answer, err := g.callForValue(ctx, g.module.ExportedFunction(exportConfigure), request)
	if err != nil {
		return Stage{}, err
	}
	var refusals []error
	for e := range answer.Field("errors").Items() {
		refusals = append(refusals, &abi.SettingError{Setting: printable(e.Field("setting").Bytes()), Message: printable(e.Field("message").Bytes())})
	}
	if len(refusals) > 0 {
		return Stage{}, errors.Join(refusals...)
	}

	stage := Stage{Handle: uint32(answer.Field("handle").Int())}
	if role != abi.Predicate {
		stage.Needs.Writes = abi.Parts(answer.Field("writes").Int()) & abi.AllParts
	}
	stage.Needs.Reads = abi.Parts(answer.Field("reads").Int())&abi.AllParts | stage.Needs.Writes
	stage.Needs.Form = abi.Form(answer.Field("form").Text())
	switch stage.Needs.Form {
	case abi.FormValue, abi.FormDocument, abi.FormJSON, abi.FormBytes:
	default:
		return Stage{}, abiViolation("there is no form %.40q", stage.Needs.Form)
	}
	if stage.Handle == 0 {
		return Stage{}, abiViolation("it answered its settings with neither a handle nor errors")
	}
	for name := range answer.Field("lookups").Items() {
		stage.Lookups = append(stage.Lookups, printable(name.Bytes()))
	}
	if role.IsConnector() {
		stage.Needs.Writes &= abi.PartValue
		stage.Traits = abi.DecodeTraits(answer.Field("traits"))
		return stage, nil
	}
	if fields := answer.Field("fields"); fields.Kind() == abi.KindArray {
		stage.Slots, err = g.readSlots(fields)
	}
	return stage, err
}
