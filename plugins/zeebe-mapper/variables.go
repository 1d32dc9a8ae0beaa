package main

import (
	"errors"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
)

// The choices of missingSetting.
const (
	sendDocument = "document"
	sendNone     = "none"
	failRecord   = "fail"
)

// wholeValue asks the connector to send the value that the mapper has seen only some fields of.
var wholeValue = abi.Bool(true)

// A variablesField picks a message's variables.
type variablesField struct {
	field       field
	whenMissing string // empty when the user has not chosen
	// expected says that records are meant to have something at the path: the user has set it, or it has matched before.
	expected bool
	notice   string
}

func newVariablesField(f field, settings abi.Settings) *variablesField {
	return &variablesField{
		field:       f,
		whenMissing: settings.String(missingSetting),
		expected:    settings.String(variablesSetting) != defaultVariablesPath,
		notice: f.label + "matches nothing in some records, so their whole value is sent as variables; " +
			"set " + missingSetting + " to fail, none or document",
	}
}

// read returns an object or null, which are all that Zeebe accepts as variables, or else wholeValue.
func (f *variablesField) read(doc abi.Value) (abi.Value, error) {
	v, err := f.field.optional(doc)
	switch {
	case err != nil || f.field.path == nil:
		return nil, err
	case v == nil:
		return f.missing(doc)
	case v.IsNull() || v.Kind().IsObject():
		f.expected = true
		return v, nil
	default:
		return nil, errors.New(f.field.label + "gives " + describe(v) + "; variables must be an object or null")
	}
}

func (f *variablesField) missing(doc abi.Value) (abi.Value, error) {
	switch {
	case f.whenMissing == sendNone:
		return nil, nil
	case f.whenMissing == failRecord:
		return nil, errors.New(f.field.label + "matches nothing")
	case !doc.Kind().IsObject():
		return nil, errors.New(f.field.label + "matches nothing, and the whole value is an array; variables must be an object")
	case f.expected && f.whenMissing != sendDocument:
		guest.Notice(f.notice)
	default:
		guest.CountNotice()
	}
	if doc.Kind().IsOpen() {
		return wholeValue, nil
	}
	return doc, nil
}
