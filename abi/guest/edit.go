package guest

import (
	"errors"
	"slices"
	"strconv"

	"github.com/ferrule-connect/ferrule/abi"
)

const (
	headSize   = 5 // of a string: its kind and its length
	maxScratch = 1 << 20
	maxDerived = 256
)

var scratch []byte

// Scratch returns an empty builder with room for about size bytes. Its memory is
// reused for the next record. That avoids garbage collection, which would otherwise
// be most of the cost of a simple transform.
func Scratch(size int) abi.Builder {
	size += 64
	if size > cap(scratch)-len(scratch) {
		if size > maxScratch {
			return make(abi.Builder, 0, size)
		}
		scratch = make([]byte, 0, min(2*(cap(scratch)+size), maxScratch))
	}
	start := len(scratch)
	scratch = scratch[:start+size]
	return scratch[start:start:len(scratch)]
}

// An Entry is the position of one field in a map or struct. It is valid until the object changes.
type Entry struct {
	object     *abi.Value
	start, end int // of the field's value
}

// Find returns the entry called name, and whether there is one.
func Find(object *abi.Value, name string) (Entry, bool) {
	start, end := object.Locate(name)
	return Entry{object, start, end}, start < end
}

// Value returns what the entry holds.
func (e Entry) Value() abi.Value { return (*e.object)[e.start:e.end:e.end] }

// Replace sets the object to a copy in which the entry holds v, which must not be nil. It does not update any schema.
func (e Entry) Replace(v abi.Value) {
	old := *e.object
	size := len(old) + len(v) - (e.end - e.start)
	b := Scratch(size)[:size]
	*e.object = abi.Value(b)
	copy(b, old[:e.start])
	copy(b[e.start:], v)
	copy(b[e.start+len(v):], old[e.end:])
	b.Close(0)
}

// Put sets object, a map or struct, to a copy that holds v under name. A new entry goes last, and a nil v
// removes the entry. An object of any other kind is treated as an empty map. To update a schema too, use [Set].
func Put(object *abi.Value, name string, v abi.Value) {
	if kind := object.Kind(); kind != abi.KindMap && kind != abi.KindStruct {
		if kind.IsOpen() {
			panic(errOpen)
		}
		if v != nil {
			*object = abi.Map(abi.String(name), v)
		}
		return
	}
	switch e, ok := Find(object, name); {
	case ok && v == nil:
		e.start -= headSize + len(name)
		e.Replace(abi.Value{})
	case ok:
		e.Replace(v)
	case v != nil:
		b := append(Scratch(len(*object)+len(name)+len(v)), *object...)
		b.Field(name, v)
		b.Close(0)
		*object = abi.Value(b)
	}
}

// Set puts v into the field called name of a map or struct. If necessary, it adds the field to a
// struct's schema or changes the field's type. It cannot derive a schema for an array, map or struct.
func Set(d *abi.Data, name string, v abi.Value) error {
	if v == nil {
		v = abi.Null()
	}
	return edit(d, name, v)
}

// Delete removes the field called name from a map or struct, and from its schema.
func Delete(d *abi.Data, name string) error { return edit(d, name, nil) }

var errOpen = errors.New("the value of a stage that has Fields can be changed only through those; add the field to them, and use its Set")

func edit(d *abi.Data, name string, v abi.Value) error {
	if d.Kind().IsOpen() {
		return errOpen
	}
	if !d.Kind().IsObject() {
		return notAnObject(name, d.Kind())
	}
	schema, err := schemaWith(d.Schema, name, v)
	if err != nil {
		return err
	}
	d.Schema = schema
	Put(&d.Value, name, v)
	return nil
}

func notAnObject(name string, kind abi.Kind) error {
	return fieldError(name, "needs a map or a struct, but this is "+kind.String())
}

func fieldError(name, problem string) error {
	return errors.New("field " + strconv.Quote(name) + " " + problem)
}

// schemaWith returns the schema that an object has once its field called name holds v, or is gone when v is nil.
func schemaWith(object *abi.Schema, name string, v abi.Value) (*abi.Schema, error) {
	if object == nil {
		return nil, nil
	}
	if object.Type == abi.KindMap {
		if err := object.Values.Check(v); err != nil {
			return nil, errors.New("field " + strconv.Quote(name) + ": " + err.Error())
		}
		return object, nil
	}
	field := object.Field(name)
	if field == nil && v == nil {
		return object, nil
	}
	if field == nil || v == nil || field.Check(v) != nil || v.IsNull() && !field.Optional {
		return retype(object, name, v)
	}
	return object, nil
}

type retyping struct {
	from    *abi.Schema
	name    string
	deleted bool
	kind    abi.Kind
	scale   int32
}

var retyped = map[retyping]*abi.Schema{}

// retype returns the schema of a struct whose field called name holds v, or is gone when v is nil.
func retype(from *abi.Schema, name string, v abi.Value) (*abi.Schema, error) {
	var scale int32
	if v.Kind() == abi.KindDecimal {
		_, scale = v.Decimal()
	}
	key := retyping{from, name, v == nil, v.Kind(), scale}
	if to := retyped[key]; to != nil {
		return to, nil
	}
	to := from.Clone()
	to.Default = nil
	i := slices.IndexFunc(to.Fields, func(f abi.Field) bool { return f.Name == name })
	switch field := abi.SchemaOf(v, true); {
	case v == nil:
		to.Fields = slices.Delete(to.Fields, i, i+1)
	case v.IsNull() && i >= 0:
		to.Fields[i].Schema = to.Fields[i].Schema.Clone()
		to.Fields[i].Schema.Optional = true
	case field == nil:
		return nil, fieldError(name, "of a struct needs a schema to hold "+v.Kind().String()+"; use Put and Derive")
	case i >= 0:
		to.Fields[i].Schema = field
	default:
		to.Fields = append(to.Fields, abi.Field{Name: name, Schema: field})
	}
	remember(retyped, key, to)
	return to, nil
}

// Derive caches the results of derive by schema, so that it runs once for each schema and not for each record.
func Derive[T any](derive func(*abi.Schema) (T, error)) func(*abi.Schema) (T, error) {
	known := map[*abi.Schema]T{}
	var last struct {
		from *abi.Schema
		to   T
	}
	return func(from *abi.Schema) (T, error) {
		// Records come in long runs of one schema, and a guest's maps are slow.
		if from == last.from && from != nil {
			return last.to, nil
		}
		to, ok := known[from]
		if !ok {
			var err error
			to, err = derive(from)
			if err != nil {
				return to, err
			}
			remember(known, from, to)
		}
		last.from, last.to = from, to
		return to, nil
	}
}

func remember[K comparable, V any](cache map[K]V, key K, v V) {
	if len(cache) == maxDerived {
		clear(cache)
	}
	cache[key] = v
}
