package main

import (
	"strings"
	"time"

	"github.com/ferrule-connect/ferrule/abi"
)

var stringSchema = &abi.Schema{Type: abi.KindString}

// A recordMaker makes the records that castorm's mappers make.
type recordMaker struct {
	topic string
	// The schemas are nil if the key and the value are strings.
	keySchema, valueSchema *abi.Schema
}

func newRecordMaker(c *config) *recordMaker {
	const topicCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
	m := &recordMaker{topic: c.String(topicSetting)}
	if strings.Trim(m.topic, topicCharacters) != "" {
		c.refuse(topicSetting, "must be one topic's name, made of letters, digits, dots, hyphens and underscores")
	}
	if c.String(mapperSetting) == stringMapper {
		return m
	}
	key := abi.Field{Name: c.String(keyFieldSetting), Schema: &abi.Schema{Type: abi.KindString, Optional: true, Doc: "HTTP Record Key"}}
	value := abi.Field{Name: c.String(valueFieldSetting), Schema: &abi.Schema{Type: abi.KindString, Doc: "HTTP Record Value"}}
	timestamp := abi.Field{Name: "timestamp", Schema: &abi.Schema{Type: abi.KindInt64, Optional: true, Doc: "HTTP Record Timestamp"}}
	if key.Name == "" || key.Name == timestamp.Name {
		c.refuse(keyFieldSetting, "must be a name other than timestamp")
	}
	if value.Name == "" || value.Name == timestamp.Name || value.Name == key.Name {
		c.refuse(valueFieldSetting, "must be a name other than timestamp and that of the key's field")
	}
	m.keySchema = &abi.Schema{Type: abi.KindStruct, Name: castorm + "http.Key", Doc: "Message Key", Fields: []abi.Field{key}}
	m.valueSchema = &abi.Schema{Type: abi.KindStruct, Name: castorm + "http.Value", Doc: "Message Value", Fields: []abi.Field{value, key, timestamp}}
	return m
}

func (m *recordMaker) entryOf(it *item) abi.Entry {
	value := abi.String(it.value)
	if it.err != nil {
		return abi.Entry{Value: abi.Data{Value: value}, Error: it.err.Error()}
	}
	entry := abi.Entry{Topic: m.topic, Timestamp: it.timestamp.UnixMilli()}
	if !it.hasTimestamp {
		entry.Timestamp = time.Now().UnixMilli()
	}
	key := abi.String(it.key)
	if m.valueSchema == nil {
		entry.Key = abi.Data{Value: key, Schema: stringSchema}
		entry.Value = abi.Data{Value: value, Schema: stringSchema}
	} else {
		entry.Key = structOf(m.keySchema, key)
		entry.Value = structOf(m.valueSchema, value, key, abi.Int(abi.KindInt64, entry.Timestamp))
	}
	return entry
}

func structOf(schema *abi.Schema, values ...abi.Value) abi.Data {
	var b abi.Builder
	start := b.Open(abi.KindStruct)
	for i, field := range schema.Fields {
		b.Field(field.Name, values[i])
	}
	b.Close(start)
	return abi.Data{Value: abi.Value(b), Schema: schema}
}
