package sandbox

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/jsonvalue"
)

// envelopeDepth is how deep in an answer a header's value lies: in a header, in the headers, in a record, in an array.
const envelopeDepth = 4

// A recordJSON writes the JSON that an Extism plugin gets, and reads what it returns.
type recordJSON struct {
	reader jsonvalue.Reader
	depth  int
	text   []byte // the last record written
	// key, value and headers are the values in text, and echo is one that has come back.
	key, value, echo []byte
	headers          [][]byte
}

func newRecordJSON(depth int) recordJSON {
	return recordJSON{reader: jsonvalue.Reader{MaxDepth: depth + envelopeDepth}, depth: depth}
}

func (j *recordJSON) write(r *abi.Record) []byte {
	if cap(j.text) > maxKept || cap(j.echo) > maxKept {
		*j = newRecordJSON(j.depth)
	}
	value := func(before string, v abi.Value) []byte {
		start := len(j.text) + len(before)
		j.text = jsonvalue.Append(append(j.text, before...), v)
		return j.text[start:]
	}
	j.text = jsonvalue.AppendString(append(j.text[:0], `{"topic":`...), []byte(r.Topic))
	j.text = fmt.Appendf(j.text, `,"partition":%d,"offset":%d,"timestamp":%d`, r.Partition, r.Offset, r.Timestamp)
	j.key, j.value = value(`,"key":`, r.Key.Value), value(`,"value":`, r.Value.Value)
	j.text, j.headers = append(j.text, `,"headers":[`...), j.headers[:0]
	for _, h := range r.Headers {
		j.text = jsonvalue.AppendString(append(j.text, `{"name":`...), []byte(h.Name))
		j.headers = append(j.headers, value(`,"value":`, h.Value))
		j.text = append(j.text, "},"...)
	}
	j.text = append(jsonvalue.Close(j.text, ']'), '}')
	return j.text
}

// read returns the answer that output gives for the last record written. It may have as many results as there is room for.
func (j *recordJSON) read(role abi.Role, input *abi.Record, output []byte, arena *Arena, room int) (Answer, error) {
	// If this meant no change, a masking step that lost its output would let the record through.
	if len(bytes.TrimSpace(output)) == 0 {
		return Answer{}, abiViolation("it set no output, or one that lies outside Extism's memory")
	}
	start := len(arena.bytes)
	if err := j.reader.Read((*abi.Builder)(&arena.bytes), output); err != nil {
		return Answer{}, abiViolation("its output: %v", err)
	}
	answer := abi.Value(slices.Clip(arena.bytes[start:]))
	results := slices.Values([]abi.Value{answer})
	switch {
	case role == abi.Predicate && answer.Kind() != abi.KindBoolean:
		return Answer{}, abiViolation("a predicate's output must be true or false")
	case role == abi.Predicate && answer.Bool():
		return Answer{Verdict: abi.Unchanged}, nil
	case role == abi.Predicate || answer.IsNull():
		return Answer{Verdict: abi.Dropped}, nil
	case answer.Kind() == abi.KindArray:
		if n := answer.Len(); n == 0 {
			return Answer{Verdict: abi.Dropped}, nil
		} else if n > room {
			return Answer{}, abiViolation("a record has %d results, and one call may have %d", n, maxResults)
		}
		results = answer.Items()
	}
	first := len(arena.results)
	for v := range results {
		result, err := j.result(v, input, arena)
		if err != nil {
			return Answer{}, abiViolation("%v", err)
		}
		arena.results = append(arena.results, result)
	}
	return Answer{Verdict: abi.Replaced, Results: arena.results[first:]}, nil
}

// result leaves out each part that has come back unchanged, so that the part keeps its schema and its bytes.
func (j *recordJSON) result(record abi.Value, input *abi.Record, arena *Arena) (r Result, err error) {
	if record.Kind() != abi.KindMap {
		return r, errors.New("its output must be a record, an array of records, or null")
	}
	r.Topic, r.Partition, r.Timestamp = input.Topic, input.Partition, input.Timestamp
	for name, v := range record.Entries() {
		ok, want := true, "an integer from -1 up"
		switch string(name.Bytes()) {
		case "topic":
			r.Topic, r.Parts = v.Text(), r.Parts|abi.PartMeta
			ok, want = v.Kind() == abi.KindString, "a string"
		case "partition":
			r.Partition, r.Parts, ok = int32(v.Int()), r.Parts|abi.PartMeta, isWhole(v, math.MaxInt32)
		case "timestamp":
			r.Timestamp, r.Parts, ok = v.Int(), r.Parts|abi.PartMeta, isWhole(v, math.MaxInt64)
		case "offset":
		case "key":
			if !j.echoes(v, j.key) {
				r.Key.Value, r.Parts, err = v, r.Parts|abi.PartKey, v.Check(j.depth)
			}
		case "value":
			if !j.echoes(v, j.value) {
				r.Value.Value, r.Parts, err = v, r.Parts|abi.PartValue, v.Check(j.depth)
			}
		case "headers":
			r.Headers, ok = j.readHeaders(v, input.Headers, arena)
			r.Parts, want = r.Parts|abi.PartHeaders, `an array of objects, each with a "name" and a "value"`
		default:
			// The name is not quoted: the likely fault is a bare value, whose names are content.
			return r, errors.New(`a record in its output has a field other than topic, partition, offset, timestamp, key, value and headers; a new value goes under "value"`)
		}
		if !ok {
			err = errors.New("it must be " + want)
		}
		if err != nil {
			return r, fmt.Errorf("%q in its output: %w", name.Bytes(), err)
		}
	}
	return r, nil
}

func (j *recordJSON) readHeaders(list abi.Value, sent []abi.Header, arena *Arena) (_ []abi.Header, ok bool) {
	first, next := len(arena.headers), 0
	for item := range list.Items() {
		name, value := item.Field("name"), item.Field("value")
		if name.Kind() != abi.KindString || value == nil || value.Check(j.depth) != nil {
			return nil, false
		}
		h := abi.Header{Name: name.Text(), Data: abi.Data{Value: value}}
		// The search starts after the last match and is limited, so that it does not take quadratic time.
		for i := next; i < min(len(sent), next+64); i++ {
			if sent[i].Name == h.Name && j.echoes(value, j.headers[i]) {
				h, next = sent[i], i+1
				break
			}
		}
		arena.headers = append(arena.headers, h)
	}
	return slices.Clip(arena.headers[first:]), list.Kind() == abi.KindArray
}

func (j *recordJSON) echoes(v abi.Value, sent []byte) bool {
	j.echo = jsonvalue.Append(j.echo[:0], v)
	return bytes.Equal(j.echo, sent)
}

func isWhole(v abi.Value, limit int64) bool {
	return v.Kind() >= abi.KindInt8 && v.Kind() <= abi.KindInt64 && v.Int() >= abi.None && v.Int() <= limit
}
