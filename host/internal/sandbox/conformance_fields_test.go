package sandbox

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ferrule-connect/ferrule/abi"
)

// A column is a struct's field, with its schema and its value.
type column struct {
	abi.Field
	value abi.Value
}

func scalarColumn(name string, value abi.Value, optional bool) column {
	return column{abi.Field{Name: name, Schema: abi.SchemaOf(value, optional)}, value}
}

func row(columns ...column) abi.Data {
	schema := &abi.Schema{Type: abi.KindStruct, Name: "Row", Doc: "A row.", Version: new(int32(3)), Parameters: []abi.Parameter{{Name: "a", Value: "b"}}}
	var b abi.Builder
	start := b.Open(abi.KindStruct)
	for _, c := range columns {
		schema.Fields = append(schema.Fields, c.Field)
		b.Field(c.Name, c.value)
	}
	b.Close(start)
	return abi.Data{Value: abi.Value(b), Schema: schema}
}

// editing returns a record that has its value's field set, or removed when v is nil.
func editing(d abi.Data, name string, v abi.Value) abi.Record {
	r := command("set", abi.Map(abi.String("name"), abi.String(name), abi.String("value"), v), nil)
	r.Value = d
	if v == nil {
		r.Topic = "remove"
	}
	return r
}

func decimalValue(scale int32) abi.Value {
	var b abi.Builder
	b.Decimal([]byte{0xfb, 0x2e}, scale)
	return abi.Value(b)
}

func (c candidate) editsFields(t *testing.T) {
	s, text, one := c.start(t), abi.String, abi.Int(abi.KindInt32, 1)
	plain := func(elements ...abi.Value) abi.Data { return abi.Data{Value: abi.Map(elements...)} }
	texts := &abi.Schema{Type: abi.KindString}
	textMap := func(elements ...abi.Value) abi.Data {
		return abi.Data{Value: abi.Map(elements...), Schema: &abi.Schema{Type: abi.KindMap, Keys: texts, Values: texts}}
	}
	holding := func(name string, d abi.Data) column { return column{abi.Field{Name: name, Schema: d.Schema}, d.Value} }
	id, day := scalarColumn("id", one, false), scalarColumn("däy", abi.Int(abi.KindDate, 9), false)
	nullID := scalarColumn("id", one, true)
	nullID.value = abi.Null()
	tags := func(items ...abi.Value) column {
		return holding("tags", abi.Data{Value: abi.Array(items...), Schema: &abi.Schema{Type: abi.KindArray, Values: texts}})
	}
	withDefault := row(id)
	withDefault.Schema.Default = withDefault.Value

	type test struct {
		from  abi.Data
		name  string
		value abi.Value
		want  abi.Data // empty when the record fails
	}
	tests := []test{
		{plain(), "é", one, plain(text("é"), one)},
		{plain(text("a"), one, text("ab"), one, text("b"), one), "ab", abi.Array(one), plain(text("a"), one, text("ab"), abi.Array(one), text("b"), one)},
		{plain(text("é"), one, text("Ã©"), one, text("b"), one), "Ã©", nil, plain(text("é"), one, text("b"), one)},
		{plain(text("a"), one), "b", nil, plain(text("a"), one)},
		{plain(text("a"), one), "a", abi.Null(), plain(text("a"), abi.Null())},
		{abi.Data{Value: text("no map")}, "a", one, abi.Data{}},
		{abi.Data{}, "a", nil, abi.Data{}},
		{textMap(), "a", text("x"), textMap(text("a"), text("x"))},
		{textMap(text("a"), text("x")), "a", nil, textMap()},
		{textMap(), "a", one, abi.Data{}},

		{row(id, day), "id", abi.Int(abi.KindInt32, 2), row(scalarColumn("id", abi.Int(abi.KindInt32, 2), false), day)},
		{row(id, day), "id", text("x"), row(scalarColumn("id", text("x"), true), day)},
		{row(id, day), "id", abi.Null(), row(nullID, day)},
		{row(id, day), "id", nil, row(day)},
		{row(id, day), "däy", day.value, row(id, day)},
		{row(id, day), "däy", one, row(id, scalarColumn("däy", one, true))},
		{row(id, day), "other", nil, row(id, day)},
		{row(id, day), "other", abi.Null(), abi.Data{}},
		{row(id, day), "other", abi.Array(), abi.Data{}},
		{row(id), "id", nil, row()},
		{row(), "id", one, row(scalarColumn("id", one, true))},
		{row(nullID), "id", abi.Null(), row(nullID)},
		{withDefault, "id", one, withDefault},
		{withDefault, "a", one, row(id, scalarColumn("a", one, true))},

		{row(tags()), "tags", abi.Array(text("x"), abi.Null()), row(tags(text("x"), abi.Null()))},
		{row(tags()), "tags", abi.Array(text("x"), one), abi.Data{}},
		{row(holding("m", textMap())), "m", abi.Map(text("a"), text("x")), row(holding("m", textMap(text("a"), text("x"))))},
		{row(holding("m", textMap())), "m", abi.Map(one, text("x")), abi.Data{}},
		{row(holding("r", row(nullID, day))), "r", row(id, day).Value, row(holding("r", row(scalarColumn("id", one, true), day)))},
		{row(holding("r", row(id, day))), "r", row(id).Value, abi.Data{}},
		{row(holding("r", row(id))), "r", row(id, day).Value, abi.Data{}},
		{row(holding("r", row(id))), "r", row(scalarColumn("di", one, false)).Value, abi.Data{}},
	}
	scalars := []abi.Value{abi.Bool(true), abi.Float(abi.KindFloat32, 1), abi.Float(abi.KindFloat64, 1), abi.Bytes(nil), decimalValue(0), decimalValue(12), decimalValue(-3)}
	for _, kind := range []abi.Kind{abi.KindInt8, abi.KindInt16, abi.KindInt64, abi.KindDate, abi.KindTime, abi.KindTimestamp} {
		scalars = append(scalars, abi.Int(kind, 5))
	}
	for _, v := range scalars {
		tests = append(tests, test{row(id), "new", v, row(id, scalarColumn("new", v, true))})
	}

	// The second time round the guest remembers its schemas, and the second step edits one of the guest's own.
	for _, steps := range [][]Step{{s.obey()}, {s.obey(), s.obey()}} {
		for _, test := range tests {
			r := editing(test.from, test.name, test.value)
			answer := s.run(steps, r)[0]
			r.Value = test.want
			if r.Value.Value != nil {
				s.want(answer, r)
			} else if got := verdictOf(answer); !strings.HasPrefix(got, fmt.Sprintf("failed at 0: field %q", test.name)) {
				t.Errorf("%q into %q: %s", test.value, test.from.Value, got)
			}
		}
	}
}

// wideRows returns records that each add a field to a struct, whose large schema no other seed gives.
func wideRows(seed int) (records, want []abi.Record) {
	for i := range 10 {
		id := scalarColumn(fmt.Sprint("id", seed, "-", i), abi.Int(abi.KindInt32, 1), false)
		id.Schema.Doc = strings.Repeat("wide", 10_000)
		r := editing(row(id), "new", abi.Bool(true))
		records = append(records, r)
		r.Value = row(id, scalarColumn("new", abi.Bool(true), true))
		want = append(want, r)
	}
	return records, want
}

func (c candidate) forgetsSchemas(t *testing.T) {
	s := c.start(t)
	steps, resets := []Step{s.obey()}, 0
	for seed := 0; resets < 2; seed++ {
		before := s.guest.(*nativeGuest).codec.Weight()
		records, want := wideRows(seed)
		for i, answer := range s.run(steps, records...) {
			s.want(answer, want[i])
		}
		if s.guest.(*nativeGuest).codec.Weight() < before {
			resets++
		}
	}
}

func (c candidate) keepsMemoryFlat(t *testing.T) {
	s := c.start(t)
	steps, large := []Step{s.obey()}, abi.String(strings.Repeat("x", 4000))
	mixed := slices.Repeat([]abi.Record{
		command("rebuild", nil, abi.Array(large)), command("fail", large, nil), command("split", nil, abi.Array(large)),
		editing(row(scalarColumn("id", large, false)), "new", large),
	}, 25)
	// A round has 400 KB of new schemas, and more of records. The margin is for when a collector happens to run.
	work := func(from, to int) int64 {
		for seed := from; seed < to; seed++ {
			records, _ := wideRows(seed)
			s.run(steps, append(records, mixed...)...)
		}
		return s.MemoryBytes()
	}
	warm := work(0, 30)
	if after := work(30, 120); after > 2*warm {
		t.Errorf("memory grew from %d to %d bytes", warm, after)
	}
}
