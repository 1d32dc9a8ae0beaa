// Package connector is what a connector implements. A connector moves bytes and
// says what each failure means; the host owns order, retries, offsets and dead letters.
package connector

import (
	"context"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrule-connect/ferrule/abi"
)

// A Class is one kind of connector.
type Class struct {
	Names    []string // its connector.class, then its aliases
	Doc      string
	Settings []abi.Setting
	// MapperSetting is the one of Settings that holds the type name of the sink's mapper,
	// which runs after the transforms and takes its own settings from the connector's config.
	MapperSetting string

	// NewSink checks a config, and connects to nothing. It reports each bad
	// setting as an [abi.SettingError], joined with errors.Join.
	NewSink func(Config) (Sink, error)
}

// Config is one connector's config.
type Config struct {
	Name     string
	Settings abi.Settings // those that the class declares, checked and typed
}

// A Sink is a configured sink connector. Its tasks share it.
type Sink interface {
	// Plan says how the host is to feed the sink.
	Plan() Plan
	// Prepare turns a record into what Write sends, and does no I/O. The record's
	// memory is reused once it returns. Any error is that record's.
	Prepare(*Record) (Message, error)
	// Open makes one task's writer. It does not wait for the other side to answer.
	Open(log hclog.Logger) (Writer, error)
}

// A Plan is what a sink needs of the host.
type Plan struct {
	// Label is the field under which `ferrule try` prints a message's payload, as JSON.
	Label string
	// InFlight is the most calls of Write that one task makes at once.
	InFlight int
	// Batch is the most messages in one call of Write.
	Batch int
}

// A Record is one result of the pipeline.
type Record struct {
	abi.Record
	// Origin is where it was read, whatever a transform did to it.
	Origin Position
	// Sequence counts the results of that one original record, from 0.
	Sequence int
}

// A Position is a record's place in Kafka.
type Position struct {
	Topic     string
	Partition int32
	Offset    int64
}

// A Message is a record that is ready to be written.
type Message struct {
	// Lane orders messages: those of one lane are written in the order of their
	// partition, and each call waits until the one before it has succeeded.
	Lane string
	// Size is about how many bytes Payload holds.
	Size    int
	Payload any
}

// A Writer is one task's connection.
type Writer interface {
	// Write makes one attempt at messages of one lane, and returns nil only when
	// all are safe on the other side. It is called concurrently, and returns soon
	// after ctx ends. An error fails the task, unless it is a [RecordError] or a [PassingError].
	Write(ctx context.Context, messages []Message) error
	Close() error
}
