package jsontext

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// The characters that have a short escape, and the letter of each.
const escaped, letters = "\"\\/\b\f\n\r\t", `"\/bfnrt`

// unescape reads the escape that p starts with. The size is 0 when that is not one.
func unescape(p []byte) (unit rune, size int) {
	if len(p) < 2 || p[0] != '\\' {
		return 0, 0
	}
	if i := strings.IndexByte(letters, p[1]); i >= 0 {
		return rune(escaped[i]), 2
	}
	if p[1] == 'u' && len(p) >= 6 {
		if n, err := strconv.ParseUint(string(p[2:6]), 16, 16); err == nil {
			return rune(n), 6
		}
	}
	return 0, 0
}

func appendUnescaped(dst, p []byte) []byte {
	for len(p) > 0 {
		if p[0] != '\\' {
			dst, p = append(dst, p[0]), p[1:]
			continue
		}
		r, size := unescape(p)
		if utf16.IsSurrogate(r) {
			low, more := unescape(p[size:])
			r = utf16.DecodeRune(r, low)
			if r != utf8.RuneError {
				size += more
			}
		}
		dst, p = utf8.AppendRune(dst, r), p[size:]
	}
	return dst
}

// AppendQuoted appends text, which is UTF-8, as a JSON string.
func AppendQuoted(dst, text []byte) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	for _, c := range text {
		if plain[c] || c >= utf8.RuneSelf {
			dst = append(dst, c)
		} else if i := strings.IndexByte(escaped, c); i >= 0 {
			dst = append(dst, '\\', letters[i])
		} else {
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		}
	}
	return append(dst, '"')
}
