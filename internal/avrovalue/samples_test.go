package avrovalue

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"strings"
	"testing"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/java"
)

const (
	recordedFile = "../../testdata/avro/samples.jsonl"
	testDepth    = 256
)

// A sample is a schema and data, and what Apache Avro's Java library sees in them.
type sample struct {
	Schema string `json:"schema"`
	Data   []byte `json:"data"`
	Blocks bool   `json:"blocks,omitempty"` // arrays and maps come in blocks that have sizes
	Shown  string `json:"shown,omitempty"`

	// Answer is what Java read once Ferrule had written the value again, with a schema of its own making.
	Answer *sample `json:"answer,omitempty"`
}

func readSamples(t testing.TB, lines []byte) (samples []sample) {
	t.Helper()
	for line := range bytes.Lines(lines) {
		var s sample
		must(t, json.Unmarshal(line, &s))
		samples = append(samples, s)
	}
	return samples
}

func recorded(t testing.TB) []sample {
	t.Helper()
	lines, err := os.ReadFile(recordedFile)
	must(t, err)
	return readSamples(t, lines)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// show prints v as Samples.java does. Given a schema, it leaves out the names of a union's members.
func show(v abi.Value, s *abi.Schema) string {
	if s == nil {
		s = noSchema
	}
	var parts []string
	for item := range v.Items() {
		parts = append(parts, show(item, s.Values))
	}
	for key, value := range v.Entries() {
		name, of := show(key, s.Keys), s.Values
		if len(s.Fields) > 0 {
			of = s.Fields[len(parts)].Schema
		}
		if isUnion(s) {
			name = ""
		}
		parts = append(parts, name+"="+show(value, of))
	}
	switch kind := v.Kind(); {
	case kind == abi.KindNull:
		return "null"
	case kind == abi.KindArray:
		return "[" + strings.Join(parts, ",") + "]"
	case kind.IsObject():
		return "{" + strings.Join(parts, ",") + "}"
	case kind == abi.KindFloat32:
		return fmt.Sprintf("%v:%x", kind, math.Float32bits(float32(v.Float())))
	case kind == abi.KindFloat64:
		return fmt.Sprintf("%v:%x", kind, math.Float64bits(v.Float()))
	case logicalTypes[kind] != "":
		return fmt.Sprintf("%v:%d", kind, v.Int())
	default:
		return fmt.Sprintf("%v:%s", kind, java.AppendText(nil, v))
	}
}

func decode(t testing.TB, text string, p []byte) (*Schema, abi.Data) {
	t.Helper()
	s, err := Parse(text, nil, Options{})
	must(t, err)
	var out abi.Builder
	must(t, s.Decode(&out, p, testDepth))
	d := abi.Data{Value: abi.Value(out), Schema: s.Connect()}
	must(t, d.Check(testDepth))
	must(t, d.Schema.Check(d.Value))
	return s, d
}

// checkReading checks Ferrule's reading of what Java wrote, and returns the value.
func checkReading(t *testing.T, java sample) abi.Data {
	t.Helper()
	s, d := decode(t, java.Schema, java.Data)
	if got := show(d.Value, nil); got != java.Shown {
		t.Fatalf("%s\nFerrule read %s\nJava has     %s", java.Schema, got, java.Shown)
	}
	written, err := s.Encode(nil, d)
	if err != nil || !java.Blocks && !bytes.Equal(written, java.Data) {
		t.Fatalf("%s\nFerrule wrote %x, %v\nJava wrote    %x", java.Schema, written, err, java.Data)
	}
	return d
}

// rewrite writes d with the schema that Ferrule derives. It returns nil for what Avro cannot hold without a schema.
func rewrite(t *testing.T, d abi.Data, i int) *sample {
	t.Helper()
	s, err := Derive(d.Schema, Options{Enhanced: i%2 == 0})
	must(t, err)
	data, err := s.Encode([]byte{}, d)
	if err != nil && d.Schema == nil && strings.Contains(err.Error(), "needs a schema") {
		return nil
	}
	must(t, err)
	return &sample{Schema: s.Text(), Data: data}
}

// checkWriting checks Java's reading of what Ferrule wrote for d.
func checkWriting(t *testing.T, d abi.Data, written, answer *sample) {
	t.Helper()
	if written.Schema != answer.Schema || !bytes.Equal(written.Data, answer.Data) {
		t.Fatalf("Ferrule wrote %s %x\nJava has      %s %x\n%s", written.Schema, written.Data, answer.Schema, answer.Data, answer.Shown)
	}
	back := checkReading(t, *answer)
	want := show(d.Value, d.Schema)
	if d.Schema == nil {
		want = strings.NewReplacer("int8:", "int32:", "int16:", "int32:").Replace(want)
	}
	if got := show(back.Value, back.Schema); got != want {
		t.Fatalf("%s\nread back %s\nwrote     %s", written.Schema, got, want)
	}
}

func TestAgreesWithRecordedJava(t *testing.T) {
	var all strings.Builder
	for i, java := range recorded(t) {
		d := checkReading(t, java)
		if written := rewrite(t, d, i); (written == nil) != (java.Answer == nil) {
			t.Fatalf("sample %d: wrote %v, but the recorded answer is %v", i, written, java.Answer)
		} else if written != nil {
			checkWriting(t, d, written, java.Answer)
			all.WriteString(written.Schema + java.Answer.Shown)
		}
	}
	for want := range strings.FieldsSeq(`boolean: int8: int16: int32: int64: float32: float64: date: time: timestamp: string: bytes: decimal: "enum" "fixed" "map" "array" MapEntry Anything`) {
		if !strings.Contains(all.String(), want) {
			t.Errorf("no sample has %s", want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, s := range recorded(f) {
		if len(s.Schema) < 1000 {
			f.Add(s.Schema, s.Data)
		}
	}
	f.Add(anythingSchema, []byte{0, 0, 0, 0, 2, 2, 0, 0, 0, 0})
	f.Fuzz(func(t *testing.T, text string, p []byte) {
		s, err := Parse(text, nil, Options{KeepNulls: true})
		var out abi.Builder
		if err != nil || s.Decode(&out, p, 16) != nil {
			return
		}
		d := abi.Data{Value: abi.Value(out), Schema: s.Connect()}
		must(t, d.Check(16))
		must(t, d.Schema.Check(d.Value))
		written, err := s.Encode(nil, d)
		must(t, err)
		var again abi.Builder
		if err := s.Decode(&again, written, 16); len(out) < growthAllowance && (err != nil || !bytes.Equal(again, out)) {
			t.Fatalf("%x became %x, %v", out, again, err)
		}
	})
}
