package sandbox

import (
	"context"
	"errors"
	"fmt"
	"strings"

	extism "github.com/extism/go-sdk"

	"github.com/ferrule-connect/ferrule/abi"
)

// An extismGuest runs a copy of the module for each stage, since a plugin may keep its config once it has read it.
type extismGuest struct {
	instance *Instance
	compiled *extism.CompiledPlugin
	stages   []*extismStage // by handle, less 1
	running  *extismStage
	records  recordJSON
}

type extismStage struct {
	role   abi.Role
	plugin *extism.Plugin
	kernel kernel
}

func (s *extismStage) close() { _ = s.plugin.Close(context.Background()) } // It holds nothing but memory.

func newExtismGuest(in *Instance, compiled *extism.CompiledPlugin) *extismGuest {
	// The SDK runs a host function only for a plugin, and there is none yet while a module's start function wants fuel.
	in.inside = context.WithValue(in.inside, extism.PluginCtxKey("plugin"), (*extism.Plugin)(nil))
	return &extismGuest{instance: in, compiled: compiled, records: newRecordJSON(in.of.limits.Depth)}
}

// runningKernel returns the kernel of the stage that is being called.
func runningKernel(in *Instance) *kernel { return &in.guest.(*extismGuest).running.kernel }

func (x *extismGuest) Close() {
	for _, stage := range x.stages {
		stage.close()
	}
}

func (x *extismGuest) start(ctx context.Context, config map[string]string) (*extismStage, error) {
	in := x.instance
	// The SDK starts its kernel first. It would go on after a failed allocation, and write over the kernel's own fields.
	stage := &extismStage{kernel: kernel{memory: linearMemory{mustGrow: true}}}
	x.running = stage
	in.memory.next = &stage.kernel.memory
	err := in.start(ctx, func() (err error) {
		stage.plugin, err = x.compiled.Instance(in.inside, extism.PluginInstanceConfig{ModuleConfig: in.config()})
		return err
	})
	if err != nil {
		return nil, err
	}
	stage.plugin.Config = config
	stage.plugin.SetLogger(func(extism.LogLevel, string) {}) // That mixes the SDK's own lines in; see logAt.
	return stage, nil
}

func (x *extismGuest) Configure(ctx context.Context, role abi.Role, _ string, settings abi.Settings) (Stage, error) {
	config := map[string]string{}
	for name, value := range abi.Value(settings).Entries() {
		config[name.Text()] = value.Text()
	}
	stage, err := x.start(ctx, config)
	if err != nil {
		return Stage{}, err
	}
	var refusal error
	switch {
	case stage.plugin.FunctionExists(extismConfigure):
		_, refusal, err = x.invoke(ctx, stage, extismConfigure, nil)
	case stage.plugin.FunctionExists(exportInitialize):
		// The SDK runs this in a copy's first call, where a crash would be blamed on a record. So it is tried first.
		_, _, err = x.invoke(ctx, stage, exportInitialize, nil)
		if err != nil {
			err = fmt.Errorf("while it started, %w", err)
			break
		}
		stage.close()
		x.instance.memory.sweep(false)
		stage, err = x.start(ctx, config)
		if err != nil {
			return Stage{}, err
		}
	}
	stage.role = role
	x.stages = append(x.stages, stage)
	if refusal != nil {
		return Stage{}, &abi.SettingError{Setting: "type", Message: x.instance.of.Manifest.Name + " refuses its settings: " + refusal.Error()}
	}
	needs := Needs{Reads: abi.AllParts, Form: abi.FormDocument}
	if role == abi.Transform {
		needs.Writes = abi.AllParts
	}
	return Stage{Handle: uint32(len(x.stages)), Needs: needs}, err
}

// invoke calls an export. It returns the error that the plugin declares apart from a crash, which the SDK does not.
func (x *extismGuest) invoke(ctx context.Context, stage *extismStage, export string, input []byte) (output []byte, declared, crash error) {
	x.instance.begin(ctx)
	x.running = stage
	stage.kernel.last = 0
	status, output, err := stage.plugin.CallWithContext(x.instance.inside, export, input)
	if err != nil {
		switch message := stage.plugin.GetError(); {
		case message == err.Error() && x.instance.halted == "":
			return nil, errors.New(printable([]byte(message))), x.instance.end(nil)
		case message != "":
			// With no WASI, that is the only place for a panic's message.
			_, _ = fmt.Fprintf(&x.instance.stderr, "panic: %s\n", strings.ReplaceAll(printable([]byte(message)), "\n", " "))
		}
	} else if status != 0 {
		declared = fmt.Errorf("it returned the status %d", int32(status))
	}
	return output, declared, x.instance.end(err)
}

// Process makes a call for each record. A call has one step and no guard, as the document form joins with no other.
func (x *extismGuest) Process(ctx context.Context, call *Call, records []abi.Record, answers []Answer, arena *Arena) (n int, err error) {
	stage, firstResult := x.stages[call.Steps[0].Stage-1], len(arena.results)
	for sent, answered := 0, 0; n < len(records) && sent < callSize; n++ {
		input := x.records.write(&records[n])
		output, declared, err := x.invoke(ctx, stage, string(stage.role), input)
		sent += len(input)
		answered += len(output)
		if err == nil {
			err = checkAnswerSize(answered, sent)
		}
		answers[n] = Answer{Verdict: abi.Failed, Err: declared}
		if err == nil && declared == nil {
			answers[n], err = x.records.read(stage.role, &records[n], output, arena, maxResults-(len(arena.results)-firstResult))
		}
		if err != nil {
			if crash, ok := errors.AsType[*Crash](err); ok {
				crash.Record, crash.Step = n, 0
			}
			return n + 1, err
		}
	}
	return n, nil
}
