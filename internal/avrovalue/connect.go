package avrovalue

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/java"
)

// maxConnectDepth keeps a schema within the default limit on nesting. Each struct takes two levels when the schema is
// sent to a guest.
const maxConnectDepth = 120

var plainKinds = [...]abi.Kind{
	formNull: abi.KindString, formBoolean: abi.KindBoolean, formInt: abi.KindInt32, formLong: abi.KindInt64,
	formFloat: abi.KindFloat32, formDouble: abi.KindFloat64, formString: abi.KindString, formBytes: abi.KindBytes,
	formFixed: abi.KindBytes, formEnum: abi.KindString, formArray: abi.KindArray, formMap: abi.KindMap,
	formRecord: abi.KindStruct, formUnion: abi.KindStruct, formEntries: abi.KindMap,
	formNullable: abi.KindNull, formAnything: abi.KindNull,
}

// parameters keeps the order in which names were first set.
type parameters struct {
	list  []abi.Parameter
	index map[string]int
}

func (p *parameters) set(name, value string) {
	if i, ok := p.index[name]; ok {
		p.list[i].Value = value
		return
	}
	if p.index == nil {
		p.index = map[string]int{}
	}
	p.index[name] = len(p.list)
	p.list = append(p.list, abi.Parameter{Name: name, Value: value})
}

func (p *parameters) setText(name string, v abi.Value) {
	if !v.IsNull() {
		p.set(name, v.Text())
	}
}

// describe sets what n's own definition says of its values.
func (n *node) describe(o Options) error {
	s := n.plainSchema()
	n.own = s
	if name := cmp.Or(n.json.Field("connect.name").Text(), n.name); s.Name == "" && !strings.HasPrefix(name, defaultName) {
		s.Name = name
	}
	if version := n.json.Field("connect.version"); version.Kind().IsInt() {
		s.Version = new(int32(version.Int()))
	}
	if !o.OmitMetadata {
		s.Doc = n.json.Field("connect.doc").Text()
	}
	s.Parameters = n.parameters(o)
	n.kind = s.Kind()
	if n.kind == abi.KindDecimal {
		text, _ := s.Parameter("scale")
		scale, err := strconv.ParseInt(text, 10, 32)
		if err != nil {
			return errors.New("a decimal has no scale")
		}
		n.scale = int32(scale)
	}
	return nil
}

func (n *node) isDecimal() bool {
	return n.logical == "decimal" && (n.form == formBytes || n.form == formFixed)
}

func (n *node) plainSchema() *abi.Schema {
	s := &abi.Schema{Type: plainKinds[n.form], Optional: n.form == formNull || n.nullBranch() >= 0}
	for kind, logical := range logicalTypes {
		if n.logical != logical {
			continue
		}
		if known := abi.SchemaOf(abi.Int(kind, 0), false); known.Type == s.Type {
			return known
		}
	}
	switch narrow := n.json.Field("connect.type").Text(); {
	case n.isDecimal():
		s.Name = abi.DecimalName
		s.Version = new(int32(1))
	case n.form == formUnion:
		s.Name = unionName
	case n.form == formInt && narrow == "int8":
		s.Type = abi.KindInt8
	case n.form == formInt && narrow == "int16":
		s.Type = abi.KindInt16
	}
	return s
}

func (n *node) parameters(o Options) []abi.Parameter {
	var p parameters
	if n.isDecimal() {
		p.set("scale", strconv.FormatInt(n.json.Field("scale").Int(), 10))
		if precision := n.json.Field("precision"); !precision.IsNull() && precision.Int() != defaultPrecision {
			p.set(precisionParameter, strconv.FormatInt(precision.Int(), 10))
		}
	}
	if canCarry(n.logical, n.form, n.size) {
		p.set(logicalTypeParameter, n.logical)
	}
	switch _, short := splitName(n.name); {
	case n.form == formFixed:
		p.set(sizeParameter, strconv.Itoa(n.size))
	case n.form == formEnum:
		if !o.OmitMetadata {
			p.setText(enumDocParameter+short, n.json.Field("doc"))
			p.setText(enumDefaultParameter+short, n.json.Field("default"))
		}
		p.set(enumParameter, n.name)
		for _, symbol := range n.symbols {
			p.set(enumParameter+"."+symbol, symbol)
		}
	case n.form == formRecord && !o.OmitMetadata:
		p.setText(recordDocParameter, n.json.Field("doc"))
		for _, f := range n.fields {
			p.setText(fieldDocParameter+f.name, f.json.Field("doc"))
		}
	}
	for name, value := range n.json.Field("connect.parameters").Entries() {
		if !o.OmitMetadata || name.Text() == "scale" {
			p.setText(name.Text(), value)
		}
	}
	for name, value := range n.json.Entries() {
		if strings.HasPrefix(name.Text(), "avro") {
			p.set(name.Text(), string(java.AppendText(nil, value)))
		}
	}
	return slices.Clip(p.list)
}

// An expander expands each use of a named type. A recursive type stops at the limit on depth.
type expander struct {
	options Options
	budget  int // roughly, in bytes of the encoded schema
}

// schema returns a new schema, or nil past a limit.
func (e *expander) schema(n *node, depth int) *abi.Schema {
	if n.form == formNullable {
		return optional(e.schema(n.items, depth))
	}
	s := new(*n.own)
	e.budget -= 32 + len(s.Name) + len(s.Doc) + len(s.Default)
	for _, p := range s.Parameters {
		e.budget -= 10 + len(p.Name) + len(p.Value)
	}
	if depth == 0 || e.budget < 0 || n.form == formAnything {
		return nil
	}
	switch n.form {
	case formArray:
		s.Values = e.schema(n.items, depth-1)
	case formMap:
		s.Keys = &abi.Schema{Type: abi.KindString}
		s.Values = e.schema(n.items, depth-1)
	case formEntries:
		s.Keys = e.schema(n.items.fields[0].node, depth-1)
		if s.Keys != nil {
			s.Values = e.schema(n.items.fields[1].node, depth-1)
		}
	default:
		for _, f := range n.fields {
			of := e.field(f, depth-1)
			if of == nil {
				return nil
			}
			of.Optional = of.Optional || n.form == formUnion
			s.Fields = append(s.Fields, abi.Field{Name: f.name, Schema: of})
		}
		return s
	}
	if s.Values == nil {
		return nil
	}
	return s
}

// field leaves out the default of a nullable field, as Confluent does: later stages would replace null with it.
func (e *expander) field(f field, depth int) *abi.Schema {
	e.budget -= len(f.name) + len(f.fallback)
	s := e.schema(f.node, depth)
	if s == nil || s.Optional || f.fallback.IsNull() {
		return s
	}
	if _, flagged := s.Parameter(fieldDefaultFlag); s.Default == nil && !flagged && !e.options.OmitMetadata {
		s.Parameters = append(s.Parameters, abi.Parameter{Name: fieldDefaultFlag, Value: "true"})
	}
	s.Default = f.fallback
	return s
}

func optional(s *abi.Schema) *abi.Schema {
	if s != nil {
		s.Optional = true
	}
	return s
}
