//go:build !core

package main

import (
	"strconv"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
	"github.com/ferrule-connect/ferrule/internal/java"
)

// An addition is one item of add.fields or add.headers.
type addition struct {
	parent string // the struct of the event to look in first, if any
	field  string
	name   string // in the result
}

type additions struct {
	setting string
	list    []addition
	layout  func(event *abi.Schema) (layout, error)
}

// A layout holds the schemas of the additions for one event schema.
type layout struct {
	schemas []*abi.Schema // nil for a field that the event lacks
	extend  func(row *abi.Schema) (*abi.Schema, error)
}

func additionsOf(s abi.Settings, setting string) (*additions, error) {
	all := &additions{setting: setting}
	all.layout = guest.Derive(all.layoutOf)
	for _, item := range s.List(setting) {
		source, name, _ := strings.Cut(item, ":")
		a := addition{parent: usualParent(source), field: source}
		if parent, field, ok := strings.Cut(source, "."); ok {
			a.parent, a.field = parent, field
		}
		if a.field == "" || strings.Contains(a.field, ".") || strings.Contains(name, ":") {
			return all, settingError(setting, strconv.Quote(item)+" is not of the form field or struct.field, perhaps with :name")
		}
		if name == "" {
			name = strings.Replace(source, ".", "_", 1)
		}
		a.name = s.String(setting+".prefix") + name
		all.list = append(all.list, a)
	}
	return all, nil
}

func usualParent(field string) string {
	switch field {
	case "op", "ts_ms", "ts_us", "ts_ns":
		return ""
	case "id", "total_order", "data_collection_order":
		return "transaction"
	case "updateDescription":
		return field
	default:
		return "source"
	}
}

// value returns nil if the event lacks the field, and null if it lacks the parent. A snapshot, for example, has no transaction.
func (a *addition) value(event abi.Value) abi.Value {
	if a.parent != "" {
		parent := event.Field(a.parent)
		if parent.IsNull() {
			return abi.Null()
		}
		if v := parent.Field(a.field); v != nil {
			return v
		}
	}
	return event.Field(a.field)
}

func (all *additions) layoutOf(event *abi.Schema) (layout, error) {
	schemas := make([]*abi.Schema, len(all.list))
	if event == nil {
		return layout{schemas: schemas}, nil
	}
	for i, a := range all.list {
		field := event.Field(a.field)
		if a.parent != "" {
			parent := event.Field(a.parent)
			if parent == nil || parent.Type != abi.KindStruct {
				return layout{}, fieldError(a.field, "is looked for in "+strconv.Quote(a.parent)+", and the event has no such struct; check "+all.setting)
			}
			if inner := parent.Field(a.field); inner != nil {
				field = inner
			}
		}
		if field != nil {
			schemas[i] = field.Clone()
			schemas[i].Optional = true
			schemas[i].Default = nil
		}
	}
	return layout{schemas, guest.Derive(func(row *abi.Schema) (*abi.Schema, error) {
		to := copied(row)
		for i, schema := range schemas {
			if schema != nil {
				to.Fields = append(to.Fields, abi.Field{Name: all.list[i].name, Schema: schema})
			}
		}
		return to, nil
	})}, nil
}

// find returns the i-th addition, and whether the event has it.
func (all *additions) find(event abi.Data, l layout, i int) (abi.Data, bool) {
	d := abi.Data{Value: all.list[i].value(event.Value), Schema: l.schemas[i]}
	return d, d.Schema != nil || event.Schema == nil && d.Value != nil
}

// toRow adds the fields to the row. It also makes the row's schema required, even when there is nothing to add.
func (all *additions) toRow(row *abi.Data, event abi.Data) error {
	l, err := all.layout(event.Schema)
	if err != nil {
		return err
	}
	for i, a := range all.list {
		d, ok := all.find(event, l, i)
		if !ok {
			continue
		}
		if row.Field(a.name) != nil {
			return fieldError(a.name, "would be there twice; give it another name in add.fields")
		}
		if d.Value == nil {
			d.Value = abi.Null()
		}
		guest.Put(&row.Value, a.name, d.Value)
	}
	if row.Schema != nil {
		row.Schema, err = l.extend(row.Schema)
	}
	return err
}

func (all *additions) toHeaders(r *abi.Record, event abi.Data) error {
	l, err := all.layout(event.Schema)
	if err != nil {
		return err
	}
	for i, a := range all.list {
		d, ok := all.find(event, l, i)
		if !ok {
			continue
		}
		if d.Kind() >= abi.KindArray { // The order of a map's entries affects a header's bytes.
			d.Value = clone(d.Value)
			java.HashOrderAll(d.Value)
		}
		r.Headers = append(r.Headers, abi.Header{Name: a.name, Data: d})
	}
	return nil
}

var deleteOp = abi.Data{Value: abi.String("d"), Schema: &abi.Schema{Type: abi.KindString}}

// toTombstone adds the one header that is known without an event.
func (all *additions) toTombstone(r *abi.Record) {
	for _, a := range all.list {
		if a.field == "op" {
			r.Headers = append(r.Headers, abi.Header{Name: a.name, Data: deleteOp})
		}
	}
}
