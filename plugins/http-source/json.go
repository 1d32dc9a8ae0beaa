package main

import (
	"bytes"
	"iter"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/ferrule-connect/ferrule/abi"
)

// A node is the text of one JSON value, with no space round it. The host has checked it. Nil stands for no value.
//
// The source reads the text and not the host's document, so that an item keeps its numbers digit for digit, 1.50 too.
type node []byte

// documentIn returns a response's body, or nil if that is not JSON.
func documentIn(response *abi.Response) node {
	body := node(bytes.Trim(response.Body, " \t\r\n\uFEFF"))
	if response.Document.IsNull() && !body.isNull() {
		return nil
	}
	return body
}

func (n node) isNull() bool      { return string(n) == "null" }
func (n node) isArray() bool     { return n[0] == '[' }
func (n node) isContainer() bool { return n[0] == '[' || n[0] == '{' }

func isSpace(c byte) bool { return c <= ' ' }

// endsScalar reports whether c stands after or between values.
func endsScalar(c byte) bool { return isSpace(c) || c == ',' || c == ':' || c == ']' || c == '}' }

// elements yields the elements of an array, or the names and values of an object, which alternate.
func (n node) elements() iter.Seq[node] {
	return func(yield func(node) bool) {
		for at := 1; at < len(n); {
			if endsScalar(n[at]) {
				at++
				continue
			}
			end := n.endOfValue(at)
			if !yield(n[at:end]) {
				return
			}
			at = end
		}
	}
}

func (n node) endOfValue(at int) int {
	depth := 0
	for ; at < len(n); at++ {
		switch c := n[at]; {
		case depth == 0 && endsScalar(c):
			return at
		case c == '"':
			at = n.closingQuote(at)
		case c == '[' || c == '{':
			depth++
		case c == ']' || c == '}':
			depth--
		}
	}
	return at
}

func (n node) closingQuote(opening int) int {
	at := opening + 1
	for n[at] != '"' {
		if n[at] == '\\' {
			at++
		}
		at++
	}
	return at
}

// member returns the value of an object's last member with a name, as the host would.
func (n node) member(name string) (value node) {
	isName := true
	isWanted := false
	for element := range n.elements() {
		if isName {
			isWanted = string(element.unquoted()) == name
		} else if isWanted {
			value = element
		}
		isName = !isName
	}
	return value
}

// text returns a string's content, and any other value as compact JSON.
func (n node) text() string {
	if n[0] == '"' {
		return string(n.unquoted())
	}
	return n.compact()
}

func (n node) compact() string {
	text := make([]byte, 0, len(n))
	for at := 0; at < len(n); at++ {
		start := at
		if n[at] == '"' {
			at = n.closingQuote(at)
		}
		if !isSpace(n[start]) {
			text = append(text, n[start:at+1]...)
		}
	}
	return string(text)
}

// unquoted returns a string's content. Half of a surrogate pair becomes U+FFFD.
func (n node) unquoted() []byte {
	text, rest, hasEscape := bytes.Cut(n[1:len(n)-1], []byte{'\\'})
	if !hasEscape {
		return text
	}
	text = bytes.Clone(text)
	for hasEscape {
		r, size := unescape(rest)
		var plain []byte
		plain, rest, hasEscape = bytes.Cut(rest[size:], []byte{'\\'})
		text = utf8.AppendRune(text, r)
		text = append(text, plain...)
	}
	return text
}

// unescape reads what follows a backslash.
func unescape(escape []byte) (_ rune, size int) {
	if i := strings.IndexByte("bfnrt", escape[0]); i >= 0 {
		return rune("\b\f\n\r\t"[i]), 1
	}
	if escape[0] != 'u' {
		return rune(escape[0]), 1
	}
	unitAt := func(at int) rune {
		unit, _ := strconv.ParseUint(string(escape[at:at+4]), 16, 16)
		return rune(unit)
	}
	if bytes.HasPrefix(escape[5:], []byte(`\u`)) {
		if pair := utf16.DecodeRune(unitAt(1), unitAt(7)); pair != utf8.RuneError {
			return pair, 11
		}
	}
	return unitAt(1), 5
}
