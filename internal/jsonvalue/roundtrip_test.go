package jsonvalue

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/ferrule-connect/ferrule/abi"
)

func roundTrip(text string) (string, error) {
	var b abi.Builder
	if err := (&Reader{MaxDepth: 8}).Read(&b, []byte(text)); err != nil {
		return "", err
	}
	if err := abi.Value(b).Check(8); err != nil {
		panic(err)
	}
	return string(Append(nil, abi.Value(b))), nil
}

func TestRoundTrip(t *testing.T) {
	var wide strings.Builder
	for i := range 200 {
		fmt.Fprintf(&wide, `"k%d":%d,`, i, i)
	}
	for in, want := range map[string]string{
		` { "b" : [ 1 , {} , [] ] , "a" : null } `: `{"b":[1,{},[]],"a":null}`,
		"\uFEFF[true]":                         `[true]`,
		"  ":                                   `null`,
		`[007,-0,1.10,1e2,1e7,0.0001]`:         `[7,0,1.1,100.0,1.0E7,1.0E-4]`,
		`123456789012345678901234567890`:       `123456789012345678901234567890`,
		`[0.12345678901234567890123,1e400]`:    `[0.12345678901234567890123,1E+400]`,
		`{"a":1,"b":{"c":1,"c":2},"\u0061":3}`: `{"a":3,"b":{"c":2}}`,
		`{` + wide.String() + `"k0":"last"}`:   `{"k0":"last",` + strings.TrimSuffix(wide.String(), ",")[len(`"k0":0,`):] + `}`,
		`"\u001f\n\"\\\/é"`:                    `"\u001F\n\"\\/é"`,
	} {
		if got, err := roundTrip(in); got != want {
			t.Errorf("%.60s: got %.60s (%v), want %.60s", in, got, err, want)
		}
	}
}

func TestRefusalsNeverQuoteTheText(t *testing.T) {
	for in, want := range map[string]string{
		`{"secret":}`: "near byte", `{"secret":1} secret`: "near byte 14", `{"secret":[1,`: "ends in the middle", `secret`: "near byte 1",
		`["secret",]`: "near byte", `{secret:1}`: "near byte 2", `[1.]`: "is not JSON", `-`: "is not JSON", "\"secret\xff\"": "not UTF-8",
		`[[[[[[[[[]]]]]]]]]`: "more than 8 levels", strings.Repeat("1", 1001): "longer than 1000", `1e99999999999`: "out of range",
		`"secret\x"`: "near byte 9", `"secret\u12`: "near byte 9", `"secret and more`: "ends in the middle", `[tru]`: "near byte 2", `{"secret" 1}`: "near byte 11",
	} {
		if _, err := roundTrip(in); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%.40s: got %v, want %q", in, err, want)
		}
	}
}

// Strings go a word at a time, so each odd character is tried at each place in a word, near the end of the text and far from it.
func TestOddCharactersAtEveryPlace(t *testing.T) {
	for in, out := range map[string]string{
		`\"`: `\"`, `\\`: `\\`, `\t`: `\t`, "\x1f": `\u001F`, "\x7f": "\x7f", "é": "é", `\u00e9`: "é",
		"😀": `\uD83D\uDE00`, `\ud83d\ude00`: `\uD83D\uDE00`, `\ud83d`: "\uFFFD", `\ude00\u0041`: "\uFFFDA",
	} {
		for before := range 18 {
			for after := range 18 {
				a, b := `"`+strings.Repeat("a", before), strings.Repeat("b", after)+`"`
				if got, err := roundTrip(a + in + b); got != a+out+b {
					t.Fatalf("%s: got %s (%v)", a+in+b, got, err)
				}
			}
		}
	}
}

// FuzzRoundTrip compares with encoding/json, on the documents that it takes.
func FuzzRoundTrip(f *testing.F) {
	f.Add(`{"a":[1,2.5e3,"x\u00e9\ud83d\ude00",null],"a":{"b":false}}`)
	f.Fuzz(func(t *testing.T, in string) {
		out, err := roundTrip(in)
		var want, got any
		if json.Unmarshal([]byte(in), &want) != nil || !utf8.ValidString(in) {
			return
		}
		if err != nil {
			if strings.HasPrefix(err.Error(), "not JSON") {
				t.Fatal(err)
			}
			return
		}
		if err := json.Unmarshal([]byte(out), &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("came back as %s (%v)", out, err)
		}
	})
}
