package main

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
)

var fieldSyntax = abi.Setting{
	Name: "field.syntax.version", Default: "V1", Choices: []string{"V1", "V2"},
	Doc: "With V2, a field's name is a path: dots separate its steps, [N] or [*] follows an array's name, and backticks enclose a name that has dots or brackets. " +
		"With V1 it is one name.",
}

// A path names a field, perhaps a nested one. It leads through structs, arrays, and maps with no schema.
type path struct {
	text  string
	steps []step // at least one, and the first is a name
	// slot is that of the last step. It holds the field if each of its parents is open, and is otherwise empty.
	slot *guest.Slot
	// lookalikes lead to the fields whose names end in the first array's subscripts; see checkBrackets.
	lookalikes []step
}

// A step leads from an object to one of its fields, or from an array to one or all of its elements.
type step struct {
	name        string
	quoted      bool // whether the name stood in backticks
	isSubscript bool
	index       int // of a subscript
	// slot holds the field while its object is open. It is nil in a key, and from the first subscript on.
	slot *guest.Slot
}

// every is the index of the subscript [*].
const every = -1

func (s step) selects(index int) bool { return s.index == every || s.index == index }

// plainPath returns a path of names, which are taken as they are.
func plainPath(text string, names ...string) path {
	p := path{text: text}
	for _, name := range names {
		p.steps = append(p.steps, step{name: name})
	}
	return p
}

// parsePath returns a path that can be used even when there is an error.
func parsePath(text string, nested bool) (path, error) {
	if !nested {
		return plainPath(text, text), nil
	}
	p := path{text: text}
	for rest, more := text, true; more; {
		var name string
		var subscripts []step
		quoted, isQuoted := strings.CutPrefix(rest, "`")
		if isQuoted {
			var closed bool
			name, subscripts, rest, closed = cutQuoted(quoted + ".")
			if !closed {
				return plainPath(text, text), errors.New(strconv.Quote(text) + " has a backtick that is not closed before a dot, a subscript or the end")
			}
			rest, more = strings.CutSuffix(rest, ".")
		} else {
			name, rest, more = strings.Cut(rest, ".")
			name, subscripts = cutSubscripts(name)
		}
		p.steps = append(append(p.steps, step{name: name, quoted: isQuoted}), subscripts...)
	}
	return p, nil
}

// cutQuoted cuts s at the first backtick that a dot follows, perhaps after subscripts, and that no backslash escapes.
func cutQuoted(s string) (name string, subscripts []step, rest string, closed bool) {
	for {
		part, after, found := strings.Cut(s, ".")
		if !found {
			return "", nil, "", false
		}
		s = after
		head, subscripts := cutSubscripts(part)
		inside, closes := strings.CutSuffix(head, "`")
		unescaped, isEscaped := strings.CutSuffix(inside, `\`)
		switch {
		case !closes:
			name += part + "."
		case isEscaped:
			name += unescaped + part[len(inside):] + "."
		default:
			return name + inside, subscripts, s, true
		}
	}
}

// cutSubscripts cuts each [N] and [*] off the end of s. Other brackets are part of the name.
func cutSubscripts(s string) (name string, subscripts []step) {
	for strings.HasSuffix(s, "]") {
		open := strings.LastIndexByte(s, '[')
		if open < 0 {
			break
		}
		inside := s[open+1 : len(s)-1]
		subscript := step{isSubscript: true, index: every}
		if inside != "*" {
			n, err := strconv.ParseUint(inside, 10, 31)
			if err != nil {
				break
			}
			subscript.index = int(n)
		}
		subscripts = append(subscripts, subscript)
		s = s[:open]
	}
	slices.Reverse(subscripts)
	return s, subscripts
}

// spell writes steps as a V2 path.
func spell(steps []step) string {
	var text strings.Builder
	for i, s := range steps {
		if i > 0 && !s.isSubscript {
			text.WriteByte('.')
		}
		switch {
		case s.isSubscript && s.index == every:
			text.WriteString("[*]")
		case s.isSubscript:
			text.WriteString("[" + strconv.Itoa(s.index) + "]")
		case s.quoted || strings.ContainsAny(s.name, ".["):
			text.WriteString("`" + strings.ReplaceAll(s.name, "`.", "\\`.") + "`")
		default:
			text.WriteString(s.name)
		}
	}
	return text.String()
}

func hasSubscript(steps []step) bool {
	return slices.ContainsFunc(steps, func(s step) bool { return s.isSubscript })
}

func (p path) endsInSubscript() bool { return p.steps[len(p.steps)-1].isSubscript }

// leadsToMany reports whether the path has [*].
func (p path) leadsToMany() bool {
	return slices.Contains(p.steps, step{isSubscript: true, index: every})
}

// toEveryElement returns the path with [*] for each [N].
func (p path) toEveryElement() path {
	p.steps = slices.Clone(p.steps)
	for i := range p.steps {
		if p.steps[i].isSubscript {
			p.steps[i].index = every
		}
	}
	return p
}
