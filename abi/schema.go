package abi

import (
	"errors"
	"slices"
	"strconv"
)

// The schema names that give a plain type a logical meaning.
const (
	DecimalName   = "org.apache.kafka.connect.data.Decimal" // on bytes, with the parameter "scale"
	DateName      = "org.apache.kafka.connect.data.Date"    // on int32
	TimeName      = "org.apache.kafka.connect.data.Time"    // on int32
	TimestampName = "org.apache.kafka.connect.data.Timestamp"
)

// A Schema describes values as Kafka Connect does. Schemas are shared and compared by
// pointer, so never modify one that is in use. Modify a [Schema.Clone] instead.
type Schema struct {
	Type       Kind // never null or a logical kind; see [Schema.Kind]
	Optional   bool
	Name       string
	Version    *int32
	Doc        string
	Parameters []Parameter
	Default    Value   // nil when there is none
	Fields     []Field // of a struct
	Keys       *Schema // of a map
	Values     *Schema // of a map or an array
}

// A Parameter is one annotation of a schema.
type Parameter struct{ Name, Value string }

// A Field is one member of a struct.
type Field struct {
	Name   string
	Schema *Schema
}

// SchemaOf returns a new schema for the scalar v, or nil when v is null or a container.
func SchemaOf(v Value, optional bool) *Schema {
	s := &Schema{Type: v.Kind(), Optional: optional}
	switch v.Kind() {
	case KindNull, KindArray, KindMap, KindStruct:
		return nil
	case KindDate:
		s.Type, s.Name = KindInt32, DateName
	case KindTime:
		s.Type, s.Name = KindInt32, TimeName
	case KindTimestamp:
		s.Type, s.Name = KindInt64, TimestampName
	case KindDecimal:
		_, scale := v.Decimal()
		s.Type, s.Name, s.Parameters = KindBytes, DecimalName, []Parameter{{"scale", strconv.Itoa(int(scale))}}
	default:
		return s
	}
	s.Version = new(int32(1))
	return s
}

// Kind returns the kind of the values that s describes: its Type, unless its name makes it logical.
func (s *Schema) Kind() Kind {
	switch {
	case s.Name == "":
		return s.Type
	case s.Type == KindBytes && s.Name == DecimalName:
		return KindDecimal
	case s.Type == KindInt32 && s.Name == DateName:
		return KindDate
	case s.Type == KindInt32 && s.Name == TimeName:
		return KindTime
	case s.Type == KindInt64 && s.Name == TimestampName:
		return KindTimestamp
	default:
		return s.Type
	}
}

// Field returns the schema of the field called name, or nil when s is nil or has no such field.
func (s *Schema) Field(name string) *Schema {
	if s != nil {
		for _, f := range s.Fields {
			if f.Name == name {
				return f.Schema
			}
		}
	}
	return nil
}

// Parameter returns the value of the parameter called name.
func (s *Schema) Parameter(name string) (string, bool) {
	for _, p := range s.Parameters {
		if p.Name == name {
			return p.Value, true
		}
	}
	return "", false
}

// Clone returns a copy that may be changed. It shares the schemas nested in s.
func (s *Schema) Clone() *Schema {
	c := *s
	c.Parameters, c.Fields = slices.Clone(s.Parameters), slices.Clone(s.Fields)
	return &c
}

// Encode returns the schema as a value.
func (s *Schema) Encode() Value {
	var b Builder
	s.encode(&b)
	return Value(b)
}

func (s *Schema) encode(b *Builder) {
	start := b.Open(KindMap)
	b.text("type", s.Type.String())
	if s.Optional {
		b.Field("optional", Bool(true))
	}
	b.text("name", s.Name)
	if s.Version != nil {
		b.Field("version", Int(KindInt32, int64(*s.Version)))
	}
	b.text("doc", s.Doc)
	if len(s.Parameters) > 0 {
		b.String("parameters")
		parameters := b.Open(KindMap)
		for _, p := range s.Parameters {
			b.Field(p.Name, String(p.Value))
		}
		b.Close(parameters)
	}
	if !s.Default.IsNull() {
		b.Field("default", s.Default)
	}
	if len(s.Fields) > 0 {
		b.String("fields")
		fields := b.Open(KindMap)
		for _, f := range s.Fields {
			b.String(f.Name)
			f.Schema.encode(b)
		}
		b.Close(fields)
	}
	if s.Keys != nil {
		b.String("keys")
		s.Keys.encode(b)
	}
	if s.Values != nil {
		b.String("values")
		s.Values.encode(b)
	}
	b.Close(start)
}

// DecodeSchema reads a schema from a well-formed value.
// The result shares no memory with v.
func DecodeSchema(v Value) (*Schema, error) {
	typeName := v.Field("type").Text()
	s := &Schema{
		Type:     Kind(max(0, slices.Index(kindNames[:], typeName))),
		Optional: v.Field("optional").Bool(),
		Name:     v.Field("name").Text(),
		Doc:      v.Field("doc").Text(),
	}
	if version := v.Field("version"); !version.IsNull() {
		s.Version = new(int32(version.Int()))
	}
	if d := v.Field("default"); !d.IsNull() {
		s.Default = slices.Clone(d)
	}
	for name, value := range v.Field("parameters").Entries() {
		s.Parameters = append(s.Parameters, Parameter{name.Text(), value.Text()})
	}

	var err error
	switch s.Type {
	case KindBoolean, KindInt8, KindInt16, KindInt32, KindInt64, KindFloat32, KindFloat64, KindString, KindBytes:
	case KindMap:
		s.Keys, err = DecodeSchema(v.Field("keys"))
		if err == nil {
			s.Values, err = DecodeSchema(v.Field("values"))
		}
	case KindArray:
		s.Values, err = DecodeSchema(v.Field("values"))
	case KindStruct:
		s.Fields, err = decodeFields(v.Field("fields"))
	default:
		err = errors.New("a schema cannot have the type " + strconv.Quote(typeName))
	}
	if err != nil {
		return nil, err
	}
	if err := s.Check(s.Default); err != nil {
		return nil, errors.New("a schema's default: " + err.Error())
	}
	return s, nil
}

func decodeFields(v Value) ([]Field, error) {
	var fields []Field
	seen := map[string]bool{}
	for key, value := range v.Entries() {
		name := key.Text()
		if seen[name] {
			return nil, errors.New("a schema has two fields called " + strconv.Quote(name))
		}
		seen[name] = true
		s, err := DecodeSchema(value)
		if err != nil {
			return nil, err
		}
		fields = append(fields, Field{name, s})
	}
	return fields, nil
}
