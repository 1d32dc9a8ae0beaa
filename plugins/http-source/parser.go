package main

import (
	"errors"
	"strconv"
	"strings"
)

// A parser reads the part of FreeMarker's expressions that configs use:
//
//	sum     = product { ("+" | "-") product }
//	product = operand { ("*" | "/") operand }
//	operand = primary { "?" name [ argument ] | "!" [ sum ] }
//	primary = "(" sum ")" | string | number | ".now" | name [ argument ]
type parser struct {
	rest string
	// takesBareNames lets a property stand without "offset." before it.
	takesBareNames bool
	usesCursor     bool
}

// parse returns the whole text's expression, whose kind is text. Its error continues "has ${...}, in which".
func (p *parser) parse() (expression, error) {
	e, err := p.sum()
	if err != nil {
		return e, err
	}
	if p.peek() != 0 {
		return e, p.unexpected()
	}
	return e.asText()
}

func (p *parser) unexpected() error {
	if p.peek() == 0 {
		return errors.New("the end is missing")
	}
	return errors.New(p.rest + " is not supported; use the offset's properties, defaults with !, + - * /, and the built-ins for dates and numbers")
}

// peek skips white space, and returns the next character, or 0 at the end.
func (p *parser) peek() byte {
	p.rest = strings.TrimSpace(p.rest)
	if p.rest == "" {
		return 0
	}
	return p.rest[0]
}

// take moves past the next character if it is one of some, and returns it. Otherwise it returns 0.
func (p *parser) take(some string) byte {
	c := p.peek()
	if strings.IndexByte(some, c) < 0 {
		return 0
	}
	p.rest = p.rest[1:]
	return c
}

func (p *parser) sum() (expression, error) { return p.operations("+-", p.product) }

func (p *parser) product() (expression, error) { return p.operations("*/", p.operand) }

func (p *parser) operations(operators string, operand func() (expression, error)) (expression, error) {
	left, err := operand()
	for err == nil {
		operator := p.take(operators)
		if operator == 0 {
			break
		}
		var right expression
		right, err = operand()
		if err == nil {
			left, err = arithmetic(left, operator, right)
		}
	}
	return left, err
}

func (p *parser) operand() (expression, error) {
	e, err := p.primary()
	for err == nil {
		switch p.take("?!") {
		case '?':
			e, err = p.builtIn(e)
		case '!':
			e, err = p.fallback(e)
		default:
			return e, nil
		}
	}
	return e, err
}

func (p *parser) builtIn(e expression) (expression, error) {
	name, argument, err := p.nameAndArgument()
	if err != nil {
		return e, err
	}
	return call{name, argument}.apply(e)
}

func (p *parser) fallback(e expression) (expression, error) {
	if c := p.peek(); c == 0 || c == ')' {
		return e.orElse(constant(textKind, value{}))
	}
	fallback, err := p.sum()
	if err != nil {
		return e, err
	}
	return e.orElse(fallback)
}

func (p *parser) primary() (expression, error) {
	switch c := p.peek(); {
	case p.take("(") != 0:
		e, err := p.sum()
		if err == nil && p.take(")") == 0 {
			err = p.unexpected()
		}
		return e, err
	case c == '"' || c == '\'':
		text, err := p.quoted()
		return constant(textKind, value{text: text}), err
	case isDigit(c):
		n, err := strconv.ParseInt(p.word(), 10, 64)
		if err != nil {
			err = errors.New("a number is not a whole one of 64 bits")
		}
		return constant(numberKind, value{number: n}), err
	case strings.HasPrefix(p.rest, ".now"):
		p.rest = p.rest[len(".now"):]
		return now, nil
	default:
		return p.reference()
	}
}

func (p *parser) reference() (expression, error) {
	name, member, err := p.nameAndArgument()
	switch {
	case err != nil:
		return expression{}, err
	case name == "offset" && member != "":
		return propertyOf(member), nil
	case name+"."+member == cursorVariable:
		p.usesCursor = true
		return pageCursor, nil
	case member == "" && name != "offset" && p.takesBareNames:
		return propertyOf(name), nil
	default:
		return expression{}, errors.New(name + " is unknown; use offset.NAME, " + cursorVariable + " or .now")
	}
}

// nameAndArgument reads name, name.argument, name['argument'] or name('argument').
func (p *parser) nameAndArgument() (name, argument string, err error) {
	name = p.word()
	if name == "" {
		return "", "", p.unexpected()
	}
	switch p.take(".[(") {
	case '.':
		argument = p.word()
	case '[', '(':
		argument, err = p.quoted()
		if err == nil && p.take("])") == 0 {
			err = p.unexpected()
		}
	default:
		return name, "", nil
	}
	if err == nil && argument == "" {
		err = p.unexpected()
	}
	return name, argument, err
}

func (p *parser) word() string {
	p.peek()
	end := 0
	for end < len(p.rest) && (isLetter(p.rest[end]) || isDigit(p.rest[end]) || p.rest[end] == '_') {
		end++
	}
	word := p.rest[:end]
	p.rest = p.rest[end:]
	return word
}

// quoted reads a string that has no escapes.
func (p *parser) quoted() (string, error) {
	quote := p.take(`"'`)
	text, rest, isClosed := strings.Cut(p.rest, string(quote))
	if quote == 0 || !isClosed || strings.Contains(text, `\`) || strings.Contains(text, "${") {
		return "", p.unexpected()
	}
	p.rest = rest
	return text, nil
}

func isDigit(c byte) bool { return c >= '0' && c <= '9' }
