package connector

import "github.com/ferrule-connect/ferrule/internal/failure"

// A RecordError says that the other side will never take a message. The error goes to errors.tolerance.
type RecordError = failure.RecordError

// A TemporaryError is an outage, which the host waits out.
type TemporaryError = failure.TemporaryError
