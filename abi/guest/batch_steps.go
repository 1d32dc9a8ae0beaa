package guest

import (
	"encoding/binary"
	"errors"

	"github.com/ferrule-connect/ferrule/abi"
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
		if err != nil && errors.Is(err, ErrDrop) {
			return errors.New(err.Error()) // Only Apply can drop. Every error of Test is a failure, as it is in a guard.
		}
		return err
	}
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
			if batch.isWaiting {
				return i, ErrWaiting
			}
			if err != nil {
				return i, err
			}
			if holds == s.negate {
				continue
			}
		}
		batch.written |= s.writes
		if err := s.apply(r); err != nil || len(batch.emitted) > 0 || batch.isWaiting {
			return leave(r, i, err)
		}
	}
	return passed, nil
}

// leave handles a step that has failed, dropped or split a record. It takes r, if that is kept,
// and then the records that the step has emitted, through the later steps.
func leave(r *abi.Record, step int, err error) (last int, _ error) {
	if batch.isWaiting {
		return step, ErrWaiting // The stage may have gone on as if it had the answer.
	}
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
