package main

import (
	"errors"
	"slices"
	"strconv"

	"github.com/ferrule-connect/ferrule/abi/guest"
)

// The sections of a message, from AMQP 1.0, part 3, in the order of their descriptors.
const (
	sectionHeader = iota
	sectionDeliveryAnnotations
	sectionMessageAnnotations
	sectionProperties
	sectionApplication
	sectionData
	sectionSequence
	sectionValue
	sectionFooter

	firstDescriptor = 0x70
	bodySections    = 1<<sectionData | 1<<sectionSequence | 1<<sectionValue
)

var sectionSymbols = []string{
	"amqp:header:list", "amqp:delivery-annotations:map", "amqp:message-annotations:map", "amqp:properties:list",
	"amqp:application-properties:map", "amqp:data:binary", "amqp:amqp-sequence:list", "amqp:amqp-value:*", "amqp:footer:map",
}

// fieldHeaders names a record's header for each field of the header section, and then of the properties section.
var fieldHeaders = [...]string{
	"msg.durable", "msg.priority", "msg.ttl", "msg.first-acquirer", "msg.delivery-count",
	"msg.message-id", "msg.user-id", "msg.to", "msg.subject", "msg.reply-to", "msg.correlation-id", "msg.content-type",
	"msg.content-encoding", "msg.absolute-expiry-time", "msg.creation-time", "msg.group-id", "msg.group-sequence", "msg.reply-to-group-id",
}

const (
	firstProperty      = 5
	fieldMessageID     = firstProperty
	fieldSubject       = firstProperty + 3
	fieldCorrelationID = firstProperty + 5
)

var (
	errNoSection = errors.New("is malformed: it holds something that is not a section")
	errWrongType = errors.New("is malformed: a section holds the wrong type")
	errLeftOver  = errors.New("is malformed: a section's count does not match its size")
)

// A message holds the sections that go into a record. Delivery annotations and the footer do not, so they are never parsed.
type message struct {
	seen        uint // a bit for each section
	fields      [len(fieldHeaders)]value
	annotations value
	application value
	body        value
	sequences   []value
	joined      []byte // the Data sections, once there is a second
}

func (m *message) has(section int) bool { return m.seen>>section&1 != 0 }

func (m *message) read(p []byte) (err error) {
	var descriptor, content value
	for len(p) > 0 {
		if p[0] != codeDescribed {
			return errNoSection
		}
		p, err = descriptor.cut(p[1:])
		if err != nil {
			return err
		}
		p, err = content.cut(p)
		if err != nil {
			return err
		}
		section := sectionOf(&descriptor)
		if section < 0 {
			return errNoSection
		}
		err = m.add(section, &content, len(p))
		if err != nil {
			return err
		}
		m.seen |= 1 << section
	}
	return nil
}

// sectionOf returns the section that a descriptor names, or -1 if it names none.
func sectionOf(descriptor *value) int {
	switch descriptor.code {
	case codeSmallUlong, codeUlong:
		if n := descriptor.unsigned() - firstDescriptor; n <= sectionFooter {
			return int(n)
		}
	case codeSymbol:
		return slices.Index(sectionSymbols, string(descriptor.data))
	}
	return -1
}

// add stores one section. left is the number of bytes that follow it in the message.
func (m *message) add(section int, content *value, left int) error {
	switch bit := uint(1) << section; {
	case section == sectionDeliveryAnnotations || section == sectionFooter:
		return nil
	case section == sectionMessageAnnotations:
		m.annotations = *content // It is checked only if it is used.
		return nil
	case bit&bodySections != 0 && m.seen&bodySections&^bit != 0:
		return errors.New("is malformed: it has two kinds of body")
	case section == sectionData:
		return m.addData(content, left)
	case section == sectionSequence:
		return m.addSequence(content)
	case m.has(section):
		return errors.New("is malformed: it repeats the section " + sectionSymbols[section])
	case section == sectionHeader:
		return readFields(m.fields[:firstProperty], content)
	case section == sectionProperties:
		return readFields(m.fields[firstProperty:], content)
	case section == sectionValue:
		m.body = *content
	case content.code == codeMap || content.isNull():
		m.application = *content
	default:
		return errWrongType
	}
	return nil
}

func (m *message) addData(content *value, left int) error {
	switch {
	case content.code != codeBinary && !content.isNull():
		return errWrongType
	case !m.has(sectionData):
		m.body = value{code: codeBinary, data: content.data}
		return nil
	case m.joined == nil:
		m.joined = append(guest.Scratch(len(m.body.data)+len(content.data)+left), m.body.data...)
	}
	m.joined = append(m.joined, content.data...)
	m.body.data = m.joined
	return nil
}

func (m *message) addSequence(content *value) error {
	switch {
	case content.code != codeList && content.code != codeList0 && !content.isNull():
		return errWrongType
	case len(m.sequences) == maxEntries:
		return errors.New("has more than " + strconv.Itoa(maxEntries) + " sequence sections")
	}
	m.sequences = append(m.sequences, *content)
	return nil
}

// readFields reads a list, and skips any extra fields that a later standard may add.
func readFields(fields []value, list *value) error {
	if list.code != codeList && list.code != codeList0 && !list.isNull() {
		return errWrongType
	}
	count, p, err := list.elements()
	for i := uint32(0); i < count && err == nil; i++ {
		var field value
		p, err = field.cut(p)
		if err == nil && int(i) < len(fields) {
			fields[i] = field
		}
	}
	if err == nil && len(p) > 0 {
		return errLeftOver
	}
	return err
}
