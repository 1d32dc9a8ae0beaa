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
	// Incarnation is [connector.Position.Incarnation].
	Incarnation string

	decoded, encoded abi.Parts    // the parts that are up to date in Record, and in Wire
	staged           abi.Parts    // the parts whose bytes a RegistryConverter wrote for a stage
	schemaLost       abi.Parts    // the parts that a RegistryConverter could read only without their schema
	isSpliced        bool         // a RegistrySplicer has made the value's bytes, and has yet to finish them
	sourceTopic      string       // the topic that it was read from, whatever the stages have made of Topic
	empty            bool         // it is not a record
	failure          *Failure     // it has failed before the pipeline
	asRead           []abi.Header // Wire.Headers as they were decoded
	mapped           *original    // see [Item.Mapped]
	input            int          // the index in the batch of the record that it stems from
}

// FromWire returns an item that was read from a topic. Of meta, only the topic, partition, offset and timestamp count.
func FromWire(meta abi.Record, wire connector.Wire) Item {
	item := Item{Record: meta, Wire: wire}
	item.MarkAsRead()
	return item
}

// MarkAsRead is [FromWire] for a new item whose exported fields the caller has filled in. It saves copying the item.
func (item *Item) MarkAsRead() {
	item.sourceTopic = item.Topic
	item.decoded, item.encoded = abi.PartMeta, abi.AllParts
}

// FromValues returns an item that a source has made.
func FromValues(r abi.Record) Item {
	return Item{Record: r, decoded: abi.AllParts, encoded: abi.PartMeta}
}

// Empty returns an item that holds the place of something that is not a record, such as a transaction's marker. It has no results.
func Empty() Item { return Item{empty: true} }

// Failed returns an item whose outcome is that failure.
func Failed(f *Failure) Item { return Item{failure: f} }

// Mapped returns [connector.Record.Mapped].
func (item *Item) Mapped() connector.Document {
	if item.mapped == nil {
		return nil
	}
	return item.mapped
}

// sizeAsRead is the size of an item that no stage has seen.
func (item *Item) sizeAsRead() int {
	return item.Wire.Size() + len(item.Key.Bytes()) + len(item.Value.Bytes())
}

// size is the size of a result: of its bytes, or of its value if a stage has left it with no bytes.
func (item *Item) size() int {
	if item.encoded&abi.PartValue == 0 {
		return len(item.Value.Value)
	}
	return item.Wire.Size()
}

// An Outcome is what became of one record: it has results, or it has failed, or it was dropped.
type Outcome struct {
	Results   []Item
	Failure   *Failure
	DroppedBy string // the alias of a transform that dropped it, or one of its results
	// ID is the decoder's IDHeader, and Decoded is the value that the decoder made, whatever the transforms did to them.
	ID, Decoded []byte
	// Plugin is the build that has made the results, for a connector that is a Wasm module.
	Plugin *Plugin
}

// Stage names, as Connect's DLQ headers give them.
const (
	KeyConverter    = "KEY_CONVERTER"
	ValueConverter  = "VALUE_CONVERTER"
	HeaderConverter = "HEADER_CONVERTER"
	Transformation  = "TRANSFORMATION"
	TaskPut         = "TASK_PUT"
	TaskPoll        = "TASK_POLL"
	KafkaConsume    = "KAFKA_CONSUME"
	KafkaProduce    = "KAFKA_PRODUCE"
)

// A Failure is why one record goes no further.
type Failure struct {
	Stage string // as Connect names it
	Class string // the converter, transform or connector
	Err   error
	// Declared says that a decoder has refused the record, and has not crashed on it.
	Declared bool
}

func (f *Failure) Error() string { return f.Err.Error() }
func (f *Failure) Unwrap() error { return f.Err }
