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

// Check reports whether v is one well-formed value whose containers nest at most maxDepth deep.
func (v Value) Check(maxDepth int) error {
	n, err := checkPrefix(v, maxDepth)
	if err == nil && n != len(v) {
		return errLeftOver
	}
	return err
}

// checkPrefix checks the value at the start of p, and returns its size.
func checkPrefix(p []byte, depth int) (int, error) {
	size, err := measure(p)
	if err != nil {
		return 0, err
	}
	switch kind := Kind(p[0]); kind {
	case KindBoolean:
		if p[1] > 1 {
			return 0, errors.New("a boolean is neither 0 nor 1")
		}
	case KindString:
		if !utf8.Valid(p[headSize:size]) {
			return 0, errors.New("a string is not UTF-8")
		}
	case KindDecimal:
		if size <= headSize+4 {
			return 0, errors.New("a decimal has no digits")
		}
	case KindArray, KindMap, KindStruct:
		return size, checkElements(kind, p[headSize:size], depth)
	default:
	}
	return size, nil
}

func checkElements(kind Kind, body []byte, depth int) error {
	if depth <= 0 {
		return errors.New("values nest too deeply")
	}
	isKey := true
	for ; len(body) > 0; isKey = !isKey {
		if kind == KindStruct && isKey && Kind(body[0]) != KindString {
			return errors.New("a struct's field name is not a string")
		}
		n, err := checkPrefix(body, depth-1)
		if err != nil {
			return err
		}
		body = body[n:]
	}
	if kind != KindArray && !isKey {
		return errors.New("a " + kind.String() + " ends with a key that has no value")
	}
	return nil
}

// measure returns the size of the value at the start of p, without looking inside it.
func measure(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, errCutShort
	}
	var size int64
	switch kind := Kind(p[0]); {
	case kind <= KindTimestamp:
		size = int64(fixedSizes[kind])
	case kind < KindString || kind > KindStruct:
		return 0, errors.New("there is no kind " + strconv.Itoa(int(kind)))
	case len(p) < headSize:
		return 0, errCutShort
	default:
		size = headSize + int64(binary.LittleEndian.Uint32(p[1:]))
	}
	if size > int64(len(p)) {
		return 0, errCutShort
	}
	return int(size), nil
}

// Check reports whether the well-formed value v has the kinds and fields that s
// describes. Null fits anywhere: what a missing required value means is for the
// converter that writes it to say.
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
	default:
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
