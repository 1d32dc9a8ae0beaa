package guest

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/ferrule-connect/ferrule/abi"
)

// In Go's WebAssembly, a call takes over a hundred machine instructions, and following a pointer takes about ten.
// A package's variable is far cheaper. So the common way through this file makes few calls, and keeps its state in batch.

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
	// openAt is where its value starts in the request, or 0 unless that is open.
	openAt int
	// held has the results of an open value until all are there, because out has its edits meanwhile.
	held abi.Builder

	// These are as in the last record that the codec has read.
	topic    string
	schema   *abi.Schema
	schemaID uint32
}

// These are sizes within a record, and within an answer.
const (
	metaSize = 4 + 8 + 8
	// verdictSize is that of a verdict and the number after it.
	verdictSize = 1 + 4
	// editsAt is where a record's edits start in its answer: after the verdict, the parts, the schema's id and the value's head.
	editsAt = verdictSize + 1 + 4 + headSize
)

// A step is a stage, and the predicate that says which records it applies to.
type step struct {
	apply  func(*abi.Record) error
	guard  func(*abi.Record) (bool, error)
	negate bool
	writes abi.Parts
}

// An emission is a record that a stage has emitted, and the slots as they were then.
type emission struct {
	record abi.Record
	slots  *savedSlots
}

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
	batch.cursor = (*[4]byte)(request[abi.BatchCursorStep:])
	runRecords(at, word(abi.BatchRecordCount), flags&abi.FlagOneTopic != 0)
	batch.in = nil
	binary.LittleEndian.PutUint32(batch.out, uint32(len(batch.out)))
	m.codec.AppendSchemas(&batch.out)
	return batch.out
}

func (m *module) step(handle, guard int, negate bool) step {
	stage := &m.stages[handle-1]
	s := step{apply: stage.Apply, negate: negate, writes: stage.Writes}
	if guard != 0 {
		s.guard = m.stages[guard-1].Test
	}
	return s
}

// dropUnless makes a step of a predicate.
func dropUnless(test func(*abi.Record) (bool, error)) func(*abi.Record) error {
	return func(r *abi.Record) error {
		holds, err := test(r)
		if err == nil && !holds {
			return ErrDrop
		}
		return err
	}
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
		if last >= 0 || batch.written != abi.PartValue || !batch.record.Value.Kind().IsOpen() || batch.record.Value.Schema != batch.schema {
			answer(last, err)
			continue
		}
		head := (*[editsAt]byte)(batch.out[batch.start:])
		binary.LittleEndian.PutUint64(head[:], uint64(abi.Replaced)|1<<8|uint64(abi.PartValue)<<40)
		binary.LittleEndian.PutUint32(head[verdictSize+1:], batch.schemaID)
		head[editsAt-headSize] = byte(abi.KindEdits)
		binary.LittleEndian.PutUint32(head[editsAt-4:], uint32(len(batch.out)-batch.start-editsAt))
	}
}

// read reads any record, and returns where it ends.
func read(at int) (end int) {
	r := &batch.record
	batch.headers = batch.headers[:0]
	parts, size := self.codec.ReadRecord(batch.in[at:], r, &batch.headers)
	batch.topic = r.Topic
	batch.openAt = 0
	if parts&abi.PartValue != 0 {
		valueAt := at + abi.ValueOffset(batch.in[at:])
		batch.schema = r.Value.Schema
		batch.schemaID = binary.LittleEndian.Uint32(batch.in[valueAt-4:])
		if r.Value.Kind().IsOpen() {
			batch.openAt = valueAt
		}
	}
	return at + size
}

// readLikeLast is a quicker read, for a record that has the topic and the schema of the last, and no key or headers. It returns 0 for any other.
func readLikeLast(at int) (end int) {
	in := batch.in
	parts := abi.Parts(in[at])
	at++
	if parts&abi.PartKey != 0 {
		return 0
	}
	if parts&abi.PartMeta != 0 {
		meta := (*[metaSize]byte)(in[at:])
		batch.record.Partition = int32(binary.LittleEndian.Uint32(meta[:]))
		batch.record.Offset = int64(binary.LittleEndian.Uint64(meta[4:]))
		batch.record.Timestamp = int64(binary.LittleEndian.Uint64(meta[12:]))
		batch.record.Topic = batch.topic
		at += metaSize + headSize + len(batch.topic)
	}
	if parts&abi.PartValue != 0 {
		if len(in)-at < 4+headSize {
			return 0
		}
		head := (*[4 + headSize]byte)(in[at:])
		kind := abi.Kind(head[4])
		if kind < abi.KindString || binary.LittleEndian.Uint32(head[:]) != batch.schemaID {
			return 0
		}
		start := at + 4
		at = start + headSize + int(binary.LittleEndian.Uint32(head[5:]))
		batch.record.Value = abi.Data{Value: in[start:at:at], Schema: batch.schema}
		if !kind.IsOpen() {
			start = 0
		}
		batch.openAt = start
	}
	if parts&abi.PartHeaders != 0 {
		if binary.LittleEndian.Uint32(in[at:]) != 0 {
			return 0
		}
		at += 4
		if cap(batch.record.Headers) > 0 {
			batch.record.Headers = nil
		}
	}
	return at
}

// passed is what run returns for a record that has come through every step, and is yet to be written.
const passed = -1

// run takes r through the steps, starting at from. It returns passed, or the step that has failed, dropped or split the record.
// The results of a split are written already.
func run(r *abi.Record, from int) (last int, _ error) {
	if batch.running != r {
		batch.running = r
	}
	for i := from; i < len(batch.steps); i++ {
		binary.LittleEndian.PutUint32(batch.cursor[:], uint32(i))
		s := &batch.steps[i]
		if s.guard != nil {
			holds, err := s.guard(r)
			if err != nil {
				return i, err
			}
			if holds == s.negate {
				continue
			}
		}
		batch.written |= s.writes
		if err := s.apply(r); err != nil || len(batch.emitted) > 0 {
			return leave(r, i, err)
		}
	}
	return passed, nil
}

// leave handles a step that has failed, dropped or split a record. It takes r, if that is kept,
// and then the records that the step has emitted, through the later steps.
func leave(r *abi.Record, step int, err error) (last int, _ error) {
	isDropped := err != nil && (err == ErrDrop || errors.Is(err, ErrDrop)) //nolint:errorlint // The comparison saves a call.
	emitted := batch.emitted
	batch.emitted = nil
	if err != nil && !isDropped {
		return step, err
	}
	for i := range emitted {
		inherit(&emitted[i].record, r, batch.steps[step].writes)
	}
	written := batch.written
	last, err = step, nil
	follow := func(r *abi.Record) {
		batch.written = written
		dropper, failure := run(r, step+1)
		if dropper == passed {
			write(r)
		} else {
			last, err = dropper, failure
		}
	}
	if !isDropped {
		follow(r)
	}
	for i := 0; i < len(emitted) && err == nil; i++ {
		restoreSlots(emitted[i].slots)
		follow(&emitted[i].record)
	}
	return last, err
}

// write adds a result to the answer for the record in progress.
func write(r *abi.Record) {
	batch.results++
	if batch.openAt == 0 {
		self.codec.AppendRecord(&batch.out, r, batch.written)
		return
	}
	if r.Value.Kind().IsOpen() {
		editsStart := batch.start + editsAt - headSize
		batch.out[editsStart] = byte(abi.KindEdits)
		batch.out.Close(editsStart)
		r.Value.Value = abi.Value(batch.out[editsStart:])
	}
	self.codec.AppendRecord(&batch.held, r, batch.written)
}

// answer writes the verdict on the record in progress, given what run has returned.
func answer(last int, err error) {
	if last == passed && batch.written == 0 {
		batch.out = append(batch.out[:batch.start], byte(abi.Unchanged))
		return
	}
	if last == passed {
		write(&batch.record)
	}
	if batch.openAt != 0 {
		batch.out = append(batch.out[:batch.start+verdictSize], batch.held...)
		batch.held = batch.held[:0]
	}
	verdict, number := abi.Replaced, batch.results
	switch {
	case err != nil:
		verdict, number = abi.Failed, uint32(last)
		if errors.Is(err, ErrRetry) {
			verdict = abi.FailedForNow
		}
		batch.out = append(batch.out[:batch.start+verdictSize], text(err.Error())...)
		batch.emitted = nil
	case batch.results == 0:
		verdict, number = abi.Dropped, uint32(last)
	case batch.results == 1 && batch.out[batch.start+verdictSize] == 0: // with no part written
		batch.out = append(batch.out[:batch.start], byte(abi.Unchanged))
		return
	}
	head := (*[verdictSize]byte)(batch.out[batch.start:])
	head[0] = byte(verdict)
	binary.LittleEndian.PutUint32(head[1:], number)
}

// inherit gives an emitted record the parts that its stage does not write, and
// headers of its own, so that a later stage may change them in place.
func inherit(r, from *abi.Record, writes abi.Parts) {
	if writes&abi.PartMeta == 0 {
		r.Topic, r.Partition, r.Timestamp = from.Topic, from.Partition, from.Timestamp
	}
	if writes&abi.PartKey == 0 {
		r.Key = from.Key
	}
	if writes&abi.PartValue == 0 {
		r.Value = from.Value
	}
	if writes&abi.PartHeaders == 0 {
		r.Headers = from.Headers
	}
	r.Offset = from.Offset
	r.Headers = append([]abi.Header(nil), r.Headers...)
}
