package schemaregistry

import (
	"encoding/binary"

	"github.com/ferrule-connect/ferrule/abi"
)

// headerSize is a zero byte and the schema's id.
const headerSize = 5

// Unframe splits a record's key or value into its schema's id and the rest. It reports whether p has the framing.
func Unframe(p []byte) (id int, payload []byte, ok bool) {
	if len(p) < headerSize || p[0] != 0 || p[1] >= 0x80 {
		return 0, nil, false
	}
	return int(binary.BigEndian.Uint32(p[1:])), p[headerSize:], true
}

// Append appends the framing, and d as Avro.
func (r Registered) Append(dst []byte, d abi.Data) ([]byte, error) {
	return r.Schema.EncodePayload(binary.BigEndian.AppendUint32(append(dst, 0), uint32(r.ID)), d)
}
