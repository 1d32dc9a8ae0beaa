package oracle_test

import (
	"encoding/json"
	"strings"
	"testing"
)

// hiders are the settings that hide or remove a field. Connect ignores a name in them that matches nothing.
var hiders = []string{
	"MaskField$Value; fields=", "ReplaceField$Value; exclude=", "ReplaceField$Value; blacklist=", "ReplaceField$Value; include=",
	"HeaderFrom$Value; operation=move; headers=h; fields=",
}

func TestANameThatIsPlainlyAMistakeRefusesTheConfig(t *testing.T) {
	var examples []example
	for name, problem := range map[string]string{
		"card # PCI": "has a comment", "card #PCI": "has a comment", "card // PCI": "has a comment", "card//PCI": "has a comment", "# card": "has a comment",
		`"card"`: "has quotes", `'card'`: "has quotes", "“card”": "has quotes", `card"`: "has quotes", "`card`": "has backticks",
		"[card]": "has a list's brackets", "card]": "has a list's brackets", "$.card": "is a JSONPath", "card;": "has a semicolon",
		"items[*].card": "needs field.syntax.version=V2", "items[].card": "write [*]", "items[-1].card": "write [*]", "*.card": "has a wildcard", "card*": "has a wildcard",
		"\u200bcard": `invisible character '\u200b'`, "ca\u00adrd": "invisible character",
		"card # 16 digits": "has a comment", "a[0:2].card": "write [*]", "a[ * ].card" + v2: "write [*]", "a['card']" + v2: "write [*]",
		"a[*]card" + v2: "write [*]", "cards[]" + v2: "write [*]",
		"a..card" + v2: "lacks a name", "a. card" + v2: "has a space", "a.*.card" + v2: "has a wildcard",
	} {
		for _, hider := range hiders {
			examples = append(examples, example{hider + name, hider + name, `{"card":"secret"}`, "error: " + problem})
		}
	}
	checkExamples(t, append(examples,
		example{"a header", `DropHeaders; headers="authorization"`, "{}", "error: has quotes"},
		example{"the header that lists fields", "ExtractNewRecordState; drop.fields.header.name=h # drop", "{}", "error: has a comment"},
	))
}

func TestAnUnusualNameIsNoMistake(t *testing.T) {
	var examples []example
	for _, name := range []string{"Order #", "Item #1", "#text", "driver's id", "count(*)", "ids[]", "a[0]", "Price [USD]", "Item # 1", "2020 -- 2024", "http://schemas/claims/name", "first-name", "$id", "Größe"} {
		examples = append(examples, example{name, "MaskField$Value; fields=" + name, `{"` + name + `":1}`, `{"` + name + `":0}`})
	}
	checkExamples(t, append(examples, example{"in backticks", "MaskField$Value; fields=`'a' # b`" + v2, `{"'a' # b":1}`, `{"'a' # b":0}`}))
}

func TestAFieldThatIsThereUnderAnotherReadingFailsTheRecord(t *testing.T) {
	const inArray = `{"a":{"b":[{"card":"secret"}]}}`
	var examples []example
	for _, c := range []struct{ name, in, advice string }{
		{"a.card", `{"a":{"card":"secret"}}`, "a.card"},
		{"a[0].card", `{"a":[{"card":"secret"}]}`, "a[0].card"},
		{"a.card", `{"a":[{},{"card":"secret"}]}`, "a[*].card"},
		{"a.card" + v2, `{"a.card":"secret"}`, "`a.card`"},
	} {
		for _, hider := range hiders {
			examples = append(examples, example{hider + c.name + c.in, hider + c.name, c.in, "error: write " + c.advice})
		}
		examples = append(examples, example{"the advice for " + c.in, hiders[0] + c.advice + v2, c.in, strings.Replace(c.in, "secret", "", 1)})
	}
	checkExamples(t, append(examples,
		example{"an array after Flatten", "Flatten$Value | MaskField$Value; fields=a.b[*].card" + v2, inArray, "error: write `a.b`[*].card"},
		example{"the same without V2", "Flatten$Value | ReplaceField$Value; exclude=a.b.card", inArray, "error: write `a.b`[*].card"},
		example{"the advice for those", "Flatten$Value | MaskField$Value; fields=`a.b`[*].card" + v2, inArray, `{"a.b":[{"card":""}]}`},
		example{"a whole array", "MaskField$Value; fields=card", `[{"card":"secret"}]`, "error: such as items[*].name"},
		example{"the advice for that", "HoistField$Value; field=items | MaskField$Value; fields=items[*].card" + v2, `[{"card":"secret"}]`, `{"items":[{"card":""}]}`},
		example{"a setting that takes one value", "ExtractField$Value; field=a.b.card" + v2, inArray, "error: or [N] for one"},
		example{"with a schema", envelopes + "MaskField$Value; fields=after.ssn", withSSN(`"secret"`), "error: is there only as a nested field"},
		example{"under neither reading", "ReplaceField$Value; exclude=a.card", `{"a":{"id":1}}`, `{"a":{"id":1}}`},
	))
}

func TestAMaskedUUIDIsPlainText(t *testing.T) {
	uuid := field{"id", &shape{kind: "string", labels: `,"parameters":{"logicalType":"uuid"}`}}
	checkExamples(t, []example{{
		"a field", envelopes + "MaskField$Value; fields=id",
		enveloped(structOf(uuid), `{"id":"00112233-4455-6677-8899-aabbccddeeff"}`), enveloped(structOf(scalarField("id", "string")), `{"id":""}`),
	}})
}

func TestParsingJSONText(t *testing.T) {
	text := func(s string) string {
		quoted, _ := json.Marshal(s)
		return string(quoted)
	}
	checkExamples(t, []example{
		{"a mask alone", "MaskField$Value; fields=card", text(`{"card":"secret"}`), "error: put the transform ParseJson first"},
		{"a mask after it", "ferrule.ParseJson$Value | MaskField$Value; fields=card", text("\ufeff" + `{"id":7,"card":"secret"}`), `{"id":7,"card":""}`},
		{"bytes", "/value.converter=ByteArrayConverter; ParseJson$Value | ExtractField$Value; field=a | HoistField$Value; field=b | HeaderFrom$Value; fields=b; headers=h; operation=move | ExtractField$Value; field=b", `{"a":7}`, "(null) h=7"},
		{"every digit", "ParseJson$Value", text(`[18446744073709551617, 0.1]`), `[18446744073709551617,0.1]`},
		{"a repeated key", "ParseJson$Value | MaskField$Value; fields=a", text(`{"a":"secret","a":"secret"}`), `{"a":""}`},
		{"a scalar", "ParseJson$Value", text("7"), "7"},
		{"a tombstone", "ParseJson$Value", "(null)", "(null)"},
		{"blank text", "ParseJson$Value", text(" "), "error: it is blank"},
		{"other text", "ParseJson$Value", text("secret"), "error: not JSON"},
		{"too deep", "ParseJson$Value", text(strings.Repeat("[", 300)), "error: nests too deeply"},
		{"a value already", "ParseJson$Value", `{"a":1}`, `{"a":1}`},
		{"a key", "ValueToKey; fields=k | ExtractField$Key; field=k | ParseJson$Key | ExtractField$Key; field=id", `{"k":"{\"id\":7}"}`, `{"k":"{\"id\":7}"} key=7`},
	})
}
