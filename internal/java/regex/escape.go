package regex

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

// escapedAtom translates what follows a backslash outside a class.
func (t *translator) escapedAtom() {
	switch c := t.src.raw(); c {
	case 'A', 'G': // Only a first match is ever looked for, so the last one ended at the start.
		t.write(`\A`)
	case 'z', 'X':
		t.write(`\` + string(c))
	case 'Z':
		t.write(t.lineEnd(false))
	case 'R':
		t.write(`(?:\r\n|` + verticalSpaces.String() + `)`)
	case 'b', 'B':
		t.boundary(c == 'b')
	case 'k':
		group := 0
		if t.src.take('<') {
			group = t.names[t.src.until('>')]
		}
		if group == 0 {
			t.src.fail(`\k<name> needs the name of an earlier group`)
		}
		t.refer(group)
	case '1', '2', '3', '4', '5', '6', '7', '8', '9':
		group := int(c - '0')
		for isDigit(t.src.peek()) && group*10+int(t.src.peek()-'0') <= t.groups {
			group = group*10 + int(t.src.next()-'0')
		}
		t.refer(group)
	default:
		class, ok := t.escapedClass(c)
		if !ok {
			c = t.escapedChar(c)
			class = t.folded(c, c)
		}
		t.write(class.String())
	}
}

func (t *translator) boundary(wanted bool) {
	if t.src.ahead(0) == '{' && t.src.ahead(1) == 'g' {
		t.src.fail(`\b{g} is not supported`)
	}
	word, _ := t.escapedClass('w')
	w := word.String()
	afterWord, afterOther := "(?!"+w+")", "(?="+w+")"
	if !wanted {
		afterWord, afterOther = afterOther, afterWord
	}
	t.write("(?:(?<=" + w + ")" + afterWord + "|(?<!" + w + ")" + afterOther + ")")
}

func (t *translator) refer(group int) {
	t.reference = max(t.reference, group)
	open := "(?:"
	if t.src.flags&ignoreCase != 0 {
		open = "(?i:"
	}
	t.write(open + `\k<` + strconv.Itoa(group) + ">)")
}

// escapedClass returns the class that a backslash and c start, if they start one.
func (t *translator) escapedClass(c rune) (class set, ok bool) {
	switch c {
	case 'd', 'D':
		class = t.posix("Digit")
	case 's', 'S':
		class = t.posix("Space")
	case 'w', 'W':
		class = t.word()
	case 'h', 'H':
		class = horizontalSpaces
	case 'v', 'V':
		class = verticalSpaces
	case 'p', 'P':
		class = t.property()
	default:
		return nil, false
	}
	if unicode.IsUpper(c) {
		class = class.not()
	}
	return class, true
}

// escapedChar returns the character that a backslash and c start.
func (t *translator) escapedChar(c rune) rune {
	if i := strings.IndexRune("tnrfae", c); i >= 0 {
		return rune("\t\n\r\f\a\x1b"[i])
	}
	switch {
	case c == '0':
		return t.octal()
	case c == 'x' && t.src.take('{'):
		return t.hex(t.src.until('}'))
	case c == 'x':
		return t.hex(t.digits(2))
	case c == 'u':
		return t.utf16()
	case c == 'c' && t.src.peek() != end:
		return t.src.next()&^quoted ^ 64
	case c == end:
		t.src.fail(`the pattern ends in a backslash; write \\ for one`)
		return 0
	case isLetter(c) || isDigit(c):
		t.src.fail(`\` + string(c) + " is not supported here")
	}
	return c &^ quoted
}

func (t *translator) octal() rune {
	var c rune
	n := 0
	for ; n < 3 && c < 0o40 && t.src.peek() >= '0' && t.src.peek() <= '7'; n++ {
		c = c*8 + t.src.next() - '0'
	}
	if n == 0 {
		t.src.fail(`\0 needs octal digits`)
	}
	return c
}

// utf16 reads the digits of \uXXXX, and a second such escape where the two are one character.
func (t *translator) utf16() rune {
	first := t.hex(t.digits(4))
	if after := t.src.at; t.src.ahead(0) == '\\' && t.src.ahead(1) == 'u' {
		t.src.at += 2
		if pair := utf16.DecodeRune(first, t.hex(t.digits(4))); pair != unicode.ReplacementChar {
			return pair
		}
		t.src.at = after
	}
	return first
}

func (t *translator) digits(n int) string {
	digits := make([]rune, n)
	for i := range digits {
		digits[i] = t.src.next()
	}
	return string(digits)
}

func (t *translator) hex(digits string) rune {
	c, err := strconv.ParseUint(digits, 16, 31)
	if err != nil || c > unicode.MaxRune {
		t.src.fail(`a character's code is \xHH, \uHHHH or \x{H...}, up to 10FFFF`)
		return 0
	}
	return rune(c)
}
