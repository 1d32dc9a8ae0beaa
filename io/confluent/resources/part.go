package resources

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/ferrule-connect/ferrule/internal/configfile"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

// YAML aliases can make a file huge or endless when they are expanded. A document beyond these limits is not read.
const (
	maxExpanded = 16 << 20
	maxDepth    = 64
)

// fits reports whether a node, with its aliases expanded, is within the limits. It subtracts its size from budget.
func fits(node *yaml.Node, depth int, budget *int) bool {
	*budget -= 4 + len(node.Value)
	if *budget < 0 || depth > maxDepth {
		return false
	}
	if node.Kind == yaml.AliasNode {
		return fits(node.Alias, depth+1, budget)
	}
	return !slices.ContainsFunc(node.Content, func(child *yaml.Node) bool { return !fits(child, depth+1, budget) })
}

// A part is a value in a document. A missing or null part has no node, and has the position of its parent. Reading a
// part as the wrong type records a problem, which never quotes the value.
type part struct {
	set  *Set
	node *yaml.Node
	path string
	at   configfile.Place
}

func (p part) child(name string, node *yaml.Node, line int) part {
	if node != nil && node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if node != nil && node.Tag == "!!null" {
		node = nil
	}
	return part{p.set, node, strings.Trim(p.path+"."+name, "."), configfile.Place{Path: p.at.Path, Line: line}}
}

func (p part) given() bool { return p.node != nil }

func (p part) problem(warning bool, format string, args ...any) Problem {
	return Problem{settings.Problem{Setting: p.path, Message: fmt.Sprintf(format, args...), Warning: warning}, p.at}
}

func (p part) errorf(format string, args ...any) { p.set.note(p.problem(false, format, args...)) }
func (p part) warnf(format string, args ...any)  { p.set.note(p.problem(true, format, args...)) }

// raw returns a scalar as it was written, so that 007 stays 007.
func (p part) raw() string {
	switch {
	case !p.given():
		return ""
	case p.node.Kind != yaml.ScalarNode, p.node.Style&yaml.TaggedStyle != 0 && p.node.Tag != "!!str":
		p.errorf("must be one plain value; if it is text, put it in quotes")
		return ""
	}
	return p.node.Value
}

func (p part) text() string { return strings.TrimSpace(p.raw()) }

func (p part) required() string {
	text := p.text()
	if text == "" && (!p.given() || p.node.Kind == yaml.ScalarNode) {
		p.errorf("is required")
	}
	return text
}

// choice returns the choice that matches the part, ignoring case. If none does, it records a problem and returns an
// empty string.
func (p part) choice(choices ...string) string {
	text := p.text()
	if i := slices.IndexFunc(choices, func(c string) bool { return strings.EqualFold(c, text) }); i >= 0 {
		return choices[i]
	}
	p.errorf("must be %s", strings.Join(choices, " or "))
	return ""
}

func (p part) list() (items []part) {
	if !p.given() {
		return nil
	}
	if p.node.Kind != yaml.SequenceNode {
		p.errorf("must be a list, with a dash before each item")
		return nil
	}
	for i, node := range p.node.Content {
		item := p.child("", node, node.Line)
		item.path = fmt.Sprintf("%s[%d]", p.path, i)
		items = append(items, item)
	}
	return items
}

type mapping struct {
	part
	names   []string
	members map[string]part
}

// mapping reads the part's members. Given the known names, it warns of any other.
func (p part) mapping(known ...string) mapping {
	m := mapping{part: p, members: map[string]part{}}
	m.merge(p)
	for _, name := range m.names {
		if len(known) > 0 && !slices.Contains(known, name) {
			m.members[name].warnf("unknown, ignored%s", settings.Suggest(name, known))
		}
	}
	return m
}

// merge adds the members that m lacks, so that a mapping's own members override those under <<.
func (m *mapping) merge(from part) {
	if !from.given() {
		return
	}
	if from.node.Kind != yaml.MappingNode {
		from.errorf("must hold lines of the form name: value, with a space after the colon")
		return
	}
	var merged []part
	lines := map[string]int{}
	for pair := range slices.Chunk(from.node.Content, 2) {
		name := strings.TrimSpace(pair[0].Value)
		member := m.child(name, pair[1], pair[0].Line)
		_, taken := m.members[name]
		switch first, repeated := lines[name]; {
		case pair[0].Tag == "!!merge" && pair[1].Kind == yaml.SequenceNode:
			merged = append(merged, member.list()...)
		case pair[0].Tag == "!!merge":
			merged = append(merged, member)
		case repeated && m.path == "":
			member.errorf("is on line %d too; put a line of --- between documents", first)
		case repeated:
			member.errorf("is on line %d too; remove one", first)
		case !taken:
			m.names = append(m.names, name)
			m.members[name] = member
		}
		lines[name] = pair[0].Line
	}
	for _, more := range merged {
		m.merge(more)
	}
}

func (m mapping) get(name string) part {
	if member, ok := m.members[name]; ok {
		return member
	}
	return m.child(name, nil, m.at.Line)
}
