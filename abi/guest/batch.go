package guest

import (
	"encoding/binary"
	"errors"

	"github.com/ferrule-connect/ferrule/abi"
)

// A step is a stage, and the predicate that says which records it applies to.
type step struct {
	stage, guard *Stage
	negate       bool
}

// process answers one batch. The host is trusted, so a malformed one panics.
func (m *module) process(batch []byte) []byte {
	word := func(at int) int { return int(binary.LittleEndian.Uint32(batch[at:])) }
	if word(abi.BatchFlags)&abi.FlagForgetSchemas != 0 {
		m.codec.Reset()
	}
	must(m.codec.ReadSchemas(batch[word(abi.BatchSchemasAt):]))

	at := abi.BatchSteps
	m.steps = m.steps[:0]
	for range word(abi.BatchStepCount) {
		s := step{stage: &m.stages[word(at)-1], negate: word(at+8) != 0}
		if guard := word(at + 4); guard != 0 {
			s.guard = &m.stages[guard-1]
		}
		m.steps = append(m.steps, s)
		at += 12
	}

	m.out = append(m.out[:0], 0, 0, 0, 0)
	records := batch[at:]
	for i := range word(abi.BatchRecordCount) {
		binary.LittleEndian.PutUint32(batch[abi.BatchCursorRecord:], uint32(i))
		scratch, m.headers = scratch[:0], m.headers[:0]
		m.current = append(m.current[:0], abi.Record{})
		var err error
		_, records, err = m.codec.ReadRecord(records, &m.current[0], &m.headers)
		must(err)
		m.answer(batch[abi.BatchCursorStep:])
	}
	binary.LittleEndian.PutUint32(m.out, uint32(len(m.out)))
	m.out = m.codec.AppendSchemas(m.out)
	return m.out
}

// answer runs the record in m.current through the steps, and writes the verdict.
func (m *module) answer(cursor []byte) {
	var written abi.Parts
	split := false
	for i := range m.steps {
		binary.LittleEndian.PutUint32(cursor, uint32(i))
		s := &m.steps[i]
		applied, err := m.run(s)
		switch {
		case err != nil:
			verdict := abi.Failed
			if errors.Is(err, ErrRetry) {
				verdict = abi.FailedForNow
			}
			m.verdict(verdict, i)
			m.out.Add(text(err.Error()))
			return
		case len(m.current) == 0:
			m.verdict(abi.Dropped, i)
			return
		case applied:
			written |= s.stage.Writes
			split = split || len(m.current) > 1
		}
	}
	if written == 0 && !split {
		m.out = append(m.out, byte(abi.Unchanged))
		return
	}
	m.verdict(abi.Replaced, len(m.current))
	for i := range m.current {
		m.out = m.codec.AppendRecord(m.out, &m.current[i], written)
	}
}

func (m *module) verdict(v abi.Verdict, n int) {
	m.out = binary.LittleEndian.AppendUint32(append(m.out, byte(v)), uint32(n))
}

// run takes m.current through one step, and reports whether the stage got any of it.
func (m *module) run(s *step) (applied bool, err error) {
	m.next = m.next[:0]
	for i := range m.current {
		r := &m.current[i]
		emitted := len(m.next)
		ran, keep, err := s.apply(r)
		if err != nil {
			return false, err
		}
		applied = applied || ran
		if keep && len(m.current) == 1 && len(m.next) == 0 {
			return applied, nil // One in and one out: it stays where it is.
		}
		for j := emitted; j < len(m.next); j++ {
			inherit(&m.next[j], r, s.stage.Writes)
		}
		if keep {
			m.next = append(m.next, abi.Record{})
			copy(m.next[emitted+1:], m.next[emitted:])
			m.next[emitted] = *r
		}
	}
	m.current, m.next = m.next, m.current
	return applied, nil
}

func (s *step) apply(r *abi.Record) (ran, keep bool, err error) {
	if s.guard != nil {
		if holds, err := s.guard.Test(r); err != nil || holds == s.negate {
			return false, true, err
		}
	}
	if s.stage.Test != nil {
		keep, err = s.stage.Test(r)
		return true, keep, err
	}
	if err = s.stage.Apply(r); err != nil && errors.Is(err, ErrDrop) {
		return true, false, nil
	}
	return true, true, err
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
	r.Offset, r.Headers = from.Offset, append([]abi.Header(nil), r.Headers...)
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}
