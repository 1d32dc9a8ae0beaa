package main

import (
	"errors"
	"maps"
	"slices"
	"strconv"

	"github.com/ferrule-connect/ferrule/abi"
)

// headSize is what comes before an object's first field: its kind and its length.
const headSize = 5

// A fastPath lets a rule find its inner rules without map lookups, whose calls are expensive in a guest.
type fastPath struct {
	// hints is indexed by [hint]. An entry is nil if no inner field has that hint, and ambiguous if more than one has.
	hints   *[256]*rule
	oldName string    // the name before renaming
	renamed abi.Value // the name after renaming, if that differs
	// claim detects name clashes. The fields that would get the same name share one, which holds the number of the last
	// object in which that name was written.
	claim   *int
	objects int
	found   []place // reused from object to object
}

var ambiguous = new(rule)

// A place is the position in an object of a field that may have a rule.
type place struct{ key, value, end int }

// hint is a cheap hash of an encoded name, which is never empty.
func hint(key abi.Value) uint8 { return uint8(len(key))*29 + key[len(key)-1]*7 + key[len(key)*3/4] }

// prepare checks each rule, and fills in its fastPath. Call it once the tree is complete.
func (r *rule) prepare() error {
	if r.elements != nil {
		return r.prepareArray()
	}
	if r.inside == nil {
		return nil
	}
	claims := map[string]*int{}
	for _, name := range slices.Collect(maps.Keys(r.inside)) {
		if inner := r.inside[name]; inner.name != name {
			inner.fast.renamed = abi.String(inner.name)
			claims[inner.name] = new(int)
			r.at(plainPath(inner.name, inner.name)) // This detects a field that already has the new name.
		}
	}
	r.fast.hints = new([256]*rule)
	for name, inner := range r.inside {
		inner.fast.oldName = name
		inner.fast.claim = claims[inner.name]
		if hinted := &r.fast.hints[hint(abi.String(name))]; *hinted == nil {
			*hinted = inner
		} else {
			*hinted = ambiguous
		}
		if err := inner.prepare(); err != nil {
			return err
		}
	}
	return nil
}

func (r *rule) prepareArray() error {
	name := strconv.Quote(spell(r.path.steps[:r.depth]))
	if r.inside != nil {
		return errors.New(name + " has a subscript in one path, and none in another; give each the subscript if it is an array")
	}
	if r.elements[every] != nil && len(r.elements) > 1 {
		return errors.New(name + " has [*] in one path, and [N] in another; use a ReplaceField for each")
	}
	for _, inner := range r.elements {
		if err := inner.prepare(); err != nil {
			return err
		}
	}
	return nil
}

func (r *rule) find(object abi.Value) []place {
	found := r.fast.found[:0]
	hints := r.fast.hints
	at := headSize
	for key, value := range object.Entries() {
		end := at + len(key) + len(value)
		if hints[hint(key)] != nil {
			found = append(found, place{at, at + len(key), end})
		}
		at = end
	}
	r.fast.found = found
	return found
}

func (r *rule) of(key abi.Value) *rule {
	switch inner := r.fast.hints[hint(key)]; {
	case inner == ambiguous:
		return r.inside[string(key.Bytes())]
	case inner.fast.oldName == string(key.Bytes()):
		return inner
	default:
		return nil
	}
}

// rewrite adds the object to b with the rules applied. It copies each run of fields that have no rule in one piece.
func (r *rule) rewrite(b *abi.Builder, object abi.Value) error {
	if r.elements != nil {
		return r.rewriteArray(b, object)
	}
	if !object.Kind().IsObject() {
		return r.path.blocked(r.depth, object.Kind())
	}
	if r.inside == nil {
		b.Add(object)
		return nil
	}
	r.fast.objects++
	start := b.Open(object.Kind())
	done := headSize
	for _, p := range r.find(object) {
		key, value := object[p.key:p.value], object[p.value:p.end]
		inner := r.of(key)
		if inner == nil {
			continue
		}
		if !r.narrowed && done < p.key {
			*b = append(*b, object[done:p.key]...)
		}
		done = p.end
		if !r.keeps(inner) {
			continue
		}
		if inner.fast.claim != nil {
			if *inner.fast.claim == r.fast.objects {
				return clash(inner.name)
			}
			*inner.fast.claim = r.fast.objects
		}
		if inner.fast.renamed != nil {
			key = inner.fast.renamed
		}
		*b = append(*b, key...)
		if !inner.isParent() || value.IsNull() {
			*b = append(*b, value...)
		} else if err := inner.rewrite(b, value); err != nil {
			return err
		}
	}
	if !r.narrowed {
		*b = append(*b, object[done:]...)
	}
	b.Close(start)
	return nil
}

func (r *rule) rewriteArray(b *abi.Builder, array abi.Value) error {
	if array.Kind() != abi.KindArray {
		return r.path.blocked(r.depth, array.Kind())
	}
	start := b.Open(abi.KindArray)
	ofEvery := r.elements[every]
	index := 0
	for element := range array.Items() {
		inner := ofEvery
		if inner == nil {
			inner = r.elements[index]
		}
		index++
		if !r.keeps(inner) {
			continue
		}
		if inner == nil || !inner.isParent() || element.IsNull() {
			b.Add(element)
		} else if err := inner.rewrite(b, element); err != nil {
			return err
		}
	}
	b.Close(start)
	return nil
}
