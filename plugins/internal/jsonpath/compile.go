package jsonpath

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

const maxLength = 8 << 10

// These characters end a path inside a filter or an argument list.
const (
	endsOperand  = blanks + ")<>=~!"
	endsArgument = blanks + "),"
)

// Compile parses a path. Its errors give the position and the problem.
func Compile(path string) (*Path, error) {
	p := parser{text: strings.TrimRight(path, blanks)}
	p.span(blanks)
	switch {
	case p.rest() == "":
		return nil, errors.New("the path is empty")
	case len(path) > maxLength:
		return nil, errors.New("the path is longer than " + strconv.Itoa(maxLength) + " bytes")
	case !utf8.ValidString(path):
		return nil, errors.New("the path is not UTF-8 text")
	}
	if compiled := p.path(""); p.err == nil {
		return compiled, nil
	}
	return nil, p.err
}

func (p *parser) atEnd(ends string) bool {
	rest := p.rest()
	return rest == "" || p.sees(ends) || ends == endsOperand && (strings.HasPrefix(rest, "&&") || strings.HasPrefix(rest, "||"))
}

func (p *parser) path(ends string) *Path {
	defer p.nest()()
	var steps []step
	relative := p.takeHere("@")
	if !relative && !p.takeHere("$") {
		steps = p.afterDot(steps, ends) // A bare path reads as if $. stood before it.
	} else if !p.atEnd(ends) && !p.sees(".[") {
		p.fail("expected . or [")
	}
	for !p.atEnd(ends) {
		switch {
		case p.takeHere("."):
			steps = p.afterDot(steps, ends)
		case ends == "" && utf8.RuneCountInString(p.rest()) == 1:
			p.fail("expected . or [") // Jayway ignores a single trailing character, so it cannot be meant as a name.
		default:
			steps = append(steps, p.step(ends))
		}
	}
	return newPath(gatherScan(steps), relative)
}

// gatherScan makes the function in $..price.sum() run once, on all that the scan found.
func gatherScan(steps []step) []step {
	i := slices.IndexFunc(steps, func(s step) bool { return s.kind == byFunction })
	if i < 0 || steps[0].kind != byScan {
		return steps
	}
	scan := slices.Clone(steps[:i])
	c := steps[i].call
	if c.name == "length" || c.name == "size" {
		scan = append(scan, step{kind: byWildcard}) // $..book.length() counts books, not lists of them.
	}
	c.over = newPath(scan, true)
	return steps[i:]
}

func (p *parser) afterDot(steps []step, ends string) []step {
	if !p.takeHere(".") {
		return append(steps, p.step(ends))
	}
	start := p.at
	next := p.step(ends)
	if next.kind == byFunction {
		p.failAt(start, "a function cannot follow .. directly; name what to scan for")
	}
	return append(steps, step{kind: byScan}, next)
}

func (p *parser) step(ends string) step {
	switch {
	case p.takeHere("["):
		return p.bracket()
	case p.takeHere("*"):
		return step{kind: byWildcard}
	}
	start := p.at
	for !p.atEnd(ends) && !p.sees(".[( ") {
		p.at++
	}
	name := p.text[start:p.at]
	switch {
	case p.sees(" ") && !p.atEnd(ends):
		p.fail("a blank needs brackets, as in ['first name']")
	case name == "":
		p.fail("expected a name, * or [")
	case p.takeHere("("):
		return step{kind: byFunction, call: p.call(name, start)}
	}
	return step{kind: byName, names: []string{name}}
}

// bracket reads what follows a [.
func (p *parser) bracket() (s step) {
	switch {
	case p.take("*"):
		s.kind = byWildcard
	case p.take("?"):
		p.expect("(")
		s = step{kind: byFilter, filter: p.anyOf()}
		p.expect(")")
	case p.sees(quotes):
		p.list("]", func() { s.names = append(s.names, p.quoted()) })
		return s
	case p.sees(digits + "-:"):
		return p.indexes()
	default:
		p.fail("expected a quoted name, an index, a slice, * or ?(filter)")
	}
	p.expect("]")
	return s
}

func (p *parser) indexes() step {
	start := p.at
	from := p.integer()
	if p.take(":") {
		s := step{kind: bySlice, from: from, to: p.integer()}
		if s.from == nil && s.to == nil {
			p.failAt(start, "a slice needs a start or an end; write [*] for everything")
		} else if p.take(":") && !p.sees("]") && !p.take("1") {
			p.fail("a slice takes no step")
		}
		p.expect("]")
		return s
	}
	p.at = start
	s := step{kind: byIndex}
	p.list("]", func() {
		if index := p.integer(); index != nil {
			s.indexes = append(s.indexes, *index)
		} else {
			p.fail("expected an index")
		}
	})
	return s
}

// integer reads an integer, or returns nil if none is next.
func (p *parser) integer() *int {
	p.span(blanks)
	start := p.at
	text := p.span(digits + "-")
	if text == "" {
		return nil
	}
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil {
		p.failAt(start, "an index is a whole number of at most 32 bits")
	}
	return new(int(n))
}

// call reads the arguments of the function whose name is at start.
func (p *parser) call(name string, start int) *call {
	c := &call{function: functions[name], name: name}
	if c.function.run == nil {
		p.failAt(start, "there is no function "+name+"(); use length, size, keys, first, last, index, min, max, sum, avg, stddev, concat or append")
	}
	if !p.take(")") {
		p.list(")", func() { c.args = append(c.args, p.operand(endsArgument)) })
	}
	if c.function.arguments == 0 && len(c.args) > 0 {
		p.failAt(start, name+"() takes no argument; put it after the path")
	} else if c.function.arguments == 1 && len(c.args) != 1 {
		p.failAt(start, name+"() takes one argument")
	}
	return c
}
