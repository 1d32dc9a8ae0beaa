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
	doc:  "Removes and renames fields. include and exclude go by the names before renaming. A nested field is renamed within its parent.",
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
		root, err := fatesOf(s, operand)
		reshape := guest.Derive(root.reshape)
		return func(r *abi.Record) error {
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
			b := guest.Scratch(len(d.Value))
			err = root.rewrite(&b, d.Value)
			d.Value = abi.Value(b)
			return err
		}, err
	},
})

// A fate is what becomes of one field that the settings name, and of those inside it.
type fate struct {
	path                      // of a setting that leads here or further
	name               string // after renaming
	included, excluded bool
	narrowed           bool // only the fields inside that are included, or narrowed, stay
	inside             map[string]*fate
	shortcuts
}

func fatesOf(s abi.Settings, operand *operand) (*fate, error) {
	root := &fate{}
	for _, setting := range []string{"include", "whitelist"} {
		for _, p := range operand.pathList(setting, s.List(setting)) {
			root.at(p).included = true
		}
	}
	root.narrow()
	for _, setting := range []string{"exclude", "blacklist"} {
		for _, p := range operand.pathList(setting, s.List(setting)) {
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
		root.at(operand.path("renames", from)).name = name.steps[0]
	}
	root.prepare()
	return root, nil
}

func (f *fate) at(p path) *fate {
	for _, step := range p.steps {
		if f.inside == nil {
			f.path, f.inside = p, map[string]*fate{}
		}
		if f.inside[step] == nil {
			f.inside[step] = &fate{name: step}
		}
		f = f.inside[step]
	}
	return f
}

// narrow is called when the tree holds the included fields alone.
func (f *fate) narrow() {
	if f.narrowed = !f.included && f.inside != nil; f.narrowed {
		for _, inner := range f.inside {
			inner.narrow()
		}
	}
}

// keeps takes the fate of a field inside f, which is nil when the settings don't name it.
func (f *fate) keeps(inner *fate) bool {
	if inner == nil {
		return !f.narrowed
	}
	return !inner.excluded && (!f.narrowed || inner.included || inner.narrowed)
}

func (f *fate) reshape(from *abi.Schema) (_ *abi.Schema, err error) {
	if from.Type != abi.KindStruct {
		return nil, f.blocked(from.Kind())
	}
	to, taken := basics(from), map[string]bool{}
	for _, field := range from.Fields {
		inner := f.inside[field.Name]
		if !f.keeps(inner) {
			continue
		}
		if inner != nil {
			if field.Name = inner.name; inner.inside != nil {
				optional := field.Schema.Optional
				if field.Schema, err = inner.reshape(field.Schema); err != nil {
					return nil, err
				}
				field.Schema.Optional = optional
			}
		}
		if taken[field.Name] {
			return nil, clash(field.Name)
		}
		to.Fields, taken[field.Name] = append(to.Fields, field), true
	}
	return to, nil
}

func clash(name string) error { return fieldError(name, "would be there twice; rename or exclude one") }
