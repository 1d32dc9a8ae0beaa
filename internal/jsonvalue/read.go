// Package jsonvalue turns JSON text straight into the ABI's values and back, with no tree in between.
package jsonvalue

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/mailru/easyjson/jlexer"

	"github.com/ferrule-connect/ferrule/abi"
)

// ErrTooDeep is wrapped by the error for a document that nests past the limit.
var ErrTooDeep = errors.New("nests too deeply")

// A Reader parses documents one after another. It is not safe for concurrent use.
//
// Like Kafka Connect, it takes leading zeros and a byte order mark, and lets the last
// of two equal keys win. Unlike it, it keeps every digit of a number, and
// refuses text after the document, which would otherwise be lost unseen.
type Reader struct {
	MaxDepth int
	// KeepScale makes a decimal of each number that a float64 would write in another way, such as 1.50.
	KeepScale bool
	// OneZero reads -0.0 as 0.0, as JsonConverter does, which reads through BigDecimal.
	OneZero bool

	lexer jlexer.Lexer
	out   abi.Builder
	keys  []int // where the keys of the open objects are in out
}

// Read adds the document in text to out; null when text is blank. Its errors never quote text.
func (r *Reader) Read(out *abi.Builder, text []byte) error {
	text = bytes.TrimPrefix(text, []byte("\uFEFF"))
	if len(bytes.TrimLeft(text, " \t\r\n")) == 0 {
		out.Null()
		return nil
	}
	if !utf8.Valid(text) {
		return errors.New("not JSON: it is not UTF-8 text")
	}
	r.lexer, r.out, r.keys = jlexer.Lexer{Data: text}, *out, r.keys[:0]
	r.value(r.MaxDepth)
	r.lexer.Consumed()
	err, result := r.lexer.Error(), r.out
	r.lexer, r.out = jlexer.Lexer{}, nil

	if err == nil {
		*out = result
		return nil
	}
	if syntax, ok := errors.AsType[*jlexer.LexerError](err); ok {
		return fmt.Errorf("not JSON: unexpected text near byte %d", syntax.Offset+1)
	}
	if errors.Is(err, io.EOF) {
		return errors.New("not JSON: it ends in the middle of a value")
	}
	return err
}

func (r *Reader) value(depth int) {
	l := &r.lexer
	switch l.CurrentToken() {
	case jlexer.TokenString:
		r.out.String(l.UnsafeString())
	case jlexer.TokenNumber:
		start := l.GetPos()
		if err := r.number(l.Raw()); err != nil {
			l.AddError(fmt.Errorf("the number that ends at byte %d %w", start, err))
		}
	case jlexer.TokenBool:
		r.out.Bool(l.Bool())
	case jlexer.TokenNull:
		l.Null()
		r.out.Null()
	case jlexer.TokenDelim:
		switch {
		case depth <= 0:
			l.AddError(fmt.Errorf("the document %w: more than %d levels", ErrTooDeep, r.MaxDepth))
		case l.IsDelim('{'):
			r.object(depth - 1)
		default:
			r.array(depth - 1)
		}
	default: // The lexer has failed, and holds the reason.
	}
}

func (r *Reader) array(depth int) {
	l := &r.lexer
	start := r.out.Open(abi.KindArray)
	for l.Delim('['); !l.IsDelim(']'); l.WantComma() {
		r.value(depth)
	}
	l.Delim(']')
	r.out.Close(start)
}

func (r *Reader) object(depth int) {
	l := &r.lexer
	start, firstKey := r.out.Open(abi.KindMap), len(r.keys)
	var seen keyFilter
	repeats := false
	for l.Delim('{'); !l.IsDelim('}'); l.WantComma() {
		key, at := l.UnsafeString(), len(r.out)
		r.out.String(key)
		if !repeats && seen.add(key) {
			repeats = mayRepeat(r.out, r.keys[firstKey:], at)
		}
		r.keys = append(r.keys, at)
		l.WantColon()
		r.value(depth)
	}
	l.Delim('}')
	r.out.Close(start)
	r.keys = r.keys[:firstKey]
	if repeats && l.Ok() {
		r.out = DropRepeats(r.out, start)
	}
}
