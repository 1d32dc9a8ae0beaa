//go:build !core

package main

import (
	"errors"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
	"github.com/ferrule-connect/ferrule/plugins/internal/jsonpath"
)

var matchesJSONPath = bothForms(matchesIn)

func matchesIn(suffix string, part abi.Parts) guest.Provider {
	return guest.Provider{
		Role:     abi.Predicate,
		Types:    own("MatchesJsonPath" + suffix),
		Doc:      "Holds when a JSONPath finds something other than null, false or an empty match. It also reads JSON in a string or bytes.",
		Settings: []abi.Setting{{Name: "path", Required: true, Doc: "A path in Jayway's dialect, such as $.deleted or $[?(@.amount > 100)]."}},
		New: func(s abi.Settings) (guest.Stage, error) {
			compiled, err := jsonpath.Compile(s.String("path"))
			if err != nil {
				return guest.Stage{}, settingError("path", err.Error())
			}
			operand := newOperand(part, s)
			if !operand.isKey && !compiled.Use(&operand.fields) {
				operand.useWhole()
			}
			return guest.Stage{Reads: part, Form: abi.FormDocument, Fields: operand.fields, Test: func(r *abi.Record) (bool, error) {
				document := operand.of(r).Value
				if document.IsNull() {
					return false, nil
				}
				match, err := compiled.Read(document)
				if err != nil && !errors.Is(err, jsonpath.ErrNotFound) {
					return false, errors.New("the path " + err.Error() + "; narrow it")
				}
				return err == nil && isMatch(match), nil
			}}, nil
		},
	}
}

func isMatch(v abi.Value) bool {
	counts := func(v abi.Value) bool { return !v.IsNull() && (v.Kind() != abi.KindBoolean || v.Bool()) }
	switch v.Kind() {
	case abi.KindArray: // This may be a list of matches, and $..deleted should mean the same as $.deleted.
		for item := range v.Items() {
			if counts(item) {
				return true
			}
		}
		return false
	case abi.KindMap: // This may hold those of the names in ['a','b'] that are present.
		return v.Len() > 0
	default:
		return counts(v)
	}
}
