package guest

import (
	"encoding/binary"

	"github.com/ferrule-connect/ferrule/abi"
)

// metaSize is the size of a record's partition, offset and timestamp.
const metaSize = 4 + 8 + 8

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
