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
	src       scanner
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
	t := &translator{src: newScanner(pattern), names: map[string]int{}}
	t.alternatives()
	if t.src.take(')') {
		t.src.fail(`this ) closes no group; write \) for the character`)
	}
	if t.src.err == nil && t.reference > t.groups {
		t.src.err = errors.New(`\` + strconv.Itoa(t.reference) + " refers to a group that the pattern does not have")
	}
	return t, t.src.err
}

func (t *translator) write(s string) { t.out = append(t.out, s...) }

// nest enters one more level of nesting, and returns the function that leaves it.
func (t *translator) nest() (leave func()) {
	t.depth++
	if t.depth > maxDepth {
		t.src.fail("the pattern nests more than " + strconv.Itoa(maxDepth) + " deep")
	}
	return func() { t.depth-- }
}

func (t *translator) alternatives() {
	for c := t.src.peek(); c != end && c != ')'; c = t.src.peek() {
		if t.src.take('|') {
			t.write("|")
		} else if start := len(t.out); t.atom() {
			t.quantifier(start)
		}
		if len(t.out) > maxTranslated {
			t.src.fail("the pattern is too large; use fewer Unicode classes")
		}
	}
}

// atom translates one item, and reports whether a quantifier may follow it.
func (t *translator) atom() bool {
	switch c := t.src.next(); c {
	case '(':
		return t.group()
	case '[':
		t.write(t.class().String())
	case '.':
		var except set
		if t.src.flags&dotAll == 0 {
			except = t.src.lineEnds()
		}
		t.write(except.not().String())
	case '^':
		t.write(t.lineStart())
	case '$':
		t.write(t.lineEnd(t.src.flags&multiline != 0))
	case '\\':
		t.escapedAtom()
	case '{':
		t.src.at-- // Java lets a count follow nothing.
	case '*', '+', '?':
		t.src.fail("this " + string(c) + ` has nothing to repeat; write .` + string(c) + ` for any text or \` + string(c) + " for the character")
	default:
		t.write(t.folded(c&^quoted, c&^quoted).String())
	}
	return true
}

// quantifier repeats out[start:], if the pattern says so.
func (t *translator) quantifier(start int) {
	var count string
	switch t.src.peek() {
	case '*', '+', '?':
		count = string(t.src.next())
	case '{':
		t.src.next()
		count = t.count()
	default:
		return
	}
	repeated := "(?:" + string(t.out[start:]) + ")" + count
	if t.src.take('?') {
		repeated += "?"
	} else if t.src.take('+') {
		repeated = "(?>" + repeated + ")"
	}
	t.out = append(t.out[:start], repeated...)
}

func (t *translator) count() string {
	text := t.src.until('}')
	from, to, _ := strings.Cut(text, ",")
	least, err := strconv.ParseUint(from, 10, 31)
	most := least
	if err == nil && to != "" {
		most, err = strconv.ParseUint(to, 10, 31)
	}
	if err != nil || most < least {
		t.src.fail(`a count is {n}, {n,} or {n,m} with n <= m; write \{ for the character`)
	}
	return "{" + text + "}"
}

// group translates what follows a (, and reports false for a bare (?flags).
func (t *translator) group() bool {
	defer t.nest()()
	outer := t.src.flags
	switch {
	case !t.src.take('?'):
		t.groups++
		t.write("(")
	case t.src.take('<'):
		t.lookbehindOrName()
	case t.src.peek() == '=' || t.src.peek() == '!' || t.src.peek() == '>':
		t.write("(?" + string(t.src.next()))
	default:
		if t.readFlags() == ')' {
			return false // They hold until the enclosing group ends.
		}
		t.write("(?:")
	}
	t.alternatives()
	if !t.src.take(')') {
		t.src.fail("a ) is missing")
	}
	t.write(")")
	t.src.flags = outer
	return true
}

func (t *translator) lookbehindOrName() {
	if t.src.peek() == '=' || t.src.peek() == '!' {
		t.write("(?<" + string(t.src.next()))
		return
	}
	name := t.src.until('>')
	if name == "" || !isLetter(rune(name[0])) || strings.ContainsFunc(name, func(c rune) bool { return !isLetter(c) && !isDigit(c) }) {
		t.src.fail("a group's name is a letter, then letters and digits")
	} else if t.names[name] != 0 {
		t.src.fail("two groups are called " + name)
	}
	t.groups++
	t.names[name] = t.groups
	t.write("(")
}

// readFlags applies flags such as i-s, and returns the : or ) that ends them.
func (t *translator) readFlags() rune {
	for on := true; ; {
		c := t.src.next()
		if c == '-' && on {
			on = false
			continue
		}
		i := strings.IndexRune(flagLetters, c)
		if i < 0 {
			if c != ':' && c != ')' {
				t.src.fail("(? must go on with :, =, !, >, <=, <!, <name> or the flags " + flagLetters)
			}
			return c
		}
		flag := flags(1) << i
		if flag == unicodeClasses {
			flag |= unicodeCase
		}
		t.src.flags &^= flag
		if on {
			t.src.flags |= flag
		}
	}
}

// outsideCRLF holds anywhere but between a carriage return and a line feed, which are one line end.
const outsideCRLF = `(?!(?<=\r)\n)`

func (t *translator) lineStart() string {
	switch {
	case t.src.flags&multiline == 0:
		return `\A`
	case t.src.flags&unixLines != 0:
		return `(?<![^\n])(?!\z)`
	default:
		return `(?<!` + t.src.lineEnds().not().String() + `)(?!\z)` + outsideCRLF
	}
}

func (t *translator) lineEnd(anyLine bool) string {
	ending, guard := `\n`, ""
	if t.src.flags&unixLines == 0 {
		ending, guard = `\r\n|`+t.src.lineEnds().String(), outsideCRLF
	}
	if anyLine {
		return `(?=` + ending + `|\z)` + guard
	}
	return `(?=(?:` + ending + `)?\z)` + guard
}
