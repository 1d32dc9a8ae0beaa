package regex

import "unicode"

// class reads what follows a [. As since Java 9, && binds more loosely than a union, and ^ more loosely still.
func (t *translator) class() set {
	defer t.nest()()
	negated := t.src.ahead(0) == '^' && t.src.take('^')
	common := set(nil).not()
	var union set
	hasItems := false   // whether union has an item
	hasOperand := false // whether the class has had any item
	for {
		c := t.src.next()
		closes := c == ']' && hasOperand
		switch {
		case c == end:
			t.src.fail("a ] is missing")
			return nil
		case closes || c == '&' && t.src.take('&'):
			if hasItems {
				common = common.and(union)
			} else if !hasOperand && t.src.peek() == ']' || t.src.peek() == '&' {
				t.src.fail("&& needs a class on each side")
			}
			union, hasItems = nil, false
		default:
			union = union.or(t.classItem(c))
			hasItems, hasOperand = true, true
		}
		if closes && negated {
			return common.not()
		} else if closes {
			return common
		}
	}
}

// classItem reads the character, range or class that starts with c.
func (t *translator) classItem(c rune) set {
	switch c {
	case '[':
		return t.class()
	case '\\':
		c = t.src.raw()
		if class, ok := t.escapedClass(c); ok {
			return class
		}
		c = t.escapedChar(c)
	}
	first := c &^ quoted
	if t.src.peek() != '-' || t.src.ahead(1) == '[' || t.src.ahead(1) == ']' || t.src.ahead(1) == end {
		return t.folded(first, first)
	}
	t.src.next()
	last := t.src.next()
	if last == '\\' {
		last = t.escapedChar(t.src.raw())
	}
	last &^= quoted
	if last < first {
		t.src.fail("the range ends before it starts")
		return nil
	}
	return t.folded(first, last)
}

// folded returns the characters from first to last and, under (?i), their other cases.
func (t *translator) folded(first, last rune) set {
	own := set{{first, last}}
	if t.src.flags&ignoreCase == 0 {
		return own
	}
	var others set
	if t.src.flags&unicodeCase == 0 {
		for _, letters := range own.and(asciiClass("AZaz")) {
			others = append(others, span{letters.first ^ 0x20, letters.last ^ 0x20})
		}
		return own.or(others)
	}
	for _, cased := range unicode.CaseRanges {
		for c := max(first, rune(cased.Lo)); c <= min(last, rune(cased.Hi)); c++ {
			for other := unicode.SimpleFold(c); other != c; other = unicode.SimpleFold(other) {
				others = append(others, span{other, other})
			}
		}
	}
	// Java counts the dotted and the dotless i as cases of i, which Unicode's folding does not.
	if everyI := (set{{'I', 'I'}, {'i', 'i'}, {'İ', 'ı'}}); len(own.and(everyI)) > 0 {
		others = append(others, everyI...)
	}
	return own.or(others)
}
