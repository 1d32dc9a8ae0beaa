package main

import (
	"cmp"
	"errors"
	"slices"
	"strconv"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
	"github.com/ferrule-connect/ferrule/internal/java"
)

// An operand is the part of a record that a transform works on: its key or its value.
type operand struct {
	isKey        bool
	useDefaults  bool
	alsoReads    abi.Parts // the other parts that the transform reads
	nested       bool      // whether names are V2 paths
	paths        []path    // the fields that the settings name
	err          error     // the errors from parsing those paths
	hiddenFields hiddenFields
	// fields are those of the value that the transform uses. It is nil for a key, and when the transform needs the whole value.
	fields guest.Fields
	// usesOnlyNames says that the transform does not read the fields that its paths lead to.
	usesOnlyNames bool
	defaults      func(*abi.Schema) (defaults, error)
}

// defaults describes the default values that replace a struct's null fields.
type defaults struct {
	own    bool           // whether any of its own fields has one
	nested []fieldDefault // along the paths, parents first
}

type fieldDefault struct {
	path  path
	value abi.Value
}

var replaceNullWithDefault = abi.Setting{
	Name: "replace.null.with.default", Type: abi.TypeBoolean, Default: "true",
	Doc: "Whether a struct's null field becomes its schema's default, where it has one.",
}

func newOperand(part abi.Parts, s abi.Settings) *operand {
	o := &operand{isKey: part == abi.PartKey, useDefaults: s.Bool(replaceNullWithDefault.Name), nested: s.String(fieldSyntax.Name) == "V2"}
	o.defaults = guest.Derive(o.defaultsOf)
	if !o.isKey {
		o.fields = guest.Fields{}
	}
	return o
}

// path reads the name of a field that the given setting holds.
func (o *operand) path(setting, text string) path {
	p, err := parsePath(text, o.nested)
	if err != nil {
		o.refuse(setting, err.Error())
	}
	p = o.use(p)
	o.paths = append(o.paths, p)
	return p
}

// use asks the host for the field that p leads to, or for the first array on its way. It returns p with its slots.
func (o *operand) use(p path) path {
	o.useSteps(p.steps)
	p.slot = p.steps[len(p.steps)-1].slot
	array := slices.IndexFunc(p.steps, func(s step) bool { return s.isSubscript }) - 1
	for last := array + 1; array >= 0 && last < len(p.steps) && p.steps[last].isSubscript; last++ {
		steps := append(slices.Clone(p.steps[:array]), p.lookalike(array, last))
		o.useAsCheck(steps)
		p.lookalikes = append(p.lookalikes, steps[array])
	}
	return p
}

// useAsCheck is useSteps for a path that the user may have meant, but has not written.
func (o *operand) useAsCheck(steps []step) {
	if field := o.useSteps(steps); field != nil {
		field.MarkAsCheck()
	}
}

// useSteps gives a slot to each step before the first subscript. It returns nil if the transform names no fields.
func (o *operand) useSteps(steps []step) *guest.Field {
	if o.fields == nil {
		return nil
	}
	var names []string
	for i := 0; i < len(steps) && !steps[i].isSubscript; i++ {
		names = append(names, steps[i].name)
	}
	add := o.fields.Add
	if o.usesOnlyNames && len(names) == len(steps) {
		add = o.fields.AddUnread
	}
	field := add(names[0], names[1:]...)
	for i := range names {
		steps[i].slot = field.Slot(i + 1)
	}
	return field
}

// useWhole says that the transform needs all of the value.
func (o *operand) useWhole() { o.fields = nil }

// pathToOne is like path, for a setting that reads one value.
func (o *operand) pathToOne(setting, text string) path {
	p := o.path(setting, text)
	o.wantOne(setting, p)
	return p
}

func (o *operand) wantOne(setting string, p path) {
	if p.leadsToMany() {
		o.refuse(setting, strconv.Quote(p.text)+" leads to many values, and this setting takes one; write [N] for one element, or name the array")
	}
}

// refuse notes a problem with a setting.
func (o *operand) refuse(setting, problem string) {
	o.err = errors.Join(o.err, settingError(setting, problem))
}

// pathList reads a list of names, and leaves out repeats.
func (o *operand) pathList(setting string, names []string) (paths []path) {
	for i, name := range names {
		if !slices.Contains(names[:i], name) {
			paths = append(paths, o.path(setting, name))
		}
	}
	return paths
}

// hashOrdered sorts the paths into the iteration order of a Java HashMap with the given initial table size.
// Connect keeps some settings in a HashMap, which decides the order in which it adds fields.
func hashOrdered(paths []path, table int) (ordered []path) {
	var entries []abi.Value
	for i, p := range paths {
		entries = append(entries, abi.String(p.text), abi.Int(abi.KindInt32, int64(i)))
	}
	m := abi.Map(entries...)
	java.HashOrder(m, table)
	for _, i := range m.Entries() {
		ordered = append(ordered, paths[i.Int()])
	}
	return ordered
}

func (o *operand) of(r *abi.Record) *abi.Data {
	if o.isKey {
		return &r.Key
	}
	return &r.Value
}

// open prepares d for a transform that changes fields. d must be a struct or a map with no schema.
// If the settings ask for it, open replaces a struct's null fields with their defaults.
func (o *operand) open(d *abi.Data) error {
	isObject := d.Kind().IsObject()
	if len(o.hiddenFields.watched) > 0 && isObject {
		if err := o.hiddenFields.check(d.Value); err != nil {
			return err
		}
	}
	if d.Schema == nil && isObject {
		return nil
	}
	if err := hasFields(d); err != nil {
		return err
	}
	defaults, err := o.defaults(d.Schema)
	// The host opens no struct in which a null field has a default.
	if defaults.own && !d.Kind().IsOpen() {
		fillDefaults(d)
	}
	for _, f := range defaults.nested {
		u := update{path: f.path, to: f.replaceNull}
		d.Value, _ = u.from(0, d.Value) // The schema has shown that the path can be followed.
	}
	return err
}

func (f fieldDefault) replaceNull(v abi.Value) (abi.Value, error) {
	if v != nil && v.IsNull() {
		return f.value, nil
	}
	return v, nil
}

// fillDefaults replaces the struct's null fields with their defaults, in one pass.
func fillDefaults(d *abi.Data) {
	b := guest.Scratch(len(d.Value))
	fields := d.Schema.Fields
	start := b.Open(abi.KindStruct)
	for name, v := range d.Entries() {
		if v.IsNull() {
			v = fields[0].Schema.Default
		}
		b.Add(name)
		b.Add(v)
		fields = fields[1:]
	}
	b.Close(start)
	d.Value = abi.Value(b)
}

func hasFields(d *abi.Data) error {
	switch kind := d.Kind().Whole(); {
	case kind == abi.KindStruct || kind == abi.KindMap && d.Schema == nil:
		return nil
	case kind == abi.KindNull:
		return errors.New("it is null; to pass tombstones through, guard the transform with a negated RecordIsTombstone")
	case kind == abi.KindString || kind == abi.KindBytes:
		return errors.New("it is " + kind.String() + ", which has no fields; if it is JSON text, put the transform ParseJson first, and write the result with JsonConverter")
	case kind == abi.KindArray:
		return errors.New("it is array, which has no fields; wrap it with HoistField and field=items, and then name a field with field.syntax.version=V2, such as items[*].name")
	default:
		return errors.New("it is " + kind.String() + ", and only a struct, or a map with no schema, has fields; wrap it with HoistField")
	}
}

func (o *operand) defaultsOf(s *abi.Schema) (all defaults, _ error) {
	has := func(field *abi.Schema) bool { return o.useDefaults && field != nil && !field.Default.IsNull() }
	all.own = slices.ContainsFunc(s.Fields, func(f abi.Field) bool { return has(f.Schema) })
	for _, p := range o.paths {
		for n := 2; n <= len(p.steps); n++ {
			start := path{text: p.text, steps: p.steps[:n], lookalikes: p.lookalikes}
			field, err := start.schema(s)
			if err != nil {
				return defaults{}, err
			}
			if has(field) {
				all.nested = append(all.nested, fieldDefault{start, field.Default})
			}
		}
	}
	return all, nil
}

// read returns a field and leaves d as it is. When d has a schema, the field must be in it.
func (o *operand) read(d *abi.Data, p path) (field abi.Data, err error) {
	if d.Schema == nil {
		field.Value, err = p.get(d.Value)
		return field, err
	}
	if s, err := p.schema(d.Schema); err != nil {
		return field, err
	} else if s == nil {
		_, err := p.get(d.Value) // It notices brackets that are part of a name.
		return field, cmp.Or(err, fieldError(p.text, "is not in the schema; check its name"+p.hint()))
	}
	field = *d
	for i, s := range p.steps {
		field = abi.Data{Value: s.in(field.Value), Schema: s.inSchema(field.Schema)}
		// As in Connect, a null parent takes its default whatever the setting, and a missing one gives null.
		if field.Value != nil && field.IsNull() && (o.useDefaults || i+1 < len(p.steps)) {
			field.Value = field.Schema.Default
		}
	}
	return field, nil
}

// export is like read, for a field that goes into a key or a header. There, the order of a map's entries affects the bytes.
func (o *operand) export(d *abi.Data, p path) (abi.Data, error) {
	field, err := o.read(d, p)
	if !o.isKey && field.Kind() >= abi.KindArray {
		field.Value = clone(field.Value)
		java.HashOrderAll(field.Value)
	}
	return field, err
}

// basics starts a struct schema that is derived from another. As in Connect, it keeps everything but the fields, default and optionality.
func basics(from *abi.Schema) *abi.Schema {
	return &abi.Schema{Type: abi.KindStruct, Name: from.Name, Version: from.Version, Doc: from.Doc, Parameters: from.Parameters}
}

// copied is like basics, but also copies the list of fields, so that the caller may change it.
func copied(from *abi.Schema) *abi.Schema {
	to := basics(from)
	to.Fields = slices.Clone(from.Fields)
	return to
}
