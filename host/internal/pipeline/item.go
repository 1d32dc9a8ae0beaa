package pipeline

import (
	"github.com/ferrule-connect/ferrule/abi"
)

// Wire is a record's key, value and headers as they are on a topic. nil is null.
type Wire struct {
	Key, Value []byte
	Headers    []WireHeader
}

// A WireHeader is a header as it is on a topic.
type WireHeader struct {
	Name  string
	Value []byte
}

// Size counts the bytes of all three parts.
func (w *Wire) Size() int {
	size := len(w.Key) + len(w.Value)
	for _, h := range w.Headers {
		size += len(h.Name) + len(h.Value)
	}
	return size
}

// An Item is a record in the pipeline. Each part is held as bytes, as a value or
// as both, and goes through its converter only when a stage needs what is missing.
type Item struct {
	abi.Record
	Wire Wire

	decoded, encoded abi.Parts    // the parts that are up to date in Record, and in Wire
	asRead           []abi.Header // Wire.Headers as they were decoded
	input            int          // the index in the batch of the record that it stems from
}

// FromWire returns an item that was read from a topic. Of meta, only the topic, partition, offset and timestamp count.
func FromWire(meta abi.Record, wire Wire) Item {
	return Item{Record: meta, Wire: wire, decoded: abi.PartMeta, encoded: abi.AllParts}
}
