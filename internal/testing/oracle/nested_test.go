package oracle_test

import "testing"

const v2 = "; field.syntax.version=V2"

// Connect has nested paths on ExtractField and ValueToKey alone, so it cannot be asked about these.
func TestNestedPathsWithoutSchemas(t *testing.T) {
	const in = `{"a":{"b":"7","c.d":1},"n":null,"z":[{"b":"secret"}]}`
	with := func(a string) string { return `{"a":` + a + `,"n":null,"z":[{"b":"secret"}]}` }
	checkExamples(t, []example{
		{"mask", "MaskField$Value; fields=a.b,a.`c.d`" + v2, in, with(`{"b":"","c.d":0}`)},
		{"mask what is not there", "MaskField$Value; fields=a.x,n.b,x.y" + v2, in, in},
		{"mask through an array", "MaskField$Value; fields=z.b" + v2, in, `error: field "z.b" cannot be reached through array; for its elements write z[*].b`},
		{"an escaped backtick", "MaskField$Value; fields=`a\\`.b`.c" + v2, "{\"a`.b\":{\"c\":1}}", "{\"a`.b\":{\"c\":0}}"},
		{"cast", "Cast$Value; spec=a.b:int8,n.b:string" + v2, in, with(`{"b":7,"c.d":1}`)},
		{"timestamp", "TimestampConverter$Value; field=a.b; format=s; target.type=unix" + v2, in, with(`{"b":7000,"c.d":1}`)},
		{"insert", "InsertField$Value; topic.field=a.t; offset.field=a.k.o; partition.field=n.p" + v2, in, with(`{"b":"7","c.d":1,"t":"orders","k":{"o":5}}`)},
		{"insert under a string", "InsertField$Value; topic.field=a.b.t" + v2, in, "error: cannot be reached through string"},
		{"move to a header", "HeaderFrom$Value; fields=a.b; headers=h; operation=move" + v2, in, with(`{"c.d":1}`) + " h=7"},
		{"hoist", "HoistField$Value; field=a.b" + v2, "1", `{"a":{"b":1}}`},
		{"exclude and rename", "ReplaceField$Value; exclude=a.b,n.b; renames=a.`c.d`:e" + v2, in, with(`{"e":1}`)},
		{"include", "ReplaceField$Value; include=a.b,n; renames=a:x" + v2, in, `{"x":{"b":"7"},"n":null}`},
		{"include a parent and its field", "ReplaceField$Value; include=a.b,a" + v2, in, `{"a":{"b":"7","c.d":1}}`},
		{"exclude through an array", "ReplaceField$Value; exclude=z.b" + v2, in, "error: cannot be reached through array"},
		{"V1 takes dots as they are", "MaskField$Value; fields=a.b", `{"a.b":1,"a":{"b":1}}`, `{"a.b":0,"a":{"b":1}}`},
	})
}

func TestNestedPathsWithSchemas(t *testing.T) {
	// row is a change event, whose "before" is null.
	row := func(after string, fields ...field) string {
		inner := optional(structOf(fields...))
		return enveloped(structOf(field{"before", inner}, field{"after", inner}), `{"before":null,"after":`+after+"}")
	}
	id, text := scalarField("id", "int64"), scalarField("s", "string")
	in := row(`{"id":1,"s":"7"}`, id, text)
	defaulted := field{"id", &shape{kind: "int64", optional: true, fallback: "3"}}
	const rawNulls = envelopes + "/value.converter.replace.null.with.default=false; "
	checkExamples(t, []example{
		{"mask", envelopes + "MaskField$Value; fields=after.ssn" + v2, withSSN(`"1"`), withSSN(`""`)},
		{"cast", envelopes + "Cast$Value; spec=before.s:int8,after.s:int8,after.x:int8" + v2, in, row(`{"id":1,"s":7}`, id, scalarField("s", "int8"))},
		{
			"cast a default", rawNulls + "Cast$Value; spec=before.id:string,after.id:string" + v2,
			row(`{"id":null}`, defaulted), row(`{"id":"3"}`, field{"id", &shape{kind: "string", optional: true, fallback: `"3"`}}),
		},
		{"leave a null", rawNulls + "MaskField$Value; fields=after.id; replace.null.with.default=false" + v2, row(`{"id":null}`, defaulted), row(`{"id":null}`, defaulted)},
		{
			"timestamp", envelopes + "TimestampConverter$Value; field=before.id; target.type=Time" + v2 + " | TimestampConverter$Value; field=after.id; target.type=Time" + v2,
			in, row(`{"id":1,"s":"7"}`, scalarField("id", "Time"), text),
		},
		{
			"insert", envelopes + "InsertField$Value; topic.field=before.k.t!" + v2 + " | InsertField$Value; topic.field=after.k.t!" + v2,
			in, row(`{"id":1,"s":"7","k":{"t":"orders"}}`, id, text, field{"k", structOf(scalarField("t", "string"))}),
		},
		{"insert twice", envelopes + "InsertField$Value; topic.field=after.s" + v2, in, `error: field "after.s" is in the schema already`},
		{"move to a header", envelopes + "HeaderFrom$Value; fields=before.s,after.s; headers=g,h; operation=move" + v2, in, row(`{"id":1}`, id) + " g= h=7"},
		{"hoist", envelopes + "HoistField$Value; field=after.ssn" + v2, enveloped(text.shape, `"1"`), withSSN(`"1"`)},
		{"replace", envelopes + "ReplaceField$Value; include=before.id,after.id; renames=before.id:n,after.id:n" + v2, in, row(`{"n":1}`, scalarField("n", "int64"))},
		{"through a string", envelopes + "MaskField$Value; fields=before.s.x" + v2, in, "error: cannot be reached through string"},
		{"a key from under a null", envelopes + "/key.converter=StringConverter; ValueToKey; fields=before.id" + v2, in, "error: it or a parent is null"},
		{"a path under V1", envelopes + "ValueToKey; fields=after.id", in, "error: set field.syntax.version=V2"},
	})
}
