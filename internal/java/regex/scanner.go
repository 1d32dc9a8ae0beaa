package regex

import (
	"errors"
	"strconv"
	"strings"
)

const (
	end = -1
	// quoted is added to a character between \Q and \E, so that it is never mistaken for syntax.
	quoted = 1 << 30
)

// flags has one bit for each of flagLetters.
type flags uint8

const flagLetters = "idmsuxU"

const (
	ignoreCase flags = 1 << iota
	unixLines
	multiline
	dotAll
	unicodeCase
	comments
	unicodeClasses
)

// A scanner reads a pattern's characters. After the first error it behaves as if the pattern
// had ended, so every loop stops, and callers need not check for errors.
type scanner struct {
	chars  []rune
	places []int // where each of chars is in the pattern, from 1
	at     int
	flags  flags
	err    error
}

func newScanner(pattern string) scanner {
	var s scanner
	var mark rune
	escaped := false
	runes := []rune(pattern)
	for i := 0; i < len(runes); i++ {
		if runes[i] == '\\' && !escaped && i+1 < len(runes) {
			if mark == 0 && runes[i+1] == 'Q' || mark == quoted && runes[i+1] == 'E' {
				mark ^= quoted
				i++
				continue
			}
		}
		escaped = runes[i]|mark == '\\' && !escaped
		s.chars = append(s.chars, runes[i]|mark)
		s.places = append(s.places, i+1)
	}
	return s
}

// fail records an error at the character that was read last.
func (s *scanner) fail(what string) {
	if s.err == nil {
		s.err = errors.New("at character " + strconv.Itoa(s.places[max(s.at, 1)-1]) + ": " + what)
	}
}

// ahead returns the character n places on, blanks and comments included.
func (s *scanner) ahead(n int) rune {
	if s.err != nil || s.at+n >= len(s.chars) {
		return end
	}
	return s.chars[s.at+n]
}

// raw reads the next character, even a blank under (?x).
func (s *scanner) raw() rune {
	c := s.ahead(0)
	if c != end {
		s.at++
	}
	return c
}

func (s *scanner) peek() rune {
	for inComment := false; ; s.at++ {
		c := s.ahead(0)
		if c == end || s.flags&comments == 0 {
			return c
		}
		inComment = c == '#' || inComment && !s.lineEnds().has(c)
		if !inComment && !spaces.has(c) {
			return c
		}
	}
}

func (s *scanner) next() rune {
	s.peek()
	return s.raw()
}

func (s *scanner) take(c rune) bool {
	if s.peek() != c {
		return false
	}
	s.at++
	return true
}

// until reads up to and past closer, and returns what came before it.
func (s *scanner) until(closer rune) string {
	var text strings.Builder
	for c := s.next(); c != closer; c = s.next() {
		if c == end {
			s.fail("a " + string(closer) + " is missing")
			break
		}
		text.WriteRune(c &^ quoted)
	}
	return text.String()
}

func (s *scanner) lineEnds() set {
	if s.flags&unixLines != 0 {
		return set{{'\n', '\n'}}
	}
	return set{{'\n', '\n'}, {'\r', '\r'}, {0x85, 0x85}, {0x2028, 0x2029}}
}

func isDigit(c rune) bool { return c >= '0' && c <= '9' }

func isLetter(c rune) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' }
