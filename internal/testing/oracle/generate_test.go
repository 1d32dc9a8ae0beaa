package oracle_test

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/ferrule-connect/ferrule/internal/testing/oracle"
)

// A part is the key or the value of a group's records.
type part struct {
	form      string // $Key or $Value
	hasSchema bool
	*shape    // as the transforms so far have left it
	bytes     func() []byte
}

// generate returns groups that take turns at what they are about, so that a few hundred cover everything.
func generate(seed uint64, groups, records int) []oracle.Group {
	all := make([]oracle.Group, groups)
	for i := range all {
		g := &generator{Rand: rand.New(rand.NewPCG(seed, uint64(i))), config: map[string]string{}}
		g.dates = pick(g, datePatterns...)
		var key, value *part
		switch turn, round := i%(len(transforms)+5), i/(len(transforms)+5); {
		case turn < len(transforms):
			key, value = g.aboutTransform(transforms[turn], round)
		case turn < len(transforms)+3:
			key, value = g.aboutConverters()
		default:
			key, value = g.aboutDatePatterns()
		}
		all[i].Config = g.config
		for range records {
			all[i].Records = append(all[i].Records, g.record(key, value))
		}
	}
	return all
}

func (g *generator) aboutTransform(t transform, round int) (key, value *part) {
	onKey, hasSchema := round%2 == 0, round/2%2 == 0
	if t.name == "SetSchemaMetadata" && round > 3 {
		hasSchema = true // With none it always fails.
	}
	key, value = g.plain("key"), g.plain("value")
	operand := &value
	if onKey && t.twoForms {
		key, operand = g.json("key", hasSchema), &key
	} else {
		value = g.json("value", hasSchema)
	}
	if g.oneIn(4) {
		g.config["header.converter"] = pick(g, "org.apache.kafka.connect.storage.SimpleHeaderConverter", "StringConverter", "JsonConverter")
		g.config["header.converter.schemas.enable"] = "false"
	}
	g.apply(t, *operand, key)
	for range pick(g, 0, 0, 1, 2, 3) {
		if t := pick(g, transforms...); t.name != "ValueToKey" || *operand == value {
			g.apply(t, *operand, key)
		}
	}
	return key, value
}

// aboutConverters wraps each part and unwraps it again, so that its converter both reads and writes it.
func (g *generator) aboutConverters() (key, value *part) {
	parts := make([]*part, 2)
	for i, name := range []string{"key", "value"} {
		parts[i] = g.simple(name, pick(g, simpleConverters...))
		if g.oneIn(3) {
			parts[i] = g.json(name, !g.oneIn(3))
		}
		g.stage("HoistField"+parts[i].form, "field", "it")
		if g.oneIn(3) {
			g.stage("HeaderFrom"+parts[i].form, "fields", "it", "headers", name, "operation", "copy")
		}
		g.stage("ExtractField"+parts[i].form, "field", "it")
	}
	return parts[0], parts[1]
}

func (g *generator) setConverter(name, class string) {
	prefix := map[string]string{"Json": "json.", "String": "storage."}[class]
	if prefix == "" {
		prefix = "converters."
	}
	g.config[name+".converter"] = pick(g, "", "org.apache.kafka.connect."+prefix) + class + "Converter"
}

func formOf(name string) string { return "$" + strings.ToUpper(name[:1]) + name[1:] }

func (g *generator) json(name string, hasSchema bool) *part {
	g.setConverter(name, "Json")
	set := func(setting, value string) { g.config[name+".converter."+setting] = value }
	s := g.object(hasSchema, 2)
	if g.oneIn(10) {
		s = g.shape(hasSchema, 0)
	}
	before, after := `{"schema":`+s.schema()+`,"payload":`, "}"
	switch {
	case !hasSchema && g.oneIn(10):
		before = `{"schema":null,"payload":`
	case !hasSchema:
		set("schemas.enable", "false")
		before, after = "", ""
	case g.oneIn(6):
		set("schema.content", s.schema())
		before, after = "", ""
	}
	if hasSchema && g.oneIn(2) {
		set("decimal.format", pick(g, "NUMERIC", "numeric", "BASE64"))
	}
	if hasSchema && g.oneIn(2) {
		set("replace.null.with.default", "false")
		set("schemas.cache.size", "1")
	}
	return &part{formOf(name), hasSchema, s, func() []byte {
		switch {
		case g.oneIn(80):
			return []byte(pick(g, "", "null", "{", `{"a":007}`, `{"a":1} {"a":2}`, "\x00\x00\x00\x00\x01\x02", `{"payload":1}`, "\ufeff{}"))
		case g.oneIn(30):
			return []byte(before + "null" + after)
		}
		return []byte(before + g.present(s, hasSchema) + after)
	}}
}

var simpleConverters = []string{"String", "ByteArray", "Boolean", "Short", "Integer", "Long", "Float", "Double"}

func (g *generator) simple(name, class string) *part {
	g.setConverter(name, class)
	size := map[string]int{"Short": 2, "Integer": 4, "Long": 8, "Float": 4, "Double": 8}[class]
	if class == "String" && g.oneIn(3) {
		g.config[name+".converter.converter.encoding"] = pick(g, "ISO-8859-1", "UTF-8")
	}
	return &part{formOf(name), true, &shape{kind: class}, func() []byte {
		switch {
		case class == "ByteArray" || g.oneIn(40):
			return g.bytes(g.IntN(6))
		case class == "String":
			return []byte(g.text("string"))
		case class == "Boolean":
			return []byte{byte(g.IntN(2))}
		}
		return g.bytes(size)
	}}
}

// plain is the part that a group is not about.
func (g *generator) plain(name string) *part {
	if g.oneIn(3) {
		return &part{form: formOf(name), bytes: func() []byte { return g.bytes(g.IntN(3)) }}
	}
	g.setConverter(name, "String")
	return &part{form: formOf(name), bytes: func() []byte { return []byte(g.text("string")) }}
}

var (
	topics      = []string{"orders", "orders", "shop.eu.orders", "db_public_users", "ab", "A-1"}
	headerNames = []string{"trace", "source", "h", "H"}
)

func (g *generator) record(key, value *part) oracle.Record {
	r := oracle.Record{Topic: pick(g, topics...), Partition: g.Int32N(12), Offset: g.Int64N(1 << 33), Timestamp: max(g.instant(), 0)}
	if g.oneIn(20) {
		r.Timestamp = -1
	}
	if !g.oneIn(14) {
		r.Key = key.bytes()
	}
	if !g.oneIn(14) {
		r.Value = value.bytes()
	}
	for range pick(g, 0, 0, 1, 3) {
		text := pick(g, "abc", "", "7", "true", "1.5", "2024-01-02", "[1,2]", "a b")
		if g.config["header.converter"] == "JsonConverter" {
			text = pick(g, `"abc"`, "7", `{"b":1,"a":[true]}`)
		} else if g.oneIn(60) {
			text = pick(g, "007", "1.50", "\xff\xfe", "3.14159265358979")
		}
		r.Headers = append(r.Headers, oracle.Header{Name: pick(g, headerNames...), Value: pick(g, []byte(text), []byte(text), []byte(text), nil)})
	}
	return r
}

// stage adds a transform with its settings, given as names and values in turn, and returns their prefix.
func (g *generator) stage(class string, settings ...string) string {
	prefix := g.addStage(pick(g, "", "", "org.apache.kafka.connect.transforms.") + class)
	for pair := range slices.Chunk(settings, 2) {
		g.config[prefix+pair[0]] = pair[1]
	}
	return prefix
}

func (g *generator) addStage(class string) (prefix string) {
	alias := "t" + strconv.Itoa(strings.Count(g.config["transforms"], "t"))
	g.config["transforms"] = strings.TrimPrefix(g.config["transforms"]+","+alias, ",")
	g.config["transforms."+alias+".type"] = class
	return "transforms." + alias + "."
}

func (g *generator) guard(prefix string) {
	alias := "p" + prefix[len("transforms.t"):len(prefix)-1]
	g.config["predicates"] = strings.TrimPrefix(g.config["predicates"]+","+alias, ",")
	g.config[prefix+"predicate"] = alias
	if g.oneIn(2) {
		g.config[prefix+"negate"] = "true"
	}
	class := pick(g, "TopicNameMatches", "HasHeaderKey", "RecordIsTombstone")
	g.config["predicates."+alias+".type"] = pick(g, "", "org.apache.kafka.connect.transforms.predicates.") + class
	switch class {
	case "TopicNameMatches":
		g.config["predicates."+alias+".pattern"] = pick(g, "orders", ".*orders.*", `(?i)a.+`, `(?!shop).*`, `\w+`)
	case "HasHeaderKey":
		g.config["predicates."+alias+".name"] = pick(g, headerNames...)
	}
}
