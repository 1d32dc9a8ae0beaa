package pipeline_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// A generator makes one chain's config and records, which share a layout so that the stages find their fields.
type generator struct {
	random    *rand.Rand
	layout    *node
	hasSchema bool
	// masked is the field that the first stage masks, if any. Each of its copies holds the secret.
	masked *node
	// oddness is the chance in 100 that a part of the record in progress is odd.
	oddness int
}

const (
	secret   = "s3cret"
	maxDepth = 12
)

// A node is one field of a layout, or the elements of an array.
type node struct {
	name     string
	leaf     *leafType
	fields   []*node
	elements *node
	// isOptional and hasDefault apply to the schema.
	isOptional, hasDefault bool
}

// A leafType has the start of its schema, its usual values, and others that fit it badly or not at all.
type leafType struct {
	schema     string
	usual, odd []string
}

func logical(base, name string) string {
	return fmt.Sprintf(`"type":%q,"name":"org.apache.kafka.connect.data.%s","version":1`, base, name)
}

func mapOf(keys, values string) string {
	return fmt.Sprintf(`"type":"map","keys":{"type":%q,"optional":false},"values":{"type":%q,"optional":false}`, keys, values)
}

var (
	textType = &leafType{
		`"type":"string"`,
		[]string{`"x"`, `""`, `"12"`, `"2024-05-06"`, `"eyJhIjoxfQ=="`, `"São 東京 😀"`, `"a \"quoted\", {long} text\n\\"`, `"\u00e9\/\ud83d\ude00"`},
		[]string{`"\ud800"`, `"\udc00x"`, "\"a\tb\"", "\"\xff\"", "\"\xe6\x9d\"", `"\x"`, `"\u12"`, `"\u0000"`, "\"\ufffd\"", `"\ufffd"`, "\"\x7f\""},
	}
	leafTypes = []*leafType{
		textType, textType, textType, textType,
		{`"type":"boolean"`, []string{"true", "false"}, []string{"tru", "True", "0"}},
		{`"type":"int8"`, []string{"1", "-7", "127"}, []string{"128", "-129", "1.0", "-0"}},
		{`"type":"int16"`, []string{"0", "-999", "32767"}, []string{"32768", "1e2"}},
		{`"type":"int32"`, []string{"5", "-99999999", "2147483647"}, []string{"2147483648", "007", "1.5"}},
		{`"type":"int64"`, []string{"42", "1700000000000", "-9223372036854775808"}, []string{"9223372036854775808", "-", "+1", "00"}},
		{`"type":"float"`, []string{"1.5", "0.1", "3.0"}, []string{"16777217", "0.123456789", "1e39", "-0.0"}},
		{`"type":"double"`, []string{"2.5", "19.90", "3", "1e2", "1.0E-7"}, []string{"-0.0", "-0e0", "1e400", "1e-400", "0.12345678901234567890123", "9007199254740993", "1.", ".5", "1e", `"NaN"`}},
		{`"type":"bytes"`, []string{`"AQID"`, `""`, `"eA=="`}, []string{`"eA"`, `"eB=="`, `"!"`}},
		{logical("bytes", "Decimal") + `,"parameters":{"scale":"2"}`, []string{`"BNI="`, "12.34", "1.50"}, []string{"1.234", "5", `"AATS"`, `""`, "1e3", strings.Repeat("9", 60)}},
		{logical("int32", "Date"), []string{"19000", "0"}, []string{"-1", "999999999", "2147483648"}},
		{logical("int32", "Time"), []string{"1000", "86399999"}, []string{"-1", "86400001"}},
		{logical("int64", "Timestamp"), []string{"1700000000000", "0"}, []string{"-1", "1.5", "999999999999999999"}},
		{mapOf("string", "int32"), []string{`{"a":1}`, `{"b":1,"a":2}`, `{}`}, []string{`{"a":1,"a":2}`, `{"a":null}`, `[]`}},
		{mapOf("int32", "string"), []string{`[[1,"a"],[2,"b"]]`, `[]`}, []string{`[[1,"a"],[1,"b"]]`, `[[1]]`}},
	}
	fieldNames = []string{"a", "b", "c", "d", "id", "é", "a.b", "a_name_of_more_than_two_words"}
	anyValues  = []string{"null", "null", "1", `"x"`, "[]", "{}", `[{"a":1},2]`, `{"a":{"b":1}}`, `{"a":1,"a":2}`}
)

func pick[T any](g *generator, choices ...T) T { return choices[g.random.IntN(len(choices))] }

func (g *generator) chance(percent int) bool { return g.random.IntN(100) < percent }
func (g *generator) isOdd() bool             { return g.chance(g.oddness) }

func (g *generator) newObject(depth int) *node {
	object := &node{}
	for _, i := range g.random.Perm(len(fieldNames))[:2+g.random.IntN(3+depth)] {
		field := g.newNode(depth)
		field.name = fieldNames[i]
		object.fields = append(object.fields, field)
	}
	return object
}

func (g *generator) newNode(depth int) *node {
	var n *node
	switch {
	case depth > 0 && g.chance(30):
		n = g.newObject(depth - 1)
	case depth > 0 && g.chance(15):
		n = &node{elements: g.newNode(depth - 1)}
	default:
		// A decimal's default has two spellings, which the test could not tell from two values.
		leaf := pick(g, leafTypes...)
		n = &node{leaf: leaf, hasDefault: g.chance(15) && !strings.Contains(leaf.schema, "Decimal")}
	}
	n.isOptional = g.chance(40)
	return n
}

// variant returns another version of a layout, as a topic has when its producers change.
func (g *generator) variant(n *node) *node {
	if n.fields == nil {
		return n
	}
	other := *n
	other.fields = nil
	for i, f := range n.fields {
		if i == 0 || g.chance(80) {
			other.fields = slices.Insert(other.fields, g.random.IntN(len(other.fields)+1), g.variant(f))
		}
	}
	return &other
}

// schema returns the members of a node's schema, in the converter's order. A value that no stage changes keeps its schema's text.
func (n *node) schema() string {
	var text, last string
	switch {
	case n.leaf != nil:
		text, _, _ = strings.Cut(n.leaf.schema, `,"name"`)
		last = n.leaf.schema[len(text):]
		if n.hasDefault {
			last += `,"default":` + n.leaf.usual[0]
		}
	case n.elements != nil:
		text = `"type":"array","items":{` + n.elements.schema() + "}"
	default:
		var fields []string
		for _, f := range n.fields {
			fields = append(fields, fmt.Sprintf(`{%s,"field":%q}`, f.schema(), f.name))
		}
		text = `"type":"struct","fields":[` + strings.Join(fields, ",") + "]"
	}
	return fmt.Sprintf(`%s,"optional":%t%s`, text, n.isOptional, last)
}

func (g *generator) space() string {
	if g.isOdd() {
		return pick(g, " ", "\n\t", "\r\n  ")
	}
	return ""
}

func (g *generator) value(n *node) string {
	switch {
	case n == g.masked:
		return `"` + secret + `"`
	case n.isOptional && g.chance(8):
		return "null"
	case g.isOdd() && g.chance(40):
		return pick(g, anyValues...)
	case g.isOdd() && g.chance(20):
		depth := maxDepth - g.random.IntN(5)
		return strings.Repeat("[", depth) + strings.Repeat("]", depth)
	case n.leaf != nil && g.isOdd():
		return pick(g, n.leaf.odd...)
	case n.leaf != nil:
		return pick(g, n.leaf.usual...)
	case n.elements != nil:
		var elements []string
		for range g.random.IntN(4) {
			elements = append(elements, g.space()+g.value(n.elements)+g.space())
		}
		return "[" + strings.Join(elements, ",") + "]"
	default:
		return g.object(n)
	}
}

func (g *generator) object(n *node) string {
	fields := slices.Clone(n.fields)
	if g.isOdd() {
		fields = slices.Insert(fields, g.random.IntN(len(fields)+1), pick(g, fields...))
	}
	if g.isOdd() && slices.Contains(fields, g.masked) {
		fields = append(fields, g.masked)
	}
	if g.isOdd() {
		fields = append(fields, &node{name: pick(g, "new", "other", "", "a"), leaf: textType})
	}
	if g.isOdd() {
		g.random.Shuffle(len(fields), func(i, j int) { fields[i], fields[j] = fields[j], fields[i] })
	}
	var members []string
	for _, f := range fields {
		name := f.name
		if letters := []rune(name); len(letters) > 0 && g.isOdd() && g.chance(40) {
			name = fmt.Sprintf(`\u%04x%s`, letters[0], string(letters[1:]))
		}
		if !g.isOdd() {
			members = append(members, g.space()+`"`+name+`"`+g.space()+":"+g.space()+g.value(f)+g.space())
		}
	}
	return "{" + strings.Join(members, ",") + g.space() + "}"
}

// record returns a record's value, which is nil for a tombstone.
func (g *generator) record() []byte {
	g.oddness = pick(g, 0, 0, 3, 3, 12)
	layout := g.layout
	if g.chance(20) {
		layout = g.variant(layout)
	}
	text := g.value(layout)
	if g.hasSchema {
		if g.isOdd() {
			layout = g.variant(layout)
		}
		schema := `"schema":{` + layout.schema() + "}"
		payload := `"payload":` + g.space() + text + g.space()
		text = "{" + schema + "," + payload + "}"
		if g.isOdd() {
			text = pick(g, "{"+payload+","+schema+"}", `{"schema":null,`+payload+"}", "{"+schema+","+payload+`,"payload":`+g.value(layout)+"}")
		}
	}
	switch {
	case !g.isOdd():
		return []byte(g.space() + text + g.space())
	case g.chance(20):
		return nil
	default:
		return []byte(pick(g, "\ufeff"+text, text[:g.random.IntN(len(text))], text+"x", text+text, text+"\x00", text[:len(text)-1]+",}", "", "null"))
	}
}
