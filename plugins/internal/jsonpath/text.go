package jsonpath

import (
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/java"
)

// AppendText appends what toString gives for a result of Jayway's: a string as
// it is, a number as Java prints it, an object as {a=1, b=x}, and an array as JSON.
func AppendText(dst []byte, v abi.Value) []byte {
	switch {
	case v.Kind() == abi.KindArray:
		return appendJSON(dst, v)
	case v.Kind().IsObject():
		return appendObject(dst, v, "=", ", ", AppendText)
	default:
		return java.AppendText(dst, v)
	}
}

func appendObject(dst []byte, object abi.Value, colon, comma string, add func([]byte, abi.Value) []byte) []byte {
	dst = append(dst, '{')
	separator := ""
	for key, v := range object.Entries() {
		dst = add(append(dst, separator...), key)
		dst = add(append(dst, colon...), v)
		separator = comma
	}
	return append(dst, '}')
}

func appendJSON(dst []byte, v abi.Value) []byte {
	switch {
	case v.Kind() == abi.KindString:
		return appendQuoted(dst, v.Bytes())
	case v.Kind().IsObject():
		return appendObject(dst, v, ":", ",", appendJSON)
	case v.Kind() == abi.KindArray:
		dst = append(dst, '[')
		separator := ""
		for item := range v.Items() {
			dst = appendJSON(append(dst, separator...), item)
			separator = ","
		}
		return append(dst, ']')
	default:
		return java.AppendText(dst, v)
	}
}

// Each of controls is written as a backslash and its counterpart in controlLetters.
const controls, controlLetters = "\b\f\n\r\t", "bfnrt"

// appendQuoted escapes what json-smart, Jayway's JSON library, escapes.
func appendQuoted(dst, text []byte) []byte {
	const hex = "0123456789ABCDEF"
	dst = append(dst, '"')
	for _, c := range string(text) {
		switch {
		case c == '"' || c == '\\' || c == '/':
			dst = append(dst, '\\', byte(c))
		case c >= ' ' && (c < 0x7F || c > 0x9F) && c>>8 != 0x20:
			dst = append(dst, string(c)...)
		case strings.ContainsRune(controls, c):
			dst = append(dst, '\\', controlLetters[strings.IndexRune(controls, c)])
		default:
			dst = append(dst, '\\', 'u', hex[c>>12], hex[c>>8&15], hex[c>>4&15], hex[c&15])
		}
	}
	return append(dst, '"')
}
