package avrovalue

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/java"
	"github.com/ferrule-connect/ferrule/internal/jsonvalue"
)

func structOf(name string, fields ...abi.Field) *abi.Schema {
	return &abi.Schema{Type: abi.KindStruct, Name: name, Fields: fields}
}

func fieldOf(name string, s *abi.Schema) abi.Field { return abi.Field{Name: name, Schema: s} }

func plain(kind abi.Kind) *abi.Schema { return &abi.Schema{Type: kind} }

func mapOf(keys, values abi.Kind) *abi.Schema {
	return &abi.Schema{Type: abi.KindMap, Keys: plain(keys), Values: plain(values)}
}

func TestDeriveFollowsTheConventionsAndReadsBack(t *testing.T) {
	price, _ := java.ParseDecimal("1.25")
	inner := structOf("", fieldOf("x", plain(abi.KindBoolean)))
	for _, c := range []struct {
		schema *abi.Schema
		want   string
	}{
		{optional(plain(abi.KindString)), `["null","string"]`},
		{
			&abi.Schema{Type: abi.KindInt16, Optional: true, Name: "n", Doc: "d", Version: new(int32(2)), Default: abi.Int(abi.KindInt16, 3), Parameters: []abi.Parameter{{Name: "z", Value: "1"}, {Name: "a", Value: ""}}},
			`[{"type":"int","connect.doc":"d","connect.version":2,"connect.parameters":{"z":"1","a":""},"connect.default":3,"connect.name":"n","connect.type":"int16"},"null"]`,
		},
		{
			abi.SchemaOf(price.Value(), false),
			`{"type":"bytes","scale":2,"precision":64,"connect.version":1,"connect.parameters":{"scale":"2"},"connect.name":"org.apache.kafka.connect.data.Decimal","logicalType":"decimal"}`,
		},
		{
			structOf("", fieldOf("a", inner), fieldOf("b", optional(inner.Clone()))),
			`{"type":"record","name":"ConnectDefault","namespace":"io.confluent.connect.avro","fields":[{"name":"a","type":{"type":"record","name":"ConnectDefault2","fields":[{"name":"x","type":"boolean"}]}},{"name":"b","type":["null","ConnectDefault2"],"default":null}]}`,
		},
		{structOf("R", fieldOf("a", structOf("R"))), `"name":"R2","fields":[],"connect.name":"R"`},
		{structOf("x.R", fieldOf("a", structOf("S")), fieldOf("b", structOf("S"))), `"name":"S","namespace":""`},
		{structOf("R", fieldOf("a", mapOf(abi.KindInt32, abi.KindBytes)), fieldOf("b", mapOf(abi.KindInt64, abi.KindBytes))), `"name":"MapEntry2"`},
	} {
		s, err := Derive(c.schema, Options{})
		if err != nil {
			t.Errorf("%s: %v", c.want, err)
		} else if !strings.Contains(s.Text(), c.want) || !reflect.DeepEqual(s.Connect(), c.schema) {
			t.Errorf("got  %s\nwant %s\nread back as %+v", s.Text(), c.want, s.Connect())
		}
	}
}

func TestOptions(t *testing.T) {
	var b abi.Builder
	start := b.Open(abi.KindStruct)
	b.Field("1st-$", abi.Null())
	b.Close(start)
	d := abi.Data{Value: abi.Value(b), Schema: structOf("my-db.T", fieldOf("1st-$", &abi.Schema{Type: abi.KindInt8, Optional: true, Default: abi.Int(abi.KindInt8, 3)}))}
	if _, err := Derive(d.Schema, Options{}); err == nil || !strings.Contains(err.Error(), "scrub.invalid.names") {
		t.Errorf("got %v, want the setting named", err)
	}
	for keepNulls, want := range map[bool]string{false: "\x00\x06", true: "\x02"} {
		s, err := Derive(d.Schema, Options{ScrubNames: true, OmitMetadata: true, KeepNulls: keepNulls})
		must(t, err)
		p, err := s.Encode(nil, d)
		if string(p) != want || s.Text() != `{"type":"record","name":"T","namespace":"my_db","fields":[{"name":"x1st__24","type":["int","null"],"default":3}]}` {
			t.Errorf("KeepNulls=%t: got %q, %v by %s", keepNulls, p, err, s.Text())
		}
	}
}

func TestWritesAnOptionalUnionOfOneMember(t *testing.T) {
	_, d := decode(t, `["int"]`, []byte{0, 6})
	s, err := Derive(optional(d.Schema.Clone()), Options{})
	must(t, err)
	if p, err := s.Encode(nil, d); string(p) != "\x02\x06" {
		t.Errorf("got %q, %v by %s", p, err, s.Text())
	}
}

func TestReadsPastADefaultThatDoesNotFit(t *testing.T) {
	_, d := decode(t, `{"type":"record","name":"R","fields":[{"name":"a","type":"int","default":"0"},{"name":"b","type":"int","default":5}]}`, []byte{2, 4})
	if d.Schema.Field("a").Default != nil || d.Schema.Field("b").Default.Int() != 5 || d.Field("a").Int() != 1 {
		t.Errorf("got %s by %+v", show(d.Value, nil), d.Schema)
	}
}

func TestPayloadOfPlainBytesHasNoLength(t *testing.T) {
	s, d := decode(t, `"bytes"`, []byte("\x04ab"))
	var out abi.Builder
	must(t, s.DecodePayload(&out, []byte("ab"), 1))
	if p, err := s.EncodePayload([]byte("x"), d); string(p) != "xab" || abi.Value(out).Text() != "ab" {
		t.Errorf("wrote %q, %v; read %q", p, err, out)
	}
}

func TestDecodeRefuses(t *testing.T) {
	const huge = "\xfe\xff\xff\xff\xff\xff\xff\xff\x7f"
	doubling := `{"type":"record","name":"R0","fields":[]}`
	for i := range 60 {
		doubling = fmt.Sprintf(`{"type":"record","name":"R%d","fields":[{"name":"a","type":%s},{"name":"b","type":"R%d"}]}`, i+1, doubling, i)
	}
	for _, c := range []struct{ schema, data, want string }{
		{`{"type":"array","items":"null"}`, huge, "grows"},
		{doubling, "", "grows"},
		{`{"type":"array","items":"long"}`, huge, "ends too soon"},
		{`"bytes"`, huge, "ends too soon"},
		{`"string"`, "\x01", "ends too soon"},
		{`"string"`, "\x02\xff", "not UTF-8"},
		{`"int"`, huge, "too large for int32"},
		{`"int"`, "\x00\x00", "follow the value"},
		{`"boolean"`, "\x02", "neither"},
		{`["null","int"]`, "\x04", "no such branch"},
		{`{"type":"enum","name":"E","symbols":["A"]}`, "\x02", "no such symbol"},
		{`{"type":"map","values":"null"}`, "\x04\x02a\x02a\x00", "same key twice"},
		{`{"type":"record","name":"R","fields":[{"name":"r","type":"R"}]}`, "", "nests too deeply"},
	} {
		s, err := Parse(c.schema, nil, Options{})
		must(t, err)
		if err := s.Decode(new(abi.Builder), []byte(c.data), testDepth); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.80s: got %v, want %q", c.schema, err, c.want)
		}
	}
}

func TestEncodesJSONByAGivenSchema(t *testing.T) {
	const record = `{"type":"record","name":"R","fields":[{"name":"a","type":"int"},{"name":"b","type":["null","int"]},{"name":"c","type":"string","default":"-"}]}`
	for _, c := range []struct{ schema, json, want string }{
		{record, `{"b":2,"a":1}`, "Struct{a=1,b=2,c=-}"},
		{record, `{"a":1,"c":null}`, "Struct{a=1,c=-}"},
		{record, `{"b":2}`, "field a: it is null or missing"},
		{record, `{"a":1,"secret":2}`, "no place for entry 2"},
		{record, `{"a":4294967296}`, "too large"},
		{record, `{"a":"secret"}`, "has int, but the value is string"},
		{`["float","int","long"]`, `4294967296`, "Struct{long=4294967296}"},
		{`["string","int"]`, `{"int":1}`, "Struct{int=1}"},
		{`["string","int"]`, `{"int":1,"string":""}`, "two members"},
		{`{"type":"enum","name":"E","symbols":["A"]}`, `"secret"`, "not a symbol"},
		{`{"type":"fixed","name":"F","size":2,"logicalType":"decimal","precision":4,"scale":2}`, `-0.5`, "-0.50"},
		{`{"type":"bytes","logicalType":"decimal","precision":4,"scale":2}`, `0.125`, "does not fit a decimal of scale 2"},
	} {
		s, err := Parse(c.schema, nil, Options{})
		must(t, err)
		var json abi.Builder
		must(t, (&jsonvalue.Reader{MaxDepth: 8}).Read(&json, []byte(c.json)))
		p, err := s.Encode(nil, abi.Data{Value: abi.Value(json)})
		got := fmt.Sprint(err)
		if err == nil {
			_, d := decode(t, c.schema, p)
			got = string(java.AppendText(nil, d.Value))
		}
		if !strings.Contains(got, c.want) || strings.Contains(got, "secret") {
			t.Errorf("%s: got %s, want %s", c.json, got, c.want)
		}
	}
}

func TestMillisecondsAreNotMistakenForMicroseconds(t *testing.T) {
	s, err := Parse(`{"type":"long","logicalType":"timestamp-micros"}`, nil, Options{})
	must(t, err)
	if p, err := s.Encode(nil, abi.Data{Value: abi.Int(abi.KindTimestamp, 1)}); err == nil {
		t.Errorf("wrote %x", p)
	}
}

func BenchmarkRecorded(b *testing.B) {
	var schemas []*Schema
	var data []abi.Data
	samples, size := recorded(b), 0
	for _, java := range samples {
		s, d := decode(b, java.Schema, java.Data)
		schemas, data, size = append(schemas, s), append(data, d), size+len(java.Data)
	}
	var out abi.Builder
	for name, step := range map[string]func(i int) error{
		"Decode": func(i int) error { out = out[:0]; return schemas[i].Decode(&out, samples[i].Data, testDepth) },
		"Encode": func(i int) (err error) { out, err = schemas[i].Encode(out[:0], data[i]); return err },
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(size))
			b.ReportAllocs()
			for b.Loop() {
				for i := range samples {
					if err := step(i); err != nil {
						b.Fatal(err)
					}
				}
			}
		})
	}
}
