package convert

import (
	"context"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/internal/slots"
)

// A Splicer finds the fields which stages name in a converter's bytes, and writes changes to them, with no need
// to read or write the rest. Where it reports false, the converter's Read and Write give the result, or the error.
type Splicer interface {
	// HasSchemas reports whether Open returns schemas.
	HasSchemas() bool
	// Open checks p, and builds the open form of the value that Read would give.
	Open(o *slots.Opener, table *slots.Table, from Origin, p []byte) (_ *abi.Schema, ok bool)
	// Splice appends bytes that are, as data, what Write would give for the edited value, whose schema has changed
	// as given. If exact is set, Read gives that very value and schema for them.
	Splice(dst []byte, e *slots.Editor, from, to *abi.Schema, exact bool) (_ []byte, ok bool)
}

// A RegistrySplicer is the [Splicer] of a [RegistryConverter]. The id of a result's schema depends on the topic that it
// goes to in the end, so Splice gives what WriteForStage would.
type RegistrySplicer interface {
	Splicer
	// Finish appends what the outgoing converter would write for the value that Splice has made, which has that schema.
	Finish(ctx context.Context, dst []byte, topic string, schema *abi.Schema, spliced []byte) ([]byte, error)
}

// NewSplicer returns the splicer for values that in reads and out writes, or nil if there is none.
func NewSplicer(in, out Converter) Splicer {
	switch in := in.(type) {
	case *jsonConverter:
		return in
	case *avroConverter:
		return newAvroSplicer(in, out)
	default:
		return nil
	}
}
