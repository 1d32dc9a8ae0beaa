package guest

import (
	"cmp"
	"errors"
	"slices"

	"github.com/ferrule-connect/ferrule/abi"
)

// self is the one module that a Wasm instance holds.
var self = newModule("", "", nil)

type module struct {
	manifest  abi.Manifest
	providers []Provider
	stages    []Stage // a handle is an index, plus one
	codec     *abi.Codec

	in []byte // the host writes each request here
}

func newModule(name, version string, providers []Provider) *module {
	m := &module{manifest: abi.Manifest{Name: name, Version: version}, providers: providers, codec: abi.NewGuestCodec()}
	for _, p := range providers {
		m.manifest.Provides = append(m.manifest.Provides,
			abi.Provided{Role: cmp.Or(p.Role, abi.Transform), Types: p.Types, Doc: p.Doc, Settings: p.Settings, FillsVariables: p.FillsVariables})
	}
	return m
}

// buffer makes room for a request of the given size.
func (m *module) buffer(size int) []byte {
	if size > len(m.in) {
		m.in = nil // Release the old buffer first, so that its memory can be reused.
		m.in = make([]byte, size)
	}
	return m.in
}

func (m *module) configure(request abi.Value) abi.Value {
	// The next request overwrites this one, and a stage may keep its settings.
	request = slices.Clone(request)
	stage, err := m.newStage(abi.Role(request.Field("role").Text()), request.Field("type").Text(), abi.Settings(request.Field("settings")))
	if err != nil {
		var problems []abi.Value
		for _, e := range abi.SettingErrors(err) {
			problems = append(problems, abi.Map(abi.String("setting"), text(e.Setting), abi.String("message"), text(e.Message)))
		}
		return abi.Map(abi.String("errors"), abi.Array(problems...))
	}
	m.stages = append(m.stages, stage)
	answer := []abi.Value{
		abi.String("handle"), abi.Int(abi.KindInt32, int64(len(m.stages))),
		abi.String("reads"), abi.Int(abi.KindInt32, int64(stage.Reads&abi.AllParts)),
		abi.String("writes"), abi.Int(abi.KindInt32, int64(stage.Writes)),
		abi.String("form"), abi.String(string(stage.Form)),
	}
	if fields := stage.Fields.describe(); fields != nil {
		answer = append(answer, abi.String("fields"), fields)
	}
	if len(addedLookups) > 0 {
		answer = append(answer, abi.String("lookups"), abi.Array(addedLookups...))
	}
	if stage.traits != nil {
		answer = append(answer, abi.String("traits"), stage.traits)
	}
	return abi.Map(answer...)
}

// call answers a question to a sink or a source.
func (m *module) call(question abi.Value) abi.Value {
	scratch = scratch[:0]
	return m.stages[question.Field("handle").Int()-1].call(question)
}

func (m *module) newStage(role abi.Role, typeName string, settings abi.Settings) (Stage, error) {
	i := slices.IndexFunc(m.manifest.Provides, func(p abi.Provided) bool { return p.Role == role && slices.Contains(p.Types, typeName) })
	if i < 0 {
		return Stage{}, errors.New("the module provides no " + string(role) + " " + typeName)
	}
	addedFields, addedLookups = nil, nil
	stage, err := m.providers[i].New(settings)
	if err != nil {
		return Stage{}, err
	}
	if stage.Reads|stage.Writes == 0 {
		stage.Reads, stage.Writes = abi.AllParts, abi.AllParts
	}
	stage.Fields = stage.Fields.completed()
	if stage.Fields != nil {
		stage.Reads |= abi.PartValue
	}
	if role == abi.Predicate {
		stage.Apply = dropUnless(stage.Test)
		stage.Reads |= stage.Writes
		stage.Writes = 0
	}
	if lacking := stage.lacks(role); lacking != "" {
		return Stage{}, errors.New("the stage of " + typeName + " lacks " + lacking)
	}
	return stage, nil
}

// lacks returns what the stage needs for a role and does not have, or "".
func (s *Stage) lacks(role abi.Role) string {
	switch {
	case s.role != "" && s.role != role:
		return "its role: give its provider the Role " + string(s.role)
	case role == abi.Sink && (s.role == "" || s.Apply == nil):
		return "its function: return the Stage of a guest.Sink that has Encode"
	case role == abi.Source && s.call == nil:
		return "its functions: return the Stage of a guest.Source that has Next and Parse"
	case role == abi.Predicate && s.Test == nil, role != abi.Source && s.Apply == nil:
		return "its function: Test for a predicate, else Apply"
	default:
		return ""
	}
}

// text encodes a message that may quote bytes that are not UTF-8.
func text(message string) abi.Value { return abi.String(string([]rune(message))) }
