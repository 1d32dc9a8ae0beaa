package main

import (
	"errors"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
	"github.com/ferrule-connect/ferrule/plugins/internal/jsonpath"
)

var errTombstone = errors.New("the record is a tombstone, which holds no message; to skip such records, use the Filter transform with the RecordIsTombstone predicate")

type mapper struct{ name, key, variables, timeToLive field }

// A field is where one part of the message comes from.
type field struct {
	path  *jsonpath.Path // nil when the setting is empty
	label string         // the setting and the path, with which each error starts
}

func newStage(settings abi.Settings) (guest.Stage, error) {
	var problems []error
	compile := func(setting string, required bool) field {
		text := strings.TrimSpace(settings.String(setting))
		if text == "" && !required {
			return field{}
		}
		path, err := jsonpath.Compile(text)
		if err != nil {
			problems = append(problems, &abi.SettingError{Setting: setting, Message: "needs a JSONPath such as $.order.id: " + err.Error()})
		}
		return field{path, setting + ": " + text + " "}
	}
	m := &mapper{compile(nameSetting, true), compile(keySetting, true), compile(variablesSetting, false), compile(timeToLiveSetting, false)}
	return guest.Stage{Reads: abi.PartValue, Writes: abi.PartValue, Form: abi.FormDocument, Apply: m.apply}, errors.Join(problems...)
}

func (m *mapper) apply(r *abi.Record) error {
	doc := r.Value.Value
	if doc.IsNull() {
		return errTombstone
	} else if !doc.Kind().IsObject() && doc.Kind() != abi.KindArray {
		return errors.New("the record's value is not a JSON object or array, but " + describe(doc) + "; check value.converter")
	}
	name, err := m.name.required(doc)
	if err != nil {
		return err
	}
	key, err := m.key.required(doc)
	if err != nil {
		return err
	}
	timeToLive, err := m.timeToLive.optional(doc)
	if err != nil {
		return err
	}
	variables, err := m.variables.object(doc)
	if err != nil {
		return err
	}

	const framing = 96 // the four field names, and a number
	b := guest.Scratch(framing + len(name) + len(key) + len(variables))
	b.Open(abi.KindStruct)
	addText(&b, "name", name)
	addText(&b, "correlationKey", key)
	b.String("timeToLive")
	if ms, ok := millis(timeToLive); ok {
		b.Int(abi.KindInt64, ms)
	} else {
		b.Null()
	}
	b.Field("variables", variables)
	if variables.Kind() == abi.KindStruct {
		b[len(b)-len(variables)] = byte(abi.KindMap) // A map and a struct have the same encoding.
	}
	b.Close(0)
	r.Value = abi.Data{Value: abi.Value(b)}
	return nil
}

func (f *field) required(doc abi.Value) (abi.Value, error) {
	v, err := f.path.Read(doc)
	if err != nil {
		return nil, errors.New(f.label + err.Error())
	} else if v.IsNull() {
		return nil, errors.New(f.label + "is null")
	}
	return v, nil
}

// optional returns nil when there is no path, or it matches nothing.
func (f *field) optional(doc abi.Value) (abi.Value, error) {
	if f.path == nil {
		return nil, nil
	}
	v, err := f.path.Read(doc)
	if err != nil && !errors.Is(err, jsonpath.ErrNotFound) {
		return nil, errors.New(f.label + err.Error())
	}
	return v, nil
}

// object returns an object or null, which are all that Zeebe accepts as variables. If the path matches nothing, it returns the whole document.
func (f *field) object(doc abi.Value) (abi.Value, error) {
	v, err := f.optional(doc)
	switch {
	case err != nil || f.path == nil:
		return nil, err
	case v == nil && doc.Kind().IsObject():
		return doc, nil
	case v == nil:
		return nil, errors.New(f.label + "matches nothing, and the whole value is an array; variables must be an object")
	case v.IsNull() || v.Kind().IsObject():
		return v, nil
	default:
		return nil, errors.New(f.label + "gives " + describe(v) + "; variables must be an object or null")
	}
}

// describe names v's type in JSON's terms.
func describe(v abi.Value) string {
	switch v.Kind() {
	case abi.KindString:
		return "text"
	case abi.KindBytes:
		return "bytes"
	case abi.KindBoolean:
		return "a boolean"
	case abi.KindArray:
		return "an array"
	default:
		return "a number"
	}
}
