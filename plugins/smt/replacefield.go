package main

import (
	"slices"
	"strconv"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
)

var replaceField = keyAndValue("ReplaceField", 0,
	"Removes and renames fields. include and exclude go by the names before renaming.",
	[]abi.Setting{
		{Name: "include", Type: abi.TypeList, Doc: "The only fields to keep."},
		{Name: "exclude", Type: abi.TypeList, Doc: "The fields to remove, even if they are included."},
		{Name: "renames", Type: abi.TypeList, Doc: "Pairs of old:new."},
		{Name: "whitelist", Type: abi.TypeList, Deprecated: "include", Doc: "The old name of include."},
		{Name: "blacklist", Type: abi.TypeList, Deprecated: "exclude", Doc: "The old name of exclude."},
		replaceNullWithDefault,
	},
	func(s abi.Settings, operand *operand) (apply, error) {
		include, exclude := append(s.List("include"), s.List("whitelist")...), append(s.List("exclude"), s.List("blacklist")...)
		renames := map[string]string{}
		for _, pair := range s.List("renames") {
			from, to, ok := strings.Cut(pair, ":")
			if !ok || to == "" || strings.Contains(to, ":") {
				return nil, &abi.SettingError{Setting: "renames", Message: strconv.Quote(pair) + " is not of the form old:new"}
			}
			renames[from] = to
		}
		keeps := func(name string) bool {
			return !slices.Contains(exclude, name) && (len(include) == 0 || slices.Contains(include, name))
		}
		reshape := guest.Derive(func(from *abi.Schema) (*abi.Schema, error) {
			to := basics(from)
			for _, f := range from.Fields {
				if !keeps(f.Name) {
					continue
				}
				if name, ok := renames[f.Name]; ok {
					f.Name = name
				}
				if to.Field(f.Name) != nil {
					return nil, fieldError(f.Name, "would be there twice; rename or exclude one")
				}
				to.Fields = append(to.Fields, f)
			}
			return to, nil
		})

		return func(r *abi.Record) (err error) {
			d := operand.of(r)
			if d.IsNull() {
				return nil
			}
			if err = operand.open(d); err == nil && d.Schema != nil {
				d.Schema, err = reshape(d.Schema)
			}
			if err != nil {
				return err
			}
			b := guest.Scratch(len(d.Value))
			start := b.Open(d.Kind())
			for key, value := range d.Entries() {
				if !keeps(string(key.Bytes())) {
					continue
				}
				if name, ok := renames[string(key.Bytes())]; ok {
					if _, moves := renames[name]; !moves && keeps(name) && d.Field(name) != nil {
						return fieldError(name, "would be there twice; rename or exclude one")
					}
					b.Field(name, value)
				} else {
					b.Add(key)
					b.Add(value)
				}
			}
			b.Close(start)
			d.Value = abi.Value(b)
			return nil
		}, nil
	})
