package regex

import (
	"strings"
	"unicode"
)

var (
	spaces           = set{{'\t', '\r'}, {' ', ' '}}
	verticalSpaces   = set{{'\n', '\r'}, {0x85, 0x85}, {0x2028, 0x2029}}
	horizontalSpaces = set{
		{'\t', '\t'}, {' ', ' '}, {0xA0, 0xA0}, {0x1680, 0x1680}, {0x180E, 0x180E},
		{0x2000, 0x200A}, {0x202F, 0x202F}, {0x205F, 0x205F}, {0x3000, 0x3000},
	}
)

// posixSpans holds the POSIX classes as [asciiClass] reads them.
var posixSpans = map[string]string{
	"Lower": "az", "Upper": "AZ", "Alpha": "AZaz", "Digit": "09", "Alnum": "09AZaz", "XDigit": "09AFaf",
	"Punct": "!/:@[`{~", "Graph": "!~", "Print": " ~", "Blank": "\t\t  ", "Space": "\t\r  ",
	"Cntrl": "\x00\x1f\x7f\x7f", "ASCII": "\x00\x7f",
}

// property reads what follows \p.
func (t *translator) property() set {
	name := string(t.src.next())
	if name == "{" {
		name = t.src.until('}')
	}
	var class set
	switch key, value, isPair := strings.Cut(name, "="); {
	case isPair && (strings.EqualFold(key, "sc") || strings.EqualFold(key, "script")):
		class = script(value)
	case isPair && (strings.EqualFold(key, "gc") || strings.EqualFold(key, "general_category")):
		class = t.category(value)
	case posixSpans[name] != "":
		class = t.posix(name)
	case strings.HasPrefix(name, "Is"):
		class = t.binary(name[2:]).or(t.category(name[2:])).or(script(name[2:]))
	default:
		class = t.category(name)
	}
	if len(class) == 0 {
		t.src.fail(`\p{` + name + `} is not supported; use a POSIX class, a category such as Lu, a script such as IsGreek, or a range`)
	}
	return class
}

func (t *translator) posix(name string) set {
	switch {
	case t.src.flags&unicodeClasses != 0 && name != "ASCII":
		return t.binary(name)
	case t.src.flags&ignoreCase != 0 && (name == "Lower" || name == "Upper"):
		name = "Alpha"
	}
	return asciiClass(posixSpans[name])
}

func (t *translator) word() set {
	if t.src.flags&unicodeClasses == 0 {
		return asciiClass("09AZ__az")
	}
	return t.binary("Alnum").or(unicodeClass(unicode.M, unicode.Pc, unicode.Join_Control))
}

// binary returns a Unicode property, or the Unicode meaning of a POSIX class; nil for any other name.
func (t *translator) binary(name string) set {
	name = strings.ToLower(name)
	switch name {
	case "alphabetic", "alpha":
		return unicodeClass(unicode.L, unicode.Nl, unicode.Other_Alphabetic, unicode.Other_Lowercase, unicode.Other_Uppercase)
	case "alnum":
		return t.binary("alpha").or(t.binary("digit"))
	case "letter":
		return unicodeClass(unicode.L)
	case "digit":
		return unicodeClass(unicode.Nd)
	case "punctuation", "punct":
		return unicodeClass(unicode.P)
	case "control", "cntrl":
		return unicodeClass(unicode.Cc)
	case "white_space", "whitespace", "space":
		return unicodeClass(unicode.White_Space)
	case "lowercase", "lower", "uppercase", "upper":
		lower, upper := unicodeClass(unicode.Ll, unicode.Other_Lowercase), unicodeClass(unicode.Lu, unicode.Other_Uppercase)
		if t.src.flags&ignoreCase != 0 {
			return lower.or(upper).or(unicodeClass(unicode.Lt))
		} else if name[0] == 'l' {
			return lower
		}
		return upper
	default:
		return nil
	}
}

func (t *translator) category(name string) set {
	if t.src.flags&ignoreCase != 0 && (name == "Lu" || name == "Ll" || name == "Lt") {
		name = "LC"
	}
	if table := unicode.Categories[name]; table != nil {
		return unicodeClass(table)
	}
	return nil
}

func script(name string) set {
	for known, table := range unicode.Scripts {
		if strings.EqualFold(known, name) {
			return unicodeClass(table)
		}
	}
	return nil
}
