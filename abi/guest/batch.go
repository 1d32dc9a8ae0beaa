package guest

import (
	"encoding/binary"
	"slices"

	"github.com/ferrule-connect/ferrule/abi"
)

// In Go's WebAssembly, a call takes over a hundred machine instructions, and following a pointer takes about ten.
// A package's variable is far cheaper. So the common way through a batch makes few calls, and keeps its state in batch.

// batch is the state of the batch in progress.
var batch struct {
	in     []byte      // the request
	out    abi.Builder // the answer
	steps  []step
	cursor *[4]byte // of the step

	// These are for the record in progress.
	record  abi.Record
	running *abi.Record // record, or one that a stage has emitted
	headers []abi.Header
	emitted []emission
	written abi.Parts
	start   int // of its verdict in out
	results uint32
	// isWaiting says that a lookup has had no answer yet.
	isWaiting bool
	// openAt is where its value starts in the request, or 0 unless that is open.
	openAt int
	// held has the results of an open value until all are there, because out has its edits meanwhile.
	held abi.Builder

	// These say where in out the last answer is that has changed only the meta part, and which topic it has.
	routedAt, routedEnd int
	routedTo            string

	// These are as in the last record that the codec has read.
	topic    string
	schema   *abi.Schema
	schemaID uint32
}

// These are sizes within an answer.
const (
	// verdictSize is that of a verdict and the number after it.
	verdictSize = 1 + 4
	// editsAt is where a record's edits start in its answer: after the verdict, the parts, the schema's id and the value's head.
	editsAt = verdictSize + 1 + 4 + headSize
)

// process runs one batch and returns the response. The host is trusted, so a malformed batch panics.
func (m *module) process(request []byte) []byte {
	word := func(at int) int { return int(binary.LittleEndian.Uint32(request[at:])) }
	flags := word(abi.BatchFlags)
	if flags&abi.FlagForgetSchemas != 0 {
		m.codec.Reset()
	}
	if err := m.codec.ReadSchemas(request[word(abi.BatchSchemasAt):]); err != nil {
		panic(err)
	}

	at := abi.BatchSteps
	batch.steps = batch.steps[:0]
	for range word(abi.BatchStepCount) {
		batch.steps = append(batch.steps, m.step(word(at), word(at+4), word(at+8) != 0))
		at += 12
	}

	batch.in = request
	batch.out = append(batch.out[:0], 0, 0, 0, 0) // The length is filled in at the end.
	batch.record = abi.Record{}
	batch.routedEnd = 0
	batch.cursor = (*[4]byte)(request[abi.BatchCursorStep:])
	runRecords(at, word(abi.BatchRecordCount), flags&abi.FlagOneTopic != 0)
	batch.in = nil
	binary.LittleEndian.PutUint32(batch.out, uint32(len(batch.out)))
	m.codec.AppendSchemas(&batch.out)
	return batch.out
}

// runRecords answers the records that start at that offset of the request.
func runRecords(at, count int, oneTopic bool) {
	for i := range count {
		binary.LittleEndian.PutUint32(batch.in[abi.BatchCursorRecord:], uint32(i))
		scratch = scratch[:0]
		end := 0
		if i > 0 && oneTopic {
			end = readLikeLast(at)
		}
		if end == 0 {
			end = read(at)
		}
		at = end

		// Assume the most common answer, which is one result with edits to its value. Any other overwrites that.
		batch.start = len(batch.out)
		if cap(batch.out)-len(batch.out) < editsAt {
			batch.out = slices.Grow(batch.out, editsAt)
		}
		batch.out = batch.out[:batch.start+verdictSize]
		if batch.openAt != 0 {
			batch.out = batch.out[:batch.start+editsAt]
		}
		batch.written = 0
		batch.results = 0
		last, err := run(&batch.record, 0)
		// An open kind with no body is an unread field that has replaced the value, which write refuses.
		value := batch.record.Value.Value
		if last >= 0 || batch.written != abi.PartValue || len(value) <= headSize || !abi.Kind(value[0]).IsOpen() || batch.record.Value.Schema != batch.schema {
			if last != passed || batch.written != abi.PartMeta || !answerLikeLast() {
				answer(last, err)
			}
			continue
		}
		head := (*[editsAt]byte)(batch.out[batch.start:])
		binary.LittleEndian.PutUint64(head[:], uint64(abi.Replaced)|1<<8|uint64(abi.PartValue)<<40)
		binary.LittleEndian.PutUint32(head[verdictSize+1:], batch.schemaID)
		head[editsAt-headSize] = byte(abi.KindEdits)
		binary.LittleEndian.PutUint32(head[editsAt-4:], uint32(len(batch.out)-batch.start-editsAt))
	}
}
