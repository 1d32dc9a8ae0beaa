package main

import (
	"bytes"
	"math"
	"strconv"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/java"
	"github.com/ferrule-connect/ferrule/plugins/internal/jsonpath"
)

// addText adds a field that holds v as Java prints it, because running processes wait for keys in exactly that form.
func addText(b *abi.Builder, name string, v abi.Value) {
	if v.Kind() == abi.KindString {
		b.Field(name, v)
		return
	}
	b.String(name)
	start := b.Open(abi.KindString)
	*b = jsonpath.AppendText(*b, v)
	b.Close(start)
}

// isFraction reports whether v is a number that is not printed as an integer.
func isFraction(v abi.Value) bool {
	return v.Kind().IsFloat() || v.Kind() == abi.KindDecimal && bytes.ContainsAny(jsonpath.AppendText(nil, v), ".E")
}

// millis reads a time to live from a number, whose fraction is cut off, or from an integer's text.
func millis(v abi.Value) (ms int64, ok bool) {
	switch kind := v.Kind(); {
	case kind.IsInt():
		return v.Int(), true
	case kind.IsFloat():
		f := v.Float()
		return int64(f), math.Abs(f) < math.MaxInt64
	case kind == abi.KindDecimal:
		return java.NewDecimal(v.Decimal()).Truncate()
	case kind == abi.KindString:
		ms, err := strconv.ParseInt(v.Text(), 10, 64)
		return ms, err == nil
	default:
		return 0, false
	}
}
