package main

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// pathMistake says what is plainly wrong with the name of a field that is to be hidden, or returns "".
func pathMistake(p path, nested bool) string {
	switch {
	case strings.HasPrefix(p.text, "$.") || strings.HasPrefix(p.text, "$["):
		return "is a JSONPath; leave out the $, and for a nested field set field.syntax.version=V2"
	case strings.Contains(p.text, "[].") || strings.Contains(p.text, "[-"):
		return badSubscript
	case !nested && strings.Contains(p.text, "[*]"):
		return "has [*], which needs field.syntax.version=V2"
	case !nested && strings.Contains(p.text, "`"):
		return "has backticks, which need field.syntax.version=V2"
	}
	for _, s := range p.steps {
		if s.isSubscript || s.quoted {
			continue
		}
		mistake := nameMistake(s.name)
		if mistake == "" && hasBadSubscript(s.name, nested) {
			mistake = badSubscript
		}
		if mistake != "" {
			return mistake + ". If the field really has that name, put it in backticks, with field.syntax.version=V2"
		}
	}
	return ""
}

const badSubscript = "has a subscript that is not supported; write [*] for every element, or [N] for one, counting from 0, and a dot before each name"

// hasBadSubscript is true of "a[0:2]" and "a['b']", but not of "Price [USD]". In a
// path, whose good subscripts have been cut off the name, it is also true of "a[]" and "a[0]b".
func hasBadSubscript(name string, nested bool) bool {
	for _, part := range strings.Split(name, "[")[1:] {
		inside, _, _ := strings.Cut(part, "]")
		isPlain := strings.Trim(inside, digits) == ""
		isQuoted := strings.IndexAny(inside, quotes) == 0
		if isQuoted || strings.Trim(inside, digits+"*: ") == "" && (nested || !isPlain) {
			return true
		}
	}
	return false
}

const digits = "0123456789"

// nameMistake says what is plainly wrong with the name of a field or a header, or returns "".
func nameMistake(name string) string {
	first, _ := utf8.DecodeRuneInString(name)
	last, _ := utf8.DecodeLastRuneInString(name)
	switch invisible := strings.IndexFunc(name, isInvisible); {
	case name == "":
		return "lacks a name before a dot or a subscript, or after a dot; take the stray one out"
	case invisible >= 0:
		character, _ := utf8.DecodeRuneInString(name[invisible:])
		return "has the invisible character " + strconv.QuoteRuneToASCII(character) + "; type the name again"
	case hasComment(name):
		return "has a comment in it; a comment needs a line of its own"
	case strings.ContainsRune(quotes, first) || strings.ContainsRune(quotes, last):
		return "has quotes; leave them out"
	case first == '[' || strings.Count(name, "[") != strings.Count(name, "]"):
		return "has a list's brackets; write only the names, with commas between them"
	case first == '*' || last == '*' || strings.Contains(name, ".*"):
		return "has a wildcard, which is not supported in a name; write each name out"
	case strings.Contains(name, ";"):
		return "has a semicolon; put commas between names, and nothing after the last"
	case unicode.IsSpace(first) || unicode.IsSpace(last):
		return "has a space at the start or end of a name; take it out"
	}
	return ""
}

const quotes = "\"'“”„‘’«»"

// isInvisible is true of control characters, and of the spaces and marks that come along when a name is copied from a page.
func isInvisible(c rune) bool {
	return unicode.IsControl(c) || c == '\u00a0' || c == '\u00ad' || c == '\u200b' || c == '\u200e' || c == '\u200f' || c == '\u2060' || c == '\ufeff'
}

// hasComment is true of "card # PCI", "card # 16 digits" and "card//PCI", but not of "Order #", "Item #1" or "#text", which are names.
func hasComment(name string) bool {
	for _, marker := range []string{"#", "!", "--", "//", "/*"} {
		before, after, found := strings.Cut(name, marker)
		text := strings.TrimLeft(after, " "+marker)
		count, rest, _ := strings.Cut(text, " ")
		if strings.HasPrefix(after, " ") && strings.Trim(count, digits) == "" {
			text = rest
		}
		word, _ := utf8.DecodeRuneInString(text)
		isSetOff := strings.HasSuffix(before, " ") || strings.HasPrefix(after, " ") || marker[0] == '/' && !strings.HasSuffix(before, ":")
		if found && isSetOff && unicode.IsLetter(word) {
			return true
		}
	}
	return false
}

// checkHeaderNames refuses the names of headers that are plainly mistakes.
func checkHeaderNames(setting string, names ...string) error {
	for _, name := range names {
		if mistake := nameMistake(name); mistake != "" {
			return settingError(setting, strconv.Quote(name)+" "+mistake)
		}
	}
	return nil
}
