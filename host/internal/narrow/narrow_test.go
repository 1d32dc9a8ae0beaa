package narrow_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/internal/narrow"
	"github.com/ferrule-connect/ferrule/internal/jsonvalue"
)

func TestParse(t *testing.T) {
	for list, want := range map[string]string{
		"":                        "",
		"a , b.c":                 "a|b.c",
		"`a.b`.c,`x,y`":           "`a.b`.c|`x,y`",
		"`a``b`,`plain`,$ref":     "`a``b`|plain|$ref",
		"`a[0]`,`*`,`$`":          "`a[0]`|`*`|`$`",
		"a,,b":                    "path 2 has an empty name",
		"a.":                      "path 1 has an empty name",
		"``":                      "path 1 has an empty name",
		"a[0].b":                  "path 1 has a subscript",
		`"a"`:                     "path 1 has a quote, a semicolon or a comment",
		"a,b;c":                   "path 2 has a quote, a semicolon or a comment",
		"a # the card":            "path 1 has a quote, a semicolon or a comment",
		"a.*":                     "path 1 has a wildcard",
		"$.a":                     "path 1 is JSONPath",
		"`a":                      "path 1 has a backtick that is not closed",
		"`a`b":                    "path 1 has text after a closing backtick",
		"a`b`":                    "path 1 has a backtick inside a name",
		strings.Repeat("a.", 200): "path 1 has more than 100 names",
	} {
		var got string
		fields, err := narrow.Parse(list)
		if err != nil {
			got, _, _ = strings.Cut(err.Error(), ";")
		} else {
			got = strings.Join(fields.Paths(), "|")
		}
		if got != want {
			t.Errorf("%q: got %q, want %q", list, got, want)
		}
	}
}

func narrower(t *testing.T, list string) *narrow.Narrower {
	t.Helper()
	fields, err := narrow.Parse(list)
	if err != nil {
		t.Fatal(err)
	}
	return fields.NewNarrower()
}

func document(t *testing.T, text string) abi.Data {
	t.Helper()
	var b abi.Builder
	reader := jsonvalue.Reader{MaxDepth: 10}
	if err := reader.Read(&b, []byte(text)); err != nil {
		t.Fatal(err)
	}
	return abi.Data{Value: abi.Value(b)}
}

// outcome returns d as JSON, or the error.
func outcome(d abi.Data, err error) string {
	if err != nil {
		return err.Error()
	}
	return string(jsonvalue.Append(nil, d.Value))
}

func TestNarrowingAValue(t *testing.T) {
	for _, c := range []struct{ list, whole, want string }{
		{"b,c.d", `{"a":"secret","b":[1],"c":{"d":{"x":1},"e":"secret"}}`, `{"b":[1],"c":{"d":{"x":1}}}`},
		{"c.d,c", `{"a":"secret","c":{"d":1,"e":2}}`, `{"c":{"d":1,"e":2}}`},
		{"`c.d`", `{"c.d":1,"c":{"d":"secret"}}`, `{"c.d":1}`},
		{"", `{"a":"secret"}`, `{}`},
		{"c.d,x", `{"c":null}`, `{"c":null}`},
		{"a", `null`, `null`},
		{"a", `"secret"`, "the value is string and not an object"},
		{"a", `[{"a":"secret"}]`, "the value is array and not an object"},
		{"c.d", `{"c":[{"e":"secret"}]}`, `the field "c" is array and not an object`},
		{"c.d", `{"c":"{\"e\":\"secret\"}"}`, `the field "c" is string and not an object`},
	} {
		got := outcome(narrower(t, c.list).Narrow(new(abi.Builder), document(t, c.whole)))
		if !strings.HasPrefix(got, c.want) || strings.Contains(got, "secret") {
			t.Errorf("%s of %s: got %s, want %s", c.list, c.whole, got, c.want)
		}
	}
}

func TestOddKeysFailTheRecord(t *testing.T) {
	a, one := abi.String("a"), abi.Int(abi.KindInt8, 1)
	for want, whole := range map[string]abi.Value{
		"is there twice":        abi.Map(a, one, a, one),
		"that is not a string,": abi.Map(abi.Bytes([]byte("a")), one),
	} {
		if got := outcome(narrower(t, "a").Narrow(new(abi.Builder), abi.Data{Value: whole})); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	// In JSON, the number would become a second key "1".
	got := outcome(narrower(t, "a").Merge(new(abi.Builder), document(t, `{"1":2}`), abi.Data{Value: abi.Map(one, one)}))
	if !strings.Contains(got, "a key that is not a string") {
		t.Errorf("got %s", got)
	}
}

func TestMergingAValue(t *testing.T) {
	const whole = `{"secret":1,"b":2,"c":{"d":3,"e":4},"f":{"g":5},"n":null}`
	for _, c := range []struct{ name, result, want string }{
		{"places are kept", `{"new":0,"n":null,"f":{"g":6},"c":{"new":0,"d":7},"b":8}`, `{"secret":1,"b":8,"c":{"d":7,"e":4,"new":0},"f":{"g":6},"n":null,"new":0}`},
		{"visible fields are removed", `{"c":{}}`, `{"secret":1,"c":{"e":4}}`},
		{"parents that hide nothing are replaced", `{"c":{},"f":1,"n":{"x":1}}`, `{"secret":1,"c":{"e":4},"f":1,"n":{"x":1}}`},
		{"a parent is removed", `{}`, `it removes or replaces the field "c"`},
		{"a parent is made null", `{"c":null}`, `it removes or replaces the field "c"`},
		{"a parent is replaced", `{"c":[]}`, `it removes or replaces the field "c"`},
		{"a hidden name", `{"c":{},"secret":1}`, "it writes a field that the value already has"},
		{"a nested hidden name", `{"c":{"e":null}}`, `it writes a field that the field "c" already has`},
		{"a tombstone", `null`, "it is null, but"},
		{"text", `"secret"`, "it is string, but"},
	} {
		merged, err := narrower(t, "b,c.d,f.g,n.x").Merge(new(abi.Builder), document(t, whole), document(t, c.result))
		if got := outcome(merged, err); !strings.HasPrefix(got, c.want) || err != nil && strings.Contains(got, "secret") {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

var text = &abi.Schema{Type: abi.KindString, Optional: true}

// structOf returns a struct whose fields are given as alternating names and data.
func structOf(namesAndData ...any) abi.Data {
	schema := &abi.Schema{Type: abi.KindStruct, Optional: true}
	var b abi.Builder
	start := b.Open(abi.KindStruct)
	for i := 0; i < len(namesAndData); i += 2 {
		name, d := namesAndData[i].(string), namesAndData[i+1].(abi.Data)
		schema.Fields = append(schema.Fields, abi.Field{Name: name, Schema: d.Schema})
		b.Field(name, d.Value)
	}
	b.Close(start)
	return abi.Data{Value: abi.Value(b), Schema: schema}
}

func str(s string) abi.Data { return abi.Data{Value: abi.String(s), Schema: text} }

func withDefault(d abi.Data) abi.Data {
	d.Schema.Default = d.Value
	return d
}

func TestASchemaHidesWhatItsValueDoes(t *testing.T) {
	parent := withDefault(structOf("card", str("secret"), "d", str("1")))
	parent.Schema.Doc, parent.Schema.Parameters = "secret", []abi.Parameter{{Name: "doc.card", Value: "secret"}}
	whole := structOf("pin", str("secret"), "c", parent)
	n, arena := narrower(t, "c.d"), new(abi.Builder)

	shown, err := n.Narrow(arena, whole)
	if want := structOf("c", withDefault(structOf("d", str("1")))); err != nil || !reflect.DeepEqual(shown, want) {
		t.Fatalf("got %+v and %v", shown, err)
	}
	tombstone, err := n.Narrow(arena, abi.Data{Schema: whole.Schema})
	if err != nil || !tombstone.IsNull() || tombstone.Schema != shown.Schema {
		t.Errorf("a tombstone is shown as %+v, with the error %v", tombstone, err)
	}
	same, err := n.Merge(arena, whole, shown)
	if err != nil || same.Schema != whole.Schema || outcome(same, nil) != outcome(whole, nil) {
		t.Errorf("an unchanged value is merged as %+v, with the error %v", same, err)
	}

	merged, err := n.Merge(arena, whole, structOf("c", withDefault(structOf("new", str("2"), "d", str("3")))))
	want := withDefault(structOf("card", str("secret"), "d", str("3"), "new", str("2")))
	want.Schema.Doc, want.Schema.Parameters = parent.Schema.Doc, parent.Schema.Parameters
	if err != nil || !reflect.DeepEqual(merged, structOf("pin", str("secret"), "c", want)) {
		t.Errorf("got %s", outcome(merged, err))
	}
}

func TestMergingWithSchemas(t *testing.T) {
	parent := structOf("d", str("1"), "e", str("2"))
	whole := structOf("a", str("3"), "c", parent)
	nullParent := structOf("a", str("3"), "c", abi.Data{Schema: parent.Schema})
	mapOf := func(json string, values *abi.Schema) abi.Data {
		return abi.Data{Value: document(t, json).Value, Schema: &abi.Schema{Type: abi.KindMap, Keys: text, Values: values}}
	}
	for _, c := range []struct {
		name, list    string
		whole, result abi.Data
		want          string
	}{
		{"a field is removed", "c.d", whole, structOf("c", structOf()), `{"a":"3","c":{"e":"2"}}`},
		{"a null parent is filled in", "c.d", nullParent, structOf("c", structOf("d", str("4"))), `{"a":"3","c":{"d":"4","e":null}}`},
		{"a null parent is removed", "c.d", nullParent, structOf(), `it removes or replaces the field "c"`},
		{"a parent is replaced", "c.d", whole, structOf("c", str("")), `it removes or replaces the field "c"`},
		{"a parent that hides nothing is replaced", "c.d,c.e", whole, structOf("c", str("")), `{"a":"3","c":""}`},
		{"a hidden name", "c", whole, structOf("a", str("")), `it writes a field "a" that the value already has`},
		{"the schema is dropped", "c", whole, document(t, `{}`), "it has no schema"},
		{"a schema is added", "c", document(t, `{}`), structOf(), "it has a schema"},
		{"a map's entry", "a", mapOf(`{"a":"1","b":"2"}`, text), mapOf(`{"a":"3"}`, text), `{"a":"3","b":"2"}`},
		{"a map's schema", "a", mapOf(`{"b":"2"}`, text), mapOf(`{}`, parent.Schema), "it changes the schema that the entries"},
		{"a part of a map's entry", "a.d", mapOf(`{}`, parent.Schema), mapOf(`{}`, parent.Schema), "the value is a map whose entries share one schema"},
	} {
		if got := outcome(narrower(t, c.list).Merge(new(abi.Builder), c.whole, c.result)); !strings.HasPrefix(got, c.want) {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}
