package jsontext

import (
	"bytes"
	"iter"
)

// A Span is the position of a value in a document that passed [Check].
type Span struct{ Start, End int }

func spanAt(doc []byte, at int) Span {
	start := skipSpace(doc, at)
	end, _ := skipValue(doc, start)
	return Span{start, end}
}

// Root returns the position of the document's outermost value.
func Root(doc []byte) Span { return spanAt(doc, 0) }

// Member returns the value under name, if object is one and has that key. If a key is repeated, the first one is used.
func Member(doc []byte, object Span, name string) (Span, bool) {
	at := object.Start
	for before := byte('{'); doc[at] == before; before = ',' {
		key := skipSpace(doc, at+1)
		if doc[key] == '}' {
			break
		}
		keyEnd, _ := finishString(doc, key+1)
		value := spanAt(doc, skipSpace(doc, keyEnd)+1)
		if string(Unquote(doc[key:keyEnd])) == name {
			return value, true
		}
		at = skipSpace(doc, value.End)
	}
	return Span{}, false
}

// Elements yields the elements of array, if it is one, each with its index.
func Elements(doc []byte, array Span) iter.Seq2[int, Span] {
	return func(yield func(int, Span) bool) {
		if doc[array.Start] != '[' || doc[skipSpace(doc, array.Start+1)] == ']' {
			return
		}
		for index, at := 0, array.Start; doc[at] != ']'; index++ {
			element := spanAt(doc, at+1)
			if !yield(index, element) {
				return
			}
			at = skipSpace(doc, element.End)
		}
	}
}

// Unquote returns the text of a string that passed [Check]. It copies only one that has escapes.
func Unquote(quoted []byte) []byte {
	p := quoted[1 : len(quoted)-1]
	if bytes.IndexByte(p, '\\') < 0 {
		return p
	}
	return appendUnescaped(make([]byte, 0, len(p)), p)
}
