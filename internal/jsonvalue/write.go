package jsonvalue

import (
	"encoding/base64"
	"math"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/java"
)

// Append appends v as JSON, byte for byte as Jackson writes it. Bytes are base64,
// dates and times are their numbers, and a map with a key that is not a string
// is an array of pairs.
func Append(dst []byte, v abi.Value) []byte {
	switch v.Kind() {
	case abi.KindString:
		return AppendString(dst, v.Bytes())
	case abi.KindNull:
		return append(dst, "null"...)
	case abi.KindBoolean:
		return strconv.AppendBool(dst, v.Bool())
	case abi.KindFloat32, abi.KindFloat64:
		if f := v.Float(); math.IsNaN(f) || math.IsInf(f, 0) {
			return append(java.AppendText(append(dst, '"'), v), '"')
		}
		return java.AppendText(dst, v)
	case abi.KindDecimal:
		return java.AppendText(dst, v)
	case abi.KindBytes:
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), v.Bytes()), '"')
	case abi.KindArray:
		dst = append(dst, '[')
		for item := range v.Items() {
			dst = append(Append(dst, item), ',')
		}
		return Close(dst, ']')
	case abi.KindMap, abi.KindStruct:
		return appendEntries(dst, v)
	default:
		return strconv.AppendInt(dst, v.Int(), 10)
	}
}

func appendEntries(dst []byte, v abi.Value) []byte {
	// The keys are checked first, because starting again after a bad key would double the work at each level.
	for key := range v.Entries() {
		if key.Kind() != abi.KindString {
			return appendPairs(dst, v)
		}
	}
	dst = append(dst, '{')
	for key, value := range v.Entries() {
		dst = append(AppendString(dst, key.Bytes()), ':')
		dst = append(Append(dst, value), ',')
	}
	return Close(dst, '}')
}

func appendPairs(dst []byte, v abi.Value) []byte {
	dst = append(dst, '[')
	for key, value := range v.Entries() {
		dst = append(Append(append(dst, '['), key), ',')
		dst = append(Append(dst, value), ']', ',')
	}
	return Close(dst, ']')
}

// Close ends an array or object whose members were each written with a comma after them.
func Close(dst []byte, bracket byte) []byte {
	if last := len(dst) - 1; dst[last] == ',' {
		dst = dst[:last]
	}
	return append(dst, bracket)
}

// plain marks the bytes that stand for themselves in a string. Jackson escapes
// characters beyond U+FFFF, whose first byte is 0xF0 or more, as two surrogates.
var plain = func() (table [256]bool) {
	for c := ' '; c < 0xF0; c++ {
		table[c] = c != '"' && c != '\\'
	}
	return table
}()

var shortEscapes = [...]byte{'\b': 'b', '\t': 't', '\n': 'n', '\f': 'f', '\r': 'r', '"': '"', '\\': '\\'}

// appendRest appends the rest of an open string, and its closing quote.
func appendRest(dst, text []byte) []byte {
	start := 0
	for i := 0; i < len(text); {
		c := text[i]
		if plain[c] {
			i++
			continue
		}
		dst = append(dst, text[start:i]...)
		r, size := utf8.DecodeRune(text[i:])
		switch {
		case r > 0xFFFF:
			high, low := utf16.EncodeRune(r)
			dst = appendEscape(appendEscape(dst, high), low)
		case int(c) < len(shortEscapes) && shortEscapes[c] != 0:
			dst = append(dst, '\\', shortEscapes[c])
		default:
			dst = appendEscape(dst, r)
		}
		i += size
		start = i
	}
	return append(append(dst, text[start:]...), '"')
}

func appendEscape(dst []byte, r rune) []byte {
	const hex = "0123456789ABCDEF"
	return append(dst, '\\', 'u', hex[r>>12&15], hex[r>>8&15], hex[r>>4&15], hex[r&15])
}
