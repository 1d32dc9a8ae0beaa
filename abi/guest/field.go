package guest

import (
	"slices"

	"github.com/ferrule-connect/ferrule/abi"
)

// Fields are all that a stage uses of a record's value; see [Stage].
type Fields []*Field

// Add names a field, by the names that lead to it through maps and structs. Call it while the stage is made.
func (f *Fields) Add(name string, nested ...string) *Field {
	field := f.AddUnread(name, nested...)
	field.isRead = true
	return field
}

// AddUnread is like Add, for a field that the stage only sets, deletes or renames. The host then
// saves converting it, however large it is. Compare what Get returns for such a field with nil, and use it in no other way.
func (f *Fields) AddUnread(name string, nested ...string) *Field {
	if batch.in != nil {
		panic("a field cannot be added while records are processed; add it in the provider's New")
	}
	field := &Field{names: append([]string{name}, nested...), slots: []*Slot{allSlots[0]}}
	for i, name := range field.names {
		field.slots = append(field.slots, field.slots[i].child(name))
	}
	*f = append(*f, field)
	addedFields = append(addedFields, field)
	return field
}

// addedFields are those that have been added to any list since the latest stage's New was called.
var addedFields Fields

// completed returns f with the fields that the stage has added to another list, or to this one after it was
// copied into the [Stage]. Without a slot in the host's table, such a field would seem to be missing.
func (f Fields) completed() Fields {
	if f == nil {
		return nil
	}
	all := slices.Clone(f)
	for _, field := range addedFields {
		if !slices.Contains(f, field) {
			all = append(all, field)
		}
	}
	return all
}

// describe lists the slots for the host. It returns nil if the stage needs the whole value.
func (f Fields) describe() abi.Value {
	if f == nil || slices.ContainsFunc(f, func(field *Field) bool { return field.slots[len(field.names)] == nil }) {
		return nil
	}
	number := func(s *Slot) abi.Value { return abi.Int(abi.KindInt32, int64(s.number)) }
	var entries []abi.Value
	for _, field := range f {
		for i, s := range field.slots[1:] {
			entry := []abi.Value{abi.String("slot"), number(s), abi.String("parent"), number(s.parent), abi.String("name"), text(s.name)}
			if i+1 == len(field.names) {
				entry = append(entry, abi.String("whole"), abi.Bool(field.isRead))
			}
			if i+1 == len(field.names) && field.movesTo != nil {
				entry = append(entry, abi.String("moves_to"), number(field.movesTo))
			}
			if i+1 == len(field.names) && field.keyOf != nil {
				entry = append(entry, abi.String("key_of"), text(field.keyOf.name))
			}
			if field.isCheck {
				entry = append(entry, abi.String("check"), abi.Bool(true))
			}
			entries = append(entries, abi.Map(entry...))
		}
	}
	return abi.Array(entries...)
}

// A Field is one field of a record's value, at any depth.
type Field struct {
	names   []string
	slots   []*Slot // of the record's value, and then of each name
	isRead  bool
	isCheck bool
	movesTo *Slot
	keyOf   *Lookup
}

// MarkAsKeyOf says that the stage looks the field up. That changes no result, and makes the lookups faster.
func (f *Field) MarkAsKeyOf(l *Lookup) { f.keyOf = l }

// MayMoveTo says that the stage calls [Slot.MoveTo] with these two fields, which must have the same parent.
func (f *Field) MayMoveTo(other *Field) { f.movesTo = other.slots[len(other.names)] }

// MarkAsCheck says that the stage looks for the field only to notice a mistake in its settings. The host then
// leaves the field out of what it tells users about the stage.
func (f *Field) MarkAsCheck() { f.isCheck = true }

// Slot returns the slot that the first depth names lead to. With 0, that is the record's value.
func (f *Field) Slot(depth int) *Slot { return f.slots[depth] }

// Get returns the field, or nil if it is missing. It is also missing when one of its parents is not a map or a struct.
func (f *Field) Get(r *abi.Record) abi.Value {
	v := r.Value.Value
	for i, name := range f.names {
		switch kind := v.Kind(); {
		case kind.IsOpen():
			v = f.slots[i+1].Value()
		case kind.IsObject():
			v = v.Field(name)
		default:
			return nil
		}
	}
	return v
}

// Set gives the field a value, and adds the parents that are missing. It changes a struct's schema as [Set] does.
// It returns an error if the record's value, or a parent that is there, is not a map or a struct.
func (f *Field) Set(r *abi.Record, v abi.Value) error {
	if v == nil {
		v = abi.Null()
	}
	return f.edit(r, v)
}

// Delete removes the field, and takes it out of the schema. A field that is missing is no error.
func (f *Field) Delete(r *abi.Record) error { return f.edit(r, nil) }

func (f *Field) edit(r *abi.Record, v abi.Value) (err error) {
	if r.Value.Kind().IsOpen() && r != batch.running {
		panic("a field belongs to the record that Apply is given, not to a copy; change that record, and then call Emit(*record)")
	}
	schema := r.Value.Schema
	if schema != nil {
		schema, err = f.schemaFrom(0, schema, v)
		if err != nil {
			return err
		}
	}
	value, err := f.putFrom(0, r.Value.Value, v)
	if err != nil {
		return err
	}
	r.Value = abi.Data{Value: value, Schema: schema}
	return nil
}

// putFrom returns object, which the first i names lead to, with v in the field.
func (f *Field) putFrom(i int, object, v abi.Value) (_ abi.Value, err error) {
	kind := object.Kind()
	if !kind.IsObject() {
		if v == nil {
			return object, nil
		}
		return nil, notAnObject(f.names[i], kind)
	}
	if i+1 < len(f.names) {
		var inner abi.Value
		if kind.IsOpen() {
			inner = f.slots[i+1].Value()
		} else {
			inner = object.Field(f.names[i])
		}
		if inner == nil && v != nil {
			inner = abi.Value{byte(kind.Whole()), 0, 0, 0, 0}
		}
		v, err = f.putFrom(i+1, inner, v)
		if err != nil || v.Kind().IsOpen() {
			return object, err
		}
	}
	if kind.IsOpen() {
		f.slots[i+1].Put(v)
	} else {
		Put(&object, f.names[i], v)
	}
	return object, nil
}

// newParent is the schema of a parent that Set adds to a struct.
var newParent = &abi.Schema{Type: abi.KindStruct, Optional: true}

// schemaFrom is like putFrom, for the object's schema.
func (f *Field) schemaFrom(i int, object *abi.Schema, v abi.Value) (*abi.Schema, error) {
	name := f.names[i]
	if !object.Type.IsObject() {
		return object, nil // putFrom reports it.
	}
	if i+1 == len(f.names) {
		return schemaWith(object, name, v)
	}
	from := object.Field(name)
	switch {
	case object.Type == abi.KindMap:
		return nil, errInTypedMap(name)
	case from == nil && v == nil:
		return object, nil
	case from == nil:
		from = newParent
	}
	to, err := f.schemaFrom(i+1, from, v)
	if err != nil || to == from {
		return object, err
	}
	return withField(object, name, to), nil
}

func errInTypedMap(name string) error {
	return fieldError(name, "is in a map whose values share one schema, so nothing inside it can be changed alone; set the whole of it")
}

type fieldChange struct {
	object, field *abi.Schema
	name          string
}

var changedFields = map[fieldChange]*abi.Schema{}

// withField returns the schema of a struct whose field called name has another schema, or is added.
func withField(object *abi.Schema, name string, field *abi.Schema) *abi.Schema {
	key := fieldChange{object, field, name}
	if to := changedFields[key]; to != nil {
		return to
	}
	to := object.Clone()
	to.Default = nil
	i := slices.IndexFunc(to.Fields, func(f abi.Field) bool { return f.Name == name })
	if i < 0 {
		to.Fields = append(to.Fields, abi.Field{Name: name, Schema: field})
	} else {
		to.Fields[i].Schema = field
	}
	remember(changedFields, key, to)
	return to
}
