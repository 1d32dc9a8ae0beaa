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
	// text is all from the brace or the comma up to the colon. words and masks hold it too, if it is short.
	text         string
	words, masks [2]uint64
	key          int // where the key starts in text
	hash         uint64
	tag          int // see [Visitor]

	previous *shape // nil for the shape that stands before an object's first member
	// follower is the first of the members that have come next.
	follower *shape
	sibling  *shape // the next of the followers of the member before
	inner    *shape // stands before the first member, when this member's value is an object
	elements *shape // stands for the elements, when it is an array
}

// startsAt reports whether the member is at that offset. It may report false for a long name, or near the end of the text.
func (s *shape) startsAt(text []byte, at int) bool {
	rest := text[at:]
	return len(rest) >= 2*wordSize &&
		binary.LittleEndian.Uint64(rest)&s.masks[0] == s.words[0] && binary.LittleEndian.Uint64(rest[wordSize:])&s.masks[1] == s.words[1]
}

// follow returns the member that follows last at that offset, which it adds if it is new. It returns nil if there is no room
// for it, or if the text has no member there, or a repeat.
func (s *Scanner) follow(last *shape, at int, visitor Visitor) *shape {
	rest := s.text[at:]
	place, followers := &last.follower, 0
	for ; *place != nil; place = &(*place).sibling {
		if known := (*place).text; len(rest) >= len(known) && string(rest[:len(known)]) == known {
			return *place
		}
		followers++
	}
	if s.shapes >= maxShapes || followers == maxFollowers {
		s.hasOverflowed = true
		return nil
	}

	key, keyEnd, end, hash := scanName(rest, 0, last.previous == nil)
	if end > maxShapeText {
		return nil
	}
	for earlier := last; earlier.previous != nil; earlier = earlier.previous {
		if earlier.hash == hash {
			return nil
		}
	}
	next := &shape{text: string(rest[:end]), key: key, hash: hash, tag: tagOf(visitor, rest[key+1:keyEnd-1]), previous: last}
	if end <= 2*wordSize {
		for i, c := range rest[:end] {
			next.words[i/wordSize] |= uint64(c) << (i % wordSize * 8)
			next.masks[i/wordSize] |= 0xFF << (i % wordSize * 8)
		}
	} else {
		next.words[0] = 1 // No text matches that under an empty mask.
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
