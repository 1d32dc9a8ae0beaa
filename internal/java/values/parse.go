// Package values guesses a value from text and prints one as text, as Kafka
// Connect's class Values does, except where that loses or damages data.
// Plugins link it, so it imports only abi, its parent and the standard library.
package values

import (
	"strings"
	"unicode/utf8"

	"github.com/ferrule-connect/ferrule/abi"
)

// MaxDepth is how deeply the arrays and maps that [Parse] finds may nest. Deeper text stays a string.
const MaxDepth = 32

// scalarSchemas are shared, because schemas are compared by pointer.
var scalarSchemas = func() (schemas [abi.KindBytes + 1]*abi.Schema) {
	for kind := abi.KindBoolean; kind <= abi.KindTimestamp; kind++ {
		schemas[kind] = abi.SchemaOf(abi.Int(kind, 0), false)
	}
	schemas[abi.KindString] = &abi.Schema{Type: abi.KindString}
	schemas[abi.KindBytes] = &abi.Schema{Type: abi.KindBytes}
	return schemas
}()

func schemaOf(scalar abi.Value) *abi.Schema {
	if scalar.Kind() == abi.KindDecimal {
		return abi.SchemaOf(scalar, false)
	}
	return scalarSchemas[scalar.Kind()]
}

// Parse is Values.parseString. Text that is not, as a whole, a null, boolean, number, date,
// time, timestamp, array or map stays a string, or bytes when it is not UTF-8. Null has no
// schema, nor has an array or map whose elements have none in common.
func Parse(text string) abi.Data {
	var v abi.Value
	switch trimmed := trim(text); {
	case !utf8.ValidString(text):
		v = abi.Bytes([]byte(text))
	case strings.HasPrefix(trimmed, "[") || strings.HasPrefix(trimmed, "{"):
		p := parser{rest: trimmed}
		if schema, ok := p.value(MaxDepth); ok && p.rest == "" {
			return abi.Data{Value: abi.Value(p.out), Schema: schema}
		}
	default:
		v = scalar(trimmed)
	}
	if v == nil {
		v = abi.String(text)
	}
	return abi.Data{Value: v, Schema: schemaOf(v)}
}

func isSpace(r rune) bool { return r <= ' ' }

// trim is Java's String.trim.
func trim(s string) string { return strings.TrimFunc(s, isSpace) }

// A parser never backtracks. After any error, the whole text is treated as a string.
type parser struct {
	rest string
	out  abi.Builder
}

func (p *parser) take(delimiter string) (found bool) {
	p.rest, found = strings.CutPrefix(strings.TrimLeftFunc(p.rest, isSpace), delimiter)
	return found
}

func (p *parser) value(depth int) (_ *abi.Schema, ok bool) {
	var v abi.Value
	switch {
	case p.take("["):
		return p.container(abi.KindArray, "]", depth)
	case p.take("{"):
		return p.container(abi.KindMap, "}", depth)
	case p.take(`"`):
		v = p.quoted()
	default:
		v = p.bare()
	}
	p.out.Add(v)
	return schemaOf(v), v != nil
}

func (p *parser) bare() (v abi.Value) {
	// Times and timestamps contain colons, which end any other token.
	for _, n := range [...]int{len(timeLayout), len(timestampLayout)} {
		if len(p.rest) > n && p.rest[n-1] == 'Z' {
			v = temporal(p.rest[:n])
			if v != nil {
				p.rest = p.rest[n:]
				return v
			}
		}
	}
	end := strings.IndexAny(p.rest, `:,[]{}"`)
	if end < 0 {
		return nil
	}
	v = scalar(trim(p.rest[:end]))
	p.rest = p.rest[end:]
	return v
}

// quoted undoes the two escapes that [AppendString] writes. It refuses any other, which could not be written back.
func (p *parser) quoted() abi.Value {
	var content []byte
	for i := 0; i < len(p.rest); i++ {
		switch p.rest[i] {
		case '"':
			p.rest = p.rest[i+1:]
			if v := temporal(string(content)); v != nil {
				return v
			}
			return abi.String(string(content))
		case '\\':
			i++
			if i == len(p.rest) || p.rest[i] != '\\' && p.rest[i] != '"' {
				return nil
			}
		}
		content = append(content, p.rest[i])
	}
	return nil
}

func (p *parser) container(kind abi.Kind, closer string, depth int) (_ *abi.Schema, ok bool) {
	if depth == 0 {
		return nil, false
	}
	var keys, values column
	start := p.out.Open(kind)
	for more := true; !p.take(closer); more = p.take(",") {
		if !more || kind == abi.KindMap && (!p.element(&keys, depth) || keys.hasNull || !p.take(":")) || !p.element(&values, depth) {
			return nil, false
		}
	}
	p.out.Close(start)

	v := abi.Value(p.out[start:])
	if keys.widens || values.widens {
		if aligned := align(v, &keys, &values); aligned != nil {
			p.out = append(p.out[:start], aligned...)
			v = aligned
		} else {
			values.mixed = true
		}
	}
	schema := &abi.Schema{Type: kind, Keys: keys.common(), Values: values.common()}
	if schema.Values == nil || kind == abi.KindMap && schema.Keys == nil {
		schema = nil
	}
	return schema, !repeatsKey(v)
}

func (p *parser) element(c *column, depth int) bool {
	start := len(p.out)
	schema, ok := p.value(depth - 1)
	if ok {
		c.add(abi.Data{Value: abi.Value(p.out[start:]), Schema: schema})
	}
	return ok
}

func repeatsKey(v abi.Value) bool {
	seen := map[string]bool{}
	for key := range v.Entries() {
		if seen[string(key)] {
			return true
		}
		seen[string(key)] = true
	}
	return false
}
