package jsontext

import "bytes"

// Find returns the position of the value that the names lead to, through objects, in a document that passed [Check].
// If a key is repeated, the first one is used. Both results are 0 when there is no such value.
func Find(doc []byte, names []string) (start, end int) {
	start = skipSpace(doc, 0)
	for _, name := range names {
		start = member(doc, start, name)
		if start == 0 {
			return 0, 0
		}
	}
	end, _ = skipValue(doc, start)
	return start, end
}

// member returns where the value under name starts in the object at doc[at], or 0.
func member(doc []byte, at int, name string) int {
	for before := byte('{'); doc[at] == before; before = ',' {
		key := skipSpace(doc, at+1)
		if doc[key] == '}' {
			break
		}
		end, _ := finishString(doc, key+1)
		value := skipSpace(doc, skipSpace(doc, end)+1)
		if string(Unquote(doc[key:end])) == name {
			return value
		}
		end, _ = skipValue(doc, value)
		at = skipSpace(doc, end)
	}
	return 0
}

// Unquote returns the text of a string that passed [Check]. It copies only one that has escapes.
func Unquote(quoted []byte) []byte {
	p := quoted[1 : len(quoted)-1]
	if bytes.IndexByte(p, '\\') < 0 {
		return p
	}
	return appendUnescaped(make([]byte, 0, len(p)), p)
}
