package guest

import (
	"encoding/binary"
	"errors"

	"github.com/ferrule-connect/ferrule/abi"
)

// A step is a stage, and the predicate that says which records it applies to.
type step struct {
	stage, predicate *Stage
	negate           bool
}

// process runs one batch and returns the response. The host is trusted, so a malformed batch panics.
func (m *module) process(batch []byte) []byte {
	word := func(at int) int { return int(binary.LittleEndian.Uint32(batch[at:])) }
	if word(abi.BatchFlags)&abi.FlagForgetSchemas != 0 {
		m.codec.Reset()
	}
	if err := m.codec.ReadSchemas(batch[word(abi.BatchSchemasAt):]); err != nil {
		panic(err)
	}

	at := abi.BatchSteps
	m.steps = m.steps[:0]
	for range word(abi.BatchStepCount) {
		s := step{stage: &m.stages[word(at)-1], negate: word(at+8) != 0}
		if predicate := word(at + 4); predicate != 0 {
			s.predicate = &m.stages[predicate-1]
		}
		m.steps = append(m.steps, s)
		at += 12
	}

	m.out = append(m.out[:0], 0, 0, 0, 0) // The length is filled in at the end.
	m.record = abi.Record{}
	m.cursor = (*[4]byte)(batch[abi.BatchCursorStep:])
	for i := range word(abi.BatchRecordCount) {
		binary.LittleEndian.PutUint32(batch[abi.BatchCursorRecord:], uint32(i))
		scratch = scratch[:0]
		m.headers = m.headers[:0]
		m.results = 0
		_, size := m.codec.ReadRecord(batch[at:], &m.record, &m.headers)
		at += size

		// Assume the verdict Replaced, and write results as they are produced. Any other verdict overwrites them.
		start := len(m.out)
		m.out = append(m.out, byte(abi.Replaced), 0, 0, 0, 0)
		last, err := m.run(&m.record, 0, 0)
		switch {
		case err != nil:
			m.fail(start, last, err)
		case m.results == 0:
			m.out = binary.LittleEndian.AppendUint32(append(m.out[:start], byte(abi.Dropped)), uint32(last))
		case m.results == 1 && m.out[start+5] == 0: // with no part written
			m.out = append(m.out[:start], byte(abi.Unchanged))
		default:
			binary.LittleEndian.PutUint32(m.out[start+1:start+5], m.results)
		}
	}
	binary.LittleEndian.PutUint32(m.out, uint32(len(m.out)))
	m.codec.AppendSchemas(&m.out)
	return m.out
}

func (m *module) fail(start, step int, err error) {
	verdict := abi.Failed
	if errors.Is(err, ErrRetry) {
		verdict = abi.FailedForNow
	}
	m.out = binary.LittleEndian.AppendUint32(append(m.out[:start], byte(verdict)), uint32(step))
	m.out.Add(text(err.Error()))
	m.emitted = nil
}

// run passes r through the steps, starting at from, and writes the results.
// It returns the step that failed, or the last step that dropped a record.
//
// A call costs tens of nanoseconds in Go's WebAssembly, so the common path makes as few calls as possible.
func (m *module) run(r *abi.Record, from int, written abi.Parts) (last int, err error) {
	for i := from; i < len(m.steps); i++ {
		binary.LittleEndian.PutUint32(m.cursor[:], uint32(i))
		s := &m.steps[i]
		keep := true
		if s.predicate != nil {
			holds, err := s.predicate.Test(r)
			if err != nil {
				return i, err
			}
			if holds == s.negate {
				continue
			}
		}
		if s.stage.Apply == nil {
			keep, err = s.stage.Test(r)
		} else {
			err = s.stage.Apply(r)
			if err != nil && errors.Is(err, ErrDrop) {
				keep, err = false, nil
			}
		}
		written |= s.stage.Writes
		if err == nil && len(m.emitted) > 0 {
			return m.split(r, keep, i, written)
		}
		if err != nil || !keep {
			return i, err
		}
	}
	m.codec.AppendRecord(&m.out, r, written)
	m.results++
	return 0, nil
}

// split passes r, if it is kept, and then the records that a step emitted, through the later steps.
func (m *module) split(r *abi.Record, keep bool, step int, written abi.Parts) (last int, err error) {
	emitted := m.emitted
	m.emitted = nil
	for i := range emitted {
		inherit(&emitted[i], r, m.steps[step].stage.Writes)
	}
	if keep {
		last, err = m.run(r, step+1, written)
	}
	for i := 0; i < len(emitted) && err == nil; i++ {
		last, err = m.run(&emitted[i], step+1, written)
	}
	return last, err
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
