package jsontext

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

// FuzzAgainstEncodingJSON holds every function of the package to the standard library's answer.
func FuzzAgainstEncodingJSON(f *testing.F) {
	for _, seed := range []string{
		``, ` `, `{}`, ` [ ] `, `{} {}`, `1 2`, `1,`, `]`, `:`, `[}`, `{]`, `[1,]`, `[,1]`, `[1 2]`, `["a":1]`, `{"a"}`, `{"a":}`, `{"a":1,}`, `{1:2}`, `{"a"::1}`,
		`0`, `-0`, `-`, `01`, `1.`, `.5`, `1.e3`, `1e`, `1e+`, `-1.5E-10`, `+1`, `true`, `tru`, `nullx`, `NaN`, "\uFEFF{}",
		`"`, `"\`, `"\x"`, `"\u12"`, `"\u+123"`, "\"\n\"", "\"\xff\"", "\"\x7f\"", `"é\/\"\b\u0000\ud83d\ude00\ud83d\u0041\udc00"`,
		`{"b":[{"a":0},"}"], "\u0061" : {"x":null} ,"a":2}`, `{"b":{"a":1}}`, `[{"a":1}]`, `[ 1 , [] ,"]" ]`,
		strings.Repeat(`{"a":[`, 70) + strings.Repeat(`]}`, 70),
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, p []byte) {
		err := Check(p)
		if want := json.Valid(p) && utf8.Valid(p); (err == nil) != want && !errors.Is(err, errTooDeep) {
			t.Fatalf("%q: got %v, but valid is %t", p, err, want)
		}
		if err != nil {
			return
		}
		if found, _ := Member(p, Root(p), "a"); !bytes.Equal(p[found.Start:found.End], first(p, "a")) {
			t.Errorf("%q: found %q", p, p[found.Start:found.End])
		}
		var elements, wantElements []json.RawMessage
		_ = json.Unmarshal(p, &wantElements) // Anything but an array has none.
		for _, element := range Elements(p, Root(p)) {
			elements = append(elements, p[element.Start:element.End])
		}
		if !slices.EqualFunc(elements, wantElements, func(a, b json.RawMessage) bool { return bytes.Equal(a, b) }) {
			t.Errorf("%q: found the elements %q", p, elements)
		}
		var want, back string
		p = bytes.TrimSpace(p)
		if p[0] == '"' && json.Unmarshal(p, &want) == nil {
			got := Unquote(p)
			if err := json.Unmarshal(AppendQuoted(nil, got), &back); string(got) != want || back != want {
				t.Errorf("%q: unquoted %q, and quoted again %q, %v", p, got, back, err)
			}
		}
	})
}

func first(doc []byte, name string) json.RawMessage {
	d := json.NewDecoder(bytes.NewReader(doc))
	for open, _ := d.Token(); open == json.Delim('{') && d.More(); {
		key, _ := d.Token()
		var value json.RawMessage
		if d.Decode(&value) == nil && key == name {
			return value
		}
	}
	return nil
}

func TestDepth(t *testing.T) {
	nested := func(n int) []byte { return []byte(strings.Repeat("[", n) + strings.Repeat("]", n)) }
	if at, past := Check(nested(MaxDepth)), Check(nested(MaxDepth+1)); at != nil || !errors.Is(past, errTooDeep) {
		t.Errorf("got %v at the limit, and %v past it", at, past)
	}
}
