package jsonvalue

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/ferrule-connect/ferrule/abi"
)

const (
	headSize = 5 // of a string in the ABI: its kind and its length
	// Most of JSON is short strings of plain ASCII, which are checked and copied a word at a time.
	wordSize  = 8
	everyByte = 0x0101010101010101
)

// plainBytes returns how many of a word's first bytes are ASCII that stands for itself in a string.
func plainBytes(word uint64) int {
	// Subtracting n from each byte sets the high bit of the first byte that is less than n, and of no byte before it.
	control := word - everyByte*' '
	quote := (word ^ everyByte*'"') - everyByte
	backslash := (word ^ everyByte*'\\') - everyByte
	return bits.TrailingZeros64((word|control|quote|backslash)&(everyByte*0x80)) >> 3
}

func (r *Reader) string(out abi.Builder, at int) (abi.Builder, int) {
	text := r.text
	start := out.Open(abi.KindString)
	for at++; at+wordSize <= len(text); at += wordSize {
		word := binary.LittleEndian.Uint64(text[at:])
		out = binary.LittleEndian.AppendUint64(out, word)
		if n := plainBytes(word); n < wordSize {
			out = out[:len(out)-wordSize+n]
			at += n
			if text[at] == '"' {
				out.Close(start)
				return out, at + 1
			}
			break
		}
	}
	return r.restOfString(out, start, at)
}

// restOfString continues the string that is open at out[start].
func (r *Reader) restOfString(out abi.Builder, start, at int) (abi.Builder, int) {
	text := r.text
	for {
		from := at
		for at < len(text) && text[at] != '"' && text[at] != '\\' {
			at++
		}
		if !utf8.Valid(text[from:at]) {
			return r.fail(errNotUTF8)
		}
		out = append(out, text[from:at]...)
		switch {
		case at == len(text):
			return r.fail(unexpected(text, at))
		case text[at] == '"':
			out.Close(start)
			return out, at + 1
		}
		c, size := unescape(text[at:])
		if size == 0 {
			return r.fail(unexpected(text, at+1))
		}
		out = utf8.AppendRune(out, c)
		at += size
	}
}

// unescape reads the escape that p starts with. The size is 0 if the escape is invalid. Half of a surrogate pair is U+FFFD.
func unescape(p []byte) (c rune, size int) {
	if len(p) >= 2 {
		if i := strings.IndexByte(`"\/bfnrt`, p[1]); i >= 0 {
			return rune("\"\\/\b\f\n\r\t"[i]), 2
		}
	}
	c, size = codeUnit(p)
	if !utf16.IsSurrogate(c) {
		return c, size
	}
	low, _ := codeUnit(p[size:])
	c = utf16.DecodeRune(c, low)
	if c != utf8.RuneError {
		size *= 2
	}
	return c, size
}

func codeUnit(p []byte) (c rune, size int) {
	size = len(`\uFFFF`)
	if len(p) >= size && p[0] == '\\' && p[1] == 'u' {
		if n, err := strconv.ParseUint(string(p[2:size]), 16, 16); err == nil {
			return rune(n), size
		}
	}
	return 0, 0
}

// AppendString appends UTF-8 text as a JSON string.
func AppendString(dst, text []byte) []byte {
	start := len(dst)
	dst = slices.Grow(dst, len(text)+2)[:start+len(text)+2]
	dst[start], dst[len(dst)-1] = '"', '"'
	room := dst[start+1:][:len(text)]
	if len(text) < wordSize {
		for i, c := range text {
			room[i] = c
			if !plain[c] {
				return appendRest(dst[:start+1+i], text[i:])
			}
		}
		return dst
	}
	// The last word overlaps the one before it.
	for at, last := 0, len(text)-wordSize; ; at = min(at+wordSize, last) {
		word := binary.LittleEndian.Uint64(text[at:])
		binary.LittleEndian.PutUint64(room[at:], word)
		if plainBytes(word) < wordSize {
			return appendRest(dst[:start+1+at], text[at:])
		}
		if at == last {
			return dst
		}
	}
}
