package convert

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ferrule-connect/ferrule/abi"
)

func numberClasses() []Class {
	class := func(name string, kind abi.Kind, size int, doc string) Class {
		return Class{
			Name:      "org.apache.kafka.connect.converters." + name + "Converter",
			Doc:       doc,
			configure: stateless(bigEndian{&abi.Schema{Type: kind, Optional: true}, size}),
		}
	}
	return []Class{
		class("Boolean", abi.KindBoolean, 1, "Reads and writes a boolean as one byte, 0 or 1."),
		class("Short", abi.KindInt16, 2, "Reads and writes an int16 as 2 bytes, big-endian."),
		class("Integer", abi.KindInt32, 4, "Reads and writes an int32 as 4 bytes, big-endian."),
		class("Long", abi.KindInt64, 8, "Reads and writes an int64 as 8 bytes, big-endian."),
		class("Float", abi.KindFloat32, 4, "Reads and writes a float32 as 4 bytes, big-endian."),
		class("Double", abi.KindFloat64, 8, "Reads and writes a float64 as 8 bytes, big-endian."),
	}
}

// bigEndian converts a number by reversing its bytes, which are little-endian in the ABI.
type bigEndian struct {
	schema *abi.Schema
	size   int
}

func (c bigEndian) Null() *abi.Schema { return c.schema }

func (c bigEndian) Read(_ context.Context, out *abi.Builder, _ string, p []byte) (*abi.Schema, error) {
	if len(p) != c.size {
		return nil, fmt.Errorf("it has %d bytes, but %v takes %d; for text, use StringConverter and a Cast", len(p), c.schema.Type, c.size)
	}
	if c.schema.Type == abi.KindBoolean && p[0] > 1 {
		return nil, errors.New("its byte is neither 0 nor 1; for text, use StringConverter and a Cast")
	}
	*out = appendReversed(append(*out, byte(c.schema.Type)), p)
	return c.schema, nil
}

func (c bigEndian) Write(_ context.Context, dst []byte, _ string, d abi.Data) ([]byte, error) {
	if c.schema.Type != abi.KindBoolean {
		d.Schema = nil // In Connect, only BooleanConverter checks the schema of a null.
	}
	if err := requireKind(c.schema.Type, d); err != nil || d.IsNull() {
		return nil, err
	}
	return appendReversed(dst, d.Value[1:]), nil
}

func appendReversed(dst, p []byte) []byte {
	dst = append(dst, p...)
	slices.Reverse(dst[len(dst)-len(p):])
	return dst
}
