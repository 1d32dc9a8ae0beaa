package main

import (
	"maps"
	"slices"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
)

// An openRule is what a rule needs to change an open object through its slots.
type openRule struct {
	slot    *guest.Slot
	kept    []*guest.Slot // of the fields that stay in a narrowed object
	removed []*guest.Slot // of the fields that go from any other object
	parents []*rule       // for the fields that stay, and have rules for what is inside them
	renames []rename
}

type rename struct {
	from, to *guest.Slot
	name     string
}

// useSlots asks the host for the fields that the rules name.
func (r *rule) useSlots(operand *operand) {
	if operand.isKey {
		return
	}
	if r.hasChainedRenames() {
		operand.useWhole()
		return
	}
	r.findSlots(&operand.fields, nil)
}

// hasChainedRenames reports whether a field is renamed to a name that is itself renamed. Slots cannot do both at once.
func (r *rule) hasChainedRenames() bool {
	for name, inner := range r.inside {
		if inner.name != name && r.inside[inner.name].name != inner.name {
			return true
		}
	}
	return false
}

// findSlots fills in r.open for the object that the names lead to.
func (r *rule) findSlots(fields *guest.Fields, names []string) {
	ordered := slices.Sorted(maps.Keys(r.inside))
	named := map[string]*guest.Field{}
	for _, name := range ordered {
		inner := r.inside[name]
		path := append(slices.Clone(names), name)
		field := fields.AddUnread(path[0], path[1:]...)
		if inner.inside != nil && inner.name == name && !inner.hasChainedRenames() {
			inner.findSlots(fields, path)
		} else if inner.isParent() {
			fields.Add(path[0], path[1:]...)
		}
		named[name] = field
		r.open.slot = field.Slot(len(names))
		inner.open.slot = field.Slot(len(path))
	}
	for _, name := range ordered {
		inner := r.inside[name]
		if !r.keeps(inner) {
			r.open.removed = append(r.open.removed, inner.open.slot)
			continue
		}
		r.open.kept = append(r.open.kept, inner.open.slot)
		if inner.isParent() {
			r.open.parents = append(r.open.parents, inner)
		}
		if inner.name != name {
			named[name].MayMoveTo(named[inner.name])
			r.open.renames = append(r.open.renames, rename{inner.open.slot, r.inside[inner.name].open.slot, inner.name})
		}
	}
}

// edit applies the rules to an open object.
func (r *rule) edit() error {
	if r.narrowed {
		r.open.slot.KeepOnly(r.open.kept)
	}
	for _, slot := range r.open.removed {
		slot.Remove()
	}
	for _, inner := range r.open.parents {
		if err := inner.editField(); err != nil {
			return err
		}
	}
	for i := range r.open.renames {
		rename := &r.open.renames[i]
		if !rename.from.MoveTo(rename.to) {
			return clash(rename.name)
		}
	}
	return nil
}

// editField applies the rules to what is inside r's own field, which may be open or whole.
func (r *rule) editField() error {
	v := r.open.slot.Value()
	if v.IsNull() {
		return nil
	}
	if v.Kind().IsOpen() {
		return r.edit()
	}
	b := guest.Scratch(len(v))
	err := r.rewrite(&b, v)
	r.open.slot.Put(abi.Value(b))
	return err
}
