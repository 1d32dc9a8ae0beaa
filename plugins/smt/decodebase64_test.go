//go:build !core

package main

import (
	"bytes"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

// decodeBase64 runs both forms of the transform, each on its own part of a record.
func decodeBase64(t *testing.T, fieldPath, format string, d abi.Data) (abi.Data, error) {
	t.Helper()
	syntax := "V1"
	if strings.Contains(fieldPath, "[") {
		syntax = "V2"
	}
	r := abi.Record{Key: d, Value: d}
	for i, provider := range decodeBase64Field {
		s, _ := settings.Parse(provider.Settings, map[string]string{"field.path": fieldPath, "decoded.format": format, "field.syntax.version": syntax})
		stage, err := provider.New(s)
		if err == nil {
			err = stage.Apply(&r)
		}
		if err != nil {
			return d, err
		}
		if want := []abi.Value{d.Value, r.Key.Value}[i]; !bytes.Equal(r.Value.Value, want) {
			t.Errorf("%s: the value is %q, want %q", provider.Types[0], r.Value.Value, want)
		}
	}
	return r.Value, nil
}

func TestDecodeBase64FieldInText(t *testing.T) {
	const same = ""
	for _, c := range []struct{ path, format, doc, want, problem string }{
		{"a", "text", ` { "n" : 1.50, "a" :"aMOp" ,"z":"\u00e9"} `, ` { "n" : 1.50, "a" :"hé" ,"z":"\u00e9"} `, ""},
		{"a.b", "text", `{"x":{"b":"eA=="},"b":"eA==","a":{"b":"eA=="}}`, `{"x":{"b":"eA=="},"b":"eA==","a":{"b":"x"}}`, ""},
		{"a", "text", `{"a":"eA==","a":"eQ=="}`, `{"a":"x","a":"eQ=="}`, ""},
		{"a", "text", `{"\u0061":"Pz8\/\neA\u003d\u003d"}`, `{"\u0061":"???x"}`, ""},
		{"a", "text", `{"a":"IgoAXA"}`, `{"a":"\"\n\u0000\\"}`, ""},
		{"a", "text", `{"a":"eyJiIjogMX0="}`, `{"a":"{\"b\": 1}"}`, ""},
		{"a", "json", `{"a":"eyJiIjogMX0="}`, `{"a":{"b": 1}}`, ""},
		{"a[*].b", "text", `{"a":[ {"b":"eA=="} ,null,{},{"b":"eQ=="}]}`, `{"a":[ {"b":"x"} ,null,{},{"b":"y"}]}`, ""},
		{"a[1]", "text", `{"a":["eA==","eQ=="]}`, `{"a":["eA==","y"]}`, ""},
		{"a[*]", "text", `{"a":[]}`, same, ""},
		{"a", "text", `{"a":""}`, same, ""},
		{"a", "text", `{"a":null}`, same, ""},
		{"a", "text", `[{"a":"eA=="}]`, same, ""},
		{"a.b", "text", `{"a":"eA==","a.b":"eA=="}`, same, ""},
		{"a.b", "text", `{"a":{},"a":{"b":"eA=="}}`, same, ""},
		{"a", "text", `{"a":"secret!"}`, "", `field "a" is not Base64`},
		{"a", "text", `{"a":"/w=="}`, "", "not UTF-8"},
		{"a", "text", `{"a":["secret"]}`, "", "not a string"},
		{"a", "text", `{"a":"eA=="} secret`, "", "not one JSON document"},
		{"a", "json", `{"a":"MSwiYiI6Mg=="}`, "", "decodes to text that is not one JSON document"},
		{"a", "bytes", `{"a":"eA=="}`, "", "cannot hold bytes"},
		{"a..b", "text", `{}`, "", "field.path: needs a name"},
		{"a.", "text", `{}`, "", "field.path: needs a name"},
	} {
		for _, v := range []abi.Value{abi.String(c.doc), abi.Bytes([]byte(c.doc))} {
			got, err := decodeBase64(t, c.path, c.format, abi.Data{Value: v})
			if c.want == same {
				c.want = c.doc
			}
			problem := fmt.Sprint(err)
			if got.Text() != c.want || got.Kind() != v.Kind() || (err == nil) != (c.problem == "") || !strings.Contains(problem, c.problem) || strings.Contains(problem, "secret") {
				t.Errorf("%s: got %s, %v; want %s, %s", c.doc, got.Text(), err, c.want, c.problem)
			}
		}
	}
}

func TestDecodeBase64FieldInObjects(t *testing.T) {
	nest := func(kind abi.Kind, field abi.Value) abi.Value {
		for _, name := range []string{"b", "a"} {
			field = abi.Map(abi.String(name), field)
			field[0] = byte(kind)
		}
		return field
	}
	schemaless := func(v abi.Value) abi.Data { return abi.Data{Value: nest(abi.KindMap, v)} }
	inStruct := func(kind abi.Kind, v abi.Value) abi.Data {
		inner := &abi.Schema{Type: abi.KindStruct, Fields: []abi.Field{{Name: "b", Schema: &abi.Schema{Type: kind, Optional: true}}}}
		return abi.Data{Value: nest(abi.KindStruct, v), Schema: &abi.Schema{Type: abi.KindStruct, Fields: []abi.Field{{Name: "a", Schema: inner}}}}
	}
	inMap := func(v abi.Value) abi.Data {
		text := &abi.Schema{Type: abi.KindString}
		return abi.Data{Value: nest(abi.KindMap, v), Schema: &abi.Schema{Type: abi.KindMap, Keys: text, Values: &abi.Schema{Type: abi.KindMap, Keys: text, Values: text}}}
	}
	encoded, x, raw := abi.String("eA=="), abi.String("x"), abi.Bytes([]byte{0xff})
	for i, c := range []struct {
		path, format string
		in, want     abi.Data
		problem      string
	}{
		{"a.b", "text", schemaless(encoded), schemaless(x), ""},
		{"a.b", "bytes", schemaless(abi.String("/w==")), schemaless(raw), ""},
		{"a.c", "text", schemaless(encoded), schemaless(encoded), ""},
		{"a.b.c", "text", schemaless(encoded), schemaless(encoded), ""},
		{"a.b", "text", abi.Data{}, abi.Data{}, ""},
		{"a.b", "text", inMap(encoded), inMap(x), ""},
		{"a.b", "text", inStruct(abi.KindString, encoded), inStruct(abi.KindString, x), ""},
		{"a.b", "text", inStruct(abi.KindBytes, abi.Bytes([]byte("eA=="))), inStruct(abi.KindString, x), ""},
		{"a.b", "bytes", inStruct(abi.KindString, abi.String("/w==")), inStruct(abi.KindBytes, raw), ""},
		{"a.b", "bytes", inStruct(abi.KindString, abi.Null()), inStruct(abi.KindBytes, abi.Null()), ""},
		{"a.c", "bytes", inStruct(abi.KindString, encoded), inStruct(abi.KindString, encoded), ""},
		{path: "a.b", format: "bytes", in: inMap(encoded), problem: "share one schema"},
		{path: "a.b", format: "json", in: schemaless(encoded), problem: "needs JSON text"},
		{path: "a.b", format: "text", in: schemaless(x), problem: "not Base64"},
		{path: "a", format: "text", in: schemaless(x), problem: "is map"},
		{path: "a", format: "text", in: abi.Data{Value: abi.Bool(true)}, problem: "cannot be in boolean"},
	} {
		got, err := decodeBase64(t, c.path, c.format, c.in)
		switch {
		case (err == nil) != (c.problem == "") || !strings.Contains(fmt.Sprint(err), c.problem):
			t.Errorf("case %d: got %v, want %s", i, err, c.problem)
		case err == nil && !reflect.DeepEqual(got, c.want):
			t.Errorf("case %d: got %q, want %q, or the schemas differ", i, got.Value, c.want.Value)
		}
	}
}
