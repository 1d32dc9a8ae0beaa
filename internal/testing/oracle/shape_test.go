package oracle_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A shape is the type of generated data: its schema, or what records with no schema have in common.
type shape struct {
	kind     string // a type of JsonConverter's, a logical one, or one of stringKinds
	optional bool
	fallback string // the default, as JSON
	labels   string // name, version, doc and parameters, as JSON members
	fields   []field
	keys     *shape
	values   *shape
}

type field struct {
	name string
	*shape
}

var (
	stringKinds = []string{"string", "digits", "fraction", "datetime"}
	plainKinds  = append([]string{"boolean", "int64", "int64", "double", "string"}, stringKinds...)
	schemaKinds = append([]string{"int8", "int16", "int32", "float", "bytes", "Decimal", "Date", "Time", "Timestamp"}, plainKinds...)
	// Aa and BB have the same hash.
	fieldNames = strings.Fields("id a b c name email total ts user_id createdAt Aa BB x.y größe 価格 k😀 zone q7")
)

type generator struct {
	*rand.Rand
	config map[string]string
	dates  datePattern // that the group's datetime strings follow
}

func pick[T any](g *generator, items ...T) T { return items[g.IntN(len(items))] }

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

// rarely is how often data comes that Connect is known to damage or refuse.
func (g *generator) rarely() bool { return g.oneIn(150) }

func (g *generator) names(n int) []string {
	names := slices.Clone(fieldNames)
	g.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	return names[:n]
}

func (g *generator) object(hasSchema bool, depth int) *shape {
	s, size := &shape{kind: "struct", optional: g.oneIn(3)}, 1+g.IntN(2+depth)
	if !hasSchema && depth == 2 {
		size = pick(g, 1, 2, 3, 3, 4, 5, 6, 7, 8, 12, 13)
	}
	for _, name := range g.names(size) {
		s.fields = append(s.fields, field{name, g.shape(hasSchema, depth-1)})
	}
	if g.oneIn(4) {
		s.labels = pick(g, `,"name":"shop.Order"`, `,"name":"n","version":3,"doc":"d","parameters":{"z":"1","a":"2"}`)
	}
	return s
}

func (g *generator) shape(hasSchema bool, depth int) *shape {
	s := &shape{kind: pick(g, plainKinds...), optional: g.oneIn(2)}
	switch n := g.IntN(12); {
	case depth >= 0 && n < 2:
		s = g.object(hasSchema, depth)
		if hasSchema && g.oneIn(60) {
			s.fallback = g.present(s, true)
		}
		return s
	case depth >= 0 && n == 2:
		s.kind, s.values = "array", g.shape(hasSchema, depth-1)
	case depth >= 0 && n == 3 && hasSchema:
		s.kind, s.values = "map", g.shape(true, -1)
		s.keys = &shape{kind: pick(g, "string", "string", "string", "int32", "int64", "boolean", "double", "Decimal", "Date")}
	case hasSchema:
		s.kind = pick(g, schemaKinds...)
	}
	if hasSchema && s.values == nil && g.oneIn(4) {
		s.fallback = g.present(s, true)
	}
	return s
}

func (s *shape) schema() string {
	text := `"type":"` + s.kind + `"`
	labels := s.labels
	switch s.kind {
	case "digits", "fraction", "datetime":
		text = `"type":"string"`
	case "Decimal", "Date", "Time", "Timestamp":
		text = `"type":"` + map[string]string{"Decimal": "bytes", "Date": "int32", "Time": "int32", "Timestamp": "int64"}[s.kind] + `"`
		labels = `,"name":"org.apache.kafka.connect.data.` + s.kind + `","version":1`
		if s.kind == "Decimal" {
			labels += `,"parameters":{"scale":"2"}`
		}
	case "array":
		text += `,"items":` + s.values.schema()
	case "map":
		text += `,"keys":` + s.keys.schema() + `,"values":` + s.values.schema()
	case "struct":
		var fields []string
		for _, f := range s.fields {
			fields = append(fields, strings.TrimSuffix(f.schema(), "}")+`,"field":`+quote(f.name)+"}")
		}
		text += `,"fields":[` + strings.Join(fields, ",") + "]"
	}
	text += `,"optional":` + strconv.FormatBool(s.optional) + labels
	if s.fallback != "" {
		text += `,"default":` + s.fallback
	}
	return "{" + text + "}"
}

func quote(text string) string {
	p, _ := json.Marshal(text)
	return string(p)
}

// value returns JSON of the given shape.
func (g *generator) value(s *shape, hasSchema bool) string {
	if s.optional && g.oneIn(6) || g.oneIn(600) {
		return "null"
	}
	if g.oneIn(600) {
		return pick(g, `"seven"`, "1.5", "true", "[]", "{}", "99999999999")
	}
	return g.present(s, hasSchema)
}

func (g *generator) present(s *shape, hasSchema bool) string {
	var members []string
	switch s.kind {
	case "struct":
		for _, f := range s.fields {
			if !f.optional || !g.oneIn(15) {
				members = append(members, quote(f.name)+":"+g.value(f.shape, hasSchema))
			}
		}
		if g.oneIn(30) {
			members = append(members, `"extra":1`, `"extra":2`)
		}
		if g.oneIn(3) {
			g.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
		}
	case "array":
		for range g.IntN(3) {
			members = append(members, g.value(s.values, hasSchema))
		}
		return "[" + strings.Join(members, ",") + "]"
	case "map":
		for _, name := range g.names(g.IntN(4)) {
			if value := g.value(s.values, true); s.keys.kind == "string" {
				members = append(members, quote(name)+":"+value)
			} else {
				members = append(members, "["+g.scalar(s.keys.kind)+","+value+"]")
			}
		}
		if s.keys.kind != "string" {
			return "[" + strings.Join(members, ",") + "]"
		}
	default:
		return g.scalar(s.kind)
	}
	return "{" + strings.Join(members, ",") + "}"
}

func (g *generator) scalar(kind string) string {
	switch kind {
	case "boolean":
		return pick(g, "true", "false")
	case "int8", "int16", "int32", "int64":
		bits, _ := strconv.Atoi(kind[3:])
		if bits == 64 && g.rarely() {
			return "18446744073709551617"
		}
		return fmt.Sprint(g.integer(bits))
	case "float", "double":
		if g.rarely() {
			return pick(g, "3.14159265358979323846", "1e400")
		}
		if g.oneIn(3) {
			return pick(g, "0.0", "-0.0", "1.10", "1e2", "0.5", "1.0E7", "0.001", "1e-4", "2e23", "4.9E-324", "16777217.0", "-1.5e-7")
		}
		return strconv.FormatFloat(math.Round(g.NormFloat64()*4000)/100, 'f', 2, 64)
	case "bytes":
		return quote(base64.StdEncoding.EncodeToString(g.bytes(g.IntN(5))))
	case "Decimal":
		if g.oneIn(2) {
			return quote(base64.StdEncoding.EncodeToString(g.bytes(pick(g, 1, 1, 1, 2, 2, 11))))
		}
		if g.oneIn(15) {
			return pick(g, "1.5", "7", "1e3", "0.125", "123456789012345678901234.50")
		}
		return fmt.Sprintf("%d.%d0", g.IntN(200)-100, g.IntN(10))
	case "Date":
		return fmt.Sprint(g.instant() / 86_400_000)
	case "Time":
		return fmt.Sprint(g.IntN(86_400_000))
	case "Timestamp":
		return fmt.Sprint(g.instant())
	default:
		return quote(g.text(kind))
	}
}

func (g *generator) integer(bits int) int64 {
	switch n := g.IntN(20); {
	case n == 0:
		return pick(g, int64(math.MaxInt64), math.MinInt64, g.Int64()) >> (64 - bits)
	case n < 4 && bits == 64:
		return g.instant()
	default:
		return g.Int64N(140) - 12
	}
}

func (g *generator) instant() int64 {
	if g.oneIn(12) {
		return pick[int64](g, 0, 1000, 86_400_000, 1_709_164_800_000, 1_735_603_200_000, -1500, -31_536_000_000, 253_402_300_799_999)
	}
	return 631_152_000_000 + g.Int64N(1_500_000_000_000)
}

func (g *generator) text(kind string) string {
	switch {
	case kind == "digits" && g.oneIn(15):
		return pick(g, "+7", "007", "-0", "300", "1.5", " 1", "", "9223372036854775808", "1_0")
	case kind == "digits":
		return fmt.Sprint(g.IntN(200) - 100)
	case kind == "fraction":
		return pick(g, "1.5", "-0.0", " 2.5 ", "1f", "3D", "1e10", ".5", "5.", "0x1.8p1", "NaN", "-Infinity", "0.1", "1e-50", "16777217", pick(g, "inf", "1e50", "0x10"))
	case kind == "datetime" && g.oneIn(5):
		return pick(g, g.dates.odd...)
	case kind == "datetime":
		zone := time.FixedZone("", pick(g, 0, 0, 2*3600, -5*3600-1800))
		return time.UnixMilli(631_152_000_000 + g.Int64N(1_500_000_000_000)).In(zone).Format(g.dates.layout)
	default:
		return pick(g, "", "x", "Ada Lovelace", "true", "TRUE", "null", "42", "naïve 価格", "😀", "q\"\\/\n\t\x01\x7f", "<a&b>\u2028", "a,b=c")
	}
}

func (g *generator) bytes(n int) []byte {
	p := make([]byte, n)
	for i := range p {
		p[i] = byte(g.Uint32())
	}
	return p
}
