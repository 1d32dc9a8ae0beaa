package connector

import (
	"context"
	"strconv"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrule-connect/ferrule/abi"
)

// A Sink is a configured sink connector. Its tasks share it.
type Sink interface {
	// Plan says how the host is to feed the sink.
	Plan() SinkPlan
	// Prepare turns a record into what Write sends, and does no I/O. The record's
	// memory is reused once it returns. Any error is that record's.
	Prepare(*Record) (Message, error)
	// Open makes one task's writer. It does not wait for the other side to answer.
	Open(Task) (Writer, error)
}

// A SinkPlan is what a sink needs of the host.
type SinkPlan struct {
	// Label is the field under which `ferrule try` prints a message's payload, as JSON.
	Label string
	// InFlight is the most calls of Write that one task makes at once. 0 means 1.
	InFlight int
	// Batch is the most messages in one call of Write. 0 means 1.
	Batch int
	// Joins, if set, reports whether next may go in the same call of Write as so many messages before it, of that size in all.
	Joins func(first, next *Message, count, size int) bool
	// Values asks for each record's value as a value. Without it, a sink that has no mapper gets Record.Wire.
	Values bool
	// Budget, if set, is the bytes that a task may have pending, and may read ahead, in place of the worker's defaults.
	Budget int
	// Start, if set, is where the connector begins, once. Without it, the consumer's auto.offset.reset says.
	Start *Start
	// NeedsIncarnation asks for [Position.Incarnation], which costs the host a record in Kafka for each topic.
	NeedsIncarnation bool
	// Route, if set, gives the topic that a record is to have by the time that the converters write it.
	Route func(topic string) string
	// ToKafka says that each payload is a *kgo.Record of franz-go, with partition -1 to go by its key, and that
	// the host is to write it to the worker's own cluster. Open is not called.
	ToKafka bool
	// ExactlyOnce has the host write those in the same transaction as the offsets.
	ExactlyOnce bool
}

// A Start is a connector's starting state. The host resolves it for all partitions and stores
// it before any record is read. From then on, a partition with no valid offset starts at its earliest.
type Start struct {
	// Latest starts at the end. Otherwise it starts at Time, which is the earliest when zero.
	Latest bool
	Time   time.Time
	// Generation discards what is stored, offsets and all, when it differs from the stored one.
	Generation string
}

// A Starter is a sink that has something to check or set up before its tasks start.
type Starter interface {
	// Start makes one attempt. An error fails the connector, unless it is a [TemporaryError].
	Start(ctx context.Context, s Startup) error
}

// A Startup is what a [Starter] is told.
type Startup struct {
	Log hclog.Logger
	// IsHome reports whether a Kafka cluster with this id and these topics is the one that the sink reads, by whatever address.
	IsHome func(clusterID string, topicIDs [][16]byte) bool
}

// A Record is one result of the pipeline.
type Record struct {
	abi.Record
	// Wire is the record as the converters write it; see [SinkPlan].
	Wire Wire
	// Origin is where it was read, whatever a transform did to it.
	Origin Position
	// ReadKey and ReadValue are what was read there. Their memory is never used again, so a message may share it.
	ReadKey, ReadValue []byte
	// Sequence counts the results of that one original record, from 0.
	Sequence int
	// Mapped is the value that the mapper was given, if it named its fields and so saw only those. Otherwise it is nil.
	Mapped Document
	// EndAtStart is where the record's partition ended when the task got it. No earlier task has read anything from there on.
	EndAtStart int64
	// Plugin is the build that has made the record's value, for a class that is ForModules.
	Plugin Plugin
	// Arena is for [Record.KafkaMessage]. It may be nil.
	Arena *Arena
}

// AppendID appends a text by which the other side can detect duplicates. It is the same each time that the record is read.
// The second and later results of one record also get their sequence number, so that they do not pass for repeats of the first.
func (r *Record) AppendID(b []byte) []byte {
	b = append(b, r.Origin.Topic...)
	if r.Origin.Incarnation != "" {
		b = append(append(b, '@'), r.Origin.Incarnation...)
	}
	b = strconv.AppendInt(append(b, ':'), int64(r.Origin.Partition), 10)
	b = strconv.AppendInt(append(b, ':'), r.Origin.Offset, 10)
	if r.Sequence > 0 {
		b = strconv.AppendInt(append(b, ':'), int64(r.Sequence), 10)
	}
	return b
}

// A Document is a JSON object.
type Document interface {
	AppendJSON(dst []byte) []byte
}

// A Position is a record's place in Kafka.
type Position struct {
	Topic     string
	Partition int32
	Offset    int64
	// Incarnation tells the topic from deleted ones of the same name, whose offsets it uses again. It is
	// empty for the first topic of that name, and Kafka's topic id for a later one. See [SinkPlan].
	Incarnation string
}

// A Message is a record that is ready to be written.
type Message struct {
	// Lane orders messages: those of one lane are written in the order of their
	// partition, and each call waits until the one before it has succeeded.
	Lane string
	// Size is about how many bytes Payload holds.
	Size int
	// Payload is the sink's own. If it has a method Records() []*kgo.Record, `ferrule try` prints those.
	Payload any
}

// A Writer is one task's connection.
type Writer interface {
	// Write makes one attempt at messages of one lane, and returns nil only when
	// all are safe on the other side. It is called concurrently, and returns soon
	// after ctx ends. An error fails the task, unless it is a [RecordError] or a [TemporaryError].
	// The slice is used again once Write has returned.
	Write(ctx context.Context, messages []Message) error
	Close() error
}
