package guest

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/ferrule-connect/ferrule/abi"
)

// ErrWaiting says that the host has to fetch a key. Return it. Whatever the stage does with the record
// after that is discarded, and the stage is given the record again once the host has the answer.
var ErrWaiting = errors.New("waiting for a lookup")

// A Lookup is one of those that a connector's config lists under `lookups`.
type Lookup struct {
	name string
	// schema is that of the last answer which had one, and definition is how that was encoded.
	schema     *abi.Schema
	definition abi.Value
}

// addedLookups are the names that NewLookup has been given since the latest stage's New was called.
var addedLookups []abi.Value

// NewLookup returns the lookup of that name. Call it while the stage is made. The host refuses the config if it has no such lookup.
// A stage that has a lookup may see a record more than once, and may see a later record in between.
func NewLookup(name string) *Lookup {
	if batch.in != nil {
		panic("a lookup cannot be added while records are processed; add it in the provider's New")
	}
	addedLookups = append(addedLookups, text(name))
	return &Lookup{name: name}
}

// Get returns what the lookup has for a key, which is null if it has nothing. It never waits; see [ErrWaiting].
// The value is valid until the stage's function returns.
func (l *Lookup) Get(key abi.Value) (abi.Data, error) {
	if len(key) == 0 {
		key = abi.Null()
	}
	// The host writes straight into what is left of the scratch memory, which saves a call.
	start := len(scratch)
	answer := scratch[start:cap(scratch)]
	size := hostLookup(l.name, key, answer)
	if size <= len(answer) {
		scratch = scratch[:start+size]
	}
	for size > len(answer) {
		answer = Scratch(size)[:size]
		size = hostLookup(l.name, key, answer)
	}
	answer = answer[:size]

	switch abi.LookupStatus(answer[0]) {
	case abi.LookupAnswered:
		// Most answers are a string or an object with no schema. Seeing that here saves two calls.
		if size >= 1+headSize && abi.Kind(answer[1]) >= abi.KindString && int(binary.LittleEndian.Uint32(answer[2:])) == size-1-headSize {
			return abi.Data{Value: abi.Value(answer[1:size:size])}, nil
		}
		value, definition := abi.Cut(answer[1:])
		if len(definition) == 0 {
			return abi.Data{Value: value}, nil
		}
		schema, err := l.schemaOf(definition)
		return abi.Data{Value: value, Schema: schema}, err
	case abi.LookupWaiting:
		batch.isWaiting = true
		return abi.Data{}, ErrWaiting
	default:
		return abi.Data{}, errors.New(string(answer[1:]))
	}
}

func (l *Lookup) schemaOf(definition abi.Value) (*abi.Schema, error) {
	if string(definition) == string(l.definition) {
		return l.schema, nil
	}
	definition = slices.Clone(definition)
	schema, err := abi.DecodeSchema(definition)
	if err == nil {
		l.schema, l.definition = schema, definition
	}
	return schema, err
}
