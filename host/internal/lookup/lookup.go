// Package lookup answers the keys that plugins look up, from a topic or over HTTP.
//
// A guest's call never waits. A topic is held whole, so it always has the answer. For a key that is not in an HTTP
// lookup's cache, a [Session] notes a miss. The chain then has it fetch the misses together, and runs their records again.
package lookup

import (
	"fmt"
	"strconv"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/jsonvalue"
)

const (
	// maxKeyBytes bounds the key that a plugin may ask for.
	maxKeyBytes = 8 << 10
	// entryOverhead is about what an index takes for one answer, in bytes.
	entryOverhead = 128
)

// A Set holds a connector's lookups by name. The connector's tasks on one worker share them.
type Set map[string]Lookup

// A Lookup is a [*Topic] or an [*API]. It connects to nothing until a session needs it.
type Lookup interface {
	// open returns one task's use of the lookup.
	open(*Session) user
}

// An Answer is what a guest is given for a key: the bytes of Head, and then those of Schema.
type Answer struct {
	// Head is an [abi.LookupStatus], and the value or the reason.
	Head   string
	Schema string
}

var (
	notFound = answerWith(abi.Null())
	waiting  = Answer{Head: string(rune(abi.LookupWaiting))}
)

func answerWith(v abi.Value) Answer {
	return Answer{Head: string(rune(abi.LookupAnswered)) + string(v)}
}

// failed returns the answer that fails the record.
func failed(name string, reason any) Answer {
	return Answer{Head: fmt.Sprintf("%cthe lookup %s: %v", abi.LookupFailed, name, reason)}
}

// appendKey appends the text by which a key is known. So 7 finds "7", and an object with one field, as CDC's keys are, stands for that field.
// It reports false for null.
func appendKey(dst []byte, key abi.Value) (text []byte, ok bool) {
	switch kind := key.Kind(); {
	case kind == abi.KindString || kind == abi.KindBytes:
		return append(dst, key.Bytes()...), true
	case kind.IsInt():
		return strconv.AppendInt(dst, key.Int(), 10), true
	case kind == abi.KindNull:
		return dst, false
	case kind.IsObject() && key.Len() == 1:
		for _, field := range key.Entries() {
			key = field
		}
		return appendKey(dst, key)
	default:
		return jsonvalue.Append(dst, key), true
	}
}
