package main

import (
	"slices"
	"strconv"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
)

// recordsBeforeNotice is how many records a name may fail to match before the task's status says so.
const recordsBeforeNotice = 1000

// hiddenFields are the fields that a transform masks or removes. In Connect, a name that matches nothing is
// ignored, and the field goes out in clear. So a record fails here when it has the field under another
// reading of that name, and the status shows the names that have never matched.
type hiddenFields struct {
	// watched are the fields that have not matched yet, or that can be misread. It is soon empty for most configs.
	watched   []hiddenField
	unmatched int // how many of those have not matched
	records   int
	notice    string
}

type hiddenField struct {
	setting string
	path    path
	matched bool
	// meant holds the other readings of the name. isV1 says that they need field.syntax.version=V2.
	meant [][]step
	isV1  bool
}

// hidden is like pathList, for a setting whose names must not fail to match unseen.
func (o *operand) hidden(setting string, names []string) []path {
	paths := o.pathList(setting, names)
	for _, p := range paths {
		o.hide(setting, p)
	}
	return paths
}

func (o *operand) hide(setting string, p path) {
	if mistake := pathMistake(p, o.nested); mistake != "" {
		o.refuse(setting, strconv.Quote(p.text)+" "+mistake)
	}
	f := hiddenField{setting: setting, path: p, meant: otherReadings(p.text, o.nested), isV1: !o.nested}
	for _, reading := range f.meant {
		o.useAsCheck(reading)
	}
	o.hiddenFields.watched = append(o.hiddenFields.watched, f)
	o.hiddenFields.unmatched++
}

// otherReadings returns the paths that a name with dots or subscripts may have been meant as.
func otherReadings(text string, nested bool) [][]step {
	p, _ := parsePath(text, true)
	if len(p.steps) == 1 {
		return nil
	}
	readings := [][]step{p.steps}
	if nested {
		readings[0] = []step{{name: text}}
	}
	// Flatten joins the names that lead to an array, and leaves what is inside the array as it is.
	names := []string{p.steps[0].name}
	for i := 1; i < len(p.steps)-1 && !p.steps[i].isSubscript; i++ {
		names = append(names, p.steps[i].name)
		readings = append(readings, prepend(step{name: strings.Join(names, ".")}, p.steps[i+1:]))
	}
	return readings
}

// check is given each object before the transform changes it.
func (h *hiddenFields) check(object abi.Value) error {
	h.records++
	unmatchedBefore := h.unmatched
	for i := range h.watched {
		f := &h.watched[i]
		if has(object, f.path.steps) {
			if !f.matched {
				h.unmatched--
			}
			f.matched = true
			continue
		}
		for _, reading := range f.meant {
			if found := search(object, reading); found != nil {
				return f.misread(found)
			}
		}
	}
	if h.unmatched != unmatchedBefore {
		h.watched = slices.DeleteFunc(h.watched, func(f hiddenField) bool { return f.matched && f.meant == nil })
		h.notice = ""
		if h.unmatched == 0 {
			guest.Notice("") // An earlier instance may have raised one.
		}
	}
	if h.unmatched > 0 && h.records >= recordsBeforeNotice {
		h.raiseNotice()
	}
	return nil
}

func (f *hiddenField) misread(found []step) error {
	if f.isV1 {
		return fieldError(f.path.text, "is there only as a nested field; set field.syntax.version=V2, and write "+spell(found))
	}
	if len(found) > 1 {
		return fieldError(f.path.text, "is there only inside a field whose name has dots; write "+spell(found))
	}
	return fieldError(f.path.text, "is there only as one field of that whole name; write "+spell(found))
}

func (h *hiddenFields) raiseNotice() {
	if h.notice == "" {
		var names []string
		for _, f := range h.watched {
			if !f.matched {
				names = append(names, strconv.Quote(f.path.text)+" in "+f.setting+" has matched no record")
			}
		}
		h.notice = strings.Join(names, ", and ") + "; check the name"
	}
	guest.Notice(h.notice)
}

// has reports whether the steps lead to a value, which may be null.
func has(v abi.Value, steps []step) bool {
	switch {
	case len(steps) == 0 || v == nil:
		return v != nil
	case !steps[0].enters(v.Kind()):
		return false
	case !steps[0].isSubscript || steps[0].index != every:
		return has(steps[0].in(v), steps[1:])
	}
	for element := range v.Items() {
		if has(element, steps[1:]) {
			return true
		}
	}
	return false
}

// search is like has, but also looks into the arrays that have no subscript in steps. It returns
// the steps that lead to a value, with [*] for those arrays, or nil if there is no such value.
func search(v abi.Value, steps []step) []step {
	switch {
	case v == nil:
		return nil
	case len(steps) == 0:
		return []step{}
	case v.Kind() != abi.KindArray && !steps[0].enters(v.Kind()):
		return nil
	}
	here, rest := steps[0], steps[1:]
	if v.Kind() != abi.KindArray {
		return prepend(here, search(here.in(v), rest))
	}
	if !here.isSubscript {
		here, rest = step{isSubscript: true, index: every}, steps
	}
	index := 0
	for element := range v.Items() {
		if here.selects(index) {
			if found := search(element, rest); found != nil {
				return prepend(here, found)
			}
		}
		index++
	}
	return nil
}

func prepend(first step, found []step) []step {
	if found == nil {
		return nil
	}
	return append([]step{first}, found...)
}
