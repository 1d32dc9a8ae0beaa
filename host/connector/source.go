package connector

import (
	"context"

	"github.com/ferrule-connect/ferrule/abi"
)

// A Source is a configured source connector. Its tasks share it.
type Source interface {
	// Plan says how the host is to run the source.
	Plan() SourcePlan
	// Prepare turns what was read into a record, and does no I/O. Any error is that record's.
	Prepare(raw []byte) (abi.Record, error)
	// Open makes one task's reader. It does not wait for the other side to answer.
	// offsets holds the last stored offset of each of the source's partitions.
	Open(task Task, offsets map[string]string) (Reader, error)
}

// A SourcePlan is what a source needs of the host.
type SourcePlan struct {
	// MaxTasks is the most tasks that the source can use, or 0 for any number.
	MaxTasks int
	// StoresOffsets says that the host is to keep the offsets of its inputs.
	StoresOffsets bool
}

// An Input is one thing that a source has read. Its memory is its own.
type Input struct {
	Raw []byte
	// Origin says where it was read, for errors and dead letters.
	Origin string
	// Partition and Offset are the source's own words for how to resume after this
	// input. The host stores them once Kafka has it and everything before it.
	Partition, Offset string
	// Err is that record's error, when it could not be read whole.
	Err error
}

// A Reader is one task's connection.
type Reader interface {
	// Read waits for the next inputs, and returns a bounded batch of them. It returns
	// soon after ctx ends. An error fails the task, unless it is a [PassingError].
	Read(ctx context.Context) ([]Input, error)
	Close() error
}
