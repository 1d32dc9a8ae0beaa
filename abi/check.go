package abi

import (
	"encoding/binary"
	"errors"
	"strconv"
	"unicode/utf8"
)

var (
	errCutShort = errors.New("a value is cut short")
	errLeftOver = errors.New("bytes follow the value")
)

// Check returns an error unless v is one well-formed value whose containers nest at most maxDepth deep.
func (v Value) Check(maxDepth int) error {
	n, err := checkPrefix(v, maxDepth)
	if err == nil && n != len(v) {
		return errLeftOver
	}
	return err
}

// checkPrefix checks the value at the start of p, and returns its size.
func checkPrefix(p []byte, depth int) (int, error) {
	if len(p) == 0 || p[0] >= byte(KindString) && len(p) < headSize {
		return 0, errCutShort
	}
	size := Value(p).skip(0)
	if size < 0 || size > len(p) {
		return 0, errCutShort
	}
	return size, checkElements(KindArray, p[:max(size, 1)], depth+1)
}

// checkElements checks the body of a container. Every byte that a guest returns
// passes through this loop, so it calls nothing for a short scalar.
func checkElements(container Kind, body []byte, depth int) error {
	if depth <= 0 {
		return errors.New("values nest too deeply")
	}
	count := 0
	for at := 0; at < len(body); count++ {
		kind := Kind(body[at])
		start := at + headSize
		if container == KindStruct && count&1 == 0 && kind != KindString {
			return errors.New("a struct's field name is not a string")
		}
		switch {
		case kind <= KindTimestamp:
			start = at + 1
			at += int(fixedSizes[kind])
		case kind < KindString || kind > KindStruct:
			return noSuchKind(kind)
		case start > len(body):
			return errCutShort
		default:
			at = start + int(binary.LittleEndian.Uint32(body[at+1:start]))
		}
		if at < start || at > len(body) {
			return errCutShort
		}

		switch content := body[start:at]; {
		case kind == KindString:
			if !isShortASCII(content) && !utf8.Valid(content) {
				return errors.New("a string is not UTF-8")
			}
		case kind >= KindArray:
			if err := checkElements(kind, content, depth-1); err != nil {
				return err
			}
		case kind == KindBoolean && content[0] > 1:
			return errors.New("a boolean is neither 0 nor 1")
		case kind == KindDecimal && len(content) <= 4:
			return errors.New("a decimal has no digits")
		}
	}
	if container != KindArray && count&1 != 0 {
		return errors.New("a " + container.String() + " ends with a key that has no value")
	}
	return nil
}

func noSuchKind(kind Kind) error {
	problem := "there is no kind " + strconv.Itoa(int(kind))
	if kind.IsOpen() {
		problem += " in an answer; a stage that has Fields cannot copy the whole value, or a field that it has added as unread"
	}
	return errors.New(problem)
}

// isShortASCII tests up to 16 bytes at once. It reads past p's length, within its capacity, and shifts the extra bytes out.
func isShortASCII(p []byte) bool {
	if len(p) > 16 || cap(p) < 8 {
		return false
	}
	bits := binary.LittleEndian.Uint64(p[:8])
	if len(p) <= 8 {
		bits <<= 64 - 8*uint(len(p))
	} else {
		bits |= binary.LittleEndian.Uint64(p[len(p)-8:])
	}
	return bits&0x8080808080808080 == 0
}

// CheckRecord returns an error unless p starts with a well-formed record whose values fit their schemas.
// The record's value may be of [KindEdits], and is then not held against its schema.
func (c *Codec) CheckRecord(p []byte) (err error) {
	if len(p) == 0 {
		return errCutShort
	}
	parts := Parts(p[0])
	if parts&^AllParts != 0 {
		return errors.New("a record has parts that do not exist")
	}
	p = p[1:]
	if parts&PartMeta != 0 {
		p, err = checkName(p[min(metaSize, len(p)):])
	}
	if parts&PartKey != 0 && err == nil {
		p, err = c.checkData(p, false)
	}
	if parts&PartValue != 0 && err == nil {
		p, err = c.checkData(p, true)
	}
	if parts&PartHeaders != 0 && err == nil {
		err = c.checkHeaders(p)
	}
	return err
}

func (c *Codec) checkHeaders(p []byte) (err error) {
	if len(p) < 4 {
		return errCutShort
	}
	count := binary.LittleEndian.Uint32(p)
	p = p[4:]
	for ; count > 0 && err == nil; count-- {
		p, err = checkName(p)
		if err == nil {
			p, err = c.checkData(p, false)
		}
	}
	return err
}

func checkName(p []byte) (rest []byte, _ error) {
	if len(p) > 0 && Kind(p[0]) != KindString {
		return nil, errors.New("a topic's or header's name is not a string")
	}
	size, err := checkPrefix(p, 0)
	return p[size:], err
}

// checkData checks the schema id and the value at the start of p.
func (c *Codec) checkData(p []byte, mayBeEdits bool) (rest []byte, _ error) {
	if len(p) < 4 {
		return nil, errCutShort
	}
	id := binary.LittleEndian.Uint32(p)
	p = p[4:]
	if n := int(id &^ guestSchemas); id != 0 && (n == 0 || n > len(c.schemas[id>>31])) {
		return nil, errors.New("schema " + strconv.FormatUint(uint64(id), 10) + " is not defined")
	}
	if mayBeEdits && Value(p).Kind() == KindEdits {
		size, err := checkEdits(p, c.maxDepth)
		return p[size:], err
	}
	size, err := checkPrefix(p, c.maxDepth)
	if err != nil {
		return nil, err
	}
	return p[size:], c.schema(id).Check(p[:size])
}

// Check returns an error unless the well-formed value v has the kinds and fields that s
// describes. Null fits every schema. The converter that writes the value decides what a
// missing required value means.
func (s *Schema) Check(v Value) error {
	if s == nil || v.IsNull() {
		return nil
	}
	if want := s.Kind(); v.Kind() != want {
		return errors.New("the schema says " + want.String() + ", but the value is " + v.Kind().String())
	}
	switch s.Type {
	case KindArray:
		for item := range v.Items() {
			if err := s.Values.Check(item); err != nil {
				return err
			}
		}
	case KindMap:
		for key, value := range v.Entries() {
			if err := errors.Join(s.Keys.Check(key), s.Values.Check(value)); err != nil {
				return err
			}
		}
	case KindStruct:
		return s.checkFields(v)
	}
	return nil
}

func (s *Schema) checkFields(v Value) error {
	fields := s.Fields
	for name, value := range v.Entries() {
		if len(fields) == 0 {
			return errors.New("a struct has more fields than its schema")
		}
		if string(name.Bytes()) != fields[0].Name {
			return errors.New("a struct has another field where its schema has " + strconv.Quote(fields[0].Name))
		}
		if err := fields[0].Schema.Check(value); err != nil {
			return errors.New("field " + strconv.Quote(fields[0].Name) + ": " + err.Error())
		}
		fields = fields[1:]
	}
	if len(fields) > 0 {
		return errors.New("a struct lacks the field " + strconv.Quote(fields[0].Name) + " of its schema")
	}
	return nil
}
