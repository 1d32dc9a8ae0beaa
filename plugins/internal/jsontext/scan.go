// Package jsontext checks and searches JSON where it lies, for plugins that must
// hand it on byte for byte. It takes RFC 8259 and nothing more.
package jsontext

import (
	"errors"
	"strconv"
	"unicode/utf8"
)

// MaxDepth is how far a document may nest.
const MaxDepth = 1000

var errTooDeep = errors.New("nests more than " + strconv.Itoa(MaxDepth) + " levels of JSON")

// Check reports why p is not exactly one JSON document in UTF-8. The error reads on from a subject, and never quotes p.
func Check(p []byte) error {
	end, err := skipValue(p, 0)
	if end = skipSpace(p, end); err == nil && end < len(p) {
		return unexpected(p, end)
	}
	return err
}

func unexpected(p []byte, at int) error {
	if at >= len(p) {
		return errors.New("is not one JSON document: it ends too soon")
	}
	return errors.New("is not one JSON document: unexpected text at byte " + strconv.Itoa(at+1))
}

// What the grammar allows next.
const (
	wantValue = 1 << iota
	wantKey
	wantColon
	wantComma
	wantClose
)

// skipValue returns where the value that follows p[:at] ends. It is one loop with
// the way through a string inside it, since calls are dear in a guest.
func skipValue(p []byte, at int) (end int, err error) {
	var objects [MaxDepth/64 + 1]uint64 // a bit for each level: whether it is an object
	depth, want := 0, wantValue
	for at < len(p) {
		c, ok := p[at], false
		next := at + 1
		switch c {
		case ' ', '\t', '\r', '\n':
			at++
			continue
		case '"':
			for next < len(p) && plain[p[next]] {
				next++
			}
			if next < len(p) && p[next] == '"' {
				next++
			} else if next, ok = finishString(p, next); !ok {
				return 0, unexpected(p, next)
			}
			if want&wantKey != 0 {
				ok, want = true, wantColon
			} else {
				ok, want = want&wantValue != 0, wantComma|wantClose
			}
		case ':':
			ok, want = want == wantColon, wantValue
		case ',':
			ok, want = want&wantComma != 0, wantValue
			if objects[depth/64]>>(depth%64)&1 != 0 {
				want = wantKey
			}
		case '{', '[':
			if depth++; depth > MaxDepth {
				return 0, errTooDeep
			}
			ok, want = want&wantValue != 0, wantValue|wantClose
			objects[depth/64] &^= 1 << (depth % 64)
			if c == '{' {
				want = wantKey | wantClose
				objects[depth/64] |= 1 << (depth % 64)
			}
		case '}', ']':
			ok, want = want&wantClose != 0 && (objects[depth/64]>>(depth%64)&1 != 0) == (c == '}'), wantComma|wantClose
			depth--
		default:
			next = skipWord(p, at)
			ok, want = want&wantValue != 0 && next > at, wantComma|wantClose
		}
		if !ok {
			break
		}
		if at = next; depth == 0 {
			return at, nil
		}
	}
	return 0, unexpected(p, at)
}

// plain marks the bytes that stand for themselves in a string.
var plain = func() (table [256]bool) {
	for c := ' '; c < utf8.RuneSelf; c++ {
		table[c] = c != '"' && c != '\\'
	}
	return table
}()

// finishString returns the end of the string that p[at] is in, or else where it goes wrong.
func finishString(p []byte, at int) (end int, ok bool) {
	for at < len(p) {
		size := 1
		switch c := p[at]; {
		case plain[c]:
		case c == '"':
			return at + 1, true
		case c == '\\':
			if _, size = unescape(p[at:]); size == 0 {
				return at, false
			}
		default:
			if _, size = utf8.DecodeRune(p[at:]); size == 1 { // a control character, or not UTF-8
				return at, false
			}
		}
		at += size
	}
	return at, false
}

// skipWord returns the end of the number, boolean or null at p[start], or start when there is none.
func skipWord(p []byte, start int) int {
	if word := words[p[start]]; word != "" {
		if end := start + len(word); end <= len(p) && string(p[start:end]) == word {
			return end
		}
		return start
	}
	at := start
	if p[at] == '-' {
		at++
	}
	end := skipDigits(p, at)
	if end == at || p[at] == '0' && end > at+1 {
		return start
	}
	if end < len(p) && p[end] == '.' {
		at = end + 1
		end = skipDigits(p, at)
	}
	if end > at && end < len(p) && p[end]|0x20 == 'e' {
		if at = end + 1; at < len(p) && (p[at] == '+' || p[at] == '-') {
			at++
		}
		end = skipDigits(p, at)
	}
	if end == at {
		return start
	}
	return end
}

var words = [256]string{'t': "true", 'f': "false", 'n': "null"}

func skipDigits(p []byte, at int) int {
	for at < len(p) && p[at]-'0' <= 9 {
		at++
	}
	return at
}

func skipSpace(p []byte, at int) int {
	for at < len(p) && (p[at] == ' ' || p[at] == '\n' || p[at] == '\t' || p[at] == '\r') {
		at++
	}
	return at
}
