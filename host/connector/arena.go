package connector

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
)

// An Arena holds the memory of one batch's Kafka messages, so that a message allocates nothing.
// The host uses it again once all of them are acknowledged. The nil Arena allocates for each message.
type Arena struct {
	records []kgo.Record
	headers []kgo.RecordHeader
	bytes   []byte
}

const (
	// maxArenaBytes is the largest piece of memory that an arena keeps.
	maxArenaBytes = 4 << 20
	// ownMemorySize is the size from which a key or value gets memory of its own, so that little of an arena goes to waste.
	ownMemorySize = 64 << 10
)

// Reset lets the arena's memory be used again.
func (a *Arena) Reset() {
	clear(a.records)
	clear(a.headers)
	a.records, a.headers, a.bytes = a.records[:0], a.headers[:0], a.bytes[:0]
}

// take returns the next n elements of the piece. When they do not fit, it starts a larger piece, and leaves the old one to its users.
func take[T any](piece *[]T, n, most int) []T {
	if cap(*piece)-len(*piece) < n {
		*piece = make([]T, 0, max(n, min(cap(*piece)*3/2+n, most)))
	}
	start := len(*piece)
	*piece = (*piece)[:start+n]
	return (*piece)[start : start+n : start+n]
}

func (a *Arena) record() *kgo.Record {
	if a == nil {
		return &kgo.Record{}
	}
	return &take(&a.records, 1, maxArenaBytes/256)[0]
}

func (a *Arena) cloneHeaders(from []WireHeader) []kgo.RecordHeader {
	var headers []kgo.RecordHeader
	if a == nil {
		headers = make([]kgo.RecordHeader, len(from))
	} else {
		headers = take(&a.headers, len(from), maxArenaBytes/64)
	}
	for i, h := range from {
		headers[i] = kgo.RecordHeader{Key: h.Name, Value: a.clone(h.Value)}
	}
	return headers
}

func (a *Arena) clone(p []byte) []byte {
	if a == nil || len(p) == 0 || len(p) >= ownMemorySize {
		return slices.Clone(p)
	}
	room := take(&a.bytes, len(p), maxArenaBytes)
	copy(room, p)
	return room
}
