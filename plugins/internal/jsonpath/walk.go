package jsonpath

import (
	"slices"

	"github.com/ferrule-connect/ferrule/abi"
)

// walk applies the steps from i onward to v, and keeps the matches. A nil v is a branch that has ended.
func (p *Path) walk(in scope, i int, v abi.Value) error {
	if v == nil {
		return nil
	}
	if i == len(p.steps) {
		return p.keep(v)
	}
	switch s := &p.steps[i]; {
	case s.kind == byName && v.Kind().IsObject():
		return p.walkNames(in, i, v)
	case s.kind == byIndex && v.Kind() == abi.KindArray:
		for _, index := range s.indexes {
			if err := p.walk(in, i+1, item(v, index)); err != nil {
				return err
			}
		}
	case s.kind == bySlice && v.Kind() == abi.KindArray:
		return p.walkSlice(in, i, v)
	case s.kind == byWildcard:
		return members(v, func(member abi.Value) error { return p.walk(in, i+1, member) })
	case s.kind == byFilter:
		return p.walkFilter(in, i, v)
	case s.kind == byScan:
		return p.scan(in, i+1, v)
	case s.kind == byFunction:
		result, err := s.call.apply(in, v)
		if err != nil && !isMiss(err) {
			return err
		}
		return p.walk(in, i+1, result)
	case s.strict:
		return ErrNotFound
	}
	return nil
}

func (p *Path) keep(v abi.Value) error {
	switch {
	case p.definite:
		p.found = v
	case len(p.list)+len(v) > maxResult:
		return errTooLarge
	default:
		p.list.Add(v)
	}
	return nil
}

// members visits the elements of an array or the values of an object.
func members(v abi.Value, visit func(abi.Value) error) error {
	for member := range v.Items() {
		if err := visit(member); err != nil {
			return err
		}
	}
	for _, member := range v.Entries() {
		if err := visit(member); err != nil {
			return err
		}
	}
	return nil
}

// walkNames follows each name, except that several names at the path's end make one object.
func (p *Path) walkNames(in scope, i int, object abi.Value) error {
	s := &p.steps[i]
	last := i == len(p.steps)-1
	merges := last && len(s.names) > 1
	if merges {
		reuse(&s.merged).Open(abi.KindMap)
	}
	for n, name := range s.names {
		switch v := object.Field(name); {
		case v == nil && (in.needsNames || s.strict && !last && len(s.names) == 1):
			return ErrNotFound
		case !merges:
			if err := p.walk(in, i+1, v); err != nil {
				return err
			}
		case v != nil && !slices.Contains(s.names[:n], name):
			s.merged.Field(name, v)
		}
	}
	if !merges {
		return nil
	}
	s.merged.Close(0)
	return p.keep(abi.Value(s.merged))
}

func (p *Path) walkSlice(in scope, i int, array abi.Value) error {
	s := &p.steps[i]
	n := array.Len()
	fromEnd := func(index int) int {
		if index < 0 {
			return index + n
		}
		return index
	}
	switch {
	case s.to == nil:
		return p.walkRange(in, i+1, array, fromEnd(*s.from), n)
	case s.from == nil:
		return p.walkRange(in, i+1, array, 0, fromEnd(*s.to))
	}
	// With both bounds, Jayway counts from one up to the other and reads each number
	// as an index: [-1:2] is -1, 0 and 1, and [1:-1] is nothing.
	if err := p.walkRange(in, i+1, array, n+*s.from, n+min(*s.to, 0)); err != nil {
		return err
	}
	return p.walkRange(in, i+1, array, *s.from, *s.to)
}

func (p *Path) walkRange(in scope, i int, array abi.Value, from, to int) error {
	index := -1
	for v := range array.Items() {
		index++
		if index >= to {
			break
		} else if index < from {
			continue
		}
		if err := p.walk(in, i, v); err != nil {
			return err
		}
	}
	return nil
}

// walkFilter tests each element of an array, but an object as a whole.
func (p *Path) walkFilter(in scope, i int, v abi.Value) error {
	s := &p.steps[i]
	test := func(candidate abi.Value) error {
		if ok, err := accepts(s.filter, in, candidate); !ok {
			return err
		}
		return p.walk(in, i+1, candidate)
	}
	switch {
	case v.Kind() == abi.KindArray:
		return members(v, test)
	case v.Kind().IsObject():
		return test(v)
	case s.strict:
		return errFilter
	default:
		return nil
	}
}

// scan tries step i on v and on every container in it, parents first.
func (p *Path) scan(in scope, i int, v abi.Value) error {
	if v.Kind() < abi.KindArray {
		return nil
	}
	fits, err := p.scanStopsAt(in, i, v)
	if fits {
		err = p.walk(in, i, v)
	}
	if err != nil {
		return err
	}
	return members(v, func(member abi.Value) error { return p.scan(in, i, member) })
}

func (p *Path) scanStopsAt(in scope, i int, v abi.Value) (bool, error) {
	switch s, last := &p.steps[i], i == len(p.steps)-1; {
	case s.kind == byName && (last || len(s.names) == 1):
		for _, name := range s.names {
			if v.Field(name) == nil {
				return false, nil
			}
		}
	case s.kind == byFilter && v.Kind() == abi.KindArray:
		// The scan reaches each object in the array anyway. Jayway also filters
		// the array when the array itself passes, and so repeats those objects.
		if !last {
			return false, nil
		}
		return accepts(s.filter, in, v)
	}
	return true, nil
}
