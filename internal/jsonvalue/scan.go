package jsonvalue

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"unicode/utf8"

	"github.com/ferrule-connect/ferrule/abi"
)

// Unusual is the offset that a [Scanner] returns for text that it does not vouch for. It is past the end of any text.
const Unusual = failed

// A Scanner checks JSON without converting it, so that the text can be copied as it is.
//
// It vouches only for strict JSON that a [Reader] would read as the same data as any other parser would. Everything else is
// [Unusual], whether or not it is an error: a repeated or escaped key, a leading zero, a negative zero, a control
// character or half of a surrogate pair in a string, and too deep a nesting.
//
// Each method takes the offset of a value, and returns the offset after it. It is not safe for concurrent use.
type Scanner struct {
	text   []byte
	hashes []uint64 // of the keys of the open objects
	reader Reader
	number abi.Builder

	// holder is the member whose value is being scanned, or nil if that has no shape.
	holder        *shape
	root          shape
	shapes        int
	hasOverflowed bool
	texts         int // since the tree has overflowed
}

// A Visitor picks some members of an object, and scans their values itself.
type Visitor interface {
	// Tag returns a number for the member called name, or 0 to leave the member to the scanner. The scanner
	// remembers the answer, so it must depend only on the names that lead to the member.
	Tag(name []byte) int
	// Member scans the value of the member that starts at key, which may nest depth deep, and returns where the value ends.
	Member(tag, key, value, depth int) (end int)
}

// Reset starts on another text.
func (s *Scanner) Reset(text []byte) {
	s.text = text
	s.hashes = s.hashes[:0]
	s.holder = &s.root
	if !s.hasOverflowed {
		return
	}
	s.texts++
	if s.texts == relearnAfter {
		s.root, s.shapes, s.hasOverflowed, s.texts = shape{}, 0, false, 0
	}
}

// Forget lets go of the text.
func (s *Scanner) Forget() { s.text = nil }

// Value scans any value, which may nest depth deep.
func (s *Scanner) Value(at, depth int) int {
	text := s.text
	if uint(at) >= uint(len(text)) {
		return Unusual
	}
	switch text[at] {
	case '"':
		return s.String(at)
	case '{':
		return s.Object(at, depth, nil)
	case '[':
		return s.array(at, depth)
	case 't':
		return word(text, at, "true")
	case 'f':
		return word(text, at, "false")
	case 'n':
		return word(text, at, "null")
	default:
		return s.Number(at)
	}
}

func word(text []byte, at int, want string) int {
	if end := at + len(want); end <= len(text) && string(text[at:end]) == want {
		return end
	}
	return Unusual
}

func (s *Scanner) array(at, depth int) int {
	text := s.text
	if depth <= 0 {
		return Unusual
	}
	at, c := Next(text, at+1)
	if c == ']' {
		return at + 1
	}
	// The elements have a tree of their own, because a visitor's tags are for an object that stands where this array does.
	holder := s.holder
	var elements *shape
	if holder != nil {
		if holder.elements == nil && s.shapes < maxShapes {
			holder.elements = &shape{}
			s.shapes++
		}
		elements = holder.elements
	}
	for {
		s.holder = elements
		at, c = Next(text, s.Value(at, depth-1))
		if c == ']' {
			return at + 1
		}
		if c != ',' {
			return Unusual
		}
		at, _ = Next(text, at+1)
	}
}

// Object scans the object whose brace is at that offset. The visitor may be nil.
func (s *Scanner) Object(at, depth int, visitor Visitor) int {
	text := s.text
	if depth <= 0 {
		return Unusual
	}
	last := s.inside(s.holder)
	for last != nil && uint(at) < uint(len(text)) {
		if text[at] == '}' {
			return at + 1
		}
		member := last.follower
		if member == nil || !member.startsAt(text, at) {
			member = s.follow(last, at, visitor)
		}
		if member == nil {
			break
		}
		last = member
		key := at + member.key
		var c byte
		at, c = Next(text, at+len(member.text))
		switch {
		case member.tag != 0:
			s.holder = member
			at = visitor.Member(member.tag, key, at, depth-1)
		case c == '"':
			at = s.String(at)
		case isDigit(c):
			at = s.Number(at)
		default:
			s.holder = member
			at = s.Value(at, depth-1)
		}
		at, _ = Next(text, at)
	}
	return s.restOfObject(last, at, depth, visitor)
}

// restOfObject scans members that have no shape, from the brace or the comma at that offset on. last is the member before them, if any.
func (s *Scanner) restOfObject(last *shape, at, depth int, visitor Visitor) int {
	text := s.text
	first := len(s.hashes)
	for ; last != nil && last.previous != nil; last = last.previous {
		s.hashes = append(s.hashes, last.hash)
	}
	if len(s.hashes) == first {
		if end, c := Next(text, min(at, len(text))+1); c == '}' {
			return end + 1
		}
	}
	for !holds(text, at, '}') {
		key, keyEnd, value, hash := scanName(text, at, len(s.hashes) == first)
		if value == Unusual {
			return Unusual
		}
		s.hashes = append(s.hashes, hash)
		value, _ = Next(text, value)
		s.holder = nil
		if tag := tagOf(visitor, text[key+1:keyEnd-1]); tag != 0 {
			at = visitor.Member(tag, key, value, depth-1)
		} else {
			at = s.Value(value, depth-1)
		}
		at, _ = Next(text, at)
	}
	hashes := s.hashes[first:]
	s.hashes = s.hashes[:first]
	if hasRepeats(hashes) {
		return Unusual
	}
	return at + 1
}

func tagOf(visitor Visitor, name []byte) int {
	if visitor == nil {
		return 0
	}
	return visitor.Tag(name)
}

// scanName scans a member from the brace or the comma before it, up to its colon. It returns Unusual for the end if it cannot.
func scanName(text []byte, at int, isFirst bool) (key, keyEnd, end int, hash uint64) {
	if at >= len(text) || !isFirst && text[at] != ',' {
		return 0, 0, Unusual, 0
	}
	key, c := Next(text, at+1)
	if c != '"' {
		return 0, 0, Unusual, 0
	}
	keyEnd, hash = scanKey(text, key)
	colon, c := Next(text, keyEnd)
	if c != ':' {
		return 0, 0, Unusual, 0
	}
	return key, keyEnd, colon + 1, hash
}

// hasRepeats may reorder the hashes. Two keys with one hash count as a repeat, which only costs time.
func hasRepeats(hashes []uint64) bool {
	const few = 16
	if len(hashes) > few {
		slices.Sort(hashes)
		return len(slices.Compact(hashes)) < len(hashes)
	}
	for i, hash := range hashes {
		if slices.Contains(hashes[:i], hash) {
			return true
		}
	}
	return false
}

// PlainString scans a string that has no escapes.
func PlainString(text []byte, at int) int {
	end, _ := scanKey(text, at)
	return end
}

// scanKey scans a string that has no escapes, and returns a hash of it.
func scanKey(text []byte, at int) (end int, hash uint64) {
	const multiplier = 0x9E3779B97F4A7C15
	start := at + 1
	isASCII := true
	for at = start; ; at += wordSize {
		word := wordAt(text, at)
		n := plainBytes(word)
		if n < wordSize && word>>(8*n)&0x80 != 0 {
			isASCII = false
			n = plainBytes(asLetters(word))
		}
		if n == wordSize {
			hash = (hash ^ hash>>32 ^ word) * multiplier
			continue
		}
		at += n
		if byte(word>>(8*n)) != '"' || !isASCII && !utf8.Valid(text[start:at]) {
			return Unusual, 0
		}
		return at + 1, (hash ^ hash>>32 ^ word&(1<<(8*n)-1)) * multiplier
	}
}

// asLetters turns each of a word's bytes that is not ASCII into one that stands for itself in a string.
func asLetters(word uint64) uint64 {
	high := word & (everyByte * 0x80)
	return word&^high | high>>1 | high>>2
}

// wordAt returns the eight bytes from text[at] on, with zeros past the end.
func wordAt(text []byte, at int) uint64 {
	if at+wordSize <= len(text) {
		return binary.LittleEndian.Uint64(text[at:])
	}
	var last [wordSize]byte
	copy(last[:], text[min(at, len(text)):])
	return binary.LittleEndian.Uint64(last[:])
}

// String scans the string whose quote is at that offset.
func (s *Scanner) String(at int) int {
	text := s.text
	at++
	if rest := text[at:]; len(rest) > 2*wordSize {
		// Most strings end within two words. Taking both at once leaves the processor no length to guess.
		n := plainBytes(binary.LittleEndian.Uint64(rest))
		n += plainBytes(binary.LittleEndian.Uint64(rest[wordSize:])) & -(n >> 3)
		if rest[n] == '"' {
			return at + n + 1
		}
		at += n
	}
	for {
		for at+wordSize <= len(text) {
			n := plainBytes(binary.LittleEndian.Uint64(text[at:]))
			if n < wordSize {
				at += n
				break
			}
			at += wordSize
		}
		if at >= len(text) {
			return Unusual
		}
		c, size := rune(text[at]), 1
		switch {
		case c == '"':
			return at + 1
		case c < ' ':
			return Unusual
		case c == '\\':
			c, size = unescape(text[at:])
			if size == 0 || c == utf8.RuneError {
				return Unusual
			}
		case c >= utf8.RuneSelf:
			_, size = utf8.DecodeRune(text[at:])
			if size == 1 {
				return Unusual
			}
		}
		at += size
	}
}

// Number scans a number.
func (s *Scanner) Number(start int) int {
	// No number of this many characters, without an exponent, is past a Reader's limits.
	const short = 40
	text := s.text
	first := start
	if holds(text, start, '-') {
		first++
	}
	at := skipDigits(text, first)
	if at == first || at > first+1 && text[first] == '0' {
		return Unusual
	}
	if holds(text, at, '.') {
		point := at
		at = skipDigits(text, point+1)
		if at == point+1 {
			return Unusual
		}
	}
	mayBeNegativeZero := first > start && text[first] == '0'
	if mayBeNegativeZero && !slices.ContainsFunc(text[first:at], func(c byte) bool { return c >= '1' }) {
		return Unusual
	}
	if at-start <= short && (at == len(text) || text[at]|0x20 != 'e') {
		return at
	}
	s.number = s.number[:0]
	size, err := s.reader.ReadFirst(&s.number, text[start:], 0)
	if err != nil {
		return Unusual
	}
	return start + size
}

func skipDigits(text []byte, at int) int {
	for at+wordSize <= len(text) {
		// A digit becomes a number under 10, and adding 118 to any higher one sets its high bit.
		word := binary.LittleEndian.Uint64(text[at:]) ^ everyByte*'0'
		if others := (word + everyByte*118 | word) & (everyByte * 0x80); others != 0 {
			return at + bits.TrailingZeros64(others)>>3
		}
		at += wordSize
	}
	for at < len(text) && isDigit(text[at]) {
		at++
	}
	return at
}
