package main

import (
	"encoding/binary"
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
)

// A keyExtractor tries its sources in turn. When the message has none of them, the key is a random UUID or null.
type keyExtractor struct {
	sources []keySource
	random  bool
	uuid    [16]byte
}

// A keySource is the application property with that name, or else a field.
type keySource struct {
	property string
	field    int
}

var keyFields = map[string]int{"MESSAGE_ID": fieldMessageID, "CORRELATION_ID": fieldCorrelationID, "SUBJECT": fieldSubject}

func newKeyExtractor(names []string) (k keyExtractor, err error) {
	settled := false // UUID and NULL always apply, so any names after them are ignored.
	for _, given := range names {
		name := strings.ToUpper(given)
		field, isField := keyFields[name]
		isProperty := len(given) > len(appPrefix) && strings.EqualFold(given[:len(appPrefix)], appPrefix)
		switch {
		case !isField && !isProperty && name != "UUID" && name != "NULL":
			return k, &abi.SettingError{Setting: keySetting, Message: "has " + strconv.Quote(given) + ", but takes only MESSAGE_ID, CORRELATION_ID, SUBJECT, app.NAME, UUID and NULL"}
		case settled:
		case isField:
			k.sources = append(k.sources, keySource{field: field})
		case isProperty:
			k.sources = append(k.sources, keySource{property: given[len(appPrefix):]})
		default:
			settled = true
			k.random = name == "UUID"
		}
	}
	return k, nil
}

// find returns the source's value. The application properties have been checked by now.
func (s keySource) find(m *message) value {
	if s.property == "" {
		return m.fields[s.field]
	}
	var name, v value
	_, p, err := m.application.elements()
	for err == nil && len(p) > 0 {
		p, err = cutEntry(p, &name, &v)
		if err == nil && string(name.data) == s.property {
			return v
		}
	}
	return value{}
}

func (k *keyExtractor) extract(m *message) value {
	for _, source := range k.sources {
		if v := source.find(m); !v.isNull() {
			return v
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
