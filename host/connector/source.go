package connector

import (
	"context"
	"time"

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
	// OffsetFileOptional lets a standalone worker that has no offsets file keep them in its state.dir.
	OffsetFileOptional bool
	// SettleEarly has an input settled once it has passed the pipeline, before Kafka has it.
	SettleEarly bool
	// InputsNameTopics says that each input chooses its topic. A topic that does not exist, or that the connector may not
	// write to, is then that input's failure. Otherwise the first is an outage, and the second fails the task.
	// It has no effect together with ExactlyOnce.
	InputsNameTopics bool
	// ExactlyOnce, if set, has the host write each input once, however often the source reads it.
	ExactlyOnce *Ledger
}

// A Ledger is where the host keeps the ids of the inputs that it has written, in the same transactions as their records.
type Ledger struct {
	// IDHeader is the header in which the decoder gives each input's id.
	IDHeader string
	// Body returns the part of an [Input]'s Raw that tells it from another input with the same id. That part must be the
	// same each time that the input comes. If Body is nil or returns nil, the decoder's output is compared instead.
	Body  func(raw []byte) []byte
	Topic string
	// An id is kept for at least Window, unless MaxIDs later ones push it out.
	Window time.Duration
	MaxIDs int
}

// A Prober is a source whose config asks for a connection to be tried when it is validated.
type Prober interface {
	// Probe reports a failure as an [abi.SettingError].
	Probe(ctx context.Context) error
}

// An OffsetShaper is a source whose offsets the REST API shows and takes as JSON objects of its own, such as those of its
// namesake in Kafka Connect. Those of any other source are {"name": partition} and {"value": offset}.
type OffsetShaper interface {
	ShowOffset(partition, offset string) (shownPartition, shownOffset map[string]any)
	// ReadOffset is the reverse, and gets numbers as json.Number. For a nil offset it returns an empty one.
	ReadOffset(shownPartition, shownOffset map[string]any) (partition, offset string, err error)
}

// An Input is one thing that a source has read. Its memory is its own.
type Input struct {
	Raw []byte
	// Record, if set, is what the input has become, and [Source.Prepare] is not called. Raw is then only for a dead letter.
	Record *abi.Record
	// Origin says where it was read, for errors and dead letters.
	Origin string
	// Partition and Offset are the source's own words for how to resume after this
	// input. The host stores them once Kafka has it and everything before it.
	Partition, Offset string
	// IsOffsetOnly says that the input is no record, and only moves the offset on.
	IsOffsetOnly bool
	// Err is that record's error, when it could not be read whole.
	Err error
	// Handle is for the reader's own use.
	Handle any
}

// A Reader is one task's connection.
type Reader interface {
	// Read waits for the next inputs, and returns a bounded batch of them. It returns
	// soon after ctx ends. An error fails the task, unless it is a [TemporaryError]. An
	// outage shows in status until a call succeeds, so return an empty batch on connecting.
	Read(ctx context.Context) ([]Input, error)
	Close() error
}

// A Settler is a reader that answers to the other side for each input. Its
// methods are called concurrently with Read, and must not wait. Close gives back what is not settled.
type Settler interface {
	Reader
	// Judge is told that an input has failed, and says whether the task goes on.
	Judge(in *Input, f Failure) (goOn bool)
	// Settle is told that an input can be acknowledged, because Kafka has its records or its dead letter.
	// With SettleEarly, it may be told twice.
	Settle(in *Input)
	// Refuse is told of the input that ends the task, once Kafka has its dead letter. The input must not be acknowledged.
	Refuse(in *Input)
}

// A Finisher is a reader that leaves offsets of its own for the task's next run, beside those of its inputs.
type Finisher interface {
	Reader
	// Finish is called after Close, with the text of the error that has failed the task, which is empty after a stop.
	// It returns the offsets to store, by partition. An empty offset deletes its partition.
	Finish(failure string) map[string]string
}

// A Failure is why an input makes no record.
type Failure struct {
	Err error
	// Declared says that the decoder has refused the input, which is not the same as crashing on it.
	Declared bool
	// Tolerated is what errors.tolerance says.
	Tolerated bool
	// DeadLettered says that the connector has a dead letter topic, to which the input is written before it is settled.
	DeadLettered bool
}
