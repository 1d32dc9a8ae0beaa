package schemaregistry

import (
	"encoding/binary"
	"fmt"
	"strconv"
)

// The first byte of the framing says which kind of id follows.
const (
	numberMagic = 0
	guidMagic   = 1
)

// An ID names a schema by its number or by its GUID. A number is unique only within one of the registry's contexts.
// The zero ID names no schema.
type ID struct {
	Number int
	GUID   [16]byte
}

func (id ID) isGUID() bool { return id.GUID != [16]byte{} }

// String returns the id as the registry's paths have it.
func (id ID) String() string {
	if g := id.GUID; id.isGUID() {
		return fmt.Sprintf("%x-%x-%x-%x-%x", g[:4], g[4:6], g[6:8], g[8:10], g[10:])
	}
	return strconv.Itoa(id.Number)
}

// Append appends the id as the framing of a key or value. A header holds an id in the same form.
func (id ID) Append(dst []byte) []byte {
	if id.isGUID() {
		return append(append(dst, guidMagic), id.GUID[:]...)
	}
	return binary.BigEndian.AppendUint32(append(dst, numberMagic), uint32(id.Number))
}

// Unframe splits a key, value or header into its schema's id and the rest. It reports whether p has the framing.
func Unframe(p []byte) (id ID, payload []byte, ok bool) {
	switch {
	case len(p) >= 5 && p[0] == numberMagic && p[1] < 0x80:
		return ID{Number: int(binary.BigEndian.Uint32(p[1:]))}, p[5:], true
	case len(p) >= 17 && p[0] == guidMagic:
		id.GUID = [16]byte(p[1:17])
		return id, p[17:], id.isGUID()
	default:
		return ID{}, nil, false
	}
}
