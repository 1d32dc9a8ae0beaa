// Package jsonvalue turns JSON text straight into the ABI's values and back, with no tree in between.
// A bundled plugin links it too, so it leaves out fmt, as package abi does.
package jsonvalue

import (
	"bytes"
	"errors"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/ferrule-connect/ferrule/abi"
)

// ErrTooDeep is wrapped by the error for a document that nests past the limit.
var ErrTooDeep = errors.New("nests too deeply")

// tooDeep is that error, and holds the limit.
type tooDeep int

func (limit tooDeep) Error() string {
	return "the document " + ErrTooDeep.Error() + ": more than " + strconv.Itoa(int(limit)) + " levels"
}

func (tooDeep) Unwrap() error { return ErrTooDeep }

var errNotUTF8 = errors.New("not JSON: it is not UTF-8 text")

// failed is the offset that is returned after an error. It is past the end of any text.
const failed = math.MaxInt

// A Reader parses documents one after another. It is not safe for concurrent use.
//
// Like Kafka Connect, it accepts leading zeros and a byte order mark, and lets the last
// of two equal keys win. Unlike it, it keeps every digit of a number, and
// refuses text after the document, which would otherwise be silently lost.
type Reader struct {
	MaxDepth int
	// KeepScale makes a decimal of each number that a float64 would write in another way, such as 1.50.
	KeepScale bool
	// OneZero reads -0.0 as 0.0, as JsonConverter does, which reads through BigDecimal.
	OneZero bool

	// Each method that reads a value takes the output so far and the value's offset in text. It returns the extended
	// output and the offset after the value.
	text []byte
	err  error
	keys []int // where the keys of the open objects are in the output
}

// Read adds the document in text to out; null when text is blank. Its errors never quote text.
func (r *Reader) Read(out *abi.Builder, text []byte) error {
	text = bytes.TrimPrefix(text, []byte("\uFEFF"))
	if at, _ := Next(text, 0); at == len(text) {
		out.Null()
		return nil
	}
	result := *out
	end, err := r.ReadFirst(&result, text, r.MaxDepth)
	end, _ = Next(text, end)
	if err == nil && end < len(text) {
		err = unexpected(text, end)
	}
	switch {
	case err == nil:
		*out = result
	case !utf8.Valid(text):
		return errNotUTF8
	}
	return err
}

// ReadFirst adds the value that text starts with, which may nest depth deep, and returns where it ends.
func (r *Reader) ReadFirst(out *abi.Builder, text []byte, depth int) (end int, err error) {
	r.text = text
	r.err = nil
	r.keys = r.keys[:0]
	result, end := r.value(*out, 0, depth)
	r.text = nil
	if r.err == nil {
		*out = result
	}
	return end, r.err
}

// Next skips whitespace from text[at], and returns the offset and value of the next byte. Past the end, the byte is 0.
func Next(text []byte, at int) (int, byte) {
	for ; uint(at) < uint(len(text)); at++ {
		if c := text[at]; c > ' ' || c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return at, c
		}
	}
	return at, 0
}

func unexpected(text []byte, at int) error {
	if at >= len(text) {
		return errors.New("not JSON: it ends in the middle of a value")
	}
	return errors.New("not JSON: unexpected text near byte " + strconv.Itoa(at+1))
}

// fail keeps the first error.
func (r *Reader) fail(err error) (abi.Builder, int) {
	if r.err == nil {
		r.err = err
	}
	return nil, failed
}

func (r *Reader) value(out abi.Builder, at, depth int) (abi.Builder, int) {
	at, c := Next(r.text, at)
	switch {
	case c == '"':
		return r.string(out, at)
	case isDigit(c) || c == '-':
		return r.number(out, at)
	case c != '{' && c != '[':
		return r.word(out, at)
	case depth <= 0:
		return r.fail(tooDeep(r.MaxDepth))
	case c == '{':
		return r.object(out, at, depth-1)
	default:
		return r.array(out, at, depth-1)
	}
}

func (r *Reader) word(out abi.Builder, at int) (abi.Builder, int) {
	switch rest := r.text[min(at, len(r.text)):]; {
	case bytes.HasPrefix(rest, []byte("true")):
		out.Bool(true)
		return out, at + len("true")
	case bytes.HasPrefix(rest, []byte("false")):
		out.Bool(false)
		return out, at + len("false")
	case bytes.HasPrefix(rest, []byte("null")):
		out.Null()
		return out, at + len("null")
	default:
		return r.fail(unexpected(r.text, at))
	}
}

func (r *Reader) array(out abi.Builder, at, depth int) (abi.Builder, int) {
	text := r.text
	start := out.Open(abi.KindArray)
	at, c := Next(text, at+1)
	for more := c != ']'; more; {
		out, at = r.value(out, at, depth)
		at, c = Next(text, at)
		if c == ',' {
			at++
			continue
		}
		if c != ']' {
			return r.fail(unexpected(text, at))
		}
		more = false
	}
	out.Close(start)
	return out, at + 1
}

func (r *Reader) object(out abi.Builder, at, depth int) (abi.Builder, int) {
	text := r.text
	start := out.Open(abi.KindMap)
	firstKey := len(r.keys)
	var seen keyFilter
	repeats := false
	at, c := Next(text, at+1)
	for more := c != '}'; more; {
		if c != '"' {
			return r.fail(unexpected(text, at))
		}
		key := len(out)
		out, at = r.string(out, at)
		at, c = Next(text, at)
		if c != ':' {
			return r.fail(unexpected(text, at))
		}
		if !repeats && seen.add(out[key+headSize:]) {
			repeats = mayRepeat(out, r.keys[firstKey:], key)
		}
		r.keys = append(r.keys, key)

		out, at = r.value(out, at+1, depth)
		at, c = Next(text, at)
		if c == ',' {
			at, c = Next(text, at+1)
			continue
		}
		if c != '}' {
			return r.fail(unexpected(text, at))
		}
		more = false
	}
	out.Close(start)
	r.keys = r.keys[:firstKey]
	if repeats {
		out = DropRepeats(out, start)
	}
	return out, at + 1
}
