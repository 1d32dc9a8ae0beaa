package main

import (
	"encoding/binary"
	"errors"
)

// The format codes of AMQP 1.0, part 1. The upper four bits tell a value's size, so any value can be skipped unread.
const (
	codeDescribed  = 0x00
	codeNull       = 0x40
	codeTrue       = 0x41
	codeFalse      = 0x42
	codeUint0      = 0x43
	codeUlong0     = 0x44
	codeList0      = 0x45
	codeUbyte      = 0x50
	codeByte       = 0x51
	codeSmallUint  = 0x52
	codeSmallUlong = 0x53
	codeSmallInt   = 0x54
	codeSmallLong  = 0x55
	codeBoolean    = 0x56
	codeUshort     = 0x60
	codeShort      = 0x61
	codeUint       = 0x70
	codeInt        = 0x71
	codeFloat      = 0x72
	codeChar       = 0x73
	codeDecimal32  = 0x74
	codeUlong      = 0x80
	codeLong       = 0x81
	codeDouble     = 0x82
	codeTimestamp  = 0x83
	codeDecimal64  = 0x84
	codeDecimal128 = 0x94
	codeUUID       = 0x98

	// Each of these codes has a wide variant, with the bit wide set, whose size and count take four bytes instead of one.
	codeBinary = 0xa0
	codeString = 0xa1
	codeSymbol = 0xa3
	codeList   = 0xc0
	codeMap    = 0xc1
	codeArray  = 0xe0
	wide       = 0x10
)

var (
	errCutShort = errors.New("is malformed: a value is cut short")
	errNoType   = errors.New("is malformed: a value has no type that AMQP knows")
)

// A value points into the message. The zero value is one that is absent.
type value struct {
	code byte   // always the narrow variant
	wide bool   // whether the message used the wide variant
	data []byte // what follows the code and the size
}

func (v *value) isNull() bool { return v.code == 0 || v.code == codeNull }

func (v *value) isContainer() bool {
	return v.code == codeList0 || v.code == codeList || v.code == codeMap || v.code == codeArray
}

func (v *value) isText() bool { return v.code == codeString || v.code == codeSymbol }

// cut reads the value that p starts with, and skips its descriptors. It neither recurses
// nor looks inside a container, so nesting costs nothing and needs no limit.
func (v *value) cut(p []byte) (rest []byte, err error) {
	for pending := 1; pending > 0; {
		if len(p) == 0 {
			return nil, errCutShort
		}
		if p[0] == codeDescribed { // A descriptor comes first, and then the value.
			p = p[1:]
			pending++
			continue
		}
		p, err = v.cutAs(p[0], p[1:])
		if err != nil {
			return nil, err
		}
		pending--
	}
	return p, nil
}

// cutAs reads a value whose format code is known, and does not start p.
func (v *value) cutAs(code byte, p []byte) (rest []byte, err error) {
	v.code, v.wide = code, false
	var size uint64
	switch {
	case v.code < codeNull:
		return nil, errNoType
	case v.code < codeBinary:
		size = 1 << (v.code>>4 - 4) >> 1 // 0, 1, 2, 4, 8 or 16
	case v.code&wide == 0 && len(p) >= 1:
		size, p = uint64(p[0]), p[1:]
	case v.code&wide != 0 && len(p) >= 4:
		size, p = uint64(binary.BigEndian.Uint32(p)), p[4:]
		v.code, v.wide = v.code&^wide, true
	default:
		return nil, errCutShort
	}
	if size > uint64(len(p)) {
		return nil, errCutShort
	}
	v.data = p[:size]
	return p[size:], nil
}

// elements opens a list, a map or an array. The count comes from the message and is not verified.
func (v *value) elements() (count uint32, p []byte, err error) {
	switch {
	case v.isNull() || v.code == codeList0:
		return 0, nil, nil
	case !v.wide && len(v.data) >= 1:
		return uint32(v.data[0]), v.data[1:], nil
	case v.wide && len(v.data) >= 4:
		return binary.BigEndian.Uint32(v.data), v.data[4:], nil
	default:
		return 0, nil, errCutShort
	}
}

// cutEntry reads the key and the value of a map's next entry.
func cutEntry(p []byte, key, v *value) (rest []byte, err error) {
	p, err = key.cut(p)
	if err != nil {
		return nil, err
	}
	return v.cut(p)
}

// unsigned reads a value of eight bytes at most.
func (v *value) unsigned() (n uint64) {
	for _, b := range v.data {
		n = n<<8 | uint64(b)
	}
	return n
}

func (v *value) signed() int64 {
	unused := 64 - 8*len(v.data)
	return int64(v.unsigned()) << unused >> unused
}
