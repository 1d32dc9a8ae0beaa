package main

import (
	"errors"
	"slices"
	"strings"
	"time"
)

// maxLayouts bounds what the optional sections of one pattern multiply to.
const maxLayouts = 256

// fieldLayouts has the layouts of package time for each field of a Java pattern. The first is the one that Java writes.
var fieldLayouts = map[string][]string{
	"yyyy": {"2006"}, "uuuu": {"2006"}, "yy": {"06"}, "uu": {"06"},
	"M": {"1"}, "MM": {"01"}, "MMM": {"Jan"}, "MMMM": {"January"},
	"d": {"2"}, "dd": {"02"}, "DDD": {"002"},
	"E": {"Mon"}, "EE": {"Mon"}, "EEE": {"Mon"}, "EEEE": {"Monday"},
	"HH": {"15"}, "h": {"3"}, "hh": {"03"}, "a": {"PM"},
	"m": {"4"}, "mm": {"04"}, "s": {"5"}, "ss": {"05"},
	"X": {"Z07", "Z0700"}, "XX": {"Z0700"}, "XXX": {"Z07:00"},
	"x": {"-07", "-0700"}, "xx": {"-0700"}, "xxx": {"-07:00"},
	"Z": {"-0700"}, "ZZ": {"-0700"}, "ZZZ": {"-0700"}, "ZZZZZ": {"Z07:00"},
	"z": {"MST"}, "zz": {"MST"}, "zzz": {"MST"},
}

// layoutsOf translates a Java date pattern into the layouts that it stands for. The first has every optional section.
// Its error has no subject, so that the caller can put one in front.
func layoutsOf(pattern string) ([]string, error) {
	t := &translation{rest: pattern}
	layouts, err := t.section()
	if err == nil && t.rest != "" {
		err = errors.New("has a ] that closes nothing; put it in single quotes")
	}
	return layouts, err
}

type translation struct {
	rest string
	last byte // the character of the layout that stands before rest
}

// section translates up to the pattern's end, or up to a closing bracket.
func (t *translation) section() ([]string, error) {
	layouts := []string{""}
	for t.rest != "" && t.rest[0] != ']' {
		endings, err := t.part()
		if err != nil {
			return nil, err
		}
		var longer []string
		for _, layout := range layouts {
			for _, ending := range endings {
				longer = append(longer, layout+ending)
			}
		}
		if len(longer) > maxLayouts {
			return nil, errors.New("has too many optional sections; leave some out")
		}
		layouts = longer
		if ending := endings[0]; ending != "" {
			t.last = ending[len(ending)-1]
		}
	}
	return layouts, nil
}

// part returns the layouts for the next field, text or optional section.
func (t *translation) part() ([]string, error) {
	switch c := t.rest[0]; {
	case c == '[':
		t.rest = t.rest[1:]
		layouts, err := t.section()
		t.rest = strings.TrimPrefix(t.rest, "]")
		return append(layouts, ""), err
	case c == '\'':
		text, rest, isClosed := strings.Cut(t.rest[1:], "'")
		if !isClosed {
			return nil, errors.New("has a quote that is not closed")
		}
		t.rest = rest
		if text == "" {
			text = "'"
		}
		return literal(text)
	case isLetter(c):
		return t.field()
	default:
		text := t.rest[:1]
		t.rest = t.rest[1:]
		return literal(text)
	}
}

func (t *translation) field() ([]string, error) {
	rest := strings.TrimLeft(t.rest, t.rest[:1])
	letters := t.rest[:len(t.rest)-len(rest)]
	t.rest = rest
	const maxFractionDigits = 9
	switch {
	case letters[0] == 'S' && len(letters) <= maxFractionDigits && (t.last == '.' || t.last == ','):
		return []string{strings.Repeat("0", len(letters))}, nil
	case t.last == '_' && letters == "d":
		// Package time would take the two for one field.
	case fieldLayouts[letters] != nil:
		return slices.Clone(fieldLayouts[letters]), nil
	}
	return nil, errors.New("has " + letters + ", which Ferrule cannot use there; use yyyy, MM, dd, HH, mm, ss, .SSS and XXX, or put text in single quotes")
}

// literal refuses text that package time would take for a field, since a layout has no way to quote it.
func literal(text string) ([]string, error) {
	probe := time.Date(1999, 12, 28, 11, 58, 59, 0, time.UTC)
	if probe.Format(text) != text || strings.ContainsAny(text, "0123456789") {
		return nil, errors.New("has the fixed text " + text + ", which Ferrule would take for a part of a date; use a field in its place")
	}
	return []string{text}, nil
}

func isLetter(c byte) bool { return c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' }
