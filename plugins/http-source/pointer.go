package main

import (
	"strconv"
	"strings"
)

// A pointer is a JSON Pointer (RFC 6901). As in castorm's connector, "/" is the whole value.
type pointer struct {
	setting, text string
	names         []string
}

func newPointer(setting, text string) pointer {
	p := pointer{setting: setting, text: text}
	if text == "/" {
		return p
	}
	for _, name := range strings.Split(text, "/")[1:] {
		name = strings.ReplaceAll(name, "~1", "/")
		p.names = append(p.names, strings.ReplaceAll(name, "~0", "~"))
	}
	return p
}

// String names the pointer in an error.
func (p pointer) String() string { return "the pointer " + p.text + " of " + p.setting }

// find returns nil if the pointer matches nothing.
func (p pointer) find(n node) node {
	for _, name := range p.names {
		switch {
		case n == nil || !n.isContainer():
			return nil
		case n.isArray():
			n = elementAt(n, name)
		default:
			n = n.member(name)
		}
	}
	return n
}

func elementAt(array node, index string) node {
	i := 0
	for element := range array.elements() {
		if strconv.Itoa(i) == index {
			return element
		}
		i++
	}
	return nil
}
