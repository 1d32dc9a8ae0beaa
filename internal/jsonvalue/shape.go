package jsonvalue

import "encoding/binary"

// The records of a topic have the same few sequences of keys. So a [Scanner] remembers the sequences that it has
// checked, in a tree. A key that comes as it has come before then costs one comparison, and is known not to be a repeat.

const (
	maxShapes    = 1024
	maxFollowers = 6
	maxShapeText = 128
	// relearnAfter is how many texts a tree serves, once it has been too small, before it is started afresh.
	relearnAfter = 4096
)

// A shape is one member of an object, after one sequence of earlier members. It holds no value.
type shape struct {
	// text is all from the brace or the comma up to the value. words and masks are its first 16 bytes.
	text         string
	words, masks [2]uint64
	key          int // where the key starts in text
	hash         uint64
	tag          int // see [Visitor]

	// follower is the first of the members that have come next.
	follower *shape
	sibling  *shape // the next of the followers of the member before
	inner    *shape // stands before the first member, when this member's value is an object
	elements *shape // stands for the elements, when it is an array
}

// find returns the member that follows s in text at that offset, or nil if it is not a known one.
func (s *shape) find(text []byte, at int) *shape {
	rest := text[at:]
	if len(rest) < 2*wordSize {
		for next := s.follower; next != nil; next = next.sibling {
			if len(rest) >= len(next.text) && string(rest[:len(next.text)]) == next.text {
				return next
			}
		}
		return nil
	}
	first, second := binary.LittleEndian.Uint64(rest), binary.LittleEndian.Uint64(rest[wordSize:])
	for next := s.follower; next != nil; next = next.sibling {
		if first&next.masks[0] != next.words[0] || second&next.masks[1] != next.words[1] {
			continue
		}
		if size := len(next.text); size <= 2*wordSize || len(rest) >= size && string(rest[:size]) == next.text {
			return next
		}
	}
	return nil
}

// learn adds a follower to last, and returns it. It returns nil if there is no room.
func (s *Scanner) learn(last *shape, member *shape, text []byte) *shape {
	place, followers := &last.follower, 0
	for ; *place != nil; place = &(*place).sibling {
		followers++
	}
	if s.shapes >= maxShapes || followers == maxFollowers || len(text) > maxShapeText {
		s.hasOverflowed = true
		return nil
	}
	next := &shape{text: string(text), key: member.key, hash: member.hash, tag: member.tag}
	for i, c := range text[:min(len(text), 2*wordSize)] {
		next.words[i/wordSize] |= uint64(c) << (i % wordSize * 8)
		next.masks[i/wordSize] |= 0xFF << (i % wordSize * 8)
	}
	s.shapes++
	*place = next
	return next
}

// inside returns the shape that stands before the first member of an object in holder's value, or nil.
func (s *Scanner) inside(holder *shape) *shape {
	if holder == nil {
		return nil
	}
	if holder.inner == nil {
		holder.inner = &shape{}
	}
	return holder.inner
}
