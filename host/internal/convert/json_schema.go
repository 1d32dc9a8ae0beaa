package convert

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/java"
	"github.com/ferrule-connect/ferrule/internal/jsonvalue"
)

// jsonTypes holds each type's name in an envelope, at the index of its kind.
var jsonTypes = []string{
	abi.KindBoolean: "boolean", abi.KindInt8: "int8", abi.KindInt16: "int16", abi.KindInt32: "int32", abi.KindInt64: "int64",
	abi.KindFloat32: "float", abi.KindFloat64: "double", abi.KindString: "string", abi.KindBytes: "bytes",
	abi.KindArray: "array", abi.KindMap: "map", abi.KindStruct: "struct",
}

func (o jsonOptions) readSchema(v abi.Value) (s *abi.Schema, err error) {
	kind := slices.Index(jsonTypes, v.Field("type").Text())
	if kind <= 0 {
		return nil, errors.New(`"type" is missing, or none of boolean, int8, int16, int32, int64, float, double, string, bytes, array, map and struct`)
	}
	s = &abi.Schema{Type: abi.Kind(kind), Optional: v.Field("optional").Bool(), Name: v.Field("name").Text(), Doc: v.Field("doc").Text()}
	if version := v.Field("version"); version.Kind().IsInt() {
		s.Version = new(int32(version.Int()))
	}
	for name, value := range v.Field("parameters").Entries() {
		if value.Kind() != abi.KindString {
			return nil, fmt.Errorf("the parameter %q is not a string", name.Text())
		}
		s.Parameters = append(s.Parameters, abi.Parameter{Name: name.Text(), Value: value.Text()})
	}

	switch s.Type {
	case abi.KindArray:
		s.Values, err = o.readSchema(v.Field("items"))
	case abi.KindMap:
		s.Keys, err = o.readSchema(v.Field("keys"))
		if err == nil {
			s.Values, err = o.readSchema(v.Field("values"))
		}
	case abi.KindStruct:
		s.Fields, err = o.readFields(v.Field("fields"))
	}
	if d := v.Field("default"); err == nil && d != nil {
		var b abi.Builder
		if err := o.readValue(&b, s, d); err != nil {
			return nil, fmt.Errorf("its default: %w", err)
		}
		if !d.IsNull() {
			s.Default = abi.Value(b)
			java.HashOrderAll(s.Default)
		}
	}
	return s, err
}

func (o jsonOptions) readFields(v abi.Value) ([]abi.Field, error) {
	if v.Kind() != abi.KindArray {
		return nil, errors.New(`a struct has no array "fields"`)
	}
	var fields []abi.Field
	seen := map[string]bool{}
	for item := range v.Items() {
		name := item.Field("field").Text()
		if item.Field("field").Kind() != abi.KindString || seen[name] {
			return nil, fmt.Errorf(`field %d of a struct has no name of its own under "field"`, len(fields)+1)
		}
		seen[name] = true
		s, err := o.readSchema(item)
		if err != nil {
			return nil, inField(name, err)
		}
		fields = append(fields, abi.Field{Name: name, Schema: s})
	}
	return fields, nil
}

// writeSchema writes the members in Connect's order, because the order affects the bytes of a record's key.
func (o jsonOptions) writeSchema(dst []byte, s *abi.Schema) (_ []byte, err error) {
	if s == nil {
		return append(dst, "null"...), nil
	}
	member := func(name, text string) {
		if text != "" {
			dst = jsonvalue.AppendString(append(dst, `,"`+name+`":`...), []byte(text))
		}
	}
	nested := func(before string, s *abi.Schema) {
		if err == nil {
			dst, err = o.writeSchema(append(dst, before...), s)
		}
	}

	dst = append(dst, `{"type":"`+jsonTypes[s.Type]+`"`...)
	switch s.Type {
	case abi.KindArray:
		nested(`,"items":`, s.Values)
	case abi.KindMap:
		nested(`,"keys":`, s.Keys)
		nested(`,"values":`, s.Values)
	case abi.KindStruct:
		dst = append(dst, `,"fields":[`...)
		for _, f := range s.Fields {
			dst, err = o.writeSchema(dst, f.Schema)
			if err != nil {
				return nil, err
			}
			dst = append(jsonvalue.AppendString(append(dst[:len(dst)-1], `,"field":`...), []byte(f.Name)), "},"...)
		}
		dst = jsonvalue.Close(dst, ']')
	}
	if err != nil {
		return nil, err
	}

	dst = strconv.AppendBool(append(dst, `,"optional":`...), s.Optional)
	member("name", s.Name)
	if s.Version != nil {
		dst = strconv.AppendInt(append(dst, `,"version":`...), int64(*s.Version), 10)
	}
	member("doc", s.Doc)
	if len(s.Parameters) > 0 {
		dst = append(dst, `,"parameters":{`...)
		for _, p := range s.Parameters {
			dst = append(jsonvalue.AppendString(dst, []byte(p.Name)), ':')
			dst = append(jsonvalue.AppendString(dst, []byte(p.Value)), ',')
		}
		dst = jsonvalue.Close(dst, '}')
	}
	if !s.Default.IsNull() {
		dst, err = o.writeValue(append(dst, `,"default":`...), s, s.Default)
		if err != nil {
			return nil, err
		}
	}
	return append(dst, '}'), nil
}

func inField(name string, err error) error { return fmt.Errorf("field %q: %w", name, err) }
