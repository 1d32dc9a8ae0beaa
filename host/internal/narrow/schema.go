package narrow

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strconv"

	"github.com/ferrule-connect/ferrule/abi"
)

func isObjectSchema(s *abi.Schema) bool { return s != nil && s.Type.IsObject() }

// narrowSchema returns the schema of what narrow makes of a value. A parent loses its doc and its parameters,
// because converters keep the docs and defaults of its fields there.
func (n *node) narrowSchema(whole *abi.Schema) (*abi.Schema, error) {
	if n.isVisible {
		return whole, nil
	}
	if !isObjectSchema(whole) {
		return nil, n.notAnObject(whole.Kind())
	}
	shown := &abi.Schema{Type: whole.Type, Optional: whole.Optional, Name: whole.Name, Version: whole.Version}
	for _, f := range whole.Fields {
		child := n.children[f.Name]
		if child == nil {
			continue
		}
		schema, err := child.narrowSchema(f.Schema)
		if err != nil {
			return nil, err
		}
		shown.Fields = append(shown.Fields, abi.Field{Name: f.Name, Schema: schema})
	}
	if whole.Type == abi.KindMap {
		if err := n.narrowMapSchema(whole, shown); err != nil {
			return nil, err
		}
	}
	if !whole.Default.IsNull() {
		if err := n.narrow((*abi.Builder)(&shown.Default), whole.Default); err != nil {
			return nil, err
		}
	}
	return shown, nil
}

// narrowMapSchema gives shown the schemas of a map's keys and values. All entries share those.
func (n *node) narrowMapSchema(whole, shown *abi.Schema) error {
	for _, child := range n.children {
		if !child.isVisible {
			return fmt.Errorf("%v is a map whose entries share one schema, so %s cannot hide a part of one; list whole entries", n, Setting)
		}
	}
	shown.Keys, shown.Values = &abi.Schema{Type: abi.KindString}, whole.Values
	if len(n.children) == 0 {
		// No entry is visible, so the schema of the entries is hidden too.
		shown.Values = &abi.Schema{Type: abi.KindString, Optional: true}
	}
	return nil
}

// mergeSchema returns the schema of what merge makes. The stage was given shown, and has returned result.
func (n *node) mergeSchema(whole, shown, result *abi.Schema) (*abi.Schema, error) {
	switch {
	case n.isVisible:
		return result, nil
	case reflect.DeepEqual(shown, result):
		return whole, nil
	case result.Type != whole.Type && n.hidesFieldsOfSchema(whole):
		return nil, n.parentLost()
	case result.Type != whole.Type:
		return result, nil
	case whole.Type == abi.KindMap && !reflect.DeepEqual(shown.Values, result.Values):
		return nil, fmt.Errorf("it changes the schema that the entries of %v share with those that %s hides; %s", n, Setting, n.adviceToShow())
	}

	merged := whole.Clone()
	merged.Optional, merged.Name, merged.Version = result.Optional, result.Name, result.Version
	merged.Doc = cmp.Or(whole.Doc, result.Doc)
	for _, p := range result.Parameters {
		if _, exists := whole.Parameter(p.Name); !exists {
			merged.Parameters = append(merged.Parameters, p)
		}
	}
	var err error
	merged.Fields, err = n.mergeFields(whole, shown, result)
	if err != nil {
		return nil, err
	}
	merged.Default = nil
	if !result.Default.IsNull() {
		err = n.merge((*abi.Builder)(&merged.Default), abi.Data{Value: whole.Default, Schema: whole}, result.Default)
	}
	return merged, err
}

// mergeFields orders a struct's fields as mergeObjects does: those that it had, and then the new ones.
func (n *node) mergeFields(whole, shown, result *abi.Schema) ([]abi.Field, error) {
	var fields []abi.Field
	for _, f := range whole.Fields {
		child, returned := n.children[f.Name], result.Field(f.Name)
		switch {
		case child == nil && returned != nil:
			return nil, n.overwritten("a field " + strconv.Quote(f.Name))
		case child == nil:
			fields = append(fields, f)
		case returned != nil:
			schema, err := child.mergeSchema(f.Schema, shown.Field(f.Name), returned)
			if err != nil {
				return nil, err
			}
			fields = append(fields, abi.Field{Name: f.Name, Schema: schema})
		case child.hidesFieldsOfSchema(f.Schema):
			return nil, child.parentLost()
		}
	}
	for _, f := range result.Fields {
		if whole.Field(f.Name) == nil {
			fields = append(fields, f)
		}
	}
	return fields, nil
}

// hidesFieldsOfSchema reports whether a struct has a hidden field at any depth. For a map, only the value can tell.
func (n *node) hidesFieldsOfSchema(s *abi.Schema) bool {
	return !n.isVisible && slices.ContainsFunc(s.Fields, func(f abi.Field) bool {
		child := n.children[f.Name]
		return child == nil || child.hidesFieldsOfSchema(f.Schema)
	})
}
