package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
	"github.com/ferrule-connect/ferrule/plugins/internal/jsonpath"
)

var errTombstone = errors.New("the record is a tombstone, which holds no message; to skip such records, use the Filter transform with the RecordIsTombstone predicate")

type mapper struct {
	name, key, timeToLive, id field
	variables                 *variablesField
	fixedName                 abi.Value // nil when the name comes from the record
	lenient                   bool
}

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
	m := &mapper{lenient: settings.Bool(lenientSetting)}
	if name := settings.String(fixedNameSetting); name != "" {
		m.fixedName = abi.String(name)
	} else {
		m.name = compile(nameSetting, true)
	}
	m.key = compile(keySetting, true)
	m.variables = newVariablesField(compile(variablesSetting, false), settings)
	m.timeToLive = compile(timeToLiveSetting, false)
	m.id = compile(idSetting, false)
	return guest.Stage{Writes: abi.PartValue, Form: abi.FormDocument, Fields: m.fields(), Apply: m.apply}, errors.Join(problems...)
}

// fields returns what the mapper uses of a document. It returns nil if a path needs the whole of it.
func (m *mapper) fields() guest.Fields {
	fields := guest.Fields{}
	for _, f := range []field{m.name, m.key, m.variables.field, m.timeToLive, m.id} {
		if f.path != nil && !f.path.Use(&fields) {
			return nil
		}
	}
	return fields
}

func (m *mapper) apply(r *abi.Record) error {
	doc := r.Value.Value
	if doc.IsNull() {
		return errTombstone
	} else if !doc.Kind().IsObject() && doc.Kind() != abi.KindArray {
		return errors.New("the record's value is not a JSON object or array, but " + describe(doc) + "; check value.converter")
	}
	name, err := m.readName(doc)
	if err != nil {
		return err
	}
	key, err := m.key.text(doc, m.lenient)
	if err != nil {
		return err
	}
	timeToLive, err := m.readTimeToLive(doc)
	if err != nil {
		return err
	}
	id, err := m.readID(doc)
	if err != nil {
		return err
	}
	// This comes last, so that only a record that is sent is counted as having no variables.
	variables, err := m.variables.read(doc)
	if err != nil {
		return err
	}

	const framing = 112 // the field names, and a number
	b := guest.Scratch(framing + len(name) + len(key) + len(id) + len(variables))
	b.Open(abi.KindStruct)
	addText(&b, "name", name)
	addText(&b, "correlationKey", key)
	if id != nil {
		addText(&b, "messageId", id)
	}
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

func (m *mapper) readName(doc abi.Value) (abi.Value, error) {
	if m.fixedName != nil {
		return m.fixedName, nil
	}
	name, err := m.name.text(doc, m.lenient)
	if errors.Is(err, jsonpath.ErrNotFound) {
		return nil, errors.New(err.Error() + "; to give all messages one name, set " + fixedNameSetting)
	}
	return name, err
}

// readID returns nil when the id is left to the connector.
func (m *mapper) readID(doc abi.Value) (abi.Value, error) {
	if m.id.path == nil {
		return nil, nil
	}
	id, err := m.id.text(doc, false)
	if id.Kind() == abi.KindString && len(id.Bytes()) == 0 {
		return nil, errors.New(m.id.label + "is empty, so Zeebe could not drop a repeat of the message")
	}
	return id, err
}

// readTimeToLive refuses what would otherwise make a message expire at another time than its record says.
func (m *mapper) readTimeToLive(doc abi.Value) (abi.Value, error) {
	v, err := m.timeToLive.optional(doc)
	if err != nil || v.IsNull() || m.lenient {
		return v, err
	}
	ms, ok := millis(v)
	if ok && ms >= 0 {
		return v, nil
	}
	what := describe(v)
	if ok {
		what = "a negative number"
	}
	return nil, errors.New(m.timeToLive.label + "gives " + what + ", which is no count of milliseconds from 0; " +
		"correct the path, or set it empty to give all messages the default time to live")
}

// text returns a match that is to be printed as a name, key or id. A process waits for a string or
// an integer, so Zeebe would take any other key without complaint, and never correlate the message.
func (f *field) text(doc abi.Value, lenient bool) (abi.Value, error) {
	v, err := f.path.Read(doc)
	switch kind := v.Kind(); {
	case err != nil:
		return nil, fmt.Errorf("%s%w", f.label, err)
	case v.IsNull():
		return nil, errors.New(f.label + "is null")
	case lenient:
		return v, nil
	case kind.IsObject() || kind == abi.KindArray:
		return nil, errors.New(f.label + "gives " + describe(v) + ", not text or an integer; use a path to one value, such as $.items[0].id, with no wildcard or filter")
	case isFraction(v):
		return nil, errors.New(f.label + "gives a number with a decimal point or an exponent, not text or an integer; if it is a whole number, make it an int64 with the Cast transform")
	default:
		return v, nil
	}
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
	case abi.KindMap, abi.KindStruct:
		return "an object"
	default:
		return "a number"
	}
}
