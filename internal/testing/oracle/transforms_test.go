package oracle_test

import (
	"slices"
	"strings"
)

// A transform makes settings that mostly suit the current shape, and returns the shape that they leave.
// It returns no shape when it has nothing to work on.
type transform struct {
	name               string
	twoForms, defaults bool // whether it has $Key and $Value, and replace.null.with.default
	settings           func(*generator, *part) ([]string, *shape)
}

var transforms = []transform{
	{"Cast", true, true, (*generator).cast},
	{"DropHeaders", false, false, func(g *generator, p *part) ([]string, *shape) {
		return []string{"headers", pick(g, "h", "trace, source", "absent,H")}, p.shape
	}},
	{"ExtractField", true, true, func(g *generator, p *part) ([]string, *shape) {
		syntax := pick(g, "V1", "V2", "v2")
		f := g.path(p, syntax)
		return []string{"field", f.name, "field.syntax.version", syntax}, p.ifObject(f.shape)
	}},
	{"Filter", false, false, func(_ *generator, p *part) ([]string, *shape) { return nil, p.shape }},
	{"Flatten", true, false, func(g *generator, p *part) ([]string, *shape) {
		if g.oneIn(2) {
			return nil, p.with(p.flat("", "."))
		}
		delimiter := pick(g, "_", "__", "")
		return []string{"delimiter", delimiter}, p.with(p.flat("", delimiter))
	}},
	{"HeaderFrom", true, true, func(g *generator, p *part) ([]string, *shape) {
		fields, operation, left := g.some(p, nil), pick(g, "move", "copy"), p.fields
		if operation == "move" {
			left = p.without(fields)
		}
		return []string{"fields", list(fields), "headers", strings.Join(headerNames[:len(fields)], ","), "operation", operation}, p.with(left)
	}},
	{"HoistField", true, false, func(g *generator, p *part) ([]string, *shape) {
		name := pick(g, fieldNames...)
		return []string{"field", name}, &shape{kind: "struct", fields: []field{{name, p.shape}}}
	}},
	{"InsertField", true, true, func(g *generator, p *part) (settings []string, _ *shape) {
		for _, i := range g.Perm(5)[:1+g.IntN(5)] {
			what := []string{"topic", "partition", "offset", "timestamp", "static"}[i]
			name := what + strings.ReplaceAll(g.config["transforms"], ",", "")
			if g.oneIn(25) {
				name = pick(g, fieldNames...)
			}
			settings = append(settings, what+".field", name+pick(g, "", "", "?", "!"))
		}
		return append(settings, "static.value", pick(g, "eu-west", "", "7")), p.ifObject(p.shape)
	}},
	{"InsertHeader", false, false, func(g *generator, p *part) ([]string, *shape) {
		literal := pick(g, "text", "", "007", "true", "null", "1.5", "70000", "2024-01-02", "10:11:12.000Z", "[1, 2]", `{"a":1}`, "[1,", "99999999999999999999", "12:30")
		return []string{"header", pick(g, headerNames...), "value.literal", literal}, p.shape
	}},
	{"MaskField", true, true, func(g *generator, p *part) ([]string, *shape) {
		if g.oneIn(2) {
			return []string{"fields", list(g.some(p, func(kind string) bool { return kind != "bytes" && (kind != "struct" || !p.hasSchema) }))}, p.ifObject(p.shape)
		}
		fields := g.some(p, func(kind string) bool { return isNumber(kind) || isString(kind) })
		return []string{"fields", list(fields), "replacement", pick(g, "0", "-1", "1.25", "9.50", "1e2", "300", "***")}, p.ifObject(p.shape)
	}},
	{"RegexRouter", false, false, func(g *generator, p *part) ([]string, *shape) {
		pair := pick(g, [][2]string{
			{"(.*)", "$1_x"}, {`(\w+)\.(\w+)\.(.*)`, "$3-$2"}, {"a|ab", "X"}, {`(?<db>[a-z]+)_(?!x).*`, `${db}\$`},
			{"(o)rders", "$10"}, {".*", "all"}, {`(?i)(a)-?(b)?\d*+`, "[$0$2]"}, {"(.*)", "$1-copy"}, {pick(g, "(", "orders"), "$2"},
		}...)
		return []string{"regex", pair[0], "replacement", pair[1]}, p.shape
	}},
	{"ReplaceField", true, true, (*generator).replaceField},
	{"SetSchemaMetadata", true, true, func(g *generator, p *part) ([]string, *shape) {
		settings := pick(g, []string{"schema.name", "x.Y"}, []string{"schema.version", "7"}, []string{"schema.name", "z", "schema.version", "-1"})
		if !p.hasSchema {
			return settings, nil
		}
		return settings, p.ifObject(p.shape)
	}},
	{"TimestampConverter", true, true, (*generator).timestampConverter},
	{"TimestampRouter", false, false, func(g *generator, p *part) ([]string, *shape) {
		settings := []string{"topic.format", pick(g, "${timestamp}.${topic}.${topic}", "$1-${timestamp}", "fixed"), "timestamp.format", pick(g, "yyyy-MM", "YYYY.ww", "yyMMddHH", "D")}
		return pick(g, nil, settings[:2], settings[2:], settings), p.shape
	}},
	{"ValueToKey", false, true, func(g *generator, p *part) ([]string, *shape) {
		syntax := pick(g, "V1", "V1", "V2")
		var fields []field
		for range pick(g, 1, 1, 2, 3, 4, 7) {
			fields = append(fields, g.path(p, syntax))
		}
		return []string{"fields", list(fields), "field.syntax.version", syntax}, p.ifObject(p.shape)
	}},
}

// apply adds t to the chain, unless it would only fail; the first of a chain is added even then.
func (g *generator) apply(t transform, operand, key *part) {
	settings, after := t.settings(g, operand)
	if after == nil && g.config["transforms"] != "" {
		return
	}
	class := t.name
	if t.twoForms {
		class += operand.form
	}
	if t.defaults && operand.hasSchema && g.oneIn(2) {
		settings = append(settings, "replace.null.with.default", pick(g, "false", "FALSE", "true"))
	}
	if prefix := g.stage(class, settings...); t.name == "Filter" && !g.oneIn(8) || g.oneIn(6) {
		g.guard(prefix)
	} else if after != nil {
		operand.shape = after
	}
	if t.name == "ValueToKey" {
		g.keyFromValue(key)
	}
}

// keyFromValue gives the key a converter that can write fields.
func (g *generator) keyFromValue(key *part) {
	g.setConverter("key", pick(g, "Json", "Json", "String"))
	g.config["key.converter.schemas.enable"] = "false"
	key.bytes = func() []byte { return []byte("1") }
	if g.oneIn(4) {
		g.config["key.converter.schemas.enable"] = "true"
		key.bytes = func() []byte { return nil }
	}
}

func (g *generator) cast(p *part) ([]string, *shape) {
	target := func(from *shape) (string, *shape) {
		to := pick(g, "int8", "int16", "int32", "INT64", "float32", "float64", "boolean", "string")
		switch from.kind {
		case "bytes", "string", "datetime":
			to = pick(g, "string", "string", "String", "boolean")
		case "fraction":
			to = pick(g, "float32", "float64")
		case "Date", "Time", "Timestamp":
			to = pick(g, "int64", "string", "string", "float64", "int32")
		}
		return to, &shape{kind: strings.NewReplacer("float32", "float", "float64", "double").Replace(strings.ToLower(to))}
	}
	if p.kind != "struct" {
		to, after := target(p.shape)
		return []string{"spec", to}, after
	}
	chosen := g.some(p, func(kind string) bool { return kind != "struct" && kind != "array" && kind != "map" })
	fields, spec := p.without(chosen), []string{}
	for _, f := range chosen {
		to, after := target(f.shape)
		fields, spec = append(fields, field{f.name, after}), append(spec, f.name+pick(g, ":", " : ")+to)
	}
	return []string{"spec", strings.Join(spec, ",")}, p.with(fields)
}

func (g *generator) replaceField(p *part) (settings []string, _ *shape) {
	left := &part{shape: p.shape}
	if g.oneIn(3) {
		included := g.some(p, nil)
		settings, left.shape = append(settings, "include", list(included)), &shape{fields: included}
	}
	if g.oneIn(2) {
		excluded := g.some(p, nil)
		settings, left.shape = append(settings, "exclude", list(excluded)), &shape{fields: left.without(excluded)}
	}
	if g.oneIn(2) || settings == nil {
		renamed := g.some(p, nil)
		var pairs []string
		for _, f := range renamed {
			name := pick(g, f.name+"2", "new_"+f.name, "_"+f.name)
			if settings == nil && g.oneIn(3) {
				name = pick(g, fieldNames...)
			}
			pairs = append(pairs, f.name+":"+name)
		}
		settings, left.shape = append(settings, "renames", strings.Join(pairs, ",")), &shape{fields: left.without(renamed)}
	}
	return settings, p.with(left.fields)
}

func (g *generator) timestampConverter(p *part) ([]string, *shape) {
	isTime := func(kind string) bool {
		return slices.Contains([]string{"int64", "datetime", "Date", "Time", "Timestamp"}, kind)
	}
	target := pick(g, "string", "unix", "Date", "Time", "Timestamp")
	if !p.hasSchema && !g.oneIn(6) {
		target = pick(g, "string", "unix") // Connect cannot write the others without a schema.
	}
	settings := []string{"target.type", target, "format", g.dates.java}
	if g.oneIn(2) {
		settings = append(settings, "unix.precision", pick(g, "seconds", "seconds", "milliseconds", "microseconds", "nanoseconds"))
	}
	after := &shape{kind: strings.NewReplacer("string", "datetime", "unix", "int64").Replace(target)}
	if p.kind != "struct" && isTime(p.kind) {
		return settings, after
	}
	if g.config["transforms"] == "" && p.kind == "struct" {
		// No record has been made yet, so there is time to add a field that suits.
		p.fields[0].kind, p.fields[0].fallback = pick(g, "int64", "datetime", "datetime"), ""
		if p.hasSchema {
			p.fields[0].kind = pick(g, "int64", "datetime", "Date", "Time", "Timestamp")
		}
	}
	chosen := g.some(p, isTime)[:1]
	return append(settings, "field", chosen[0].name), p.with(append(p.without(chosen), field{chosen[0].name, after}))
}
