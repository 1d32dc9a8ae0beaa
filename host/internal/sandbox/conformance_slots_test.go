package sandbox

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/internal/slots"
)

// object returns a map of the names and values, which alternate. A value is a string, an int, nil or an [abi.Value].
func object(namesAndValues ...any) abi.Value {
	var elements []abi.Value
	for _, element := range namesAndValues {
		switch v := element.(type) {
		case string:
			elements = append(elements, abi.String(v))
		case int:
			elements = append(elements, abi.Int(abi.KindInt32, int64(v)))
		case abi.Value:
			elements = append(elements, v)
		default:
			elements = append(elements, abi.Null())
		}
	}
	return abi.Map(elements...)
}

// withSchema turns each map in v into a struct. Every field is optional, and a null is a struct with no fields.
func withSchema(v abi.Value) abi.Data {
	schema := &abi.Schema{Type: abi.KindStruct, Optional: true}
	if v.IsNull() {
		return abi.Data{Value: v, Schema: schema}
	}
	if !v.Kind().IsObject() {
		return abi.Data{Value: v, Schema: abi.SchemaOf(v, true)}
	}
	var b abi.Builder
	start := b.Open(abi.KindStruct)
	for name, value := range v.Entries() {
		field := withSchema(value)
		schema.Fields = append(schema.Fields, abi.Field{Name: name.Text(), Schema: field.Schema})
		b.Field(name.Text(), field.Value)
	}
	b.Close(start)
	return abi.Data{Value: abi.Value(b), Schema: schema}
}

func withoutSchema(v abi.Value) abi.Data { return abi.Data{Value: v} }

// A scripted is a chain of the guests' Script stages.
type scripted struct {
	session session
	steps   []Step
	slots   []slots.Slot
}

// script configures a chain. A bar separates its stages, and a comma their lines. "if PATH: " guards a stage.
func (s session) script(text string) scripted {
	s.t.Helper()
	chain := scripted{session: s}
	for stageText := range strings.SplitSeq(text, " | ") {
		var step Step
		if condition, rest, isGuarded := strings.Cut(stageText, ": "); isGuarded {
			guard := s.stage(abi.Predicate, "HasField", abi.String("path"), abi.String(strings.TrimPrefix(condition, "if ")))
			step.Guard = guard.Handle
			chain.slots = append(chain.slots, guard.Slots...)
			stageText = rest
		}
		var lines []abi.Value
		for line := range strings.SplitSeq(stageText, ", ") {
			lines = append(lines, abi.String(line))
		}
		stage := s.stage(abi.Transform, "Script", abi.String("lines"), abi.Array(lines...))
		step.Stage = stage.Handle
		chain.steps = append(chain.steps, step)
		chain.slots = append(chain.slots, stage.Slots...)
	}
	return chain
}

// open returns the record with its value open, and a function that makes the edits in the answer to it.
func (c scripted) open(r abi.Record) (abi.Record, func(Answer)) {
	t := c.session.t
	t.Helper()
	table := slots.NewTable(c.slots, roomy.Depth)
	var opener slots.Opener
	if len(c.slots) == 0 || !opener.OpenValue(table, r.Value) {
		t.Fatal("the value cannot be opened")
	}
	var original slots.Original
	r.Value.Value, original = opener.Since(slots.Mark{}, r.Value.Value)
	return r, func(answer Answer) {
		for i := range answer.Results {
			value := &answer.Results[i].Value
			if value.Kind() != abi.KindEdits {
				continue
			}
			editor := slots.NewEditor(table)
			if err := editor.Load(&original, value.Value); err != nil {
				t.Fatal(err)
			}
			value.Value = editor.Append(nil, slots.Values{})
		}
	}
}

// run sends the record open, whole and open again in one batch, and returns the three answers with their edits made.
func (c scripted) run(r abi.Record) []Answer {
	c.session.t.Helper()
	open, makeEdits := c.open(r)
	answers := c.session.run(c.steps, open, r, open)
	makeEdits(answers[0])
	makeEdits(answers[2])
	return answers
}

// resultWith returns what a Script stage answers with: a value, and a header for each field that it has read.
func resultWith(value abi.Data, got ...abi.Value) abi.Record {
	r := abi.Record{Value: value}
	for _, v := range got {
		r.Headers = append(r.Headers, abi.Header{Name: "got", Data: abi.Data{Value: v}})
	}
	return r
}

// fieldsOrder has a field of each sort. The tests' chains set fields to the record's key, which is "x".
var fieldsOrder = object("a", 1, "p", object("b", 2, "q", object("c", 3), "z", 4), "nil", nil, "text", "t")

// orderWith returns fieldsOrder with the given fields in place of "a" and "p", and more at its end.
func orderWith(first []any, last ...any) abi.Value {
	return object(slices.Concat(first, []any{"nil", nil, "text", "t"}, last)...)
}

func (c candidate) usesTheFieldsForm(t *testing.T) {
	t.Run("edits", c.editsNamedFields)
	t.Run("verdicts", c.dropsAndFailsAfterEdits)
	t.Run("replacement", c.replacesAnOpenValue)
	t.Run("schemas", c.keepsNestedSchemas)
	t.Run("misuse", c.refusesOtherWaysIn)
	t.Run("too many", c.runsOutOfSlots)
	t.Run("emitted reads", c.keepsWhatAnEmittedRecordHasRead)
}

func (c candidate) editsNamedFields(t *testing.T) {
	x, missing, q := abi.String("x"), abi.String("missing"), object("c", 3)
	number := func(n int64) abi.Value { return abi.Int(abi.KindInt32, n) }
	p := fieldsOrder.Field("p")
	same := []any{"a", 1, "p", p}
	inP := func(fields ...any) abi.Value { return orderWith([]any{"a", 1, "p", object(fields...)}) }
	type values = []abi.Value
	tests := []struct {
		script  string
		results values
		got     values // by the lines that get a field
	}{
		{"get a, get p.q.c, get p.q, get nil", values{fieldsOrder}, values{number(1), number(3), q, abi.Null()}},
		{"get new, get new.b, get nil.b, get text.b, get p.new, get p.b.c", values{fieldsOrder}, slices.Repeat(values{missing}, 6)},
		{"set a", values{orderWith([]any{"a", "x", "p", p})}, nil},
		{"set new, set nil, get new", values{object("a", 1, "p", p, "nil", "x", "text", "t", "new", "x")}, values{x}},
		{"set p.q.c, set p.new", values{inP("b", 2, "q", object("c", "x"), "z", 4, "new", "x")}, nil},
		{"set n.m.a, set n.b, get n.m.a", values{orderWith(same, "n", object("m", object("a", "x"), "b", "x"))}, values{x}},
		{"set p.n.a", values{inP("b", 2, "q", q, "z", 4, "n", object("a", "x"))}, nil},
		{"delete a, get a", values{orderWith([]any{"p", p})}, values{missing}},
		{"delete p.q.c, delete p.b", values{inP("q", object(), "z", 4)}, nil},
		{"delete new, delete new.b, delete nil.b, delete text.b, delete p.new.b", values{fieldsOrder}, nil},
		{"delete a, set a", values{orderWith([]any{"p", p}, "a", "x")}, nil},
		{"set n, set m, delete n, set n", values{orderWith(same, "m", "x", "n", "x")}, nil},

		// One stage names a parent, and the other its child.
		{"set p.b | get p", values{inP("b", "x", "q", q, "z", 4)}, values{object("b", "x", "q", q, "z", 4)}},
		{"set p.b | delete p", values{orderWith([]any{"a", 1})}, nil},
		{"set p | get p.b", values{orderWith([]any{"a", 1, "p", "x"})}, values{missing}},
		{"delete p | get p.q.c, set p.b", values{orderWith([]any{"a", 1}, "p", object("b", "x"))}, values{missing}},

		{"if p.q: set a | if p.new: delete a", values{orderWith([]any{"a", "x", "p", p})}, nil},
		{"delete p.q, set new | if p.q.c: delete a | if new: delete p", values{orderWith([]any{"a", 1}, "new", "x")}, nil},

		// The record itself comes first, and then what it has emitted.
		{"emit, set n, emit, delete p", values{orderWith([]any{"a", 1}, "n", "x"), fieldsOrder, orderWith(same, "n", "x")}, nil},
		{"delete a | set n, emit, delete n, set m, emit, drop | if n: delete p", values{orderWith(nil, "n", "x"), orderWith([]any{"p", p}, "m", "x")}, nil},
		{"emit, delete a | emit, delete p", values{orderWith(nil), orderWith([]any{"p", p}), orderWith([]any{"a", 1}), fieldsOrder}, nil},
		{"emit, set n | if n: drop", values{fieldsOrder}, nil},
	}
	for _, test := range tests {
		t.Run(test.script, func(t *testing.T) {
			chain := c.start(t).script(test.script)
			for _, form := range []func(abi.Value) abi.Data{withoutSchema, withSchema} {
				got := slices.Clone(test.got)
				for i := range got {
					got[i] = form(got[i]).Value
				}
				var want []abi.Record
				for _, value := range test.results {
					want = append(want, resultWith(form(value), got...))
				}
				for _, answer := range chain.run(abi.Record{Key: withoutSchema(x), Value: form(fieldsOrder)}) {
					chain.session.want(answer, want...)
				}
			}
		})
	}
}

func (c candidate) dropsAndFailsAfterEdits(t *testing.T) {
	s := c.start(t)
	for script, want := range map[string]string{
		"set a, drop":                     "dropped at 0",
		"set a, emit | delete p, drop":    "dropped at 1",
		"set a | emit, delete p, fail":    "failed at 1: told to",
		"emit, delete a | if a: fail":     "failed at 1: told to",
		"if new: set a":                   "unchanged",
		"set a | set nil.b":               `failed at 1: field "b" needs a map or a struct, but this is null`,
		"set text.b.c":                    `failed at 0: field "b" needs a map or a struct, but this is string`,
		"set p.q | set p.q.c":             `failed at 1: field "c" needs a map or a struct, but this is string`,
		"set p.b | extract a | set other": `failed at 2: field "other" needs a map or a struct, but this is int32`,
	} {
		chain := s.script(script)
		for _, value := range []abi.Data{withoutSchema(fieldsOrder), withSchema(fieldsOrder)} {
			for _, answer := range chain.run(abi.Record{Key: withoutSchema(abi.String("x")), Value: value}) {
				if got := verdictOf(answer); got != want {
					t.Errorf("%s: got %s, want %s", script, got, want)
				}
			}
		}
	}
}

func (c candidate) replacesAnOpenValue(t *testing.T) {
	s := c.start(t)
	r := abi.Record{Key: withoutSchema(abi.String("x")), Value: withoutSchema(fieldsOrder)}
	// The last stage's field is inside the new value, and not in the slot that the old value has for it.
	for _, answer := range s.script("set a, emit | extract p.q | set p.b, get a").run(r) {
		want := resultWith(withoutSchema(object("c", 3, "p", object("b", "x"))), abi.String("missing"))
		s.want(answer, want, want)
	}

	// A tombstone is never open.
	tombstone := s.run(s.script("get a, delete a.b").steps, abi.Record{})[0]
	s.want(tombstone, resultWith(abi.Data{}, abi.String("missing")))
}

func (c candidate) keepsNestedSchemas(t *testing.T) {
	s, one := c.start(t), abi.Int(abi.KindInt32, 1)
	holding := func(name string, d abi.Data) column { return column{abi.Field{Name: name, Schema: d.Schema}, d.Value} }
	texts := &abi.Schema{Type: abi.KindString}
	tags := func(entries ...any) column {
		return holding("tags", abi.Data{Value: object(entries...), Schema: &abi.Schema{Type: abi.KindMap, Keys: texts, Values: texts}})
	}
	id := scalarColumn("id", one, false)
	nullID := column{scalarColumn("id", one, true).Field, abi.Null()}
	from := row(holding("r", row(id)), tags("k", "v"))
	for _, test := range []struct {
		script  string
		value   abi.Value
		want    abi.Data
		failure string
	}{
		{script: "set r.id", value: one, want: from},
		{script: "set r.id", value: abi.Null(), want: row(holding("r", row(nullID)), tags("k", "v"))},
		{script: "set r.price", value: decimalValue(2), want: row(holding("r", row(id, scalarColumn("price", decimalValue(2), true))), tags("k", "v"))},
		{script: "set tags.new, delete tags.k", value: abi.String("x"), want: row(holding("r", row(id)), tags("new", "x"))},
		{script: "set tags.new", value: one, failure: `field "new"`},
		{script: "set tags.k.inner", value: one, failure: `field "k" is in a map whose values share one schema`},
		{script: "set r.new", value: abi.Null(), failure: `field "new"`},
		{script: "set n.new", value: abi.Array(), failure: `field "new"`},
	} {
		for _, answer := range s.script(test.script).run(abi.Record{Key: withoutSchema(test.value), Value: from}) {
			if test.failure == "" {
				s.want(answer, resultWith(test.want))
			} else if got := verdictOf(answer); !strings.HasPrefix(got, "failed at 0: "+test.failure) {
				t.Errorf("%s: %s", test.script, got)
			}
		}
	}
}

// None of these may give a result, which would lack the fields that the stage has not named, or have too many.
func (c candidate) refusesOtherWaysIn(t *testing.T) {
	for script, want := range map[string]string{
		"read-directly": "has Fields", "set-directly": "has Fields", "copy-to-header": "has Fields", "wrap": "has Fields", "extract-unread p": "unread",
	} {
		s := c.start(t)
		chain := s.script(script)
		open, _ := chain.open(abi.Record{Value: withoutSchema(fieldsOrder)})
		answers, err := process(t.Context(), s.Instance, &Call{Steps: chain.steps, Needs: Needs{Reads: abi.AllParts, Writes: abi.AllParts}}, open)
		if problem := fmt.Sprint(cmp.Or(err, answers[0].Err)); !strings.Contains(strings.ToLower(problem), strings.ToLower(want)) {
			t.Errorf("%s: got %s, want an error with %q", script, problem, want)
		}
	}
}

func (c candidate) runsOutOfSlots(t *testing.T) {
	s := c.start(t)
	var lines []string
	var added []any
	for i := range abi.MaxSlots {
		lines = append(lines, fmt.Sprint("set f", i))
		added = append(added, fmt.Sprint("f", i), "x")
	}
	r := abi.Record{Key: withoutSchema(abi.String("x")), Value: withoutSchema(object())}
	full := s.script(strings.Join(lines, ", "))
	for _, answer := range full.run(r) {
		s.want(answer, resultWith(withoutSchema(object(added...))))
	}

	oneMore := s.script("set f0, set more.inner")
	if oneMore.slots != nil {
		t.Errorf("a stage that needs a 256th slot lists %v", oneMore.slots)
	}
	s.want(s.run(oneMore.steps, r)[0], resultWith(withoutSchema(object("f0", "x", "more", object("inner", "x")))))

	// A later stage can still use the slots that exist.
	for _, answer := range s.script("set f254").run(r) {
		s.want(answer, resultWith(withoutSchema(object("f254", "x"))))
	}
}

// The second emitted record has a header that was read from an edit. The first has no such edit, and then gets
// so many others that the guest's answer has to grow.
func (c candidate) keepsWhatAnEmittedRecordHasRead(t *testing.T) {
	s, x := c.start(t), abi.String(strings.Repeat("x", 100))
	chain := s.script("emit, set n, get n, emit, drop | delete a" + strings.Repeat(", set m", 100))
	for _, answer := range chain.run(abi.Record{Key: withoutSchema(x), Value: withoutSchema(object("a", 1))}) {
		s.want(answer, resultWith(withoutSchema(object("m", x))), resultWith(withoutSchema(object("n", x, "m", x)), x))
	}
}
