//go:build !core

package main

import (
	"errors"
	"slices"
	"strconv"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
	"github.com/ferrule-connect/ferrule/internal/java"
)

const maxShrunk = 256

// A dropper removes the fields that a header lists.
type dropper struct {
	header                 string
	fromKey, keepsRequired bool
	// Debezium fills in defaults here, whatever replace.null.with.default says.
	defaults *operand
	shrunk   map[shrinking]*abi.Schema
}

type shrinking struct {
	from    *abi.Schema
	dropped string // a byte for each field, which is 1 if the field is dropped
}

func newDropper(s abi.Settings) *dropper {
	defaults := newOperand(abi.PartValue, s)
	defaults.useDefaults = true
	return &dropper{
		header: s.String("drop.fields.header.name"), fromKey: s.Bool("drop.fields.from.key"), keepsRequired: s.Bool("drop.fields.keep.schema.compatible"),
		defaults: defaults, shrunk: map[shrinking]*abi.Schema{},
	}
}

func (d *dropper) apply(r *abi.Record) error {
	if d.header == "" {
		return nil
	}
	i := slices.IndexFunc(r.Headers, func(h abi.Header) bool { return h.Name == d.header })
	if i < 0 || r.Headers[i].IsNull() {
		return nil
	}
	if kind := r.Headers[i].Kind(); kind != abi.KindArray {
		return errors.New("header " + strconv.Quote(d.header) + " is " + kind.String() + ", but drop.fields.header.name needs an array of names")
	}
	names := map[string]bool{}
	for name := range r.Headers[i].Items() {
		names[name.Text()] = true
	}
	if len(names) == 0 {
		return nil
	}
	if d.fromKey && !r.Key.IsNull() {
		if err := d.dropFromKey(&r.Key, names); err != nil {
			return errors.New("drop.fields.from.key: the key: " + err.Error())
		}
	}
	if r.Value.IsNull() {
		return nil
	}
	return d.drop(&r.Value, names)
}

func (d *dropper) dropFromKey(key *abi.Data, names map[string]bool) error {
	if err := hasFields(key); err != nil {
		return err
	}
	if key.Schema == nil && d.keepsRequired {
		return errors.New("it has no schema to say which fields are required; set drop.fields.keep.schema.compatible=false")
	}
	entries := key.Len()
	err := d.drop(key, names)
	if err == nil && key.Schema == nil {
		java.HashOrder(key.Value, java.SizedTable(entries))
	}
	return err
}

// drop always copies a map with no schema, so the caller may sort it in place.
func (d *dropper) drop(from *abi.Data, names map[string]bool) error {
	var dropped []byte
	if from.Schema != nil {
		dropped = guest.Scratch(len(from.Schema.Fields))[:len(from.Schema.Fields)]
		for i, f := range from.Schema.Fields {
			dropped[i] = 0
			if names[f.Name] && (f.Schema.Optional || !d.keepsRequired) {
				dropped[i] = 1
			}
		}
		if d.keepsRequired && !slices.Contains(dropped, 1) {
			return nil
		}
		if err := d.defaults.open(from); err != nil {
			return err
		}
		from.Schema = d.shrink(shrinking{from.Schema, string(dropped)})
	}
	b := guest.Scratch(len(from.Value))
	i := 0
	start := b.Open(from.Kind())
	for name, value := range from.Entries() {
		if from.Schema == nil && !names[string(name.Bytes())] || from.Schema != nil && dropped[i] == 0 {
			b = append(append(b, name...), value...)
		}
		i++
	}
	b.Close(start)
	from.Value = abi.Value(b)
	return nil
}

func (d *dropper) shrink(s shrinking) *abi.Schema {
	if to := d.shrunk[s]; to != nil {
		return to
	}
	to := basics(s.from)
	for i, f := range s.from.Fields {
		if s.dropped[i] == 0 {
			to.Fields = append(to.Fields, f)
		}
	}
	if len(d.shrunk) == maxShrunk {
		clear(d.shrunk)
	}
	d.shrunk[s] = to
	return to
}
