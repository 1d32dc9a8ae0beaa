package jsonpath

import (
	"bytes"
	"unicode/utf16"

	"github.com/ferrule-connect/ferrule/abi"
)

// An operator compares two values, either of which is nil when its path led nowhere.
type operator func(l, r abi.Value) (bool, error)

var operators = map[string]operator{
	"==":       func(l, r abi.Value) (bool, error) { return equal(l, r), nil },
	"!=":       func(l, r abi.Value) (bool, error) { return !equal(l, r), nil },
	"===":      func(l, r abi.Value) (bool, error) { return isNumber(l) == isNumber(r) && equal(l, r), nil },
	"!==":      func(l, r abi.Value) (bool, error) { return isNumber(l) != isNumber(r) || !equal(l, r), nil },
	"<":        ordered(-1, -1),
	"<=":       ordered(-1, 0),
	">":        ordered(1, 1),
	">=":       ordered(0, 1),
	"in":       isIn,
	"nin":      isNotIn,
	"subsetof": ofArrays(isSubset),
	"all":      ofArrays(func(l, r abi.Value) bool { return isSubset(r, l) }),
	"anyof":    ofArrays(overlaps),
	"noneof":   ofArrays(func(l, r abi.Value) bool { return !overlaps(l, r) }),
	"contains": contains,
	"size":     hasSize,
	"empty":    isEmpty,
	"exists":   sameBoolean,
}

func ordered(least, most int) operator {
	return func(l, r abi.Value) (bool, error) {
		order, ok := compare(l, r)
		return ok && order >= least && order <= most, nil
	}
}

func anyItem(array abi.Value, test func(abi.Value) bool) bool {
	for v := range array.Items() {
		if test(v) {
			return true
		}
	}
	return false
}

func has(array, v abi.Value) bool {
	return anyItem(array, func(item abi.Value) bool { return equal(v, item) })
}

func isSubset(l, r abi.Value) bool {
	return !anyItem(l, func(v abi.Value) bool { return !has(r, v) })
}

func overlaps(l, r abi.Value) bool {
	return anyItem(l, func(v abi.Value) bool { return has(r, v) })
}

func isIn(l, r abi.Value) (bool, error) {
	if r.Kind() < abi.KindArray {
		return false, errFilter
	}
	return has(r, l), nil
}

func isNotIn(l, r abi.Value) (bool, error) {
	found, err := isIn(l, r)
	return !found, err
}

func ofArrays(test func(l, r abi.Value) bool) operator {
	return func(l, r abi.Value) (bool, error) {
		for _, v := range [...]abi.Value{r, l} {
			if v.Kind().IsObject() {
				return false, nil
			} else if v.Kind() != abi.KindArray {
				return false, errFilter
			}
		}
		return test(l, r), nil
	}
}

func contains(l, r abi.Value) (bool, error) {
	if l.Kind() == abi.KindString {
		return r.Kind() == abi.KindString && bytes.Contains(l.Bytes(), r.Bytes()), nil
	}
	return has(l, r), nil
}

func hasSize(l, r abi.Value) (bool, error) {
	if !isNumber(r) {
		return false, nil
	}
	size := 0
	switch l.Kind() {
	case abi.KindArray:
		size = l.Len()
	case abi.KindString:
		for _, c := range string(l.Bytes()) {
			size += utf16.RuneLen(c)
		}
	default:
		return false, nil
	}
	return size == int(toFloat(r)), nil
}

func isEmpty(l, r abi.Value) (bool, error) {
	switch {
	case l.Kind() != abi.KindString && l.Kind() < abi.KindArray:
		return false, nil
	case r.Kind() != abi.KindBoolean:
		return false, errFilter
	default:
		return r.Bool() == (len(l.Bytes())+l.Len() == 0), nil
	}
}

// sameBoolean implements Jayway's explicit "exists" operator, which only compares two booleans.
func sameBoolean(l, r abi.Value) (bool, error) {
	if l.Kind() != abi.KindBoolean || r.Kind() != abi.KindBoolean {
		return false, errFilter
	}
	return l.Bool() == r.Bool(), nil
}
