package jsonpath

import (
	"errors"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/java/regex"
)

// errFilter means that a filter was applied to a value of the wrong type. Inside another
// filter it rejects the candidate, regardless of any ! and || around it.
const errFilter = typeError("a filter needs an object or an array")

// A condition is a filter's expression, or a part of it.
type condition func(in scope, candidate abi.Value) (bool, error)

func accepts(filter condition, in scope, candidate abi.Value) (bool, error) {
	ok, err := filter(in, candidate)
	if err != nil && errors.Is(err, errFilter) {
		return false, nil
	}
	return ok && err == nil, err
}

// either is || when decisive is true, and && when it is false.
func either(decisive bool, left, right condition) condition {
	return func(in scope, candidate abi.Value) (bool, error) {
		if ok, err := left(in, candidate); err != nil || ok == decisive {
			return ok, err
		}
		return right(in, candidate)
	}
}

func not(inner condition) condition {
	return func(in scope, candidate abi.Value) (bool, error) {
		ok, err := inner(in, candidate)
		return !ok, err
	}
}

// exists starts at the candidate even for a path that starts with $, as Jayway does.
func exists(path *Path) condition {
	return func(in scope, candidate abi.Value) (bool, error) {
		in.needsNames = true
		_, err := path.read(in, candidate)
		if isMiss(err) {
			return false, nil
		}
		return true, err
	}
}

func compares(left *operand, op operator, right *operand) condition {
	return func(in scope, candidate abi.Value) (bool, error) {
		l, err := left.get(in, candidate)
		if err != nil {
			return false, err
		}
		r, err := right.get(in, candidate)
		if right.written != nil && l.Kind() == abi.KindString {
			r = right.written
		}
		if err != nil {
			return false, err
		}
		return op(l, r)
	}
}

// matches holds when the subject's text, or that of any of its elements, matches as a whole.
func matches(subject *operand, pattern *regex.Pattern) condition {
	return func(in scope, candidate abi.Value) (bool, error) {
		v, err := subject.get(in, candidate)
		if v.Kind() != abi.KindArray {
			return pattern.Matches(scalarText(v)), err
		}
		return anyItem(v, func(item abi.Value) bool { return pattern.Matches(scalarText(item)) }), nil
	}
}

// An operand is a path or a literal, or else a pattern.
type operand struct {
	path    *Path
	pattern *regex.Pattern
	value   abi.Value
	// written is a number literal with its original digits, which are used when it is compared with text.
	written abi.Value
	// read identifies the call of Read that cached value. A path from the root gives the same value for every candidate.
	read uint64
}

// get returns nil for a path that leads nowhere, which differs from null.
func (o *operand) get(in scope, candidate abi.Value) (abi.Value, error) {
	switch {
	case o.path == nil:
		return o.value, nil
	case o.path.relative:
	case o.read == in.read:
		return o.value, nil
	default:
		candidate = in.root
	}
	v, err := o.path.read(in, candidate)
	if err != nil && !isMiss(err) {
		return nil, err
	}
	o.value, o.read = v, in.read
	return v, nil
}
