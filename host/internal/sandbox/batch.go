package sandbox

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"unsafe"

	"github.com/ferrule-connect/ferrule/abi"
)

const (
	// callSize is the size at which a batch is cut, so that large records do not add up to a guest's whole memory.
	callSize = 1 << 20
	// maxResults bounds the results of one call, each of which takes more room here than in the guest.
	maxResults = 1 << 18
	// An answer may have maxAnswer bytes, and maxGrowth more for each that was sent. The host keeps a copy until the results are delivered.
	maxAnswer, maxGrowth = 64 << 20, 8
	// maxSchemaWeight is the size of an instance's table of schemas at which it is emptied.
	maxSchemaWeight = 4 << 20
	// maxKept is the largest buffer that is kept for the next batch.
	maxKept = 8 << 20
)

// A Step is a stage's handle, and that of a predicate in the same instance, or 0.
type Step struct {
	Stage, Guard uint32
	Negate       bool
}

// A Call is what to do with each record of a batch.
type Call struct {
	Steps []Step
	Needs Needs // of all the steps together
	// Notice, if set, is told of each notice that a step raises. An empty text clears the step's notice.
	Notice func(step int, text string)
	// CountNotice, if set, is told of each notice that is only to be counted.
	CountNotice func(step int)
	// Lookup is set if a step has a lookup. It returns the answer to a well-formed key, in two parts.
	Lookup func(name []byte, key abi.Value) (head, schema string)
}

// An Answer is what became of one record.
type Answer struct {
	Verdict abi.Verdict
	Step    int      // that dropped or failed it
	Err     error    // why it failed
	Results []Result // what replaced it
}

// A Result holds the parts of a record that a guest has written. Its other parts are empty.
type Result struct {
	abi.Record
	Parts abi.Parts
}

// An Arena holds the memory of answers until it is reset, so that a batch allocates nothing.
type Arena struct {
	bytes   []byte
	results []Result
	headers []abi.Header
	request abi.Builder // for the call in progress
}

// Reset lets the arena's memory be used again.
func (a *Arena) Reset() {
	if cap(a.bytes) > maxKept || a.Size() > maxKept {
		*a = Arena{}
	}
	a.bytes, a.results, a.headers = a.bytes[:0], a.results[:0], a.headers[:0]
}

// Size returns about how many bytes the arena's answers take.
func (a *Arena) Size() int {
	return len(a.bytes) + len(a.results)*int(unsafe.Sizeof(Result{})) + len(a.headers)*int(unsafe.Sizeof(abi.Header{}))
}

func (g *nativeGuest) Process(ctx context.Context, call *Call, records []abi.Record, answers []Answer, arena *Arena) (n int, err error) {
	arena.request, n = g.encode(arena.request[:0], call, records)
	reply, err := g.exchange(ctx, g.process, arena.request)
	sent := len(arena.request)
	if cap(arena.request) > maxKept {
		arena.request = nil
	}
	if crash, ok := errors.AsType[*Crash](err); ok && g.requestAt != 0 {
		crash.Record, crash.Step = g.cursor(abi.BatchCursorRecord, n), g.cursor(abi.BatchCursorStep, len(call.Steps))
	}
	if err != nil {
		return n, err
	}
	if err := checkAnswerSize(len(reply), sent); err != nil {
		return n, err
	}

	// The next call may overwrite or move the guest's memory.
	arena.bytes = append(arena.bytes, reply...)
	if at, err := g.decode(call, arena.bytes[len(arena.bytes)-len(reply):], answers[:n], arena); err != nil {
		crash := abiViolation("%v", err)
		crash.Record = at
		return n, crash
	}
	return n, nil
}

func checkAnswerSize(size, sent int) error {
	if limit := maxAnswer + maxGrowth*sent; size > limit {
		return abiViolation("its answer has %d bytes, and the limit for %d bytes of records is %d", size, sent, limit)
	}
	return nil
}

func (g *nativeGuest) cursor(field uint32, limit int) int {
	// A guest that exits is closed, but wazero still holds its memory.
	if at, ok := g.module.Memory().ReadUint32Le(g.requestAt + field); ok && int64(at) < int64(limit) {
		return int(at)
	}
	return -1
}

func (g *nativeGuest) encode(b abi.Builder, call *Call, records []abi.Record) (_ abi.Builder, n int) {
	b = append(b, make([]byte, abi.BatchSteps)...)
	put := func(at, v int) { binary.LittleEndian.PutUint32(b[at:], uint32(v)) }
	put(abi.BatchCursorRecord, -1)
	put(abi.BatchCursorStep, -1)
	flags := abi.FlagOneTopic
	if g.codec.Weight() > maxSchemaWeight {
		g.codec.Reset()
		flags |= abi.FlagForgetSchemas
	}
	put(abi.BatchStepCount, len(call.Steps))
	for _, s := range call.Steps {
		var negate uint32
		if s.Negate {
			negate = 1
		}
		for _, word := range [...]uint32{s.Stage, s.Guard, negate} {
			b = binary.LittleEndian.AppendUint32(b, word)
		}
	}
	for ; n < len(records) && len(b) < callSize; n++ {
		g.codec.AppendRecord(&b, &records[n], call.Needs.Reads)
		if records[n].Topic != records[0].Topic {
			flags &^= abi.FlagOneTopic
		}
	}
	put(abi.BatchFlags, flags)
	put(abi.BatchRecordCount, n)
	put(abi.BatchSchemasAt, len(b))
	g.codec.AppendSchemas(&b)
	return b, n
}

// decode returns, with its error, the record whose answer is at fault, or -1.
func (g *nativeGuest) decode(call *Call, reply []byte, answers []Answer, arena *Arena) (int, error) {
	schemasAt, _, ok := cutWord(reply)
	if !ok || schemasAt < 4 || schemasAt > len(reply) {
		return -1, errors.New("the place of its schemas lies outside its answer")
	}
	if err := g.codec.ReadSchemas(reply[schemasAt:]); err != nil {
		return -1, err
	}
	p, firstResult := reply[4:schemasAt], len(arena.results)
	for i := range answers {
		var err error
		p, err = g.decodeAnswer(call, p, &answers[i], arena, maxResults-(len(arena.results)-firstResult))
		if err != nil {
			return i, err
		}
	}
	if len(p) > 0 {
		return -1, errors.New("it answered for more records than it got")
	}
	return -1, nil
}

func (g *nativeGuest) decodeAnswer(call *Call, p []byte, a *Answer, arena *Arena, room int) (rest []byte, err error) {
	if len(p) == 0 {
		return nil, errors.New("it answered for fewer records than it got")
	}
	*a = Answer{Verdict: abi.Verdict(p[0])}
	if a.Verdict == abi.Unchanged {
		return p[1:], nil
	}
	n, p, ok := cutWord(p[1:])
	switch {
	case a.Verdict > abi.Waiting || a.Verdict == abi.Waiting && call.Lookup == nil:
		return nil, fmt.Errorf("there is no verdict %d", a.Verdict)
	case !ok:
		return nil, errors.New("its answer is cut short")
	case a.Verdict != abi.Replaced:
		a.Step = n
		if n >= len(call.Steps) {
			return nil, fmt.Errorf("there is no step %d", n)
		}
		if a.Verdict == abi.Dropped || a.Verdict == abi.Waiting {
			return p, nil
		}
		if len(p) > 0 && abi.Kind(p[0]) == abi.KindString {
			if size, text, ok := cutWord(p[1:]); ok && size <= len(text) {
				a.Err = errors.New(printable(text[:size]))
				return text[size:], nil
			}
		}
		return nil, errors.New("a failure has no message")
	case n == 0 || n > room:
		return nil, fmt.Errorf("a record has %d results, but needs one at least, and one call may have %d", n, maxResults)
	}

	first := len(arena.results)
	for range n {
		arena.results = append(arena.results, Result{})
		r := &arena.results[len(arena.results)-1]
		if err := g.codec.CheckRecord(p); err != nil {
			return nil, err
		}
		parts, size := g.codec.ReadRecord(p, &r.Record, &arena.headers)
		r.Parts, p = parts&call.Needs.Writes, p[size:]
	}
	a.Results = arena.results[first:]
	return p, nil
}

func cutWord(p []byte) (word int, rest []byte, ok bool) {
	if len(p) < 4 {
		return 0, nil, false
	}
	return int(binary.LittleEndian.Uint32(p)), p[4:], true
}
