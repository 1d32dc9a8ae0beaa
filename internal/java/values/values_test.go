package values_test

import (
	"strings"
	"testing"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/java/values"
)

var cases = []struct{ text, schema, printed string }{
	{"", "string", ""},
	{"null", "", "null"},
	{" true ", "boolean", "true"},
	{"True", "string", "True"},
	{"007", "int8", "7"},
	{"7.0", "int8", "7"},
	{"-129", "int16", "-129"},
	{"1e10", "int64", "10000000000"},
	{"0.1", "float32", "0.1"},
	{"3.14159265358979", "float64", "3.14159265358979"},
	{"3.14159265358979323846", "decimal", "3.14159265358979323846"},
	{"1e-999", "decimal", "1E-999"},
	{"9223372036854775808", "decimal", "9223372036854775808"},
	{"1e999999999", "decimal", "1E+999999999"},
	{"1::2", "string", "1::2"},
	{"12:30", "string", "12:30"},
	{"2024-01-02", "date", "2024-01-02"},
	{"2024-13-02", "string", "2024-13-02"},
	{"10:11:12.013Z", "time", "10:11:12.013Z"},
	{"1969-01-02T10:11:12.000Z", "timestamp", "1969-01-02T10:11:12.000Z"},
	{"\xff", "bytes", "/w=="},
	{"[1, 300]", "array int16", "[1,300]"},
	{"[1,null]", "array int8?", "[1,null]"},
	{"[0.1,3.14159265358979]", "array float64", "[0.1,3.14159265358979]"},
	{"[16777217,0.5]", "", "[16777217,0.5]"},
	{"[[1],[300]]", "", "[[1],[300]]"},
	{"[10:11:12.000Z]", "array time", "[10:11:12.000Z]"},
	{`{"a\"\\, ": [true]}`, "map array boolean", `{"a\"\\, ":[true]}`},
	{`["\n"]`, "string", `["\n"]`},
	{`{"a":1,"a":2}`, "string", `{"a":1,"a":2}`},
	{"{null:1}", "string", "{null:1}"},
	{"[1] x", "string", "[1] x"},
	{"[1 2]", "string", "[1 2]"},
}

func describe(s *abi.Schema) string {
	if s == nil {
		return ""
	}
	text := s.Kind().String()
	if s.Optional {
		text += "?"
	}
	return strings.TrimSpace(text + " " + describe(s.Values))
}

func TestParseThenPrint(t *testing.T) {
	for _, c := range cases {
		d := values.Parse(c.text)
		if schema, printed := describe(d.Schema), string(values.AppendString(nil, d)); schema != c.schema || printed != c.printed {
			t.Errorf("%q: got %q of schema %q, want %q of schema %q", c.text, printed, schema, c.printed, c.schema)
		}
	}
}

func TestDeepTextStaysAString(t *testing.T) {
	for depth, want := range map[int]abi.Kind{values.MaxDepth: abi.KindArray, values.MaxDepth + 1: abi.KindString, 1 << 20: abi.KindString} {
		if got := values.Parse(strings.Repeat("[", depth) + strings.Repeat("]", depth)).Kind(); got != want {
			t.Errorf("depth %d: got %v, want %v", depth, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, c := range cases {
		f.Add(c.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		d := values.Parse(text)
		if err := d.Check(values.MaxDepth); err != nil {
			t.Fatal(err)
		}
		if err := d.Schema.Check(d.Value); err != nil {
			t.Fatal(err)
		}
		if d.Bytes() != nil && d.Text() != text {
			t.Fatalf("the text became %q", d.Text())
		}
		if printed := values.AppendString(nil, d); d.Kind() == abi.KindArray && values.Parse(string(printed)).Len() != d.Len() {
			t.Fatalf("%s does not read back", printed)
		}
	})
}
