package convert

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ferrule-connect/ferrule/abi"
)

// A simpleResult is what came of reading a header with one converter and writing it with another.
type simpleResult struct {
	Schema string
	Bytes  []byte
	Failed bool
}

func (r simpleResult) String() string {
	return fmt.Sprintf("%q (schema %q, null %t, failed %t)", r.Bytes, r.Schema, r.Bytes == nil, r.Failed)
}

func outline(s *abi.Schema) string {
	if s == nil {
		return ""
	}
	return strings.Join(strings.Fields(s.Kind().String()+map[bool]string{true: "?"}[s.Optional]+" "+outline(s.Keys)+" "+outline(s.Values)), " ")
}

func headerConverter(t *testing.T, class string) Converter {
	t.Helper()
	config, problems := Configure(class, nil, Use{Part: abi.PartHeaders, MaxDepth: 8})
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	return config.New()
}

func convertHeader(t *testing.T, from, to string, p []byte) (r simpleResult) {
	t.Helper()
	var out abi.Builder
	var err error
	in := headerConverter(t, from)
	schema := in.Null()
	if p != nil {
		schema, err = in.Read(t.Context(), &out, "t", p)
	}
	if err == nil {
		r.Bytes, err = headerConverter(t, to).Write(t.Context(), []byte{}, "t", abi.Data{Value: abi.Value(out), Schema: schema})
	}
	r.Schema, r.Failed = outline(schema), err != nil
	return r
}

func TestSimpleConverters(t *testing.T) {
	for _, c := range []struct{ from, to, in, schema, out string }{
		{"Boolean", "Simple", "\x01", "boolean?", "true"},
		{"Boolean", "Simple", "\x02", "", "fails"},
		{"Short", "Simple", "\xff\xfe", "int16?", "-2"},
		{"Integer", "Simple", "\x00\x00\x01\x00", "int32?", "256"},
		{"Integer", "Simple", "256", "", "fails"},
		{"Integer", "Long", "\x00\x00\x01\x00", "int32?", "fails"},
		{"Simple", "Long", "4294967296", "int64", "\x00\x00\x00\x01\x00\x00\x00\x00"},
		{"Simple", "Float", "1.5", "float32", "\x3f\xc0\x00\x00"},
		{"Double", "Simple", "\x3f\xf8\x00\x00\x00\x00\x00\x00", "float64?", "1.5"},
		{"Simple", "Simple", "1::2", "string", "1::2"},
		{"Simple", "ByteArray", "\xff\x00", "bytes", "\xff\x00"},
		{"Simple", "Simple", `{"a": [1, 300]}`, "map string array int16", `{"a":[1,300]}`},
		{"Simple", "Simple", "[[[[[[[[[1]]]]]]]]]", "string?", "[[[[[[[[[1]]]]]]]]]"},
	} {
		got := convertHeader(t, c.from, c.to, []byte(c.in))
		if got.Schema != c.schema || got.Failed != (c.out == "fails") || !got.Failed && string(got.Bytes) != c.out {
			t.Errorf("%q from %s to %s: got %v, want %q of schema %q", c.in, c.from, c.to, got, c.out, c.schema)
		}
	}
}

func TestHeadersOfOneShapeShareASchema(t *testing.T) {
	c := headerConverter(t, DefaultHeaderClass)
	read := func(text string) *abi.Schema {
		s, err := c.Read(t.Context(), new(abi.Builder), "t", []byte(text))
		if err != nil {
			t.Fatal(err)
		}
		return s
	}
	if first := read("[1]"); read("[2,3]") != first || read("[300]") == first {
		t.Error("schemas are not shared by their shape")
	}
}
