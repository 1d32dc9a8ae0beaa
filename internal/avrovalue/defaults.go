package avrovalue

import (
	"slices"
	"strconv"

	"golang.org/x/text/encoding/charmap"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/java"
)

// A defaultReader turns defaults from Avro's JSON into values.
type defaultReader struct {
	budget int // of work and of bytes, since a union tries each of its branches
}

func (r *defaultReader) fill(n *node) {
	if v := r.read(n, n.json.Field("connect.default"), maxConnectDepth); !v.IsNull() {
		n.own.Default = v
	}
	for i, f := range n.fields {
		n.fields[i].fallback = r.read(f.node, f.json.Field("default"), maxConnectDepth)
	}
}

// read returns nil when json is absent, or does not fit n.
func (r *defaultReader) read(n *node, json abi.Value, depth int) (v abi.Value) {
	if json == nil || depth == 0 || r.budget < 0 {
		return nil
	}
	switch n.form {
	case formUnion, formNullable:
		v = r.union(n, json, depth)
	case formArray, formMap, formEntries, formRecord:
		v = r.container(n, json, depth)
	default:
		v = scalarDefault(n, json)
	}
	r.budget -= 1 + len(v)
	return v
}

func scalarDefault(n *node, json abi.Value) abi.Value {
	switch kind := json.Kind(); {
	case n.form == formNull && kind == abi.KindNull, n.form == formBoolean && kind == abi.KindBoolean, n.form == formString && kind == abi.KindString:
		return json
	case n.form == formEnum && kind == abi.KindString && slices.Contains(n.symbols, json.Text()):
		return json
	case (n.form == formInt || n.form == formLong) && kind.IsInt() && fits(n.kind, json.Int()):
		return abi.Int(n.kind, json.Int())
	case n.kind.IsFloat() && kind < abi.KindArray:
		if f, err := strconv.ParseFloat(string(java.AppendText(nil, json)), 64); err == nil {
			return abi.Float(n.kind, f)
		}
	case (n.form == formBytes || n.form == formFixed) && kind == abi.KindString:
		var b abi.Builder
		p, err := charmap.ISO8859_1.NewEncoder().Bytes(json.Bytes())
		if err == nil && (n.form == formBytes || len(p) == n.size) && n.addBytes(&b, p) == nil {
			return abi.Value(b)
		}
	}
	return nil
}

func (r *defaultReader) union(n *node, json abi.Value, depth int) abi.Value {
	for _, branch := range n.branches {
		v := r.read(branch, json, depth-1)
		if v == nil {
			continue
		}
		if n.form == formNullable || v.IsNull() {
			return v
		}
		var b abi.Builder
		start := b.Open(abi.KindStruct)
		for _, member := range n.fields {
			b.Add(member.key)
			if member.node == branch {
				b.Add(v)
			} else {
				b.Null()
			}
		}
		b.Close(start)
		return abi.Value(b)
	}
	return nil
}

func (r *defaultReader) container(n *node, json abi.Value, depth int) abi.Value {
	ok := json.Kind() == abi.KindMap
	if n.form == formArray || n.form == formEntries {
		ok = json.Kind() == abi.KindArray
	}
	var b abi.Builder
	add := func(key abi.Value, of *node, json abi.Value) {
		if ok {
			v := r.read(of, json, depth-1)
			b = append(append(b, key...), v...)
			ok = v != nil
		}
	}
	start := b.Open(n.kind)
	switch n.form {
	case formRecord:
		for _, f := range n.fields {
			given := json.Field(f.name)
			if given == nil {
				given = f.json.Field("default")
			}
			add(f.key, f.node, given)
			if !ok {
				break
			}
		}
	case formMap:
		for key, value := range json.Entries() {
			add(key, n.items, value)
		}
	case formArray:
		for item := range json.Items() {
			add(nil, n.items, item)
		}
	default:
		for entry := range json.Items() {
			key, value := entry.Field("key"), entry.Field("value")
			if pair := slices.Collect(entry.Items()); len(pair) == 2 { // as Confluent writes connect.default
				key, value = pair[0], pair[1]
			}
			add(nil, n.items.fields[0].node, key)
			add(nil, n.items.fields[1].node, value)
		}
	}
	b.Close(start)
	if !ok {
		return nil
	}
	return abi.Value(b)
}

// defaultJSON returns v, which has passed s.Check, in the JSON form that Avro uses for a default.
func (d *deriver) defaultJSON(s *abi.Schema, v abi.Value) abi.Value {
	if v.IsNull() && !s.Optional {
		v = s.Default
	}
	var parts []abi.Value
	switch v.Kind() {
	case abi.KindBytes, abi.KindDecimal:
		p := v.Bytes()
		if v.Kind() == abi.KindDecimal {
			p, _ = unscaled(v, int32(intParameter(s, "scale", 0)))
			p = signExtend(p, intParameter(s, sizeParameter, 0))
		}
		text, _ := charmap.ISO8859_1.NewDecoder().Bytes(p) // every byte has a character
		return abi.String(string(text))
	case abi.KindArray:
		for item := range v.Items() {
			parts = append(parts, d.defaultJSON(s.Values, item))
		}
		return abi.Array(parts...)
	case abi.KindMap:
		for key, value := range v.Entries() {
			key = d.defaultJSON(s.Keys, key)
			value = d.defaultJSON(s.Values, value)
			if hasStringKeys(s) {
				parts = append(parts, key, value)
			} else {
				parts = append(parts, abi.Map(abi.String("key"), key, abi.String("value"), value))
			}
		}
		if !hasStringKeys(s) {
			return abi.Array(parts...)
		}
		return abi.Map(parts...)
	case abi.KindStruct:
		for _, value := range v.Entries() {
			f := s.Fields[len(parts)/2]
			if s.Name == unionName && !value.IsNull() {
				return d.defaultJSON(f.Schema, value)
			}
			parts = append(parts, abi.String(d.options.scrub(f.Name)), d.defaultJSON(f.Schema, value))
		}
		return abi.Map(parts...)
	default:
		return v
	}
}
