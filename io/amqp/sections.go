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

// splitBare returns a message's annotations, as an encoded map, and its bare message, which no broker may change.
func splitBare(raw []byte) (annotations, bare []byte) {
	const descriptorSize = 3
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
