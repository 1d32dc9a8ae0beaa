package slots

import (
	"errors"
	"slices"
	"testing"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/jsonvalue"
)

// The slots of the table that the tests share. No stage lists slot 7.
const (
	slotA, slotB, slotNew         = 1, 2, 3
	slotInner, slotInA, slotInNew = 4, 5, 6
	slotUnlisted                  = 7
	slotAbsent, slotInAbsent      = 8, 9
)

const maxTestDepth = 4

var testTable = NewTable([]Slot{
	{Number: slotA, Name: "a", Whole: true},
	{Number: slotB, Name: "b"},
	{Number: slotNew, Name: "new"},
	{Number: slotInner, Name: "inner"},
	{Number: slotInA, Parent: slotInner, Name: "a", Whole: true},
	{Number: slotInNew, Parent: slotInner, Name: "new"},
	{Number: slotAbsent, Name: "absent"},
	{Number: slotInAbsent, Parent: slotAbsent, Name: "a"},
}, maxTestDepth)

func parse(text string) abi.Value {
	var b abi.Builder
	if err := (&jsonvalue.Reader{MaxDepth: 10}).Read(&b, []byte(text)); err != nil {
		panic(err)
	}
	return abi.Value(b)
}

func set(slot byte, text string) []byte { return append([]byte{byte(abi.OpSet), slot}, parse(text)...) }
func remove(slot byte) []byte           { return []byte{byte(abi.OpRemove), slot} }
func move(from, to byte) []byte         { return []byte{byte(abi.OpMove), from, to} }
func narrow(slot byte) []byte           { return []byte{byte(abi.OpNarrow), slot} }

const testOriginal = `{"x":0,"a":1,"inner":{"a":2,"y":3},"b":[4],"z":5}`

// edited returns what the edits make of testOriginal.
func edited(t *testing.T, e *Editor, edits [][]byte) (string, error) {
	var o Opener
	value := parse(testOriginal)
	if !o.OpenValue(testTable, abi.Data{Value: value}) {
		t.Fatal("the value is not opened")
	}
	_, original := o.Since(Mark{}, value)
	var list abi.Builder
	list.Open(abi.KindEdits)
	list = append(list, slices.Concat(edits...)...)
	list.Close(0)
	if err := e.Load(&original, abi.Value(list)); err != nil {
		return "", err
	}
	result := abi.Value(e.Append(nil, Values{}))
	if err := result.Check(maxTestDepth); err != nil {
		t.Fatal(err)
	}
	return string(jsonvalue.Append(nil, result)), nil
}

func TestEdits(t *testing.T) {
	e := NewEditor(testTable)
	for _, c := range []struct {
		name  string
		edits [][]byte
		want  string
	}{
		{"none", nil, testOriginal},
		{"a field keeps its place, and a new one goes last", [][]byte{set(slotNew, "8"), set(slotA, "9"), set(slotInNew, "7")}, `{"x":0,"a":9,"inner":{"a":2,"y":3,"new":7},"b":[4],"z":5,"new":8}`},
		{"a field that is removed and set is new", [][]byte{remove(slotA), set(slotA, "9")}, `{"x":0,"inner":{"a":2,"y":3},"b":[4],"z":5,"a":9}`},
		{"a missing field is removed", [][]byte{remove(slotNew), set(slotNew, "1"), remove(slotNew)}, testOriginal},
		{"a swap", [][]byte{move(slotA, slotNew), move(slotB, slotA), move(slotNew, slotB)}, `{"x":0,"b":1,"inner":{"a":2,"y":3},"a":[4],"z":5}`},
		{"a new field is moved", [][]byte{remove(slotB), set(slotNew, "8"), move(slotNew, slotB)}, `{"x":0,"a":1,"inner":{"a":2,"y":3},"z":5,"b":8}`},
		{"an open object is replaced", [][]byte{set(slotInNew, "7"), set(slotInner, "{}")}, `{"x":0,"a":1,"inner":{},"b":[4],"z":5}`},
		{"the value is narrowed", [][]byte{narrow(0)}, `{"a":1,"inner":{"a":2,"y":3},"b":[4]}`},
		{"an object is emptied", [][]byte{narrow(slotInner), remove(slotInA)}, `{"x":0,"a":1,"inner":{},"b":[4],"z":5}`},
		{"a value is as deep as it may be", [][]byte{set(slotInA, "[[]]")}, `{"x":0,"a":1,"inner":{"a":[[]],"y":3},"b":[4],"z":5}`},
	} {
		if got, err := edited(t, e, c.edits); got != c.want {
			t.Errorf("%s: got %s and %v, want %s", c.name, got, err, c.want)
		}
	}
}

func TestEditsThatBreakTheRules(t *testing.T) {
	e := NewEditor(testTable)
	for _, c := range []struct {
		name  string
		edits [][]byte
		want  error // nil for any
	}{
		{"the value is set", [][]byte{set(0, "1")}, errNoSuchField},
		{"the value is removed", [][]byte{remove(0)}, errNoSuchField},
		{"a slot that is not listed", [][]byte{set(slotUnlisted, "1")}, errNoSuchField},
		{"a slot past the table", [][]byte{remove(abi.MaxSlots)}, errNoSuchField},
		{"a parent that is missing", [][]byte{set(slotInAbsent, "1")}, errNoSuchField},
		{"a parent that is removed", [][]byte{remove(slotInner), set(slotInA, "1")}, errNoSuchField},
		{"a parent that is set", [][]byte{set(slotInner, "{}"), remove(slotInA)}, errNoSuchField},
		{"a move of a missing field", [][]byte{move(slotNew, slotAbsent)}, errBadMove},
		{"a move of an open object", [][]byte{move(slotInner, slotNew)}, errBadMove},
		{"a move onto a field", [][]byte{move(slotA, slotB)}, errBadMove},
		{"a move onto itself", [][]byte{move(slotA, slotA)}, errBadMove},
		{"a move to another object", [][]byte{move(slotA, slotInNew)}, errBadMove},
		{"a move to the value", [][]byte{move(slotA, 0)}, errBadMove},
		{"a move past the table", [][]byte{move(slotA, abi.MaxSlots)}, errBadMove},
		{"a whole field is narrowed", [][]byte{narrow(slotA)}, errNotOpen},
		{"a closed object is narrowed", [][]byte{set(slotInner, "{}"), narrow(slotInner)}, errNotOpen},
		{"a slot past the table is narrowed", [][]byte{narrow(abi.MaxSlots)}, errNotOpen},
		{"a value that is too deep for its place", [][]byte{set(slotInA, "[[[]]]")}, nil},
	} {
		if got, err := edited(t, e, c.edits); err == nil || c.want != nil && !errors.Is(err, c.want) {
			t.Errorf("%s: got %s and %v, want %v", c.name, got, err, c.want)
		}
		if got, err := edited(t, e, nil); got != testOriginal {
			t.Errorf("%s: the next record becomes %s and %v", c.name, got, err)
		}
	}
}

func TestAValueWithTwoCopiesOfANamedFieldIsNotOpened(t *testing.T) {
	twice := abi.Map(abi.String("a"), parse("1"), abi.String("a"), parse("2"))
	for _, value := range []abi.Value{twice, abi.Map(abi.String("inner"), twice)} {
		var o Opener
		if o.OpenValue(testTable, abi.Data{Value: value}) || o.Mark() != (Mark{}) {
			t.Errorf("%s is opened, or has left something behind", jsonvalue.Append(nil, value))
		}
	}
}
