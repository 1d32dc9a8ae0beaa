package avrovalue

import (
	"errors"
	"slices"

	"github.com/ferrule-connect/ferrule/abi"
)

func (e *encoder) union(n *node, s *abi.Schema, v abi.Value) error {
	var branch *node
	switch {
	case v.IsNull():
	case n.form == formNullable && !isUnion(s): // a transform may leave a union with one member
		branch = n.items
	case isUnion(s) || s == noSchema && namesMembers(n, v):
		var err error
		branch, s, v, err = e.member(n, s, v)
		if err != nil {
			return err
		}
	}
	if branch == nil {
		branch = choose(n, s, v)
		if branch == nil {
			return n.mismatch(v)
		}
	}
	e.long(int64(slices.Index(n.branches, branch)))
	return e.value(branch, s, v)
}

// namesMembers reports whether v, which has no schema, is a union in the form that Decode produces.
func namesMembers(n *node, v abi.Value) bool {
	for key := range v.Entries() {
		if _, ok := n.index[string(key.Bytes())]; !ok {
			return false
		}
	}
	return v.Kind().IsObject() && v.Len() > 0
}

// member returns the one field that is set in a struct that stands for a union, and the branch that its name selects, if any.
func (e *encoder) member(n *node, s *abi.Schema, v abi.Value) (branch *node, of *abi.Schema, set abi.Value, _ error) {
	position := -1
	of = noSchema
	for key, value := range v.Entries() {
		position++
		if value.IsNull() {
			continue
		}
		if set != nil {
			return nil, nil, nil, errors.New("two members of a union are set")
		}
		set = value
		if position < len(s.Fields) {
			of = s.Fields[position].Schema
		}
		if i, ok := e.find(n, key, position); ok {
			branch = n.fields[i].node
		}
	}
	return branch, of, set, nil
}

// choose returns the branch that suits v best: by its name, then by its kind, then any that takes it. It does
// not look inside v, since trying branches in turn would take exponential time on nested unions.
func choose(n *node, s *abi.Schema, v abi.Value) (best *node) {
	bestScore := 0
	for _, b := range n.branches {
		_, isSymbol := b.index[string(v.Bytes())]
		switch {
		case !b.takes(v.Kind()),
			b.form == formEnum && !isSymbol,
			b.form == formFixed && b.kind == abi.KindBytes && b.size != len(v.Bytes()),
			b.form == formInt && !fits(b.kind, v.Int()):
			continue
		}
		score := 1
		switch {
		case s.Name != "" && b.own.Name == s.Name:
			score = 4
		case b.kind == v.Kind():
			score = 3
		case b.kind.IsInt() || b.kind == abi.KindFloat64 && v.Kind().IsFloat():
			score = 2
		}
		if score > bestScore {
			best, bestScore = b, score
		}
	}
	return best
}
