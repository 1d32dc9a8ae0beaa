package main

import "github.com/ferrule-connect/ferrule/abi"

// A topic's records come in long runs that need the same treatment. Once a transform has taken one open value of a
// schema the general way, it has nothing more to check for the next, and knows the result's schema.
// So the most used transforms start with a short way, which only edits slots. A call is expensive in a guest.

// A settled says which records may take the short way.
type settled struct {
	isKnown  bool
	from, to *abi.Schema
}

// holdsFor reports whether r may take the short way, which must end with [settled.retype].
func (s *settled) holdsFor(r *abi.Record) bool {
	return s.isKnown && r.Value.Schema == s.from && r.Value.Kind().IsOpen()
}

func (s *settled) retype(r *abi.Record) {
	if s.to != s.from {
		r.Value.Schema = s.to
	}
}

// settling wraps a transform's general way, so that it notes what it has settled.
func (o *operand) settling(general apply) (*settled, apply) {
	s := &settled{}
	return s, func(r *abi.Record) error {
		from := r.Value.Schema
		isOpen := r.Value.Kind().IsOpen() && !o.isKey
		err := general(r)
		if err == nil && isOpen && o.isSettled(from) {
			*s = settled{isKnown: true, from: from, to: r.Value.Schema}
		}
		return err
	}
}

// isSettled reports whether open has nothing to do for an open value of that schema.
func (o *operand) isSettled(schema *abi.Schema) bool {
	if schema == nil || len(o.hiddenFields.watched) > 0 {
		return len(o.hiddenFields.watched) == 0
	}
	defaults, err := o.defaults(schema)
	return err == nil && len(defaults.nested) == 0
}
