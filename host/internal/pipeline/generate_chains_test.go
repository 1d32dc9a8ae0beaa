package pipeline_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

type settings = map[string]string

func newGenerator(seed uint64) *generator {
	g := &generator{random: rand.New(rand.NewPCG(seed, 0))}
	g.layout, g.hasSchema = g.newObject(2), g.chance(50)
	return g
}

// path returns a path that mostly leads to a field of the layout.
func (g *generator) path(isNested bool) string {
	var path string
	for n := g.layout; ; path += "." {
		n = pick(g, n.fields...)
		name := n.name
		if g.chance(10) {
			name = g.newName()
		}
		if !isNested {
			return name
		}
		path += quoted(name)
		for n.elements != nil && g.chance(70) {
			n = n.elements
			path += pick(g, "[*]", "[*]", "[0]", "[1]")
		}
		if n.fields == nil && g.chance(4) {
			return path + ".a"
		}
		if n.fields == nil || g.chance(20) {
			return path
		}
	}
}

func quoted(name string) string {
	if strings.Contains(name, ".") {
		return "`" + name + "`"
	}
	return name
}

func (g *generator) newName() string { return pick(g, "new", "new", "other", "other", "a", "b", "id") }

// list joins up to that many entries.
func (g *generator) list(most int, entry func() string) string {
	var entries []string
	for range 1 + g.random.IntN(most) {
		entries = append(entries, entry())
	}
	return strings.Join(entries, ",")
}

func (g *generator) transform() settings {
	isNested := g.chance(60)
	path := func() string { return g.path(isNested) }
	newPath := func() string {
		old := path()
		if i := strings.LastIndexByte(old, '.'); isNested && i >= 0 && !strings.HasSuffix(old, "`") {
			return old[:i+1] + g.newName()
		}
		return g.newName()
	}
	var s settings
	switch g.random.IntN(21) {
	case 0, 1:
		s = settings{"type": "MaskField$Value", "fields": g.list(2, path)}
	case 2:
		s = settings{"type": "MaskField$Value", "fields": path(), "replacement": pick(g, "7", `"*"`)}
	case 3, 4:
		s = settings{"type": "InsertField$Value", "static.field": newPath() + pick(g, "", "!", "?"), "static.value": "v\n"}
	case 5:
		s = settings{"type": "InsertField$Value", pick(g, "topic.field", "partition.field", "offset.field", "timestamp.field"): newPath()}
	case 6, 7, 8, 9, 10:
		s = g.replaceField(path)
	case 11, 12:
		s = settings{"type": "Cast$Value", "spec": g.list(2, func() string {
			return path() + ":" + pick(g, "string", "string", "string", "int8", "int64", "float32", "float64", "boolean")
		})}
	case 13:
		s = settings{"type": "TimestampConverter$Value", "field": path(), "target.type": pick(g, "string", "unix", "Date", "Timestamp"), "format": "yyyy-MM-dd"}
	case 14:
		s = settings{"type": "HeaderFrom$Value", "fields": path() + "," + path(), "headers": "h,i", "operation": pick(g, "move", "copy")}
	case 15:
		s = settings{"type": "ValueToKey", "fields": g.list(2, path)}
	case 16:
		s = settings{"type": pick(g, "ExtractField$Value", "HoistField$Value"), "field": path()}
	case 17:
		s = pick(g, settings{"type": "FieldRouter$Value", "field": path(), "on.missing.field": "keep"},
			settings{"type": "DecodeBase64Field$Value", "field.path": path(), "decoded.format": pick(g, "text", "json", "bytes")})
	default:
		return pick(g, settings{"type": "Flatten$Value", "delimiter": "_"}, settings{"type": "SetSchemaMetadata$Value", "schema.name": "n"},
			settings{"type": "InsertHeader", "header": "h", "value.literal": "1"}, settings{"type": "RegexRouter", "regex": "in", "replacement": "routed"},
			settings{"type": "ParseJson$Value"}, settings{"type": "Filter"}, settings{"type": "HoistField$Key", "field": "k"})
	}
	if isNested {
		s["field.syntax.version"] = "V2"
	}
	if g.chance(30) {
		s["replace.null.with.default"] = "false"
	}
	return s
}

func (g *generator) transforms() (all []settings) {
	for range 1 + g.random.IntN(4) {
		all = append(all, g.transform())
	}
	if !g.chance(25) {
		return all
	}
	// One stage writes a type that JSON lacks, and the next shows which type it has been given.
	name := g.path(false)
	write := pick(g, settings{"type": "InsertField$Value", "timestamp.field": name}, settings{"type": "Cast$Value", "spec": name + pick(g, ":int8", ":float32")},
		settings{"type": "TimestampConverter$Value", "field": name, "target.type": pick(g, "Date", "Timestamp"), "format": "yyyy-MM-dd"})
	show := pick(g, settings{"type": "Cast$Value", "spec": name + ":string"}, settings{"type": "MaskField$Value", "fields": name, "replacement": "300"},
		settings{"type": "HeaderFrom$Value", "fields": name, "headers": "h", "operation": "copy"})
	return append([]settings{write, show}, all[1:]...)
}

func (g *generator) replaceField(path func() string) settings {
	s := settings{"type": "ReplaceField$Value"}
	if g.chance(30) {
		s["include"] = g.list(4, path)
	}
	if g.chance(50) {
		s["exclude"] = g.list(2, path)
	}
	switch {
	case g.chance(10):
		first, second := g.path(false), g.path(false)
		s["renames"] = first + ":" + second + "," + second + ":" + first
	case g.chance(60):
		s["renames"] = g.list(2, func() string { return path() + ":" + g.newName() })
	}
	return s
}

func (g *generator) predicate() settings {
	name := g.path(false)
	return pick(g, settings{"type": "RecordIsTombstone"}, settings{"type": "HasHeaderKey", "name": "h"}, settings{"type": "TopicNameMatches", "pattern": "in"},
		settings{"type": "MatchesJsonPath$Value", "path": "$['" + name + "']"}, settings{"type": "MatchesJsonPath$Value", "path": "$[?(@['" + name + "'] == 'x')]"},
		settings{"type": "MatchesJsonPath$Value", "path": "$['" + name + "']." + g.newName()})
}

// mask adds a field to the layout or to one of its objects, and returns a transform that hides it.
func (g *generator) mask() settings {
	parent, path := g.layout, "card"
	if inner := pick(g, parent.fields...); inner.fields != nil {
		parent, path = inner, quoted(inner.name)+".card"
	}
	g.masked = &node{name: "card", leaf: textType}
	parent.fields = append(parent.fields, g.masked)
	return pick(g, settings{"type": "MaskField$Value", "fields": path, "field.syntax.version": "V2"},
		settings{"type": "ReplaceField$Value", "exclude": path, "field.syntax.version": "V2"})
}

func (g *generator) converter(hasSchema bool) settings {
	return settings{
		"schemas.enable": fmt.Sprint(hasSchema), "decimal.format": pick(g, "BASE64", "NUMERIC"), "replace.null.with.default": pick(g, "true", "false"),
	}
}

// connector returns a connector's config.
func (g *generator) connector() settings {
	all := settings{"name": "c", "connector.class": "KafkaSink", "topics": "in", "target.topic": "${topic}-out", "errors.tolerance": "all"}
	add := func(prefix string, s settings) {
		for name, value := range s {
			all[prefix+"."+name] = value
		}
	}
	all["key.converter"], all["key.converter.schemas.enable"], all["value.converter"] = "JsonConverter", "false", "JsonConverter"
	add("value.converter", g.converter(g.hasSchema))
	switch {
	case g.chance(15):
		all["target.value.converter"] = "JsonConverter"
		add("target.value.converter", g.converter(g.chance(50)))
	case g.chance(5):
		all["target.value.converter"] = "StringConverter"
	}

	var transforms, predicates []string
	if g.chance(30) {
		transforms = append(transforms, "hide")
		add("transforms.hide", g.mask())
	}
	for i, transform := range g.transforms() {
		alias := fmt.Sprint("t", i)
		if transform["type"] == "Filter" || g.chance(20) {
			guard := fmt.Sprint("p", i)
			predicates = append(predicates, guard)
			add("predicates."+guard, g.predicate())
			transform["predicate"], transform["negate"] = guard, pick(g, "true", "false")
		}
		transforms = append(transforms, alias)
		add("transforms."+alias, transform)
	}
	all["transforms"], all["predicates"] = strings.Join(transforms, ","), strings.Join(predicates, ",")
	return all
}
