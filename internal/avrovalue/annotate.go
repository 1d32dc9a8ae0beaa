package avrovalue

import (
	"slices"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
)

func (d *deriver) enum(s *abi.Schema) {
	full, _ := s.Parameter(enumParameter)
	_, short := splitName(full)
	doc, _ := s.Parameter(enumDocParameter + short)
	d.text("doc", doc)
	var symbols []abi.Value
	for _, p := range s.Parameters {
		if strings.HasPrefix(p.Name, enumParameter+".") {
			symbols = append(symbols, abi.String(p.Value))
		}
	}
	d.out.Field("symbols", abi.Array(symbols...))
	fallback, _ := s.Parameter(enumDefaultParameter + short)
	d.text("default", fallback)
}

func (d *deriver) properties(s *abi.Schema, f form) {
	if s.Kind() == abi.KindDecimal {
		d.number("scale", intParameter(s, "scale", 0))
		d.number("precision", intParameter(s, precisionParameter, defaultPrecision))
	}
	if !d.options.OmitMetadata {
		d.metadata(withoutFieldDefault(s))
	}
	d.text("logicalType", logicalTypeOf(s, f))
	for _, p := range s.Parameters {
		if strings.HasPrefix(p.Name, "avro") {
			d.text(p.Name, p.Value)
		}
	}
}

func (d *deriver) metadata(s *abi.Schema) {
	d.text("connect.doc", s.Doc)
	if s.Version != nil {
		d.number("connect.version", int(*s.Version))
	}
	parameters := slices.DeleteFunc(slices.Clone(s.Parameters), func(p abi.Parameter) bool { return p.Name == logicalTypeParameter })
	if len(parameters) > 0 {
		d.out.String("connect.parameters")
		start := d.out.Open(abi.KindMap)
		for _, p := range parameters {
			d.out.Field(p.Name, abi.String(p.Value))
		}
		d.out.Close(start)
	}
	if !s.Default.IsNull() {
		d.out.Field("connect.default", d.defaultJSON(s, s.Default))
	}
	d.text("connect.name", s.Name)
	if s.Type == abi.KindInt8 || s.Type == abi.KindInt16 {
		d.text("connect.type", s.Type.String())
	}
}
