// Package avrovalue turns Avro's schemas into the ABI's and back, by the conventions of
// Confluent's AvroConverter, and Avro's binary form straight into the ABI's values and back.
// Its errors never quote the data.
package avrovalue

import (
	"fmt"
	"slices"
	"sync"

	"github.com/twmb/avro"

	"github.com/ferrule-connect/ferrule/abi"
)

// Confluent's converter uses these names to represent features that only one of the two data models has.
const (
	namespace    = "io.confluent.connect.avro"
	defaultName  = namespace + ".ConnectDefault"
	anythingName = namespace + ".Anything"
	mapEntryName = namespace + ".MapEntry"
	unionName    = namespace + ".Union"

	enumParameter        = namespace + ".Enum"
	enumDocParameter     = namespace + ".enum.doc."
	enumDefaultParameter = namespace + ".enum.default."
	recordDocParameter   = namespace + ".record.doc"
	fieldDocParameter    = namespace + ".field.doc."
	fieldDefaultFlag     = namespace + ".field.default"
	sizeParameter        = "connect.fixed.size"
	precisionParameter   = "connect.decimal.precision"

	defaultPrecision = 64
)

// MaxSchemaBytes is the longest schema that is read or derived.
const MaxSchemaBytes = 8 << 20

// Options choose among the conventions. The zero value is Confluent's default.
type Options struct {
	Enhanced     bool // enums are written as enums, and a union's members have their full names
	OmitMetadata bool // no connect.* properties are written, and no docs or parameters are read
	ScrubNames   bool // a character that Avro forbids in a name becomes an underscore
	KeepNulls    bool // null in an optional field is written as null, even where the field has a default
}

// A Schema is an Avro schema that is ready for use. It is safe for concurrent use.
type Schema struct {
	text       string
	references []string
	options    Options
	derived    bool
	root       *node
	connect    *abi.Schema

	checkCopyable sync.Once
	isCopyable    bool
}

// Text returns the schema as JSON.
func (s *Schema) Text() string { return s.text }

// Connect returns the schema of decoded values. It is nil, and records are decoded as maps, when the
// ABI cannot hold the schema: it is recursive, or too large once each named type is expanded.
func (s *Schema) Connect() *abi.Schema { return s.connect }

// LosesSchema reports whether decoded values have no schema, though they were written with one.
func (s *Schema) LosesSchema() bool {
	return s.connect == nil && s.root.required().form != formAnything
}

// DefaultVersion gives the schema of decoded values a version, unless connect.version has. Call it before s is in use.
func (s *Schema) DefaultVersion(version int32) {
	if s.connect != nil && s.connect.Version == nil {
		s.connect.Version = &version
	}
}

// RecordName returns the full name of the record, nullable or not, that s describes, or else an empty string.
func (s *Schema) RecordName() string {
	if n := s.root.required(); n.form == formRecord || n.form == formAnything {
		return n.name
	}
	return ""
}

// CanRead reports whether, by Avro's rules of resolution, s reads what was written with writer.
func (s *Schema) CanRead(writer *Schema) error {
	r, err := s.validate()
	if err != nil {
		return err
	}
	w, err := writer.validate()
	if err != nil {
		return err
	}
	return avro.CheckCompatibility(w, r)
}

// validate checks the schema against the whole specification.
func (s *Schema) validate() (parsed *avro.Schema, err error) {
	var cache avro.SchemaCache
	for _, text := range append(slices.Clip(s.references), s.text) {
		parsed, err = cache.Parse(text, avro.WithLaxNames(avro.JavaNaming))
		if err != nil {
			return nil, err
		}
	}
	return parsed, nil
}

// A form is one way of laying out a value.
type form uint8

const (
	formNull form = iota
	formBoolean
	formInt
	formLong
	formFloat
	formDouble
	formString
	formBytes
	formFixed
	formEnum
	formArray
	formMap
	formRecord
	formUnion
	formEntries  // an array of key and value records, which stands for a map
	formNullable // a union of null and one other type
	formAnything // the record that holds a value with no schema
)

var formNames = [...]string{
	"null", "boolean", "int", "long", "float", "double", "string", "bytes",
	"fixed", "enum", "array", "map", "record", "union", "array", "union", "record",
}

func (f form) String() string { return formNames[f] }

// A node is one type in a schema. A named type has one node, so nodes may form cycles.
type node struct {
	form    form
	name    string    // the full name of a record, enum or fixed
	json    abi.Value // the definition
	logical string

	own   *abi.Schema // what the definition says, without the nested schemas
	kind  abi.Kind    // own.Kind()
	scale int32

	size     int            // of a fixed
	symbols  []string       // of an enum
	items    *node          // of an array or map; a nullable's other type
	branches []*node        // of a union
	fields   []field        // of a record; a union's members, which are its branches other than null
	index    map[string]int // of symbols or fields, by name
}

type field struct {
	name     string
	key      abi.Value // name, encoded
	node     *node
	json     abi.Value // a record field's definition
	fallback abi.Value // its default; nil when it has none that fits its type
}

// required returns n without the union that makes it nullable.
func (n *node) required() *node {
	if n.form == formNullable {
		return n.items
	}
	return n
}

// label returns the type's name for an error.
func (n *node) label() string {
	switch {
	case n.kind == abi.KindDecimal:
		return fmt.Sprintf("%v (decimal of scale %d)", n.form, n.scale)
	case n.logical != "":
		return fmt.Sprintf("%v (%s)", n.form, n.logical)
	default:
		return n.form.String()
	}
}

// nullBranch returns the index of a union's null, or -1.
func (n *node) nullBranch() int {
	return slices.IndexFunc(n.branches, func(b *node) bool { return b.form == formNull })
}

// A fieldError says which field an error is in. It names only the innermost few fields, so it stays short at any depth.
type fieldError struct {
	path []string
	err  error
}

func (e *fieldError) Error() string {
	path := e.path[0]
	for _, name := range e.path[1:] {
		path = name + "." + path
	}
	return fmt.Sprintf("field %s: %v", path, e.err)
}

func (e *fieldError) Unwrap() error { return e.err }

func inField(name string, err error) error {
	e, ok := err.(*fieldError) //nolint:errorlint // Nothing wraps it on the way up.
	if !ok {
		e = &fieldError{err: err}
	}
	if len(e.path) < 16 {
		e.path = append(e.path, name)
	}
	return e
}
