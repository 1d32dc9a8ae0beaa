package sandbox

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/testing/guesttest"
)

func TestABadListOfFieldsIsACrash(t *testing.T) {
	slot := func(number, parent int, name string) abi.Value {
		return object("slot", number, "parent", parent, "name", name)
	}
	for name, test := range map[string]struct {
		entries []abi.Value
		want    string
	}{
		"slot 0":            {[]abi.Value{slot(0, 0, "a")}, "the slot 0, which is not from 1 to 255"},
		"slot 256":          {[]abi.Value{slot(256, 0, "a")}, "the slot 256, which is not from 1 to 255"},
		"a negative slot":   {[]abi.Value{slot(-1, 0, "a")}, "the slot -1, which is not from 1 to 255"},
		"no map":            {[]abi.Value{abi.String("a")}, "the slot 0, which is not from 1 to 255"},
		"the child first":   {[]abi.Value{slot(2, 1, "b"), slot(1, 0, "a")}, "lists the slot 2 before its parent"},
		"its own parent":    {[]abi.Value{slot(1, 1, "a")}, "lists the slot 1 before its parent"},
		"a shared slot":     {[]abi.Value{slot(1, 0, "a"), slot(1, 0, "b")}, "one slot to two fields"},
		"a cycle":           {[]abi.Value{slot(1, 0, "a"), slot(2, 1, "b"), slot(1, 2, "a")}, "one slot to two fields"},
		"two slots":         {[]abi.Value{slot(1, 0, "a"), slot(2, 0, "a")}, "one field two slots"},
		"a move to nowhere": {[]abi.Value{object("slot", 1, "name", "a", "moves_to", 2)}, "to the slot 2, which it does not list"},
	} {
		t.Run(name, func(t *testing.T) {
			s := candidate{Module: loadTiny(t, discard, guesttest.Tiny{Fields: abi.Array(test.entries...)}.Native())}.start(t)
			_, err := s.Configure(t.Context(), abi.Transform, "Tiny", nil)
			if crash, ok := errors.AsType[*Crash](err); !ok || !strings.Contains(crash.Reason, test.want) {
				t.Errorf("got %v, want a crash with %q", err, test.want)
			}
		})
	}
}

func TestMalformedEditsAreACrashAtTheirRecord(t *testing.T) {
	const value, open = "04 00000000", "16 00000000"
	for name, test := range map[string]struct{ result, want string }{
		"no length":             {value + "18 0000", "cut short"},
		"too long a length":     {value + "18 03000000 0201", "cut short"},
		"no slot":               {value + "18 01000000 02", "cut short"},
		"a set with no value":   {value + "18 02000000 0101", "cut short"},
		"a set of half a value": {value + "18 08000000 0101 1002000000 2a", "cut short"},
		"a move with no target": {value + "18 02000000 0301", "cut short"},
		"operation 0":           {value + "18 02000000 0001", "an operation that does not exist"},
		"operation 5":           {value + "18 04000000 0201 0501", "an operation that does not exist"},
		"a set of bad text":     {value + "18 08000000 0101 1001000000 ff", "not UTF-8"},
		"a set of edits":        {value + "18 07000000 0101 1800000000", "no kind 24"},
		"edits as the key":      {"02 00000000 18 00000000", "no kind 24"},
		"a set of an open map":  {value + "18 07000000 0101" + open, "has Fields"},
		"an open value":         {value + open, "has Fields"},
		"an open key":           {"02 00000000" + open, "has Fields"},
		"an open header":        {"08 01000000 100100000068 00000000 17 00000000", "has Fields"},
	} {
		t.Run(name, func(t *testing.T) {
			// The first record is unchanged, and the second has the one result.
			answer, err := hex.DecodeString(strings.ReplaceAll("00000000 00 01 01000000"+test.result, " ", ""))
			if err != nil {
				t.Fatal(err)
			}
			binary.LittleEndian.PutUint32(answer, uint32(len(answer)))
			tiny := guesttest.Tiny{Data: string(answer), Before: fmt.Sprintf("i64.const %d return", len(answer))}
			in, call := configured(t, loadTiny(t, discard, tiny.Native()), "Tiny", nil)
			_, err = process(t.Context(), in, call, told("", 0), told("", 0))
			if crash, ok := errors.AsType[*Crash](err); !ok || !strings.Contains(crash.Reason, test.want) || crash.Record != 1 {
				t.Errorf("got %#v, want a crash at record 1 with %q", err, test.want)
			}
		})
	}
}
