package jsonvalue

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/big"
	"reflect"
	"strings"
	"testing"

	"github.com/ferrule-connect/ferrule/abi"
)

const scanDepth = 6

// A picker tags each member of the outermost object whose name starts with "a", and notes where those stand.
type picker struct {
	scanner *Scanner
	keys    []int
}

func (*picker) Tag(name []byte) int {
	if bytes.HasPrefix(name, []byte("a")) {
		return len(name)
	}
	return 0
}

func (p *picker) Member(tag, key, value, depth int) int {
	p.keys = append(p.keys, tag, key)
	return p.scanner.Value(value, depth)
}

// scan reports whether s vouches for the whole text, and returns the tags and places of the members that were picked.
func scan(s *Scanner, text []byte) (isVouchedFor bool, picked []int) {
	s.Reset(text)
	p := &picker{scanner: s}
	at, first := Next(text, 0)
	if first == '{' {
		at = s.Object(at, scanDepth, p)
	} else {
		at = s.Value(at, scanDepth)
	}
	if end, _ := Next(text, at); end != len(text) {
		return false, nil
	}
	return true, p.keys
}

// tokens returns the data in valid JSON, in its order and with any repeated key.
func tokens(text []byte) (all []any) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	for {
		token, err := decoder.Token()
		if err != nil {
			return all
		}
		if number, ok := token.(json.Number); ok {
			token = exactly(string(number))
		}
		all = append(all, token)
	}
}

// exactly returns a number's digits and its power of ten, which are the same however it is written.
func exactly(number string) [2]string {
	mantissa, power, _ := strings.Cut(strings.ToLower(number), "e")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	unsigned, isNegative := strings.CutPrefix(whole+fraction, "-")
	digits := strings.TrimRight(unsigned, "0")
	exponent := new(big.Int)
	if power != "" {
		exponent.SetString(power, 10)
	}
	exponent.Add(exponent, big.NewInt(int64(len(unsigned)-len(digits)-len(fraction))))
	if digits == "" {
		exponent.SetInt64(0)
	}
	return [2]string{fmt.Sprint(isNegative, strings.TrimLeft(digits, "0")), exponent.String()}
}

// checkScan holds a scanner that has seen other texts against a new one, against a Reader, and against encoding/json.
func checkScan(t *testing.T, s *Scanner, text []byte) (isVouchedFor bool) {
	t.Helper()
	isVouchedFor, picked := scan(s, text)
	if fresh, freshlyPicked := scan(&Scanner{}, text); fresh != isVouchedFor || !reflect.DeepEqual(picked, freshlyPicked) {
		t.Fatalf("%q: a used scanner gives %t and %v, and a new one %t and %v", text, isVouchedFor, picked, fresh, freshlyPicked)
	}
	if !isVouchedFor {
		return false
	}
	if !json.Valid(text) {
		t.Fatalf("%q is vouched for, and is not JSON", text)
	}
	for _, keepScale := range []bool{false, true} {
		var b abi.Builder
		if err := (&Reader{MaxDepth: scanDepth, OneZero: true, KeepScale: keepScale}).Read(&b, text); err != nil {
			t.Fatalf("%q is vouched for, and a Reader says: %v", text, err)
		}
		if written := Append(nil, abi.Value(b)); !reflect.DeepEqual(tokens(written), tokens(text)) {
			t.Fatalf("%q is vouched for, and a Reader makes %q of it", text, written)
		}
	}
	return true
}

var (
	usualTexts = []string{
		`{}`, `[]`, `0`, `-0.5`, `1.50`, `1E+2`, `1e400`, `""`, `null`, `{"":1}`, strings.Repeat("9", 50),
		`{"a":1,"b":"x","ab":[true,false,null]}`, ` { "a" : { "a" : 1 } , "b" : [ { "a" : 2 } , { } ] } `, `[{"a":1},{"a":1,"b":2}]`,
		`{"é":"東京 \ud83d\ude00\n\"\\ and more than two words","a_name_of_more_than_two_words":1}`, `[[[[[[]]]]]]`,
		`{"` + strings.Repeat("a", 2*maxShapeText) + `":1,"b":2}`,
	}
	unusualTexts = []string{
		``, ` `, `{`, `{"a"`, `{"a":`, `{"a":1`, `{"a":1,}`, `{,"a":1}`, `{"a":1{"a":1}`, `{"a":1 "b":2}`, `[1,]`, `[1}`, `{"a":1}}`, `tru`, "\ufeff{}", "{}\x00",
		`{"a":1,"a":2}`, `{"a":1,"b":"x","a":2}`, `{"a":1, "a" :2}`, `{"b":[{"c":1,"c":1}]}`, `{"\u0061":1}`, "{\"\xff\":1}", "{\"\t\":1}",
		`01`, `-0`, `-0.0`, `-0e1`, `1.`, `.5`, `1e`, `+1`, `-`, `"\ud800"`, `"\udc00\ud800"`, `"\x"`, "\"\t\"", "\"\xe6\x9d\"", `"abc`, `[[[[[[[]]]]]]]`,
	}
)

func checkExamples(t *testing.T, s *Scanner) {
	t.Helper()
	// The second round meets the shapes that the first has left.
	for range 2 {
		for _, text := range usualTexts {
			if !checkScan(t, s, []byte(text)) {
				t.Errorf("%q is not vouched for", text)
			}
		}
		for _, text := range unusualTexts {
			if checkScan(t, s, []byte(text)) {
				t.Errorf("%q is vouched for", text)
			}
		}
	}
}

func TestAScannerVouchesOnlyForPlainJSON(t *testing.T) { checkExamples(t, &Scanner{}) }

func TestAScannerThatOverflowsFindsRepeatsAndLearnsAgain(t *testing.T) {
	var wide strings.Builder
	for i := range maxShapes + 100 {
		fmt.Fprintf(&wide, `"a%d":%d,`, i, i)
	}
	s := &Scanner{}
	if !checkScan(t, s, []byte(`{`+wide.String()+`"b":0}`)) || !s.hasOverflowed || s.shapes > maxShapes {
		t.Fatalf("a wide object is not vouched for, or leaves %d shapes and no overflow", s.shapes)
	}
	for _, repeated := range []int{0, maxShapes - 1, maxShapes, maxShapes + 99} {
		if checkScan(t, s, fmt.Appendf(nil, `{%s"a%d":0}`, &wide, repeated)) {
			t.Errorf("a repeat of key %d is vouched for", repeated)
		}
	}
	checkExamples(t, s)
	for range relearnAfter {
		scan(s, []byte(`{"c":1}`))
	}
	if s.hasOverflowed || s.shapes != 1 {
		t.Errorf("the scanner has %d shapes, and has not started afresh", s.shapes)
	}
	checkExamples(t, s)
}

// FuzzScanner gives one scanner several texts, which the byte 0x1E separates, so that a failure can be repeated.
func FuzzScanner(f *testing.F) {
	const separator = "\x1e"
	for _, text := range append(usualTexts, unusualTexts...) {
		f.Add([]byte(`{"a":1,"b":"x","c":{"a":[{"c":1}]}}`+separator+text), uint8(0))
		f.Add([]byte(text+separator+text), uint8(3))
	}
	f.Fuzz(func(t *testing.T, texts []byte, room uint8) {
		s := &Scanner{}
		if room > 0 {
			// The scanner is about to overflow, and starts afresh three texts after that.
			s.shapes, s.texts = maxShapes-int(room)+1, relearnAfter-3
		}
		for range 2 {
			for text := range bytes.SplitSeq(texts, []byte(separator)) {
				checkScan(t, s, text)
			}
		}
	})
}
