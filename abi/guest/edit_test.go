package guest

import (
	"strings"
	"testing"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/jsonvalue"
)

func TestSetAndDeleteKeepTheSchemaInStep(t *testing.T) {
	var b abi.Builder
	start := b.Open(abi.KindStruct)
	b.Field("a", abi.Int(abi.KindInt32, 1))
	b.Field("b", abi.String("x"))
	b.Close(start)
	schema := &abi.Schema{Type: abi.KindStruct, Fields: []abi.Field{
		{Name: "a", Schema: &abi.Schema{Type: abi.KindInt32}}, {Name: "b", Schema: &abi.Schema{Type: abi.KindString}},
	}}

	for want, change := range map[string]func(*abi.Data) error{
		`{"a":2,"b":"x"}`:          func(d *abi.Data) error { return Set(d, "a", abi.Int(abi.KindInt32, 2)) },
		`{"a":"two","b":"x"}`:      func(d *abi.Data) error { return Set(d, "a", abi.String("two")) },
		`{"a":null,"b":"x"}`:       func(d *abi.Data) error { return Set(d, "a", nil) },
		`{"a":1,"b":"x","c":true}`: func(d *abi.Data) error { return Set(d, "c", abi.Bool(true)) },
		`{"b":"x"}`:                func(d *abi.Data) error { return Delete(d, "a") },
		`{"a":1}`:                  func(d *abi.Data) error { return Delete(d, "b") },
		`{"a":1,"b":"x"}`:          func(d *abi.Data) error { return Delete(d, "c") },
	} {
		for _, s := range []*abi.Schema{schema, nil} {
			d := abi.Data{Value: abi.Value(b), Schema: s}
			if err := change(&d); err != nil {
				t.Fatalf("%s: %v", want, err)
			}
			if got := string(jsonvalue.Append(nil, d.Value)); got != want || d.Check(1) != nil || d.Schema.Check(d.Value) != nil {
				t.Errorf("got %s with schema %+v, want %s", got, d.Schema, want)
			}
			if s != nil && d.Field("a") != nil && d.Field("a").IsNull() && !d.Schema.Field("a").Optional {
				t.Error("a null went into a required field")
			}
		}
	}
	if got := string(jsonvalue.Append(nil, abi.Value(b))); got != `{"a":1,"b":"x"}` || len(schema.Fields) != 2 || schema.Field("a").Optional {
		t.Errorf("the original changed: %s, %+v", got, schema)
	}

	if err := Set(&abi.Data{Value: abi.String("text")}, "a", abi.Null()); err == nil || !strings.Contains(err.Error(), "this is string") {
		t.Errorf("setting a field of a string: %v", err)
	}
	if err := Set(&abi.Data{Value: abi.Value(b), Schema: schema}, "c", abi.Array()); err == nil || !strings.Contains(err.Error(), "needs a schema") {
		t.Errorf("adding an array to a struct: %v", err)
	}
}

func TestPutTakesWhatHasNoFieldsForAnEmptyMap(t *testing.T) {
	for _, v := range []abi.Value{nil, abi.Null(), abi.String("text"), abi.Array(abi.Null())} {
		Put(&v, "a", abi.Bool(true))
		if v.Check(1) != nil || string(jsonvalue.Append(nil, v)) != `{"a":true}` {
			t.Errorf("got %x", v)
		}
	}
}

func TestScratchBuildersNeverOverlap(t *testing.T) {
	first, second := Scratch(0), Scratch(0)
	second.String("second")
	first.String(strings.Repeat("far past its room", 100))
	if got := abi.Value(second).Text(); got != "second" {
		t.Errorf("got %q", got)
	}
}
