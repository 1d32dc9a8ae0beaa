// Package delivery keeps the delivery rules for every connector. It writes results in order, waits out
// outages, finds the record that the other side refuses, and knows how far each input is safe to commit.
package delivery

import (
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/host/connector"
)

// overhead is about what tracking one record or message takes, in bytes.
const overhead = 256

// A Batch is records that were read together, with their results. Once it is delivered
// it belongs to the [Tracker], which uses it again when all of its records are finished.
type Batch struct {
	Records []Record
	// Messages is the memory behind the records' Messages.
	Messages []connector.Message
	// Arena is the memory behind the messages' payloads, where a connector takes it from there.
	Arena  connector.Arena
	ReadAt time.Time
	// Rewound says that the input has gone back, so the task may have processed some of the records before.
	Rewound bool
	// MoreFollows says that the input has the next batch ready.
	MoreFollows bool

	bytes      int
	unfinished int // records
	// ownsArena says that no client refers to the arena once the records are finished. A client may go on sending what it
	// was told to give up, so that holds only if each write has run to its end.
	ownsArena bool
}

var spareBatches = sync.Pool{New: func() any { return new(Batch) }}

// NewBatch returns an empty batch.
func NewBatch() *Batch {
	b := spareBatches.Get().(*Batch)
	b.ReadAt = time.Now()
	return b
}

// Part returns Records[from:to] as a batch, for when the results of the whole would take too much memory.
func (b *Batch) Part(from, to int) *Batch {
	if from == 0 && to == len(b.Records) {
		return b
	}
	part := NewBatch()
	part.Records = append(part.Records, b.Records[from:to]...)
	part.ReadAt = b.ReadAt
	return part
}

func (b *Batch) recycle() {
	for i := range b.Records {
		if read := b.Records[i].Kafka; read != nil {
			read.Recycle() // That leaves its key, value and headers as they are.
		}
	}
	clear(b.Records)
	clear(b.Messages)
	var arena connector.Arena
	if b.ownsArena {
		b.Arena.Reset()
		arena = b.Arena
	}
	*b = Batch{Records: b.Records[:0], Messages: b.Messages[:0], Arena: arena}
	spareBatches.Put(b)
}

// A Record is one thing that a task has read, and what is to be written for it.
type Record struct {
	Stream *Stream
	// One of Kafka and Input is set.
	Kafka *kgo.Record
	Input *connector.Input
	Size  int // the bytes that were read

	Messages []connector.Message
	// Identity is set for the input of an exactly-once source, if it has an id.
	Identity *Identity

	// The error policy sets these.
	Failed     bool
	DeadLetter *connector.Message // nil without a DLQ
	// Fatal says that the record ends the task. It is never committed, so a restart meets it again, as in Connect.
	Fatal bool

	// InDoubt says that the record was in a transaction whose outcome the task did not learn.
	InDoubt bool
	// Duplicate is set by a [Journal] which knows that Kafka has the record's results already.
	Duplicate bool

	batch          *Batch
	next           *Record // in its stream
	number         int64   // in its stream
	unacknowledged int     // writes
}

// An Identity tells an input that comes again from another input with the same id. Both parts are digests.
type Identity struct{ ID, Content [16]byte }

// A Position is where an input resumes after a record. It holds on to none of the record's memory.
type Position struct {
	// Offset and LeaderEpoch are for a topic. Offset is that of the next record.
	Offset      int64
	LeaderEpoch int32
	// Source is a source's own offset.
	Source string
}

// Position returns where the input resumes after r.
func (r *Record) Position() Position {
	if r.Kafka != nil {
		return Position{Offset: r.Kafka.Offset + 1, LeaderEpoch: r.Kafka.LeaderEpoch}
	}
	return Position{Source: r.Input.Offset}
}
