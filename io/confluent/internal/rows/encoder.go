package rows

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/avrovalue"
	"github.com/ferrule-connect/ferrule/internal/jsonvalue"
)

// A Format is one way of writing rows, by Flink's name for it.
type Format string

// The formats.
const (
	JSON                  Format = "json"
	Avro                  Format = "avro"
	AvroConfluent         Format = "avro-confluent"
	DebeziumJSON          Format = "debezium-json"
	DebeziumAvroConfluent Format = "debezium-avro-confluent"
)

// Formats holds the name of each format.
var Formats = []string{string(JSON), string(Avro), string(AvroConfluent), string(DebeziumJSON), string(DebeziumAvroConfluent)}

// UsesRegistry reports whether the output starts with a schema's id.
func (f Format) UsesRegistry() bool { return f.Plain() == AvroConfluent }

// IsChangelog reports whether rows are written inside change events.
func (f Format) IsChangelog() bool { return f.Plain() != f }

// Plain returns the format that writes the same rows with no event around them.
func (f Format) Plain() Format {
	switch f {
	case DebeziumJSON:
		return JSON
	case DebeziumAvroConfluent:
		return AvroConfluent
	default:
		return f
	}
}

// Options say how rows are read, and how the output differs from what Flink writes.
type Options struct {
	RecordName string // the full name of Avro's root record; empty for Flink's
	Input      Input
}

// An Encoder writes the rows of one schema in one format. It is safe for concurrent use.
type Encoder struct {
	format Format
	row    *node // nil to write rows as they are
	schema *avrovalue.Schema
}

// NewEncoder returns an encoder. With nil columns, which only the JSON formats take, it writes rows as they are.
func NewEncoder(f Format, columns []Column, o Options) (e *Encoder, err error) {
	e = &Encoder{format: f}
	isAvro := f == Avro || f.UsesRegistry()
	switch {
	case !isAvro && f.Plain() != JSON:
		return nil, fmt.Errorf("%q is not a format", f)
	case columns == nil && isAvro:
		return nil, fmt.Errorf("%s needs a schema", f)
	case columns == nil:
		return e, nil
	}
	root := &Type{kind: kindRow, fields: columns, NotNull: !f.IsChangelog()}
	e.row, err = compile(root, o.Input)
	if err != nil {
		return nil, err
	}
	if !isAvro {
		return e, nil
	}
	e.schema, err = avroSchema(root, cmp.Or(o.RecordName, flinkRecordName), f.IsChangelog())
	if err != nil {
		return nil, err
	}
	return e, nil
}

// Schema returns the Avro schema of the output, or nil for JSON.
func (e *Encoder) Schema() *avrovalue.Schema { return e.schema }

// AppendRow appends a map or struct in a plain format. It takes the columns by name, and ignores other fields.
// Where the format uses a registry, the header holds the id 0.
func (e *Encoder) AppendRow(dst []byte, row abi.Data) ([]byte, error) {
	if e.format.IsChangelog() {
		return nil, fmt.Errorf("%s holds changes, not rows", e.format)
	}
	if row.IsNull() {
		return nil, errors.New("the row is null")
	}
	return e.appendRow(e.appendHeader(dst), row)
}

// AppendChange appends an event in a changelog format: op is 'c', 'd' or 'u', and either row may be null.
func (e *Encoder) AppendChange(dst []byte, op byte, before, after abi.Data) ([]byte, error) {
	if !e.format.IsChangelog() {
		return nil, fmt.Errorf("%s holds rows, not changes", e.format)
	}
	around := [...]string{`{"before":`, `,"after":`, `,"op":"`, `"}`}
	if e.schema != nil {
		// The event and its op are each the second branch of a union, and the op is one byte long.
		around = [...]string{"\x02", "", "\x02\x02", ""}
	}
	dst, err := e.appendRow(append(e.appendHeader(dst), around[0]...), before)
	if err == nil {
		dst, err = e.appendRow(append(dst, around[1]...), after)
	}
	if err != nil {
		return nil, err
	}
	return append(append(append(dst, around[2]...), op), around[3]...), nil
}

func (e *Encoder) appendHeader(dst []byte) []byte {
	// Growing also keeps an Avro row without columns from being nil, which Kafka would treat as a tombstone.
	dst = slices.Grow(dst, 64)
	if e.format.UsesRegistry() {
		return append(dst, 0, 0, 0, 0, 0)
	}
	return dst
}

func (e *Encoder) appendRow(dst []byte, row abi.Data) (_ []byte, err error) {
	switch {
	case !row.IsNull() && !row.Kind().IsObject():
		err = fmt.Errorf("a row is a map or a struct, but this is %v", row.Kind())
	case e.row == nil:
		dst = jsonvalue.Append(dst, row.Value)
	case e.schema == nil:
		dst, err = e.row.appendJSON(dst, row)
	default:
		dst, err = e.row.appendAvro(dst, row)
	}
	if err != nil {
		return nil, err
	}
	return dst, nil
}
