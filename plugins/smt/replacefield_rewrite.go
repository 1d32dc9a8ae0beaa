package main

import (
	"maps"
	"slices"

	"github.com/ferrule-connect/ferrule/abi"
)

// headSize is what comes before an object's first field: its kind and its length.
const headSize = 5

// shortcuts spare a fate the calls that a lookup in a map makes, which are dear in a guest.
type shortcuts struct {
	// hints is indexed by [hint]. It holds nil where no field inside has that hint, and several where more than one has.
	hints   *[256]*fate
	was     string    // the name before renaming
	renamed abi.Value // the name after it, if that is another
	// claim is shared by the fields that renaming would give one name. It holds the number of the last object that had one.
	claim   *int
	objects int
	found   []place // reused from object to object
}

var several = new(fate)

// A place is where in an object a field is that may have a fate.
type place struct{ key, value, end int }

// hint takes an encoded name, which is never empty.
func hint(key abi.Value) uint8 { return uint8(len(key))*29 + key[len(key)-1]*7 + key[len(key)*3/4] }

// prepare is called when the tree is complete.
func (f *fate) prepare() {
	if f.inside == nil {
		return
	}
	claims := map[string]*int{}
	for _, name := range slices.Collect(maps.Keys(f.inside)) {
		if inner := f.inside[name]; inner.name != name {
			inner.renamed, claims[inner.name] = abi.String(inner.name), new(int)
			f.at(path{steps: []string{inner.name}}) // so that a field which has that name already is noticed
		}
	}
	f.hints = new([256]*fate)
	for name, inner := range f.inside {
		inner.was, inner.claim = name, claims[inner.name]
		if hinted := &f.hints[hint(abi.String(name))]; *hinted == nil {
			*hinted = inner
		} else {
			*hinted = several
		}
		inner.prepare()
	}
}

func (f *fate) find(object abi.Value) []place {
	found, hints, at := f.found[:0], f.hints, headSize
	for key, value := range object.Entries() {
		end := at + len(key) + len(value)
		if hints[hint(key)] != nil {
			found = append(found, place{at, at + len(key), end})
		}
		at = end
	}
	f.found = found
	return found
}

func (f *fate) of(key abi.Value) *fate {
	switch inner := f.hints[hint(key)]; {
	case inner == several:
		return f.inside[string(key.Bytes())]
	case inner.was == string(key.Bytes()):
		return inner
	default:
		return nil
	}
}

// rewrite copies the fields that lie between those with a fate in one piece.
func (f *fate) rewrite(b *abi.Builder, object abi.Value) error {
	if !object.Kind().IsObject() {
		return f.blocked(object.Kind())
	}
	if f.inside == nil {
		b.Add(object)
		return nil
	}
	f.objects++
	start, done := b.Open(object.Kind()), headSize
	for _, p := range f.find(object) {
		key, value := object[p.key:p.value], object[p.value:p.end]
		inner := f.of(key)
		if inner == nil {
			continue
		}
		if !f.narrowed && done < p.key {
			*b = append(*b, object[done:p.key]...)
		}
		if done = p.end; !f.keeps(inner) {
			continue
		}
		if inner.claim != nil {
			if *inner.claim == f.objects {
				return clash(inner.name)
			}
			*inner.claim = f.objects
		}
		if inner.renamed != nil {
			key = inner.renamed
		}
		if *b = append(*b, key...); inner.inside == nil || value.IsNull() {
			*b = append(*b, value...)
		} else if err := inner.rewrite(b, value); err != nil {
			return err
		}
	}
	if !f.narrowed {
		*b = append(*b, object[done:]...)
	}
	b.Close(start)
	return nil
}
