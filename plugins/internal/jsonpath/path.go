// Package jsonpath evaluates JSONPath on encoded values, in the dialect of
// Jayway JsonPath 2.9.0 with its default options. docs/jsonpath.md describes
// the dialect, and lists where this package differs.
package jsonpath

import (
	"errors"
	"strconv"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
)

const (
	// maxResult bounds a list of matches, which a few deep scans can make far larger than the document.
	maxResult = 32 << 20
	// maxKept is the size of the largest buffer that is reused.
	maxKept = 1 << 20
)

// ErrNotFound is returned, possibly wrapped, when a path matches nothing in a document.
// Its message is written to follow the path's text.
var ErrNotFound = errors.New("matches nothing")

var errTooLarge = errors.New("matches more than " + strconv.Itoa(maxResult>>20) + " MiB")

// A typeError means that a filter or function got a value of the wrong type. Unlike a plain miss, it ends the read.
type typeError string

func (e typeError) Error() string { return ErrNotFound.Error() + ": " + string(e) }

func (typeError) Unwrap() error { return ErrNotFound }

func isMiss(err error) bool { return err == ErrNotFound } //nolint:errorlint // A typeError must not count.

// A Path is a compiled expression. It holds the buffers of its results, so it is not safe for concurrent use.
type Path struct {
	steps    []step
	relative bool // starts with @
	definite bool // gives one value, not a list
	simple   bool // is single names and indexes alone

	field *guest.Field // where a simple path's names lead, once Use has added them

	reads uint64
	found abi.Value   // a definite path's match
	list  abi.Builder // another path's matches
}

type stepKind uint8

const (
	byName stepKind = iota
	byIndex
	bySlice
	byWildcard
	byFilter
	byScan
	byFunction
)

type step struct {
	kind     stepKind
	names    []string
	indexes  []int
	from, to *int
	filter   condition
	call     *call

	// strict is set while the path is still definite. A miss there fails the read; later it only ends a branch.
	strict bool
	merged abi.Builder
}

// A scope is what stays the same through one read.
type scope struct {
	root abi.Value
	read uint64
	// needsNames is set in a test of existence, which fails if any name is absent.
	needsNames bool
}

func newPath(steps []step, relative bool) *Path {
	p := &Path{steps: steps, relative: relative, definite: true, simple: true}
	for i := range steps {
		s := &steps[i]
		single := len(s.names) == 1 || len(s.indexes) == 1
		s.strict = p.definite
		p.simple = p.simple && single
		p.definite = p.definite && (single || s.kind == byFunction || s.kind == byName && i == len(steps)-1)
	}
	return p
}

// Use adds the field that a simple path reads to fields, so that Read can be given an open value.
// It reports false for any other path, which needs the whole document.
func (p *Path) Use(fields *guest.Fields) bool {
	var names []string
	for i := 0; i < len(p.steps) && p.simple && p.steps[i].kind == byName; i++ {
		names = append(names, p.steps[i].names[0])
	}
	if len(names) == 0 {
		return false
	}
	p.field = fields.Add(names[0], names[1:]...)
	return true
}

// Read returns a definite path's one match, or an array of any other path's
// matches. The result may share memory with doc, and is valid until the next Read.
// Errors never quote doc.
func (p *Path) Read(doc abi.Value) (abi.Value, error) {
	if doc == nil {
		doc = abi.Null()
	}
	p.reads++
	return p.read(scope{root: doc, read: p.reads}, doc)
}

func (p *Path) read(in scope, v abi.Value) (abi.Value, error) {
	switch {
	case p.simple:
		for i := range p.steps {
			switch s := &p.steps[i]; {
			case s.kind == byName && v.Kind().IsOpen():
				v = p.field.Slot(i + 1).Value()
			case s.kind == byName:
				v = v.Field(s.names[0])
			default:
				v = item(v, s.indexes[0])
			}
			if v == nil {
				return nil, ErrNotFound
			}
		}
		return v, nil
	case p.definite:
		p.found = nil
		if err := p.walk(in, 0, v); err != nil {
			return nil, err
		} else if p.found == nil {
			return nil, ErrNotFound
		}
		return p.found, nil
	default:
		reuse(&p.list).Open(abi.KindArray)
		if err := p.walk(in, 0, v); err != nil {
			return nil, err
		}
		p.list.Close(0)
		return abi.Value(p.list), nil
	}
}

// item returns an array's element, counted from the end when index is negative, or nil.
func item(array abi.Value, index int) abi.Value {
	if index < 0 {
		index += array.Len()
	}
	for v := range array.Items() {
		if index == 0 {
			return v
		}
		index--
	}
	return nil
}

// reuse empties b.
func reuse(b *abi.Builder) *abi.Builder {
	*b = (*b)[:0]
	if cap(*b) > maxKept {
		*b = nil
	}
	return b
}
