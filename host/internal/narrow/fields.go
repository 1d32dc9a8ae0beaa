// Package narrow implements plugin.fields. It cuts a value and its schema down to the fields that a stage may see,
// and merges what the stage returns with the fields that were hidden from it.
//
// A field is visible if the list names it or a field that it is inside. A parent is a field that the list only
// leads through; the value itself is one. Every other field is hidden.
package narrow

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Setting is the name of the list in a stage's section of a config.
const Setting = "plugin.fields"

// maxPathLength is the most names that one path may have.
const maxPathLength = 100

// strayMarks are far more often a mistake in the list than a part of a name.
const strayMarks = `"';#`

// Fields is a parsed list of paths. It never changes.
type Fields struct {
	root  *node
	paths []string
}

// A node is a visible field, or a parent.
type node struct {
	path      string // empty for the value itself
	isVisible bool
	children  map[string]*node
}

// String names the node in an error.
func (n *node) String() string {
	if n.path == "" {
		return "the value"
	}
	return fmt.Sprintf("the field %q", n.path)
}

// Parse reads paths with commas between them. A path has dots between its names. A name in backticks may hold any
// character, and two backticks in it stand for one. An empty list shows no field.
func Parse(list string) (*Fields, error) {
	f := &Fields{root: &node{}}
	rest := strings.TrimSpace(list)
	if rest == "" {
		return f, nil
	}
	var names []string
	for {
		name, after, err := cutName(rest)
		if err != nil {
			return nil, fmt.Errorf("path %d %w", len(f.paths)+1, err)
		}
		names = append(names, name)
		if len(names) > maxPathLength {
			return nil, fmt.Errorf("path %d has more than %d names; list a field that is less deep", len(f.paths)+1, maxPathLength)
		}
		if !strings.HasPrefix(after, ".") {
			f.add(names)
			names = nil
		}
		if after == "" {
			return f, nil
		}
		rest = after[1:]
	}
}

// cutName reads the name at the start of text. The rest is empty, or starts with a dot or a comma.
func cutName(text string) (name, rest string, _ error) {
	text = strings.TrimSpace(text)
	if strings.HasPrefix(text, "`") {
		return cutQuotedName(text[1:])
	}
	end := strings.IndexAny(text, ".,")
	if end < 0 {
		end = len(text)
	}
	name = strings.TrimSpace(text[:end])
	const literal = "or put backticks round a name that really has that character"
	switch {
	case name == "":
		return "", "", errors.New("has an empty name; remove the extra dot or comma")
	case name == "$" || strings.HasPrefix(name, "$["):
		return "", "", errors.New("is JSONPath; leave out the $, and write names with dots between them, as in customer.email")
	case strings.ContainsAny(name, "[]"):
		return "", "", errors.New("has a subscript; list the whole array, " + literal)
	case strings.Contains(name, "*"):
		return "", "", errors.New("has a wildcard; list each field or their parent, " + literal)
	case strings.ContainsAny(name, strayMarks):
		return "", "", errors.New("has a quote, a semicolon or a comment; write only names, with commas between them, " + literal)
	case strings.Contains(name, "`"):
		return "", "", errors.New("has a backtick inside a name; put backticks round the whole name, and double any inside it")
	}
	return name, text[end:], nil
}

// cutQuotedName is cutName for the text after an opening backtick.
func cutQuotedName(text string) (name, rest string, _ error) {
	for {
		part, after, isClosed := strings.Cut(text, "`")
		if !isClosed {
			return "", "", errors.New("has a backtick that is not closed; add one at the end of the name")
		}
		name += part
		if !strings.HasPrefix(after, "`") {
			rest = strings.TrimSpace(after)
			break
		}
		name, text = name+"`", after[1:]
	}
	if name == "" {
		return "", "", errors.New("has an empty name; remove it")
	}
	if rest != "" && rest[0] != '.' && rest[0] != ',' {
		return "", "", errors.New("has text after a closing backtick; put a dot or a comma there")
	}
	return name, rest, nil
}

func (f *Fields) add(names []string) {
	n := f.root
	for i, name := range names {
		if n.children == nil {
			n.children = map[string]*node{}
		}
		if n.children[name] == nil {
			n.children[name] = &node{path: Path(names[:i+1])}
		}
		n = n.children[name]
	}
	n.isVisible = true
	f.paths = append(f.paths, n.path)
}

// Paths returns the paths in the order of the list.
func (f *Fields) Paths() []string { return slices.Clone(f.paths) }

// Shows reports whether all of the field that the names lead to is visible.
func (f *Fields) Shows(names []string) bool {
	n := f.root
	for _, name := range names {
		n = n.children[name]
		if n == nil || n.isVisible {
			return n != nil
		}
	}
	return false
}

// Path returns the path of the field that the names lead to, as [Parse] reads it.
func Path(names []string) string {
	written := slices.Clone(names)
	for i, name := range names {
		if name == "$" || name != strings.TrimSpace(name) || strings.ContainsAny(name, ".,`[]*"+strayMarks) {
			written[i] = "`" + strings.ReplaceAll(name, "`", "``") + "`"
		}
	}
	return strings.Join(written, ".")
}
