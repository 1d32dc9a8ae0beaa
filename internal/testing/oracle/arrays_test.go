package oracle_test

import "testing"

// Connect's paths do not enter arrays, so it cannot be asked about these.
func TestPathsIntoArraysWithoutSchemas(t *testing.T) {
	const in = `{"items":[{"card":"secret","n":"1"},null,{"n":"2"},{"card":"secret","n":"3"}]}`
	checkExamples(t, []example{
		{"mask each", "MaskField$Value; fields=items[*].card" + v2, in, `{"items":[{"card":"","n":"1"},null,{"n":"2"},{"card":"","n":"3"}]}`},
		{"mask one", "MaskField$Value; fields=items[3].card,items[9].card" + v2, in, `{"items":[{"card":"secret","n":"1"},null,{"n":"2"},{"card":"","n":"3"}]}`},
		{"mask elements", "MaskField$Value; fields=a[*][*]" + v2, `{"a":[["x",1],[],null]}`, `{"a":[["",0],[],null]}`},
		{"mask under a quoted name", "MaskField$Value; fields=`a.b`[*].`c[0]`" + v2, `{"a.b":[{"c[0]":1}]}`, `{"a.b":[{"c[0]":0}]}`},
		{"mask in what is no array", "MaskField$Value; fields=a[*].b" + v2, `{"a":{"b":"secret"}}`, "error: a is not an array, so leave out its subscript"},
		{"mask among mixed elements", "MaskField$Value; fields=a[*].b" + v2, `{"a":[{"b":1},[{"b":"secret"}]]}`, "error: for its elements write a[*][*].b"},
		{"brackets in a name", "MaskField$Value; fields=a.b[0]" + v2, `{"a":{"b[0]":"secret"}}`, "error: write a.`b[0]`"},
		{"cast", "Cast$Value; spec=items[*].n:int8" + v2, in, `{"items":[{"card":"secret","n":1},null,{"n":2},{"card":"secret","n":3}]}`},
		{"timestamp", "TimestampConverter$Value; field=a[*]; target.type=string; format=yyyy" + v2, `{"a":[0,null]}`, `{"a":["1970",null]}`},
		{"insert", "InsertField$Value; topic.field=a[*].k.t; offset.field=b[*].o" + v2, `{"a":[{},null]}`, `{"a":[{"k":{"t":"orders"}},null]}`},
		{"insert an element", "InsertField$Value; topic.field=a[0]" + v2, `{}`, "error: ends in a subscript"},
		{"exclude and rename", "ReplaceField$Value; exclude=items[*].card; renames=items[*].n:m" + v2, in, `{"items":[{"m":"1"},null,{"m":"2"},{"m":"3"}]}`},
		{"include", "ReplaceField$Value; include=items[*].n" + v2, in, `{"items":[{"n":"1"},null,{"n":"2"},{"n":"3"}]}`},
		{"include one", "ReplaceField$Value; include=items[2],items[0].n" + v2, in, `{"items":[{"n":"1"},{"n":"2"}]}`},
		{"exclude elements", "ReplaceField$Value; exclude=items[0],items[3]" + v2, in, `{"items":[null,{"n":"2"}]}`},
		{"exclude in two ways", "ReplaceField$Value; exclude=items[0].n,items[*].card" + v2, in, "error: use a ReplaceField for each"},
		{"exclude with and without", "ReplaceField$Value; exclude=items.n,items[*].card" + v2, in, "error: give each the subscript"},
		{"move to a header", "HeaderFrom$Value; fields=a[1].b; headers=h; operation=move" + v2, `{"a":[{"b":1},{"b":2}]}`, `{"a":[{"b":1},{}]} h=2`},
		{"extract one", "ExtractField$Value; field=items[2].n" + v2, in, `"2"`},
		{"extract many", "ExtractField$Value; field=items[*].n" + v2, in, "error: leads to many values"},
		{"extract brackets in a name", "ExtractField$Value; field=a[0]" + v2, `{"a[0]":1}`, "error: write `a[0]`"},
		{"other brackets", "ExtractField$Value; field=a[x]" + v2, `{"a[x]":1}`, "1"},
	})
}

func TestPathsIntoArraysWithSchemas(t *testing.T) {
	order := func(items string, fields ...field) string {
		return enveloped(structOf(field{"items", &shape{kind: "array", values: optional(structOf(fields...))}}), `{"items":`+items+"}")
	}
	card, n := scalarField("card", "string"), scalarField("n", "int64")
	in := order(`[{"card":"secret","n":1},null,{"card":"secret","n":2}]`, card, n)
	defaulted := field{"card", &shape{kind: "string", optional: true, fallback: `"d"`}}
	const shared = "error: whose elements share one schema"
	checkExamples(t, []example{
		{"mask", envelopes + "MaskField$Value; fields=items[*].card,items[0].n" + v2, in, order(`[{"card":"","n":0},null,{"card":"","n":2}]`, card, n)},
		{"mask a default", envelopes + "MaskField$Value; fields=items[*].card" + v2, order(`[{"card":null}]`, defaulted), order(`[{"card":""}]`, defaulted)},
		{
			"cast", envelopes + "Cast$Value; spec=items[*].n:string" + v2,
			in, order(`[{"card":"secret","n":"1"},null,{"card":"secret","n":"2"}]`, card, scalarField("n", "string")),
		},
		{"cast one", envelopes + "Cast$Value; spec=items[0].n:string" + v2, in, shared},
		{"insert", envelopes + "InsertField$Value; topic.field=items[*].t!; offset.field=absent[*].o" + v2, order(`[{"n":1}]`, n), order(`[{"n":1,"t":"orders"}]`, n, scalarField("t", "string"))},
		{"exclude", envelopes + "ReplaceField$Value; exclude=items[*].card" + v2, in, order(`[{"n":1},null,{"n":2}]`, n)},
		{"exclude an element", envelopes + "ReplaceField$Value; exclude=items[0]" + v2, in, order(`[null,{"card":"secret","n":2}]`, card, n)},
		{"exclude from one", envelopes + "ReplaceField$Value; exclude=items[0].card" + v2, in, shared},
		{"extract", envelopes + "ExtractField$Value; field=items[2].n" + v2, in, enveloped(n.shape, "2")},
	})
}
