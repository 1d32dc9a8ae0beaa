package connector

// A RecordError is a refusal of a message that will never be taken. The host
// halves a refused batch until the message at fault is alone, and hands that to
// errors.tolerance. Its text must not quote the record.
type RecordError struct{ Err error }

func (e *RecordError) Error() string { return e.Err.Error() }
func (e *RecordError) Unwrap() error { return e.Err }

// A PassingError is an outage. The host logs it and tries again, without end,
// and neither commits nor dead-letters the messages meanwhile.
type PassingError struct{ Err error }

func (e *PassingError) Error() string { return e.Err.Error() }
func (e *PassingError) Unwrap() error { return e.Err }
