package avrovalue

import (
	"bytes"
	"testing"

	"github.com/ferrule-connect/ferrule/abi"
)

// checkScan reports whether the scanner passes p. If it does, decoding p and encoding it with the derived schema must give p.
func checkScan(t *testing.T, text string, p []byte, o Options) (isPassed bool) {
	t.Helper()
	const depth = 16
	s, err := Parse(text, nil, o)
	if err != nil {
		return false
	}
	root, ok := s.Copyable()
	scanner := Scanner{Data: p}
	if !ok || scanner.Value(root, 0, depth) != len(p) {
		return false
	}
	var out abi.Builder
	must(t, s.Decode(&out, p, depth))
	derived, err := Derive(s.Connect(), o)
	must(t, err)
	written, err := derived.Encode(nil, abi.Data{Value: abi.Value(out), Schema: s.Connect()})
	if err != nil || !bytes.Equal(written, p) {
		t.Fatalf("%s\n%x is written as %x, %v", text, p, written, err)
	}
	return true
}

func recordOf(fieldType string) string {
	return `{"type":"record","name":"R","fields":[{"name":"f","type":` + fieldType + `}]}`
}

var scanCases = []struct {
	name, fieldType, data string
	isPassed              bool
}{
	{"a number", `"long"`, "\x80\x01", true},
	{"a padded number", `"long"`, "\x82\x00", false},
	{"an int that is too large", `"int"`, "\x80\x80\x80\x80\x10", false},
	{"a boolean of 2", `"boolean"`, "\x02", false},
	{"a string", `"string"`, "\x04é", true},
	{"a string that is not UTF-8", `"string"`, "\x02\xff", false},
	{"a negative length", `"bytes"`, "\x01", false},
	{"a decimal", `{"type":"bytes","logicalType":"decimal","precision":4,"scale":2}`, "\x04\x00\x80", true},
	{"a padded decimal", `{"type":"bytes","logicalType":"decimal","precision":4,"scale":2}`, "\x04\x00\x01", false},
	{"a padded decimal in a fixed", `{"type":"fixed","name":"F","size":2,"logicalType":"decimal","precision":4,"scale":2}`, "\x00\x01", true},
	{"an enum", `{"type":"enum","name":"E","symbols":["A","B"]}`, "\x02", true},
	{"a symbol that the enum lacks", `{"type":"enum","name":"E","symbols":["A","B"]}`, "\x04", false},
	{"null", `["null","int"]`, "\x00", true},
	{"null as the second branch, which is derived as the first", `["int","null"]`, "\x02", false},
	{"a value that has a default", `[{"type":"int","connect.default":1},"null"]`, "\x00\x04", true},
	{"null that has a default", `[{"type":"int","connect.default":1},"null"]`, "\x02", false},
	{"a union", `["int","string"]`, "\x00\x02", false},
	{"an array", `{"type":"array","items":"int"}`, "\x04\x02\x04\x00", true},
	{"an array in two blocks", `{"type":"array","items":"int"}`, "\x02\x02\x02\x04\x00", false},
	{"a block with its size", `{"type":"array","items":"int"}`, "\x01\x02\x02\x00", false},
	{"an array of nulls", `{"type":"array","items":"null"}`, "\x02\x00", false},
	{"a map", `{"type":"map","values":"int"}`, "\x04\x02b\x02\x02a\x04\x00", true},
	{"a map with a key twice", `{"type":"map","values":"int"}`, "\x04\x02a\x02\x02a\x04\x00", false},
}

func TestTheScannerPassesOnlyWhatIsWrittenBack(t *testing.T) {
	for _, c := range scanCases {
		if got := checkScan(t, recordOf(c.fieldType), []byte(c.data), Options{Enhanced: true}); got != c.isPassed {
			t.Errorf("%s: passed is %t", c.name, got)
		}
	}
	passed := 0
	for _, s := range recorded(t) {
		for _, o := range []Options{{}, {Enhanced: true}, {OmitMetadata: true}} {
			if checkScan(t, recordOf(s.Schema), s.Data, o) {
				passed++
			}
		}
	}
	if passed < 50 {
		t.Errorf("only %d of Java's samples are passed", passed)
	}
}

func FuzzScan(f *testing.F) {
	for _, c := range scanCases {
		f.Add(recordOf(c.fieldType), []byte(c.data), true, false)
	}
	f.Fuzz(func(t *testing.T, text string, p []byte, isEnhanced, omitsMetadata bool) {
		checkScan(t, text, p, Options{Enhanced: isEnhanced, OmitMetadata: omitsMetadata})
	})
}
