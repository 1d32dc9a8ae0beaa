package abi

// None is the partition, offset or timestamp of a record that has none.
const None = -1

// A Record is one message on its way through a connector.
type Record struct {
	Topic     string
	Partition int32
	Offset    int64 // read only; None in a source
	Timestamp int64 // milliseconds since 1970-01-01T00:00Z
	Key       Data
	Value     Data
	Headers   []Header
}

// Data is a value with its schema, which is nil when it has none.
type Data struct {
	Value
	Schema *Schema
}

// A Header is one named value of a record. Names may repeat.
type Header struct {
	Name string
	Data
}

// Parts is a set of a record's parts.
type Parts uint8

// The parts of a record.
const (
	PartMeta Parts = 1 << iota // topic, partition, offset and timestamp
	PartKey
	PartValue
	PartHeaders

	AllParts = PartMeta | PartKey | PartValue | PartHeaders
)

// Form is the representation in which a stage receives and returns a record's key and value.
type Form string

// The forms. Null is null in each of them.
const (
	// FormValue is what the converter read, with its schema.
	FormValue Form = ""
	// FormDocument is JSON's data model with no schema. Text or bytes that hold a JSON object or array are parsed.
	FormDocument Form = "document"
	// FormJSON is that document as one string of JSON text.
	FormJSON Form = "json"
	// FormBytes is one bytes value: what is on the topic, or what the converter would put there.
	FormBytes Form = "bytes"
)
