package gateway

import (
	"crypto/sha256"
	"encoding/binary"
	"math"
	"time"
)

// An identity is a digest of a message's name, correlation key and id, so that
// the buffer's memory does not grow with their lengths.
type identity [16]byte

func identify(m Message) identity {
	text := make([]byte, 0, 256)
	for _, part := range [...]string{m.Name, m.CorrelationKey, m.MessageID} {
		text = append(binary.AppendUvarint(text, uint64(len(part))), part...)
	}
	sum := sha256.Sum256(text)
	return identity(sum[:len(identity{})])
}

// A buffer remembers until when Zeebe would hold each of the latest messages.
type buffer struct {
	limit int
	held  map[identity]holding
	ring  []identity // in order of admission
	next  int        // the slot of ring that is written next
}

type holding struct {
	until int64 // Unix milliseconds
	slot  int
}

func newBuffer(limit int) *buffer {
	return &buffer{limit: limit, held: map[identity]holding{}}
}

// admit reports whether m is new, and if so holds it for its time to live.
func (b *buffer) admit(m Message, now time.Time) bool {
	if m.MessageID == "" {
		return true
	}
	id := identify(m)
	ms := now.UnixMilli()
	if first, ok := b.held[id]; ok && ms < first.until {
		return false
	}
	if m.TimeToLive <= 0 {
		return true
	}
	if len(b.ring) < b.limit {
		b.ring = append(b.ring, id)
	} else {
		// An id that expired and was sent again also has a newer slot, so it is kept.
		if oldest := b.ring[b.next]; b.held[oldest].slot == b.next {
			delete(b.held, oldest)
		}
		b.ring[b.next] = id
	}
	b.held[id] = holding{until: ms + min(m.TimeToLive, math.MaxInt64-ms), slot: b.next}
	b.next = (b.next + 1) % b.limit
	return true
}

// forget lets a message that was admitted be admitted again.
func (b *buffer) forget(m Message) { delete(b.held, identify(m)) }
