package jsonpath

import (
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/java"
)

const (
	quotes  = `'"`
	digits  = "0123456789"
	letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

// literal reads JSON with either kind of quotes. Inside an array or object, text needs none.
func (p *parser) literal(nested bool) abi.Value {
	defer p.nest()()
	switch {
	case p.take("["):
		return abi.Array(p.elements("]", func() []abi.Value { return []abi.Value{p.literal(true)} })...)
	case p.take("{"):
		return abi.Map(p.elements("}", p.entry)...)
	case p.sees(quotes):
		return abi.String(p.quoted())
	}
	start := p.at
	var word string
	if nested {
		word = p.bare(",]}")
	} else {
		word = p.span(letters + digits + "+-.")
	}
	switch number := parseNumber(word); {
	case number != nil:
		return number
	case word == "true" || word == "false":
		return abi.Bool(word == "true")
	case word == "null":
		return abi.Null()
	case !nested || word == "":
		p.failAt(start, "expected a path, 'text', a number, true, false, null, an array or an object")
	}
	return abi.String(word)
}

func (p *parser) elements(closer string, read func() []abi.Value) (all []abi.Value) {
	if !p.take(closer) {
		p.list(closer, func() { all = append(all, read()...) })
	}
	return all
}

func (p *parser) entry() []abi.Value {
	var key string
	if p.sees(quotes) {
		key = p.quoted()
	} else {
		key = p.bare(":,]}")
	}
	p.expect(":")
	return []abi.Value{abi.String(key), p.literal(true)}
}

func (p *parser) bare(ends string) string {
	start := p.at
	for !p.atEnd(ends) {
		p.at++
	}
	return strings.TrimRight(p.text[start:p.at], blanks)
}

// parseNumber picks the kind that a document's number would have, or returns nil.
func parseNumber(text string) abi.Value {
	exact, ok := java.ParseDecimal(text)
	if !ok {
		return nil
	}
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return abi.Int(abi.KindInt64, n)
	}
	if f, err := strconv.ParseFloat(text, 64); err == nil && strings.ContainsAny(text, ".eE") {
		if v := abi.Float(abi.KindFloat64, f); compareDecimals(toDecimal(v), exact) == 0 {
			return v
		}
	}
	return exact.Value()
}

// quoted reads text in quotes, with Java's escapes.
func (p *parser) quoted() string {
	start := p.at
	if !p.sees(quotes) {
		p.fail("expected a name in quotes")
		return ""
	}
	var units []uint16 // Two \u escapes may make one character.
	for text := []rune(p.enclosed()); len(text) > 0; text = text[1:] {
		if text[0] != '\\' {
			units = utf16.AppendRune(units, text[0])
			continue
		}
		text = text[1:]
		switch {
		case text[0] == 'u':
			unit, err := strconv.ParseUint(string(text[1:min(5, len(text))]), 16, 16)
			if err != nil || len(text) < 5 {
				p.failAt(start, `\u needs four hexadecimal digits`)
				return ""
			}
			units, text = append(units, uint16(unit)), text[4:]
		case strings.ContainsRune(controlLetters, text[0]):
			units = append(units, uint16(controls[strings.IndexRune(controlLetters, text[0])]))
		default:
			units = utf16.AppendRune(units, text[0])
		}
	}
	return string(utf16.Decode(units))
}
