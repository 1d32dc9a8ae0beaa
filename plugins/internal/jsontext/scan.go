// Package jsontext checks and searches JSON text in place, for plugins that must
// pass it on byte for byte. It accepts RFC 8259 and nothing more.
package jsontext

import (
	"errors"
	"strconv"
	"unicode/utf8"
)

// MaxDepth is how far a document may nest.
const MaxDepth = 1000

var errTooDeep = errors.New("nests more than " + strconv.Itoa(MaxDepth) + " levels of JSON")

// Check returns an error unless p is exactly one JSON document in UTF-8. The error never quotes p.
// It has no subject, as in "is not one JSON document", so that the caller can put one in front.
func Check(p []byte) error {
	end, err := skipValue(p, 0)
	end = skipSpace(p, end)
	if err == nil && end < len(p) {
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

// These bits say which tokens the grammar allows next.
const (
	wantValue = 1 << iota
	wantKey
	wantColon
	wantComma
	wantClose
)

// skipValue returns the end of the value that starts at or after p[at]. It is one loop, with the
// common case of a string inlined, because calls are expensive in a guest.
func skipValue(p []byte, at int) (end int, err error) {
	var objects [MaxDepth/64 + 1]uint64 // a bit for each level: whether it is an object
	depth, want := 0, wantValue
	for at < len(p) {
		c := p[at]
		ok := false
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
			} else {
				next, ok = finishString(p, next)
				if !ok {
					return 0, unexpected(p, next)
				}
			}
			if want&wantKey != 0 {
				ok = true
				want = wantColon
			} else {
				ok = want&wantValue != 0
				want = wantComma | wantClose
			}
		case ':':
			ok = want == wantColon
			want = wantValue
		case ',':
			ok = want&wantComma != 0
			want = wantValue
			if objects[depth/64]>>(depth%64)&1 != 0 {
				want = wantKey
			}
		case '{', '[':
			depth++
			if depth > MaxDepth {
				return 0, errTooDeep
			}
			ok = want&wantValue != 0
			want = wantValue | wantClose
			objects[depth/64] &^= 1 << (depth % 64)
			if c == '{' {
				want = wantKey | wantClose
				objects[depth/64] |= 1 << (depth % 64)
			}
		case '}', ']':
			ok = want&wantClose != 0 && (objects[depth/64]>>(depth%64)&1 != 0) == (c == '}')
			want = wantComma | wantClose
			depth--
		default:
			next = skipWord(p, at)
			ok = want&wantValue != 0 && next > at
			want = wantComma | wantClose
		}
		if !ok {
			break
		}
		at = next
		if depth == 0 {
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
			_, size = unescape(p[at:])
			if size == 0 {
				return at, false
			}
		default:
			_, size = utf8.DecodeRune(p[at:])
			if size == 1 { // a control character, or not UTF-8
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
		at = end + 1
		if at < len(p) && (p[at] == '+' || p[at] == '-') {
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
