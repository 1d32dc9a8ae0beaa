package main

import (
	"encoding/binary"
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
)

// A keyExtractor tries the fields in turn. When the message has none of them, the key is a random UUID or null.
type keyExtractor struct {
	fields []int
	random bool
	uuid   [16]byte
}

var keyFields = map[string]int{"MESSAGE_ID": fieldMessageID, "CORRELATION_ID": fieldCorrelationID, "SUBJECT": fieldSubject}

func newKeyExtractor(names []string) (k keyExtractor, err error) {
	settled := false // UUID and NULL always apply, so any names after them are ignored.
	for _, given := range names {
		name := strings.ToUpper(given)
		switch field, isField := keyFields[name]; {
		case !isField && name != "UUID" && name != "NULL":
			return k, &abi.SettingError{Setting: keySetting, Message: "has " + strconv.Quote(given) + ", but takes only MESSAGE_ID, CORRELATION_ID, SUBJECT, UUID and NULL"}
		case settled:
		case isField:
			k.fields = append(k.fields, field)
		default:
			settled = true
			k.random = name == "UUID"
		}
	}
	return k, nil
}

func (k *keyExtractor) extract(m *message) value {
	for _, field := range k.fields {
		if !m.fields[field].isNull() {
			return m.fields[field]
		}
	}
	if !k.random {
		return value{}
	}
	// math/rand/v2 uses the runtime's ChaCha8, which the host seeds. That avoids linking crypto/rand, and a host call for each key.
	binary.BigEndian.PutUint64(k.uuid[:], rand.Uint64()&^0xf000|0x4000) // version 4
	binary.BigEndian.PutUint64(k.uuid[8:], rand.Uint64()>>2|1<<63)      // variant 1
	return value{code: codeUUID, data: k.uuid[:]}
}
