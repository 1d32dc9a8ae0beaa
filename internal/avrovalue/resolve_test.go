package avrovalue

import (
	"strings"
	"testing"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/java"
)

func TestResolution(t *testing.T) {
	record := func(name, fields string) string {
		return `{"type":"record","name":"` + name + `","fields":[` + fields + `]}`
	}
	const a, b = `{"name":"a","type":"int"}`, `{"name":"b","type":"string"}`
	for _, c := range []struct{ writer, data, reader, want string }{
		{`"int"`, "\x0e", `"double"`, "7.0"},
		{`"float"`, "\x00\x00\xc0\x3f", `["null","double"]`, "1.5"},
		{`"bytes"`, "hi", `"string"`, "hi"},
		{`"int"`, "\x0e", `["double","int"]`, "Struct{int=7}"},
		{`["null","int"]`, "\x02\x0e", `"long"`, "7"},
		{record("R", a+","+b), "\x0e\x02x", record("R", b+","+a), "Struct{b=x,a=7}"},
		{record("R", b+","+a), "\x02x\x0e", record("R", `{"name":"c","aliases":["a"],"type":"int"},{"name":"d","type":["null","int"],"default":null}`), "Struct{c=7}"},
		{record("R", a), "\x0e", `[` + record("Q", b) + `,` + record("R", a) + `]`, "Struct{R=Struct{a=7}}"},
		{record("old.R", a), "\x0e", record("new.R", a), "Struct{a=7}"},
		{record("R", a), "\x0e", `{"type":"record","name":"Q","aliases":["R"],"fields":[` + a + `]}`, "Struct{a=7}"},
		{`{"type":"map","values":"int"}`, "\x01\x06\x02k\x0e\x00", `{"type":"map","values":"float"}`, "{k=7.0}"},
		{`{"type":"enum","name":"E","symbols":["A","B"]}`, "\x02", `{"type":"enum","name":"E","symbols":["C","A"],"default":"C"}`, "C"},

		{`{"type":"enum","name":"E","symbols":["A","B"]}`, "\x02", `{"type":"enum","name":"E","symbols":["A"]}`, "the reader's enum E lacks its symbol, and has no default"},
		{
			record("Refund", a), "\x0e", record("Order", `{"name":"d","type":"int","default":0}`),
			"it was written as the record Refund, which cannot be read as Order unless that has it as an alias",
		},
		{`"long"`, "\x0e", `"int"`, "it was written as long, which cannot be read as int"},
		{`["null","int"]`, "\x00", `["int","string"]`, "it was written as null, which the reader's union lacks"},
		{`["null","int"]`, "\x08", `"int"`, "a union has no such branch"},
		{record("R", a), "\x0e", record("R", a+","+b), "it has no field b, for which the reader's schema has no default"},
		{
			`{"type":"long","logicalType":"timestamp-millis"}`, "\x0e", `{"type":"long","logicalType":"timestamp-micros"}`,
			"it was written as long (timestamp-millis), which cannot be read as long (timestamp-micros)",
		},
		{
			`{"type":"bytes","logicalType":"decimal","scale":2}`, "\x07", `{"type":"bytes","logicalType":"decimal","scale":3}`,
			"it was written as bytes (decimal of scale 2), which cannot be read as bytes (decimal of scale 3)",
		},
	} {
		writer, err := Parse(c.writer, nil, Options{})
		must(t, err)
		reader, err := Parse(c.reader, nil, Options{})
		must(t, err)
		var out abi.Builder
		err = reader.DecodePayloadFrom(writer, &out, []byte(c.data), testDepth)
		got := string(java.AppendText(nil, abi.Value(out)))
		if err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("%s as %s: got %s, want %s", c.writer, c.reader, got, c.want)
		}
	}
}

func TestResolvingToTheSameSchemaChangesNothing(t *testing.T) {
	for _, sample := range recorded(t) {
		s, want := decode(t, sample.Schema, sample.Data)
		if s.root.form == formBytes {
			continue // Its payload has no length in front.
		}
		var got abi.Builder
		must(t, s.DecodePayloadFrom(s, &got, sample.Data, testDepth))
		if string(got) != string(want.Value) {
			t.Errorf("%s: got %s", sample.Schema, show(abi.Value(got), nil))
		}
	}
}

func TestALogicalTypeIsWrittenOnlyWhereItFits(t *testing.T) {
	const micros = `{"type":"long","logicalType":"timestamp-micros"}`
	_, d := decode(t, micros, []byte{2})
	for kind, want := range map[abi.Kind]string{abi.KindInt64: micros, abi.KindString: `"string"`, abi.KindInt32: `"int"`} {
		cast := d.Schema.Clone()
		cast.Type = kind
		s, err := Derive(cast, Options{})
		must(t, err)
		if s.Text() != want {
			t.Errorf("as %v: got %s, want %s", kind, s.Text(), want)
		}
	}
	millis, err := Parse(`{"type":"long","logicalType":"timestamp-millis"}`, nil, Options{})
	must(t, err)
	for _, schema := range []*abi.Schema{d.Schema, {Type: abi.KindInt64, Name: "io.debezium.time.MicroTimestamp"}} {
		if _, err := millis.Encode(nil, abi.Data{Value: d.Value, Schema: schema}); err == nil || !strings.Contains(err.Error(), "counts microseconds") {
			t.Errorf("got %v, want the units told apart", err)
		}
	}
}
