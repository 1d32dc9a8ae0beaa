package jsonpath

import (
	"bytes"
	"cmp"
	"math"
	"strconv"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/java"
)

// maxExact is the size up to which a float64 holds every integer.
const maxExact = 1 << 53

// equal is Jayway's ==. Where text meets a number, the left side decides which of them is converted.
func equal(l, r abi.Value) bool {
	switch {
	case l == nil || r == nil:
		return false
	case l.Kind() == abi.KindString && isNumber(r):
		return string(l.Bytes()) == scalarText(r)
	case isNumber(l) && r.Kind() == abi.KindString:
		number, ok := java.ParseDecimal(r.Text())
		if !ok {
			return false
		}
		r = number.Value()
		fallthrough
	case isNumber(l):
		order, ok := compare(l, r)
		return ok && order == 0
	default:
		return identical(l, r)
	}
}

// identical is Java's equals: 1 is not 1.0, and the order of an object's entries does not matter.
func identical(l, r abi.Value) bool {
	switch kind := l.Kind(); {
	case bytes.Equal(l, r):
		return true
	case kind.IsInt():
		return r.Kind().IsInt() && l.Int() == r.Int()
	case kind == abi.KindArray && r.Kind() == kind && l.Len() == r.Len():
		index := -1
		return !anyItem(l, func(v abi.Value) bool {
			index++
			return !identical(v, item(r, index))
		})
	case kind.IsObject() && r.Kind().IsObject() && l.Len() == r.Len():
		for key, v := range l.Entries() {
			if !identical(v, r.Field(key.Text())) {
				return false
			}
		}
		return true
	default:
		return false
	}
}

// compare orders two numbers or two strings; nothing else has an order.
func compare(l, r abi.Value) (order int, ok bool) {
	switch {
	case l.Kind() == abi.KindString && r.Kind() == abi.KindString:
		return compareUTF16(l.Bytes(), r.Bytes()), true
	case !isNumber(l) || !isNumber(r):
		return 0, false
	case l.Kind().IsInt() && r.Kind().IsInt():
		return cmp.Compare(l.Int(), r.Int()), true
	case fitsFloat(l) && fitsFloat(r):
		return cmp.Compare(toFloat(l), toFloat(r)), true
	default:
		return compareDecimals(toDecimal(l), toDecimal(r)), true
	}
}

// compareUTF16 orders UTF-8 text as Java does, where U+E000 to U+FFFF follow the characters beyond them.
func compareUTF16(l, r []byte) int {
	for i := range min(len(l), len(r)) {
		if a, b := l[i], r[i]; a != b {
			if a >= 0xEE && b >= 0xEE && a >= 0xF0 != (b >= 0xF0) {
				a, b = b, a
			}
			return cmp.Compare(a, b)
		}
	}
	return cmp.Compare(len(l), len(r))
}

// compareDecimals works on the digits, because aligning the scales of 1e999999999 and 1 would fill the memory.
func compareDecimals(l, r java.Decimal) int {
	sign := l.Unscaled.Sign()
	if sign != r.Unscaled.Sign() {
		return cmp.Compare(sign, r.Unscaled.Sign())
	}
	a, b := l.Unscaled.String(), r.Unscaled.String()
	return sign * cmp.Or(
		cmp.Compare(len(a)-int(l.Scale), len(b)-int(r.Scale)),
		cmp.Compare(strings.TrimRight(a, "0"), strings.TrimRight(b, "0")),
	)
}

// isNumber leaves out NaN and the infinities, which JSON does not have.
func isNumber(v abi.Value) bool {
	kind := v.Kind()
	return kind.IsInt() || kind == abi.KindDecimal || kind.IsFloat() && math.Abs(v.Float()) <= math.MaxFloat64
}

func fitsFloat(v abi.Value) bool {
	return v.Kind() == abi.KindFloat64 || v.Kind().IsInt() && v.Int() > -maxExact && v.Int() < maxExact
}

func toFloat(number abi.Value) float64 {
	switch {
	case number.Kind().IsInt():
		return float64(number.Int())
	case number.Kind().IsFloat():
		return number.Float()
	default:
		f, _ := strconv.ParseFloat(toDecimal(number).String(), 64) // Out of range is an infinity, as in Java.
		return f
	}
}

// toDecimal converts a number. A float becomes the decimal number that it prints as.
func toDecimal(number abi.Value) java.Decimal {
	if number.Kind() == abi.KindDecimal {
		return java.NewDecimal(number.Decimal())
	}
	d, _ := java.ParseDecimal(string(java.AppendText(nil, number)))
	return d
}

// scalarText is the text that a filter sees in v, which is empty for null and containers.
func scalarText(v abi.Value) string {
	switch {
	case v.Kind() == abi.KindBoolean || v.Kind().IsInt():
		return string(java.AppendText(nil, v))
	case isNumber(v):
		return toDecimal(v).String()
	default:
		return v.Text()
	}
}
