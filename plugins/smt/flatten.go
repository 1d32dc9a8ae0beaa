package main

import (
	"errors"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
)

var flatten = keyAndValue(transform{
	name:     "Flatten",
	doc:      "Brings nested fields to the top, under their parents' names and their own, joined by a delimiter. Arrays stay as they are.",
	settings: []abi.Setting{{Name: "delimiter", Default: ".", Doc: "What stands between the names."}},
	configure: func(s abi.Settings, operand *operand) (apply, error) {
		operand.useWhole()
		f := &flattener{delimiter: s.String("delimiter")}
		reshape := guest.Derive(func(from *abi.Schema) (*abi.Schema, error) {
			to := basics(from)
			return to, f.schema(to, map[string]bool{}, "", from)
		})
		return func(r *abi.Record) error {
			d := operand.of(r)
			if d.IsNull() {
				return nil
			}
			from := d.Schema
			err := hasFields(d)
			if err == nil && from != nil {
				d.Schema, err = reshape(from)
			}
			if err == nil {
				d.Value, err = f.flatten(d.Value, from)
			}
			return err
		}, nil
	},
})

// Each flat name repeats its parents' names, so a small record could make a huge one.
const (
	maxFlatGrowth = 64
	minFlatLimit  = 1 << 20
)

type flattener struct {
	delimiter string

	out      abi.Builder
	name     []byte // of the current field
	limit    int
	mayClash bool // two flat names can be equal only if one is empty, or has a character of the delimiter
}

func (f *flattener) schema(to *abi.Schema, taken map[string]bool, prefix string, from *abi.Schema) error {
	for _, field := range from.Fields {
		name, s := field.Name, field.Schema.Clone()
		s.Optional = s.Optional || from.Optional
		if s.Default.IsNull() {
			s.Default = from.Default.Field(name)
		}
		if prefix != "" {
			name = prefix + f.delimiter + name
		}
		switch {
		case s.Type == abi.KindStruct:
			if err := f.schema(to, taken, name, s); err != nil {
				return err
			}
		case s.Type == abi.KindMap:
			return fieldError(name, "is a map with a schema, whose keys cannot become fields; remove it with ReplaceField")
		case taken[name]:
			return fieldError(name, "would be there twice; choose another delimiter")
		default:
			to.Fields = append(to.Fields, abi.Field{Name: name, Schema: s})
			taken[name] = true
		}
	}
	return nil
}

func (f *flattener) flatten(v abi.Value, s *abi.Schema) (abi.Value, error) {
	f.out = guest.Scratch(2 * len(v))
	f.name = f.name[:0]
	f.limit = max(minFlatLimit, maxFlatGrowth*len(v))
	f.mayClash = f.delimiter == ""
	start := f.out.Open(v.Kind())
	if s == nil {
		f.entries(v)
	} else {
		f.fields(v, s)
	}
	f.out.Close(start)
	flat := abi.Value(f.out)
	f.out = nil
	if len(flat) > f.limit {
		return nil, errors.New("its flat names would make it over 64 times as large; remove the deep fields first, with ReplaceField")
	}
	if s == nil && f.mayClash {
		taken := map[string]bool{}
		for key := range flat.Entries() {
			if taken[string(key)] {
				return nil, errors.New("two of its fields would get the same flat name; choose another delimiter")
			}
			taken[string(key)] = true
		}
	}
	return flat, nil
}

// enter sets f.name to the flat name of a field whose parent's name is f.name[:parent].
func (f *flattener) enter(parent int, name string) {
	f.name = f.name[:parent]
	if parent > 0 {
		f.name = append(f.name, f.delimiter...)
	}
	f.name = append(f.name, name...)
}

func (f *flattener) add(v abi.Value) {
	if len(f.out) <= f.limit {
		f.out.Bytes(abi.KindString, f.name)
		f.out.Add(v)
	}
}

func (f *flattener) entries(object abi.Value) {
	parent := len(f.name)
	for key, value := range object.Entries() {
		name := string(key.Bytes())
		f.mayClash = f.mayClash || name == "" || strings.ContainsAny(name, f.delimiter)
		f.enter(parent, name)
		if value.Kind().IsObject() {
			f.entries(value)
		} else {
			f.add(value)
		}
	}
}

// fields follows the schema, because a null struct has fields too. Defaults replace nulls, whatever the converter's settings.
func (f *flattener) fields(object abi.Value, s *abi.Schema) {
	parent := len(f.name)
	rest := s.Fields
	add := func(v abi.Value) {
		f.enter(parent, rest[0].Name)
		if rest[0].Schema.Type == abi.KindStruct {
			f.fields(v, rest[0].Schema)
		} else {
			f.add(v)
		}
		rest = rest[1:]
	}
	for _, value := range object.Entries() {
		if value.IsNull() {
			value = rest[0].Schema.Default
		}
		add(value)
	}
	for len(rest) > 0 {
		add(nil)
	}
}
