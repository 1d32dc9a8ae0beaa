package main

import (
	"slices"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
)

// A mapWriter turns the maps that are not to be objects into arrays of objects with the fields "key" and "value".
type mapWriter struct {
	// isCompact leaves the maps with string keys as they are.
	isCompact bool
	// isNeededFor caches hasListedMap. It never fails.
	isNeededFor func(*abi.Schema) (bool, error)
	hasWarned   bool
}

func newMapWriter(isCompact bool) *mapWriter {
	w := &mapWriter{isCompact: isCompact}
	w.isNeededFor = guest.Derive(func(s *abi.Schema) (bool, error) { return w.hasListedMap(s), nil })
	return w
}

func (w *mapWriter) isListed(s *abi.Schema) bool {
	return s.Type == abi.KindMap && (!w.isCompact || s.Keys.Type != abi.KindString)
}

func (w *mapWriter) hasListedMap(s *abi.Schema) bool {
	if s == nil {
		return false
	}
	inField := func(f abi.Field) bool { return w.hasListedMap(f.Schema) }
	return w.isListed(s) || w.hasListedMap(s.Values) || slices.ContainsFunc(s.Fields, inField)
}

// rewrite takes a value that has a schema.
func (w *mapWriter) rewrite(d abi.Data) abi.Value {
	if !w.hasWarned {
		w.hasWarned = true
		guest.Log(guest.Warn, "Ferrule makes no mapping of a record's schema, so a new index guesses each field's type, and takes dates for numbers; "+
			"create the index or an index template first")
	}
	if isNeeded, _ := w.isNeededFor(d.Schema); !isNeeded {
		return d.Value
	}
	b := guest.Scratch(2 * len(d.Value))
	w.add(&b, d.Value, d.Schema)
	return abi.Value(b)
}

func (w *mapWriter) add(b *abi.Builder, v abi.Value, s *abi.Schema) {
	switch kind := v.Kind(); {
	case kind == abi.KindArray:
		start := b.Open(abi.KindArray)
		for item := range v.Items() {
			w.add(b, item, s.Values)
		}
		b.Close(start)
	case kind == abi.KindMap && w.isListed(s):
		w.addAsList(b, v, s)
	case kind.IsObject():
		start := b.Open(kind)
		fields := s.Fields
		for name, value := range v.Entries() {
			inner := s.Values
			if kind == abi.KindStruct {
				inner = fields[0].Schema
				fields = fields[1:]
			}
			b.Add(name)
			w.add(b, value, inner)
		}
		b.Close(start)
	default:
		b.Add(v)
	}
}

func (w *mapWriter) addAsList(b *abi.Builder, v abi.Value, s *abi.Schema) {
	list := b.Open(abi.KindArray)
	for key, value := range v.Entries() {
		entry := b.Open(abi.KindMap)
		b.String("key")
		w.add(b, key, s.Keys)
		b.String("value")
		w.add(b, value, s.Values)
		b.Close(entry)
	}
	b.Close(list)
}
