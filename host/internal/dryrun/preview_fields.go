package dryrun

import (
	"bytes"
	"reflect"
	"regexp"
	"slices"
)

// How a field differs.
const (
	fieldAdded   = "added"
	fieldRemoved = "removed"
	fieldChanged = "changed"
	// fieldRewritten is for the same data in other bytes: another order of fields, other types or another schema.
	fieldRewritten = "rewritten"
)

const (
	// maxPathDepth and maxNameBytes bound a path.
	maxPathDepth = 8
	maxNameBytes = 48
	// maxFieldsOfRecord bounds the differences that are noted for one record.
	maxFieldsOfRecord = 200
	// anyName stands for a name that may be data, such as the key of a map of accounts.
	anyName = "*"
)

var (
	plainName = regexp.MustCompile(`^[\pL_$][\pL\d_$.-]*$`)
	// Three digits or more suggest an id.
	manyDigits = regexp.MustCompile(`\d.*\d.*\d`)
)

type difference struct{ path, how string }

// A differ finds the fields in which two results of one record differ.
type differ struct {
	hide        func(string) string
	showContent bool
	found       map[difference]bool
	noted       int // counts repeats too
}

func (d *differ) note(path, how string) {
	d.noted++
	if len(d.found) < maxFieldsOfRecord {
		d.found[difference{path, how}] = true
	}
}

// compare returns the differences between two results whose digests differ.
func (d *differ) compare(serving, candidate *result) map[difference]bool {
	d.found = map[difference]bool{}
	switch {
	case serving.outputs == nil || candidate.outputs == nil:
		d.note("(results too large to compare by field)", fieldChanged)
	case len(serving.outputs) != len(candidate.outputs):
		d.note("(number of results)", fieldChanged)
	default:
		for i := range serving.outputs {
			d.compareOutputs(serving.outputs[i], candidate.outputs[i])
		}
	}
	return d.found
}

func (d *differ) compareOutputs(a, b output) {
	// Both come from one connector, so they have the same parts.
	for i := range a.parts {
		if isSamePart(a.parts[i], b.parts[i]) {
			continue
		}
		name, before := a.parts[i].name, d.noted
		d.compareTrees(name, 0, parseText(a.parts[i].text), parseText(b.parts[i].text))
		if d.noted == before {
			d.note(name, fieldRewritten)
		}
	}
	if !slices.EqualFunc(a.headers, b.headers, isSamePart) {
		before := d.noted
		// A header's values are compared as a whole, so this starts one level above the deepest.
		d.compareTrees("headers", maxPathDepth-1, a.headerTree(), b.headerTree())
		if d.noted == before {
			d.note("headers", fieldRewritten)
		}
	}
}

func isSamePart(a, b part) bool {
	return a.name == b.name && a.written == b.written && bytes.Equal(a.text, b.text) && (a.text == nil) == (b.text == nil)
}

func (d *differ) compareTrees(path string, depth int, a, b any) {
	objectA, isObjectA := a.(map[string]any)
	objectB, isObjectB := b.(map[string]any)
	listA, isListA := a.([]any)
	listB, isListB := b.([]any)
	switch {
	case isObjectA && isObjectB && depth < maxPathDepth:
		d.compareObjects(path, depth, objectA, objectB)
	case isListA && isListB && depth < maxPathDepth && len(listA) == len(listB):
		for i := range listA {
			d.compareTrees(path+"[]", depth+1, listA[i], listB[i])
		}
	case !reflect.DeepEqual(a, b):
		d.note(path, fieldChanged)
	}
}

func (d *differ) compareObjects(path string, depth int, a, b map[string]any) {
	for name, inA := range a {
		inB, exists := b[name]
		switch {
		case !exists:
			d.note(path+"."+d.shownName(name), fieldRemoved)
		case !reflect.DeepEqual(inA, inB):
			d.compareTrees(path+"."+d.shownName(name), depth+1, inA, inB)
		}
	}
	for name := range b {
		if _, exists := a[name]; !exists {
			d.note(path+"."+d.shownName(name), fieldAdded)
		}
	}
}

func (d *differ) shownName(name string) string {
	mayBeData := !plainName.MatchString(name) || manyDigits.MatchString(name)
	if len(name) > maxNameBytes || mayBeData && !d.showContent || d.hide(name) != name {
		return anyName
	}
	return name
}
