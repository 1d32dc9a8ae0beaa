// Package failure has the two kinds of error that do not fail a task. Every other error is fatal.
package failure

import "errors"

// A RecordError says that the other side will never take a message. The host halves a refused batch until the
// message at fault is alone, and hands that message to errors.tolerance. The error's text must not quote the record.
type RecordError struct{ Err error }

func (e *RecordError) Error() string { return e.Err.Error() }
func (e *RecordError) Unwrap() error { return e.Err }

// A TemporaryError is an outage. The host logs it and tries again until it is over.
// Meanwhile the messages are neither committed nor sent to the DLQ.
type TemporaryError struct{ Err error }

func (e *TemporaryError) Error() string { return e.Err.Error() }
func (e *TemporaryError) Unwrap() error { return e.Err }

// IsRecord reports whether err is, or wraps, a [RecordError].
func IsRecord(err error) bool {
	_, ok := errors.AsType[*RecordError](err)
	return ok
}

// IsTemporary reports whether err is, or wraps, a [TemporaryError].
func IsTemporary(err error) bool {
	_, ok := errors.AsType[*TemporaryError](err)
	return ok
}
