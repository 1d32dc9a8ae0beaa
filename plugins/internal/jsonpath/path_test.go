package jsonpath

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/jsonvalue"
)

// The answers themselves are compared with Jayway's in plugins/zeebe-mapper, together with their conversions.

const order = `{"limit":10,"order":{"id":"A-17","items":[{"sku":"a","price":8.5},{"sku":"b","price":12}]}}`

func parse(t testing.TB, text string) abi.Value {
	t.Helper()
	var b abi.Builder
	if err := (&jsonvalue.Reader{MaxDepth: 64}).Read(&b, []byte(text)); err != nil {
		t.Fatal(err)
	}
	return abi.Value(b)
}

func compile(t testing.TB, text string) *Path {
	t.Helper()
	path, err := Compile(text)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return path
}

func TestRefusalsSayWhereAndWhat(t *testing.T) {
	for path, want := range map[string]string{
		`é.`:                             "at character 3: expected a name, * or [",
		`$.a[0`:                          "at character 6: expected a comma or ]",
		`$['a]`:                          "at character 3: this ' is never closed",
		`$.a[0:4:2]`:                     "at character 9: a slice takes no step",
		`$.a.count()`:                    "at character 5: there is no function count()",
		`$[?(@.a = 1)]`:                  "at character 9: expected ==, !=",
		`$[?(!@.a == 1)]`:                "at character 10: expected ), && or ||; to negate a comparison, write !(...)",
		`$[?(@.a =~ /(/)]`:               "at character 12: in the pattern (, at character 1: a ) is missing",
		"a\xff":                          "not UTF-8",
		"$[?" + strings.Repeat("(", 100): "nests more than 64 deep",
		strings.Repeat("a", 9000):        "longer than 8192 bytes",
	} {
		if _, err := Compile(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20s: got %v, want %s", path, err, want)
		}
	}
}

var commonPaths = []string{
	"order.id", "$.order.items[-1].sku", "$.order.nope", "$.['limit','order']", "$..sku",
	"$.order.items[?(@.price > $.limit && @.sku in ['a','b'])].sku", `$.concat($.order.id, "-", $.limit)`,
}

func TestReadsDoNotAllocate(t *testing.T) {
	doc := parse(t, order)
	for _, text := range commonPaths {
		path := compile(t, text)
		if n := testing.AllocsPerRun(10, func() { _, _ = path.Read(doc) }); n != 0 {
			t.Errorf("%s allocates %v times", text, n)
		}
	}
}

func TestAReadForgetsTheLastDocument(t *testing.T) {
	path := compile(t, "$.a[?(@ > $.limit)]")
	for doc, want := range map[string]string{`{"a":[1,2,3],"limit":1}`: "[2,3]", `{"a":[1,2,3],"limit":2}`: "[3]", `{"a":[1]}`: "[]"} {
		if got, err := path.Read(parse(t, doc)); err != nil || string(AppendText(nil, got)) != want {
			t.Errorf("%s: got %s (%v), want %s", doc, AppendText(nil, got), err, want)
		}
	}
}

func TestReadsStructsAndNarrowNumbers(t *testing.T) {
	var b abi.Builder
	b.Open(abi.KindStruct)
	b.Field("n", abi.Int(abi.KindInt8, 7))
	b.Field("f", abi.Float(abi.KindFloat32, 0.1))
	b.Close(0)
	for text, want := range map[string]string{
		"[0].n": "7", "[0]": "{n=7, f=0.1}", "[0].*": "[7,0.1]", "$..n": "[7]", "[0].keys()": `["n","f"]`,
		"[?(@.f == 0.1 && @['n','x'] == {n:7})].n": "[7]",
	} {
		if got, err := compile(t, text).Read(abi.Array(abi.Value(b))); err != nil || string(AppendText(nil, got)) != want {
			t.Errorf("%s: got %s (%v), want %s", text, AppendText(nil, got), err, want)
		}
	}
}

// FuzzCompile checks that a path which compiles gives a well-formed value, and the same one twice.
func FuzzCompile(f *testing.F) {
	data, err := os.ReadFile("../../../testdata/jayway/paths.jsonl")
	if err != nil {
		f.Fatal(err)
	}
	for line := range bytes.Lines(data) {
		var seed struct {
			Path     string
			Document json.RawMessage
		}
		if err := json.Unmarshal(line, &seed); err != nil {
			f.Fatal(err)
		}
		f.Add(seed.Path, []byte(seed.Document))
	}
	f.Fuzz(func(t *testing.T, text string, document []byte) {
		var doc abi.Builder
		path, err := Compile(text)
		if err != nil || (&jsonvalue.Reader{MaxDepth: 8}).Read(&doc, document) != nil {
			return
		}
		first, err := path.Read(abi.Value(doc))
		if errors.Is(err, ErrNotFound) || errors.Is(err, errTooLarge) {
			return
		}
		if err := errors.Join(err, first.Check(maxLength)); err != nil {
			t.Fatal(err)
		}
		first = bytes.Clone(first)
		if second, err := path.Read(abi.Value(doc)); !bytes.Equal(first, second) {
			t.Fatalf("got %s, then %s (%v)", AppendText(nil, first), AppendText(nil, second), err)
		}
	})
}

func BenchmarkRead(b *testing.B) {
	doc := parse(b, order)
	for _, text := range commonPaths {
		b.Run(text, func(b *testing.B) {
			path := compile(b, text)
			for b.Loop() {
				_, _ = path.Read(doc)
			}
		})
	}
}
