package pipeline

import (
	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
)

// An Item is a record in the pipeline. Each part is held as bytes, as a value or
// as both, and goes through its converter only when a stage needs what is missing.
type Item struct {
	abi.Record
	Wire connector.Wire

	decoded, encoded abi.Parts    // the parts that are up to date in Record, and in Wire
	asRead           []abi.Header // Wire.Headers as they were decoded
	input            int          // the index in the batch of the record that it stems from
}

// FromWire returns an item that was read from a topic. Of meta, only the topic, partition, offset and timestamp count.
func FromWire(meta abi.Record, wire connector.Wire) Item {
	return Item{Record: meta, Wire: wire, decoded: abi.PartMeta, encoded: abi.AllParts}
}

// FromValues returns an item that a source has made.
func FromValues(r abi.Record) Item {
	return Item{Record: r, decoded: abi.AllParts, encoded: abi.PartMeta}
}

// size is how large the item was when it came in.
func (item *Item) size() int {
	return item.Wire.Size() + len(item.Key.Bytes()) + len(item.Value.Bytes())
}
