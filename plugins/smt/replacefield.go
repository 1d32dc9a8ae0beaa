package main

import (
	"strconv"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
	"github.com/ferrule-connect/ferrule/internal/java"
)

var replaceField = keyAndValue(transform{
	name: "ReplaceField",
	doc:  "Removes and renames fields. include and exclude use the names before renaming. A nested field is renamed within its parent.",
	settings: []abi.Setting{
		{Name: "include", Type: abi.TypeList, Doc: "The only fields to keep."},
		{Name: "exclude", Type: abi.TypeList, Doc: "The fields to remove, even if they are included."},
		{Name: "renames", Type: abi.TypeList, Doc: "Pairs of old:new."},
		{Name: "whitelist", Type: abi.TypeList, Deprecated: "include", Doc: "The old name of include."},
		{Name: "blacklist", Type: abi.TypeList, Deprecated: "exclude", Doc: "The old name of exclude."},
		fieldSyntax, replaceNullWithDefault,
	},
	table: java.SizedTable,
	configure: func(s abi.Settings, operand *operand) (apply, error) {
		operand.usesOnlyNames = true
		root, err := rulesOf(s, operand)
		if err == nil {
			root.useSlots(operand)
		}
		reshape := guest.Derive(root.reshape)
		settled, general := operand.settling(func(r *abi.Record) error {
			d := operand.of(r)
			if d.IsNull() {
				return nil
			}
			err := operand.open(d)
			if err == nil && d.Schema != nil {
				d.Schema, err = reshape(d.Schema)
			}
			if err != nil {
				return err
			}
			if d.Kind().IsOpen() {
				return root.edit()
			}
			b := guest.Scratch(len(d.Value))
			err = root.rewrite(&b, d.Value)
			d.Value = abi.Value(b)
			return err
		})
		return func(r *abi.Record) error {
			if !settled.holdsFor(r) {
				return general(r)
			}
			settled.retype(r)
			return root.edit()
		}, err
	},
})

// A rule says what happens to one field or element that the settings name, and to what is inside it.
type rule struct {
	path               path   // a path from the settings that leads through this field, for errors
	depth              int    // the index in that path of the step that leads on from this field
	name               string // after renaming
	included, excluded bool
	narrowed           bool             // only the fields inside that are included, or narrowed, stay
	inside             map[string]*rule // for an object's fields
	elements           map[int]*rule    // for an array's elements, by subscript
	fast               fastPath
	open               openRule
}

func rulesOf(s abi.Settings, operand *operand) (*rule, error) {
	root := &rule{}
	for _, setting := range []string{"include", "whitelist"} {
		for _, p := range operand.hidden(setting, s.List(setting)) {
			root.at(p).included = true
		}
	}
	root.narrow()
	for _, setting := range []string{"exclude", "blacklist"} {
		for _, p := range operand.hidden(setting, s.List(setting)) {
			root.at(p).excluded = true
		}
	}
	for _, pair := range s.List("renames") {
		from, to, ok := strings.Cut(pair, ":")
		if !ok || to == "" || strings.Contains(to, ":") {
			return root, settingError("renames", strconv.Quote(pair)+" is not of the form old:new")
		}
		name, err := parsePath(to, operand.nested)
		if err != nil || len(name.steps) > 1 {
			return root, settingError("renames", strconv.Quote(to)+" is not one name; a field is renamed within its parent, as in a.b:c")
		}
		field := operand.path("renames", from)
		if field.endsInSubscript() {
			return root, settingError("renames", strconv.Quote(from)+" is an element of an array, which has no name")
		}
		root.at(field).name = name.steps[0].name
	}
	return root, root.prepare()
}

// at returns the rule for a path, which it adds if there is none.
func (r *rule) at(p path) *rule {
	for i, s := range p.steps {
		if !r.isParent() {
			r.path, r.depth = p, i
		}
		if s.isSubscript {
			r = ruleIn(&r.elements, s.index, "")
		} else {
			r = ruleIn(&r.inside, s.name, s.name)
		}
	}
	return r
}

func ruleIn[K comparable](rules *map[K]*rule, key K, name string) *rule {
	if *rules == nil {
		*rules = map[K]*rule{}
	}
	if (*rules)[key] == nil {
		(*rules)[key] = &rule{name: name}
	}
	return (*rules)[key]
}

func (r *rule) isParent() bool { return r.inside != nil || r.elements != nil }

// narrow sets narrowed throughout the tree. Call it while the tree holds only the included fields.
func (r *rule) narrow() {
	r.narrowed = !r.included && r.isParent()
	if !r.narrowed {
		return
	}
	for _, inner := range r.inside {
		inner.narrow()
	}
	for _, inner := range r.elements {
		inner.narrow()
	}
}

// keeps reports whether a field inside r stays. inner is that field's rule, or nil if the settings do not name it.
func (r *rule) keeps(inner *rule) bool {
	if inner == nil {
		return !r.narrowed
	}
	return !inner.excluded && (!r.narrowed || inner.included || inner.narrowed)
}

func (r *rule) reshape(from *abi.Schema) (_ *abi.Schema, err error) {
	if r.elements != nil {
		return r.reshapeArray(from)
	}
	if from.Type != abi.KindStruct {
		return nil, r.path.blocked(r.depth, from.Kind())
	}
	to := basics(from)
	taken := map[string]bool{}
	for _, field := range from.Fields {
		inner := r.inside[field.Name]
		if !r.keeps(inner) {
			continue
		}
		if inner != nil {
			field.Name = inner.name
			field.Schema, err = inner.reshapeInner(field.Schema)
			if err != nil {
				return nil, err
			}
		}
		if taken[field.Name] {
			return nil, clash(field.Name)
		}
		to.Fields = append(to.Fields, field)
		taken[field.Name] = true
	}
	return to, nil
}

// reshapeInner is reshape for a field or an element, which stays optional if it was.
func (r *rule) reshapeInner(from *abi.Schema) (*abi.Schema, error) {
	if !r.isParent() {
		return from, nil
	}
	to, err := r.reshape(from)
	if err != nil {
		return nil, err
	}
	to.Optional = from.Optional
	return to, nil
}

func (r *rule) reshapeArray(from *abi.Schema) (_ *abi.Schema, err error) {
	if from.Type != abi.KindArray {
		return nil, r.path.blocked(r.depth, from.Kind())
	}
	to := from.Clone()
	to.Default = nil
	for index, inner := range r.elements {
		if index != every && inner.isParent() {
			return nil, inner.path.sharedSchema()
		}
		to.Values, err = inner.reshapeInner(to.Values)
		if err != nil {
			return nil, err
		}
	}
	return to, nil
}

func clash(name string) error { return fieldError(name, "would be there twice; rename or exclude one") }
