package convert

import (
	"strings"
	"testing"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/jsonvalue"
)

// One converter reads them in turn, so each meets the schema that the one before has left.
func TestAnEnvelopeOwesNothingToTheLast(t *testing.T) {
	c := &jsonConverter{envelopes: true, cacheSize: 10, reader: jsonvalue.Reader{MaxDepth: 2}, read: map[string]*abi.Schema{}}
	const int8s = `{"schema":{"type":"int8"},"payload":`
	for _, step := range []struct{ text, want string }{
		{int8s + `1}`, "int8 1"},
		{int8s + `2}`, "int8 2"},
		{`{"schema":{"type":"int16"},"payload":3}`, "int16 3"},
		{` { "schema": {"type":"int8"}, "payload": 4 } `, "int8 4"},
		{`{"payload":5,"schema":{"type":"int32"}}`, "int32 5"},
		{int8s + `6,"schema":{"type":"int64"}}`, "int64 6"},
		{`{"schema":null,"payload":7}`, "int64 7"},
		{int8s + `8,"more":1}`, "not an envelope"},
		{int8s + `9}}`, "near byte 39"},
		{int8s + `}`, "near byte 37"},
		{int8s + `[[]]}`, "more than 2 levels"},
	} {
		var out abi.Builder
		_, err := c.Read(t.Context(), &out, "", []byte(step.text))
		got := abi.Value(out).Kind().String() + " " + string(jsonvalue.Append(nil, abi.Value(out)))
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, step.want) {
			t.Errorf("%s: got %s, want %s", step.text, got, step.want)
		}
	}
}
