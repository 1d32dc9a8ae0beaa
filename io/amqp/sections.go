package amqp

import (
	"bytes"
	"fmt"
	"hash/crc32"
)

// The descriptors of the sections that a broker may change from one delivery of a message to the next.
const (
	headerSection      = 0x70
	annotationsSection = 0x72
)

// The descriptors of the first and the last kind of section that a body can have.
const (
	firstBodySection = 0x75
	lastBodySection  = 0x77
)

// descriptorSize is that of a section's descriptor in its usual form: 0x00, the code of a small ulong, and the number.
const descriptorSize = 3

// bodyOf returns the sections of a message's body. It returns nil if there are none, or if a descriptor has an unusual form.
func bodyOf(raw []byte) (body []byte) {
	start := -1
	for at := 0; at < len(raw); {
		section := raw[at:]
		length := encodedLength(section)
		if length <= descriptorSize || section[0] != 0x00 || section[1] != 0x53 {
			return nil
		}
		if section[2] >= firstBodySection && section[2] <= lastBodySection {
			if start < 0 {
				start = at
			}
			body = raw[start : at+length]
		}
		at += length
	}
	return body
}

// splitBare returns a message's annotations, as an encoded map, and its bare message, which no broker may change.
func splitBare(raw []byte) (annotations, bare []byte) {
	for len(raw) > descriptorSize && raw[0] == 0x00 && raw[1] == 0x53 && raw[2] >= headerSection && raw[2] <= annotationsSection {
		length := encodedLength(raw)
		if length == 0 {
			break
		}
		if raw[2] == annotationsSection {
			annotations = raw[descriptorSize:length]
		}
		raw = raw[length:]
	}
	return annotations, raw
}

// checksum identifies a message across its deliveries.
func checksum(raw []byte) string {
	_, bare := splitBare(raw)
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE(bare))
}

// annotation returns the encoded value of the message annotation with the given name, or nil.
func annotation(raw []byte, name string) []byte {
	entries, _ := splitBare(raw)
	switch {
	case len(entries) >= 3 && entries[0] == 0xC1: // map8
		entries = entries[3:]
	case len(entries) >= 9 && entries[0] == 0xD1: // map32
		entries = entries[9:]
	default:
		return nil
	}
	symbol := append([]byte{0xA3, byte(len(name))}, name...)
	for {
		keyEnd := encodedLength(entries)
		valueEnd := keyEnd + encodedLength(entries[keyEnd:])
		if valueEnd == keyEnd {
			return nil
		}
		if bytes.Equal(entries[:keyEnd], symbol) {
			return entries[keyEnd:valueEnd]
		}
		entries = entries[valueEnd:]
	}
}
