package oracle_test

import (
	"slices"
	"strings"
)

var absent = field{"absent", &shape{kind: "digits"}}

func isString(kind string) bool { return slices.Contains(stringKinds, kind) }

func isNumber(kind string) bool {
	return strings.HasPrefix(kind, "int") || kind == "float" || kind == "double" || kind == "Decimal"
}

// some returns one to four fields, nearly always of kinds that suit, and now and then one that does not exist.
func (g *generator) some(p *part, suits func(kind string) bool) (chosen []field) {
	want := 1 + g.IntN(3)
	for _, i := range g.Perm(len(p.fields)) {
		if f := p.fields[i]; len(chosen) < want && (suits == nil || suits(f.kind) || g.oneIn(30)) {
			chosen = append(chosen, f)
		}
	}
	if len(chosen) == 0 || g.oneIn(20) || !p.hasSchema && g.oneIn(5) {
		chosen = append(chosen, absent)
	}
	return chosen
}

// path returns a field under the name that the syntax gives it.
func (g *generator) path(p *part, syntax string) field {
	var steps []string
	f := field{shape: p.shape}
	for len(steps) == 0 || syntax != "V1" && (f.kind == "struct" && !g.oneIn(4) || g.oneIn(60)) {
		if len(f.fields) == 0 || g.oneIn(40) {
			f = absent
		} else {
			f = pick(g, f.fields...)
		}
		if syntax != "V1" && (strings.Contains(f.name, ".") || g.oneIn(8)) {
			f.name = "`" + f.name + "`"
		}
		steps = append(steps, f.name)
	}
	return field{strings.Join(steps, "."), f.shape}
}

func list(fields []field) string {
	var names []string
	for _, f := range fields {
		names = append(names, f.name)
	}
	return strings.Join(names, ",")
}

func (p *part) ifObject(after *shape) *shape {
	if p.kind != "struct" {
		return nil
	}
	return after
}

func (p *part) with(fields []field) *shape { return p.ifObject(&shape{kind: "struct", fields: fields}) }

func (p *part) without(gone []field) []field {
	return slices.DeleteFunc(slices.Clone(p.fields), func(f field) bool {
		return slices.ContainsFunc(gone, func(other field) bool { return other.name == f.name })
	})
}

func (s *shape) flat(prefix, delimiter string) (fields []field) {
	for _, f := range s.fields {
		if f.kind == "struct" {
			fields = append(fields, f.flat(prefix+f.name+delimiter, delimiter)...)
		} else {
			fields = append(fields, field{prefix + f.name, f.shape})
		}
	}
	return fields
}
