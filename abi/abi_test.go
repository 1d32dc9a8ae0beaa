package abi

import (
	"bytes"
	"encoding/hex"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

// The bytes are those that docs/abi.md gives, and that built plugins rely on.
func TestEncoding(t *testing.T) {
	var decimal Builder
	decimal.Decimal([]byte{0xFB, 0x2E}, 2)
	for want, v := range map[string]Value{
		"00":                            Null(),
		"01 01":                         Bool(true),
		"02 ff":                         Int(KindInt8, -1),
		"03 0001":                       Int(KindInt16, 256),
		"04 feffffff":                   Int(KindInt32, -2),
		"05 0700000000000000":           Int(KindInt64, 7),
		"06 0000c03f":                   Float(KindFloat32, 1.5),
		"07 000000000000f83f":           Float(KindFloat64, 1.5),
		"08 01000000":                   Int(KindDate, 1),
		"09 01000000":                   Int(KindTime, 1),
		"0a 0100000000000000":           Int(KindTimestamp, 1),
		"10 02000000 6869":              String("hi"),
		"11 01000000 ff":                Bytes([]byte{0xFF}),
		"12 06000000 02000000 fb2e":     Value(decimal),
		"13 03000000 00 0101":           Array(nil, Bool(true)),
		"14 08000000 100100000061 0207": Map(String("a"), Int(KindInt8, 7)),
	} {
		if got := hex.EncodeToString(v); got != strings.ReplaceAll(want, " ", "") {
			t.Errorf("%v is %s, want %s", v.Kind(), got, want)
		}
		if err := v.Check(1); err != nil {
			t.Errorf("%v: %v", v.Kind(), err)
		}
	}
}

func TestCheckRefuses(t *testing.T) {
	for encoded, want := range map[string]string{
		"":                       "cut short",
		"0b":                     "no kind 11",
		"16 00000000":            "no kind 22",
		"05 00":                  "cut short",
		"10 ffffffff":            "cut short",
		"00 00":                  "bytes follow",
		"01 02":                  "neither 0 nor 1",
		"10 01000000 ff":         "not UTF-8",
		"12 04000000 00000000":   "no digits",
		"13 02000000 1000":       "cut short",
		"14 01000000 00":         "no value",
		"15 02000000 00 00":      "not a string",
		"13 05000000 1300000000": "too deeply",
	} {
		v, _ := hex.DecodeString(strings.ReplaceAll(encoded, " ", ""))
		if err := Value(v).Check(1); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", encoded, err, want)
		}
	}
}

func TestStringsAreCheckedAtEveryByte(t *testing.T) {
	for size := 1; size < 20; size++ {
		for at := range size {
			text := bytes.Repeat([]byte("a"), size)
			text[at] = 0x80
			if v := Array(String(string(text)), String("room to read on into")); v.Check(1) == nil {
				t.Errorf("a bad byte at %d of %d passed", at, size)
			}
		}
	}
}

func drawSchema(t *rapid.T, depth int) *Schema {
	kinds := []Kind{KindBoolean, KindInt8, KindInt64, KindFloat32, KindString, KindDate, KindTimestamp, KindArray, KindMap, KindStruct}
	if depth == 0 {
		kinds = kinds[:7]
	}
	kind := rapid.SampledFrom(kinds).Draw(t, "kind")
	s := &Schema{Type: kind, Doc: rapid.String().Draw(t, "doc")}
	switch kind {
	case KindArray:
		s.Values = drawSchema(t, depth-1)
	case KindMap:
		s.Keys, s.Values = drawSchema(t, 0), drawSchema(t, depth-1)
	case KindStruct:
		s.Parameters = []Parameter{{"b", "1"}, {"a", ""}}
		for i := range rapid.IntRange(0, 3).Draw(t, "fields") {
			s.Fields = append(s.Fields, Field{strconv.Itoa(i), drawSchema(t, depth-1)})
		}
	default:
		s = SchemaOf(Value{byte(kind)}, rapid.Bool().Draw(t, "optional"))
	}
	if rapid.Bool().Draw(t, "default") {
		s.Default = drawValue(t, s)
	}
	return s
}

func drawValue(t *rapid.T, s *Schema) Value {
	switch s.Type {
	case KindBoolean:
		return Bool(rapid.Bool().Draw(t, "bool"))
	case KindString:
		return String(rapid.String().Draw(t, "text"))
	case KindFloat32:
		return Float(KindFloat32, float64(rapid.Float32().Draw(t, "float")))
	case KindArray:
		return Array(drawValue(t, s.Values), nil)
	case KindMap:
		return Map(drawValue(t, s.Keys), drawValue(t, s.Values))
	case KindStruct:
		var b Builder
		start := b.Open(KindStruct)
		for _, f := range s.Fields {
			b.Field(f.Name, drawValue(t, f.Schema))
		}
		b.Close(start)
		return Value(b)
	default:
		return Int(s.Kind(), rapid.Int64().Draw(t, "int"))
	}
}

func TestRecordsCrossBothWays(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		data := func() Data {
			s := drawSchema(t, 3)
			return Data{drawValue(t, s), rapid.SampledFrom([]*Schema{s, nil}).Draw(t, "schema")}
		}
		sides := []*Codec{NewHostCodec(8), NewGuestCodec()}
		for turn := range 4 {
			from, to := sides[turn%2], sides[1-turn%2]
			sent := Record{Topic: rapid.String().Draw(t, "topic"), Partition: None, Offset: 7, Timestamp: 9, Key: data(), Value: data()}
			sent.Headers = []Header{{"h", data()}, {"h", sent.Key}}
			var record, schemas Builder
			from.AppendRecord(&record, &sent, AllParts)
			from.AppendSchemas(&schemas)
			if err := to.ReadSchemas(schemas); err != nil {
				t.Fatal(err)
			}
			if err := to.CheckRecord(record); err != nil {
				t.Fatal(err)
			}
			if to.CheckRecord(record[:rapid.IntRange(0, len(record)-1).Draw(t, "cut")]) == nil {
				t.Fatal("a record that is cut short passed")
			}
			var got Record
			if parts, size := to.ReadRecord(Value(record), &got, new([]Header)); parts != AllParts || size != len(record) || !reflect.DeepEqual(got, sent) {
				t.Fatalf("got %+v, want %+v", got, sent)
			}

			to.AppendRecord(new(Builder), &got, AllParts)
			var again Builder
			to.AppendSchemas(&again)
			if len(again) > 0 {
				t.Fatal("a schema that both sides know was defined again")
			}
		}
	})
}

func TestASchemaMadeForEachRecordIsDefinedOnceAndNotKept(t *testing.T) {
	c := NewGuestCodec()
	var first Builder
	for range 3 * maxDuplicates {
		var b Builder
		c.AppendRecord(&b, &Record{Value: Data{Bool(true), SchemaOf(Bool(true), false)}}, PartValue)
		if first == nil {
			first = b
		}
		if string(b) != string(first) {
			t.Fatalf("got %x after %x", b, first)
		}
	}
	if len(c.ids) > 1+maxDuplicates {
		t.Errorf("%d schemas are kept", len(c.ids))
	}
}

func TestManifestReadersSkipWhatTheyDoNotKnow(t *testing.T) {
	want := Manifest{Name: "m", Version: "1.2.3", Provides: []Provided{{Role: Predicate, Types: []string{"a.B", "B"}, Doc: "d", Settings: []Setting{
		{Name: "s", Type: TypeInt, Doc: "d", Default: "1", Required: true, Choices: []string{"x"}, Min: -1, Max: 2, Deprecated: "t"},
	}}}}
	b := Builder(want.Encode())
	b.Field("from a later version", Array(Bool(true)))
	b.Close(0)
	if got := DecodeManifest(Value(b)); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

// FuzzCheck holds Check to its promise: what passes can be read without a panic.
func FuzzCheck(f *testing.F) {
	f.Add([]byte(Map(String("a"), Array(Bool(true), Int(KindInt16, 1), Map(Null(), Bytes(nil))))))
	var walk func(t *testing.T, v Value)
	walk = func(t *testing.T, v Value) {
		_, _, _, _, _ = v.Bool(), v.Int(), v.Float(), v.Len(), v.Field("a")
		v.Decimal()
		if v.Kind() == KindString && !utf8.Valid(v.Bytes()) {
			t.Errorf("%x passed as a string", v)
		}
		for item := range v.Items() {
			walk(t, item)
		}
		for key, value := range v.Entries() {
			walk(t, key)
			walk(t, value)
		}
	}
	f.Fuzz(func(t *testing.T, p []byte) {
		if Value(p).Check(8) == nil {
			walk(t, p)
		}
	})
}
