package convert

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"testing"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/internal/slots"
)

// spliceTable names a, b and c, and a and b inside c.
var spliceTable = slots.NewTable([]slots.Slot{
	{Number: 1, Name: "a", Whole: true},
	{Number: 2, Name: "b"},
	{Number: 3, Name: "c"},
	{Number: 4, Parent: 3, Name: "a", Whole: true},
	{Number: 5, Parent: 3, Name: "b"},
}, 8)

// editsOf makes one edit of each byte.
func editsOf(choices []byte) abi.Value {
	values := []abi.Value{abi.String("\"é\n"), abi.Null(), abi.Int(abi.KindInt64, 7), abi.Array(abi.Bool(true))}
	var edits abi.Builder
	edits.Open(abi.KindEdits)
	for _, c := range choices {
		op, slot, operand := abi.OpSet+abi.Op(c%4), c/4%6, c/24
		edits = append(edits, byte(op), slot)
		switch op {
		case abi.OpSet:
			edits = append(edits, values[int(operand)%len(values)]...)
		case abi.OpMove:
			edits = append(edits, operand%6)
		}
	}
	edits.Close(0)
	return abi.Value(edits)
}

// FuzzSplice holds Open and Splice against Read, the same edits of the value, and Write.
func FuzzSplice(f *testing.F) {
	const schema = `{"schema":{"type":"struct","fields":[{"type":"string","field":"a","optional":true},{"type":"double","field":"x"},` +
		`{"type":"struct","field":"c","fields":[{"type":"int64","field":"a"},{"type":"array","items":{"type":"int8"},"field":"y"}]}]},"payload":`
	for _, choices := range []string{"", "\x04", "\x05\x08", "\x03\x0f", "\x04\x40", "\x09\x36\x11"} {
		f.Add([]byte(` { "x" : 1.50 , "a":"1", "c":{"a":[1e2],"y":{}} ,"b":null } `), []byte(choices), false)
		f.Add([]byte(schema+`{"a":"1", "x":1.50,"c":{"a":2,"y":[127]}}}`), []byte(choices), true)
	}
	f.Fuzz(func(t *testing.T, text, choices []byte, hasSchemas bool) {
		config, _ := Configure(JSONClass, map[string]string{"schemas.enable": fmt.Sprint(hasSchemas)}, Use{Part: abi.PartValue, MaxDepth: 8})
		c := config.New().(*jsonConverter)
		read := func(p []byte) abi.Data {
			var b abi.Builder
			schema, err := c.Read(t.Context(), &b, "", p)
			if err != nil {
				t.Fatalf("%q: %v", p, err)
			}
			return abi.Data{Value: abi.Value(b), Schema: schema}
		}
		var fromBytes, fromValue slots.Opener
		schema, ok := c.Open(&fromBytes, spliceTable, Origin{}, text)
		if !ok {
			return
		}
		whole := read(text)
		if !fromValue.OpenValue(spliceTable, whole) || !bytes.Equal(fromBytes.Out, fromValue.Out) || !reflect.DeepEqual(schema, whole.Schema) {
			t.Fatalf("the bytes open as % x, and the value as % x", fromBytes.Out, fromValue.Out)
		}

		editor, edits := slots.NewEditor(spliceTable), editsOf(choices)
		_, original := fromValue.Since(slots.Mark{}, whole.Value)
		if editor.Load(&original, edits) != nil {
			return
		}
		whole.Value = editor.Append(nil, slots.Values{})
		_, original = fromBytes.Since(slots.Mark{}, text)
		if err := editor.Load(&original, edits); err != nil {
			t.Fatal(err)
		}
		spliced, ok := c.Splice(nil, editor, schema, schema, false)
		if !ok {
			return
		}
		if err := schema.Check(whole.Value); err != nil {
			t.Fatalf("%q is spliced, though %v", spliced, err)
		}
		written, err := c.Write(t.Context(), []byte{}, "", whole)
		if err != nil || !json.Valid(spliced) {
			t.Fatalf("Splice gives %q, and Write %q and %v", spliced, written, err)
		}
		// Writing each of them once more gives equal data one spelling.
		got, _ := c.Write(t.Context(), []byte{}, "", read(spliced))
		if want, _ := c.Write(t.Context(), []byte{}, "", read(written)); !bytes.Equal(got, want) {
			t.Fatalf("Splice gives %q, and Write %q", spliced, written)
		}
	})
}
