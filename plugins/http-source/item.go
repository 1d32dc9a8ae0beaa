package main

import (
	"crypto/md5"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"strings"
	"time"
)

// An item is one element of a response's list.
type item struct {
	key   string
	value string // the whole element, if err is set
	// properties are what the item puts into the offset. They include the key, and leave out the timestamp.
	properties   map[string]string
	timestamp    time.Time
	hasTimestamp bool
	// isAhead says that the timestamp is in the future. If the mark moved there, every item until then would be dropped.
	isAhead bool
	// isLate says that an item before it in its page has a later timestamp.
	isLate bool
	// err says why the item makes no record.
	err error

	knownFingerprint string
}

// fingerprint tells the item from others with its timestamp, and from its own later change within the same instant.
func (it *item) fingerprint() string {
	const size = 9 // in bytes
	if it.knownFingerprint == "" {
		sum := md5.Sum([]byte(it.key + "\x00" + it.value))
		it.knownFingerprint = base64.RawURLEncoding.EncodeToString(sum[:size])
	}
	return it.knownFingerprint
}

// An itemReader has the pointers into an item.
type itemReader struct {
	value          pointer
	key            []pointer
	properties     map[string]pointer
	timestamp      *pointer
	parseTimestamp timestampParser
}

func newItemReader(c *config) *itemReader {
	r := &itemReader{value: c.pointer(valueSetting, c.String(valueSetting)), properties: map[string]pointer{}}
	r.parseTimestamp = newTimestampParser(c, timestampParserSetting)
	for _, pair := range c.pairs(propertiesSetting) {
		p := c.pointer(propertiesSetting, pair.Value)
		switch pair.Name {
		case keyProperty:
			r.key = []pointer{p}
		case timestampProperty:
			r.timestamp = &p
		default:
			r.properties[pair.Name] = p
		}
	}
	if parts := c.List(keyPointerSetting); len(parts) > 0 {
		r.key = nil
		for _, text := range parts {
			r.key = append(r.key, c.pointer(keyPointerSetting, text))
		}
	}
	if p := c.optionalPointer(timestampPointerSetting); p != nil {
		r.timestamp = p
	}
	return r
}

func (r *itemReader) readAll(list []node) []item {
	items := make([]item, len(list))
	for i, element := range list {
		it, err := r.read(element)
		if err != nil {
			it = item{value: element.compact(), err: err}
		}
		items[i] = it
	}
	return items
}

func (r *itemReader) read(element node) (it item, err error) {
	value := r.value.find(element)
	if value == nil {
		return it, errNoMatch(r.value)
	}
	it.value = value.text()
	it.key, err = r.keyOf(element, it.value)
	if err != nil {
		return it, err
	}
	it.properties = map[string]string{keyProperty: it.key}
	for name, p := range r.properties {
		property, err := scalarAt(p, element)
		if err != nil {
			return it, err
		}
		// A null leaves the offset's property as it is, so that no request asks for what follows "null".
		if !property.isNull() {
			it.properties[name] = property.text()
		}
	}
	if r.timestamp == nil {
		return it, nil
	}
	timestamp, err := scalarAt(*r.timestamp, element)
	if err != nil {
		return it, err
	}
	it.timestamp, it.hasTimestamp = r.parseTimestamp(timestamp.text())
	// An offset can hold only a year of four digits.
	if year := it.timestamp.UTC().Year(); !it.hasTimestamp || year < 0 || year > 9999 {
		return it, errors.New("the item's timestamp at " + r.timestamp.String() + " cannot be read; check " + timestampParserSetting + " and " + patternSetting)
	}
	it.isAhead = it.timestamp.After(time.Now())
	return it, nil
}

func (r *itemReader) keyOf(element node, value string) (string, error) {
	var parts []string
	for _, p := range r.key {
		part, err := scalarAt(p, element)
		if err != nil {
			return "", err
		}
		if text := part.text(); text != "" && !part.isNull() {
			parts = append(parts, text)
		}
	}
	if len(parts) == 0 {
		return uuidOf(value), nil
	}
	return strings.Join(parts, "+"), nil
}

// uuidOf returns the key that castorm gives an item that has none: a UUID of version 3, made of the value alone.
func uuidOf(value string) string {
	sum := md5.Sum([]byte(value))
	sum[6] = sum[6]&0x0f | 0x30
	sum[8] = sum[8]&0x3f | 0x80
	digits := hex.EncodeToString(sum[:])
	return digits[:8] + "-" + digits[8:12] + "-" + digits[12:16] + "-" + digits[16:20] + "-" + digits[20:]
}

func scalarAt(p pointer, element node) (node, error) {
	found := p.find(element)
	switch {
	case found == nil:
		return nil, errNoMatch(p)
	case found.isContainer():
		return nil, errors.New(p.String() + " leads to an object or an array in the item; point it at a string or a number")
	default:
		return found, nil
	}
}

func errNoMatch(p pointer) error {
	return errors.New(p.String() + " matches nothing in the item; correct it, or set errors.tolerance=all to pass over such items")
}
