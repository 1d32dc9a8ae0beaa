package sandbox

import (
	"context"
	"errors"

	"github.com/ferrule-connect/ferrule/abi"
)

// A Stage is something that an instance provides, configured.
type Stage struct {
	Handle uint32
	Needs
}

// Needs is what a stage wants of a record.
type Needs struct {
	Reads, Writes abi.Parts // Reads includes Writes
	Form          abi.Form
}

// Configure adds a stage to the instance. Settings that the guest refuses come back as joined [abi.SettingError] values.
func (in *Instance) Configure(ctx context.Context, role abi.Role, typeName string, settings abi.Settings) (Stage, error) {
	if in.extism != nil {
		return in.extism.configure(ctx, role, settings)
	}
	request := abi.Map(
		abi.String("role"), abi.String(string(role)),
		abi.String("type"), abi.String(typeName),
		abi.String("settings"), abi.Value(settings))
	answer, err := in.callForValue(ctx, in.module.ExportedFunction(exportConfigure), request)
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
		stage.Writes = abi.Parts(answer.Field("writes").Int()) & abi.AllParts
	}
	stage.Reads = abi.Parts(answer.Field("reads").Int())&abi.AllParts | stage.Writes
	switch stage.Form = abi.Form(answer.Field("form").Text()); stage.Form {
	case abi.FormValue, abi.FormDocument, abi.FormJSON, abi.FormBytes:
	default:
		return Stage{}, breach("there is no form %.40q", stage.Form)
	}
	if stage.Handle == 0 {
		return Stage{}, breach("it answered its settings with neither a handle nor errors")
	}
	return stage, nil
}
