package abi

// A LookupStatus is the first byte of the host's answer to a lookup.
type LookupStatus uint8

// The statuses.
const (
	// LookupAnswered is followed by the value, which is null for a key that is not found, and then by its schema if it has one.
	LookupAnswered LookupStatus = iota
	// LookupWaiting says that the host has to fetch the key. The stage must answer the record with the verdict [Waiting].
	LookupWaiting
	// LookupFailed is followed by the reason why this key has no answer, as UTF-8 text.
	LookupFailed
)
