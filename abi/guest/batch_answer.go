package guest

import (
	"encoding/binary"
	"errors"

	"github.com/ferrule-connect/ferrule/abi"
)

// write adds a result to the answer for the record in progress.
func write(r *abi.Record) {
	batch.results++
	if batch.openAt == 0 {
		self.codec.AppendRecord(&batch.out, r, batch.written)
		return
	}
	if r.Value.Kind().IsOpen() {
		if len(r.Value.Value) == headSize {
			panic("a field from AddUnread cannot become the record's value; name it with Add")
		}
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
	case batch.isWaiting:
		verdict, number = abi.Waiting, uint32(last)
		batch.out = batch.out[:batch.start+verdictSize]
		batch.emitted, batch.isWaiting = nil, false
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
	if last == passed && batch.written == abi.PartMeta {
		batch.routedAt, batch.routedEnd, batch.routedTo = batch.start, len(batch.out), batch.record.Topic
	}
}

// answerLikeLast is a quicker answer for a record of which only the meta part is written. Routers send long runs of records
// to one topic, so it copies the last such answer. It reports false if that has another topic.
func answerLikeLast() bool {
	if batch.routedEnd == 0 || batch.record.Topic != batch.routedTo {
		return false
	}
	batch.out = append(batch.out[:batch.start], batch.out[batch.routedAt:batch.routedEnd]...)
	meta := (*[metaSize]byte)(batch.out[batch.start+verdictSize+1:])
	binary.LittleEndian.PutUint32(meta[:], uint32(batch.record.Partition))
	binary.LittleEndian.PutUint64(meta[4:], uint64(batch.record.Offset))
	binary.LittleEndian.PutUint64(meta[12:], uint64(batch.record.Timestamp))
	return true
}
