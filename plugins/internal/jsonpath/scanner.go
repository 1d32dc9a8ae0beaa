package jsonpath

import (
	"errors"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	blanks   = " \t\r\n"
	maxDepth = 64
)

// A parser reads a path's text. After the first error it behaves as if the text had ended,
// so every loop stops, and callers need not check for errors.
type parser struct {
	text  string
	at    int
	depth int
	err   error
}

// failAt records an error at a byte offset in the text.
func (p *parser) failAt(at int, what string) {
	if p.err == nil {
		p.err = errors.New("at character " + strconv.Itoa(utf8.RuneCountInString(p.text[:at])+1) + ": " + what)
	}
}

func (p *parser) fail(what string) { p.failAt(p.at, what) }

func (p *parser) rest() string {
	if p.err != nil {
		return ""
	}
	return p.text[p.at:]
}

// sees reports whether the next byte is one of chars.
func (p *parser) sees(chars string) bool {
	rest := p.rest()
	return rest != "" && strings.IndexByte(chars, rest[0]) >= 0
}

// span reads for as long as the bytes are among chars.
func (p *parser) span(chars string) string {
	start := p.at
	for p.sees(chars) {
		p.at++
	}
	return p.text[start:p.at]
}

func (p *parser) takeHere(token string) bool {
	found := strings.HasPrefix(p.rest(), token)
	if found {
		p.at += len(token)
	}
	return found
}

// take skips blanks, and reads token if it is next.
func (p *parser) take(token string) bool {
	p.span(blanks)
	return p.takeHere(token)
}

func (p *parser) expect(token string) {
	if !p.take(token) {
		p.fail("expected " + token)
	}
}

// list reads items with commas between them, and then closer.
func (p *parser) list(closer string, item func()) {
	for more := true; more; more = p.take(",") {
		p.span(blanks)
		item()
	}
	if !p.take(closer) {
		p.fail("expected a comma or " + closer)
	}
}

// nest enters one more level of nesting, and returns the function that leaves it.
func (p *parser) nest() (leave func()) {
	p.depth++
	if p.depth > maxDepth {
		p.fail("the path nests more than " + strconv.Itoa(maxDepth) + " deep")
	}
	return func() { p.depth-- }
}

// enclosed reads from the next byte, which is a delimiter, to its next unescaped occurrence. It returns the text between them.
func (p *parser) enclosed() string {
	rest := p.rest()
	for i := 1; i < len(rest); i++ {
		switch rest[i] {
		case '\\':
			i++
		case rest[0]:
			p.at += i + 1
			return rest[1:i]
		}
	}
	p.fail("this " + rest[:1] + " is never closed")
	return ""
}
