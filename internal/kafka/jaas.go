package kafka

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

var (
	jaasSpace  = regexp.MustCompile(`^(?:\s|//.*|/\*(?s:.*?)\*/)*`)
	jaasName   = regexp.MustCompile(`^[\pL\d_$.-]+`)
	jaasFlag   = regexp.MustCompile(`^(?i:required|requisite|sufficient|optional)\b`)
	jaasEquals = regexp.MustCompile(`^=`)
	jaasEnd    = regexp.MustCompile(`^;`)
	jaasValue  = regexp.MustCompile(`^(?:"(?:[^"\\\n]|\\(?s:.))*"|'(?:[^'\\\n]|\\(?s:.))*'|[^\s;"']+)`)
	jaasEscape = regexp.MustCompile(`\\(?:[0-3][0-7]{2}|[0-7]{1,2}|(?s:.))`)
)

// parseJAAS returns the options of the one login module in text, which reads
//
//	some.LoginModule required name="value" ... ;
//
// Any part of a malformed text may be a piece of a password, so an error gives only a position.
func parseJAAS(text string) (map[string]string, error) {
	options := map[string]string{}
	if text == "" {
		return options, nil
	}
	s := jaasScanner{text: text}
	if s.take(jaasName) == "" {
		return nil, s.expected("a login module's class name")
	}
	if s.take(jaasFlag) == "" {
		return nil, s.expected("the word required after the login module's class name")
	}
	for s.take(jaasEnd) == "" {
		name := s.take(jaasName)
		if name == "" {
			return nil, s.expected("an option, or the closing semicolon")
		}
		if s.take(jaasEquals) == "" {
			return nil, s.expected("= after an option's name")
		}
		value := s.take(jaasValue)
		if value == "" {
			return nil, s.expected("a value, with both of its quotes")
		}
		options[name] = unquote(value)
	}
	s.skipSpace()
	if s.at < len(text) {
		return nil, s.expected("nothing after the semicolon")
	}
	return options, nil
}

type jaasScanner struct {
	text string
	at   int
}

func (s *jaasScanner) skipSpace() {
	s.at += len(jaasSpace.FindString(s.text[s.at:]))
}

// take returns the next token if it is of this kind, else "".
func (s *jaasScanner) take(kind *regexp.Regexp) string {
	s.skipSpace()
	token := kind.FindString(s.text[s.at:])
	s.at += len(token)
	return token
}

func (s *jaasScanner) expected(what string) error {
	return fmt.Errorf("at character %d: expected %s", utf8.RuneCountInString(s.text[:s.at])+1, what)
}

// unquote reads escapes as Java's StreamTokenizer does, which Kafka uses: those
// of C and octal ones; before any other character, a backslash is dropped.
func unquote(value string) string {
	if value[0] != '"' && value[0] != '\'' {
		return value
	}
	return jaasEscape.ReplaceAllStringFunc(value[1:len(value)-1], func(escape string) string {
		if code, err := strconv.ParseUint(escape[1:], 8, 8); err == nil {
			return string(rune(code))
		}
		if i := strings.Index("abfnrtv", escape[1:]); i >= 0 {
			return "\a\b\f\n\r\t\v"[i : i+1]
		}
		return escape[1:]
	})
}
