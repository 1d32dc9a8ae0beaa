package regex

import (
	"cmp"
	"slices"
	"strconv"
	"unicode"
)

type span struct{ first, last rune }

// A set of characters is a sorted list of spans that neither overlap nor touch.
type set []span

// asciiClass reads each pair of bytes as a span.
func asciiClass(pairs string) set {
	var s set
	for i := 0; i < len(pairs); i += 2 {
		s = append(s, span{rune(pairs[i]), rune(pairs[i+1])})
	}
	return s
}

func unicodeClass(tables ...*unicode.RangeTable) set {
	var s set
	add := func(first, last, stride rune) {
		if stride == 1 {
			s = append(s, span{first, last})
			return
		}
		for c := first; c <= last; c += stride {
			s = append(s, span{c, c})
		}
	}
	for _, table := range tables {
		for _, r := range table.R16 {
			add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
		}
		for _, r := range table.R32 {
			add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
		}
	}
	return s.or(nil)
}

func (s set) has(c rune) bool {
	return slices.ContainsFunc(s, func(r span) bool { return c >= r.first && c <= r.last })
}

// or returns the union. It takes spans in any order.
func (s set) or(other set) set {
	all := slices.Concat(s, other)
	slices.SortFunc(all, func(a, b span) int { return cmp.Compare(a.first, b.first) })
	merged := all[:0]
	for _, r := range all {
		if n := len(merged) - 1; n >= 0 && r.first <= merged[n].last+1 {
			merged[n].last = max(merged[n].last, r.last)
		} else {
			merged = append(merged, r)
		}
	}
	return merged
}

func (s set) and(other set) set { return s.not().or(other.not()).not() }

func (s set) not() set {
	var gaps set
	var next rune
	for _, r := range s {
		if r.first > next {
			gaps = append(gaps, span{next, r.first - 1})
		}
		next = r.last + 1
	}
	if next <= unicode.MaxRune {
		gaps = append(gaps, span{next, unicode.MaxRune})
	}
	return gaps
}

// String writes the set in regexp2's syntax.
func (s set) String() string {
	switch {
	case len(s) == 0:
		return "(?!)"
	case len(s) == 1 && s[0].first == s[0].last:
		return string(appendChar(nil, s[0].first))
	}
	out := []byte{'['}
	for _, r := range s {
		out = appendChar(out, r.first)
		if r.last > r.first {
			out = appendChar(append(out, '-'), r.last)
		}
	}
	return string(append(out, ']'))
}

func appendChar(out []byte, c rune) []byte {
	if isLetter(c) || isDigit(c) {
		return append(out, byte(c))
	}
	return append(strconv.AppendInt(append(out, `\x{`...), int64(c), 16), '}')
}
