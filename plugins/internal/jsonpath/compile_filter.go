package jsonpath

import (
	"strings"

	"github.com/ferrule-connect/ferrule/internal/java"
	"github.com/ferrule-connect/ferrule/internal/java/regex"
)

func (p *parser) anyOf() condition {
	c := p.allOf()
	for p.take("||") {
		c = either(true, c, p.allOf())
	}
	return c
}

func (p *parser) allOf() condition {
	c := p.term()
	for p.take("&&") {
		c = either(false, c, p.term())
	}
	return c
}

func (p *parser) term() condition {
	defer p.nest()()
	switch {
	case p.take("("):
		c := p.anyOf()
		p.expect(")")
		return c
	case !p.take("!"):
		return p.comparison()
	}
	p.span(blanks)
	if !p.sees("$@") {
		return not(p.term())
	}
	c := not(exists(p.path(endsOperand)))
	p.span(blanks)
	if !p.sees(")&|") {
		p.fail("expected ), && or ||; to negate a comparison, write !(...)")
	}
	return c
}

func (p *parser) comparison() condition {
	left := p.side()
	p.span(blanks)
	if left.path != nil && (p.rest() == "" || p.sees(")&|")) {
		return exists(left.path)
	}
	start := p.at
	name := p.span("<>=~!")
	if name == "" {
		name = strings.ToLower(p.span(letters))
	}
	op := operators[name]
	if op == nil && name != "=~" {
		p.failAt(start, "expected ==, !=, ===, !==, <, <=, >, >=, =~, in, nin, subsetof, anyof, noneof, all, contains, size or empty")
	}
	switch right := p.side(); {
	case op != nil && left.pattern == nil && right.pattern == nil:
		return compares(left, op, right)
	case op != nil || (left.pattern == nil) == (right.pattern == nil):
		p.failAt(start, "a /pattern/ goes with =~, on one side of it")
		return nil
	case left.pattern != nil:
		return matches(right, left.pattern)
	default:
		return matches(left, right.pattern)
	}
}

// side reads one side of a comparison.
func (p *parser) side() *operand {
	p.span(blanks)
	if !p.sees("/") {
		return p.operand(endsOperand)
	}
	start := p.at
	text := p.enclosed()
	if flags := p.span("idmsuxU"); flags != "" {
		text = "(?" + flags + ")" + text
	}
	pattern, err := regex.Compile(text)
	if err != nil {
		p.failAt(start, "in the pattern "+text+", "+err.Error())
	}
	return &operand{pattern: pattern}
}

// operand reads a path or a literal.
func (p *parser) operand(ends string) *operand {
	if p.sees("$@") {
		return &operand{path: p.path(ends)}
	}
	start := p.at
	o := &operand{value: p.literal(false)}
	if number, ok := java.ParseDecimal(p.text[start:p.at]); ok {
		o.written = number.Value()
	}
	return o
}
