package convert

import (
	"context"
	"fmt"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/java/values"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

const headerSchemas = 256

var simpleHeaderClass = Class{
	Name:        DefaultHeaderClass,
	Doc:         "Guesses a header's type from its text, and writes any value as text. What is not UTF-8 stays bytes. It is the default for headers.",
	headersOnly: true,
	configure: func(_ abi.Settings, use Use) (func() Converter, settings.Problems) {
		return func() Converter { return &simpleHeader{use.MaxDepth, map[string]*abi.Schema{}} }, nil
	},
}

type simpleHeader struct {
	maxDepth int
	schemas  map[string]*abi.Schema // by shape; reused because every new schema pointer has to be sent to the guest
}

func (*simpleHeader) Null() *abi.Schema { return nil }

func (h *simpleHeader) Read(_ context.Context, out *abi.Builder, _ string, p []byte) (*abi.Schema, error) {
	d := values.Parse(string(p))
	if d.Kind() >= abi.KindArray && d.Check(h.maxDepth) != nil { // nested past record.max.depth
		d = abi.Data{Value: abi.String(string(p)), Schema: optionalString}
	}
	out.Add(d.Value)
	if d.Schema == nil || d.Kind() < abi.KindDecimal {
		return d.Schema, nil
	}
	shape := string(appendShape(nil, d.Schema))
	if h.schemas[shape] == nil {
		remember(h.schemas, headerSchemas, shape, d.Schema)
	}
	return h.schemas[shape], nil
}

func appendShape(dst []byte, s *abi.Schema) []byte {
	if s == nil {
		return append(dst, '.')
	}
	return appendShape(appendShape(fmt.Append(dst, s.Kind(), s.Optional, s.Parameters), s.Keys), s.Values)
}

func (*simpleHeader) Write(_ context.Context, dst []byte, _ string, d abi.Data) ([]byte, error) {
	if d.IsNull() {
		return nil, nil
	}
	return values.AppendString(dst, d), nil
}
