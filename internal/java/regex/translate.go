package regex

import (
	"errors"
	"strconv"
	"strings"
)

const (
	maxPattern    = 64 << 10
	maxTranslated = 1 << 20 // \p{L} alone is some 10 kB of ranges
	maxDepth      = 200
)

// A translator writes a Java pattern in regexp2's syntax. Named groups come out
// unnamed, which gives them Java's numbers.
type translator struct {
	scanner
	out       []byte
	depth     int
	groups    int
	names     map[string]int
	reference int // the highest group that is referred to
}

func translate(pattern string) (*translator, error) {
	if len(pattern) > maxPattern {
		return nil, errors.New("the pattern is longer than " + strconv.Itoa(maxPattern) + " bytes")
	}
	t := &translator{scanner: newScanner(pattern), names: map[string]int{}}
	t.alternatives()
	if t.take(')') {
		t.fail(`this ) closes no group; write \) for the character`)
	}
	if t.err == nil && t.reference > t.groups {
		t.err = errors.New(`\` + strconv.Itoa(t.reference) + " refers to a group that the pattern does not have")
	}
	return t, t.err
}

func (t *translator) write(s string) { t.out = append(t.out, s...) }

// nest counts one more level, and returns what counts it off.
func (t *translator) nest() (leave func()) {
	if t.depth++; t.depth > maxDepth {
		t.fail("the pattern nests more than " + strconv.Itoa(maxDepth) + " deep")
	}
	return func() { t.depth-- }
}

func (t *translator) alternatives() {
	for c := t.peek(); c != end && c != ')'; c = t.peek() {
		if t.take('|') {
			t.write("|")
		} else if start := len(t.out); t.atom() {
			t.quantifier(start)
		}
		if len(t.out) > maxTranslated {
			t.fail("the pattern is too large; use fewer Unicode classes")
		}
	}
}

// atom translates one item, and reports whether a quantifier may follow it.
func (t *translator) atom() bool {
	switch c := t.next(); c {
	case '(':
		return t.group()
	case '[':
		t.write(t.class().String())
	case '.':
		var except set
		if t.flags&dotAll == 0 {
			except = t.lineEnds()
		}
		t.write(except.not().String())
	case '^':
		t.write(t.lineStart())
	case '$':
		t.write(t.lineEnd(t.flags&multiline != 0))
	case '\\':
		t.escapedAtom()
	case '{':
		t.at-- // Java lets a count follow nothing.
	case '*', '+', '?':
		t.fail("this " + string(c) + ` has nothing to repeat; write .` + string(c) + ` for any text or \` + string(c) + " for the character")
	default:
		t.write(t.folded(c&^quoted, c&^quoted).String())
	}
	return true
}

// quantifier repeats out[start:], if the pattern says so.
func (t *translator) quantifier(start int) {
	var count string
	switch t.peek() {
	case '*', '+', '?':
		count = string(t.next())
	case '{':
		t.next()
		count = t.count()
	default:
		return
	}
	repeated := "(?:" + string(t.out[start:]) + ")" + count
	if t.take('?') {
		repeated += "?"
	} else if t.take('+') {
		repeated = "(?>" + repeated + ")"
	}
	t.out = append(t.out[:start], repeated...)
}

func (t *translator) count() string {
	text := t.until('}')
	from, to, _ := strings.Cut(text, ",")
	least, err := strconv.ParseUint(from, 10, 31)
	most := least
	if err == nil && to != "" {
		most, err = strconv.ParseUint(to, 10, 31)
	}
	if err != nil || most < least {
		t.fail(`a count is {n}, {n,} or {n,m} with n <= m; write \{ for the character`)
	}
	return "{" + text + "}"
}

// group translates what follows a (, and reports false for a bare (?flags).
func (t *translator) group() bool {
	defer t.nest()()
	outer := t.flags
	switch {
	case !t.take('?'):
		t.groups++
		t.write("(")
	case t.take('<'):
		t.lookbehindOrName()
	case t.peek() == '=' || t.peek() == '!' || t.peek() == '>':
		t.write("(?" + string(t.next()))
	default:
		if t.readFlags() == ')' {
			return false // They hold until the enclosing group ends.
		}
		t.write("(?:")
	}
	t.alternatives()
	if !t.take(')') {
		t.fail("a ) is missing")
	}
	t.write(")")
	t.flags = outer
	return true
}

func (t *translator) lookbehindOrName() {
	if t.peek() == '=' || t.peek() == '!' {
		t.write("(?<" + string(t.next()))
		return
	}
	name := t.until('>')
	if name == "" || !isLetter(rune(name[0])) || strings.ContainsFunc(name, func(c rune) bool { return !isLetter(c) && !isDigit(c) }) {
		t.fail("a group's name is a letter, then letters and digits")
	} else if t.names[name] != 0 {
		t.fail("two groups are called " + name)
	}
	t.groups++
	t.names[name] = t.groups
	t.write("(")
}

// readFlags applies flags such as i-s, and returns the : or ) that ends them.
func (t *translator) readFlags() rune {
	for on := true; ; {
		c := t.next()
		if c == '-' && on {
			on = false
			continue
		}
		i := strings.IndexRune(flagLetters, c)
		if i < 0 {
			if c != ':' && c != ')' {
				t.fail("(? must go on with :, =, !, >, <=, <!, <name> or the flags " + flagLetters)
			}
			return c
		}
		flag := flags(1) << i
		if flag == unicodeClasses {
			flag |= unicodeCase
		}
		if t.flags &^= flag; on {
			t.flags |= flag
		}
	}
}

// outsideCRLF holds anywhere but between a carriage return and a line feed, which are one line end.
const outsideCRLF = `(?!(?<=\r)\n)`

func (t *translator) lineStart() string {
	switch {
	case t.flags&multiline == 0:
		return `\A`
	case t.flags&unixLines != 0:
		return `(?<![^\n])(?!\z)`
	default:
		return `(?<!` + t.lineEnds().not().String() + `)(?!\z)` + outsideCRLF
	}
}

func (t *translator) lineEnd(anyLine bool) string {
	ending, guard := `\n`, ""
	if t.flags&unixLines == 0 {
		ending, guard = `\r\n|`+t.lineEnds().String(), outsideCRLF
	}
	if anyLine {
		return `(?=` + ending + `|\z)` + guard
	}
	return `(?=(?:` + ending + `)?\z)` + guard
}
