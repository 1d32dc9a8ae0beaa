// Package kcat reads and writes a record as the line of JSON that `kcat -J` prints.
package kcat

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/host/internal/pipeline"
)

// A Line is one record. Data that is not UTF-8 goes in the matching _base64 field, and the text field is then null.
type Line struct {
	Topic         string    `json:"topic"`
	Partition     int32     `json:"partition"`
	Offset        int64     `json:"offset"`
	Timestamp     int64     `json:"ts"`
	Headers       []*string `json:"headers,omitempty"`        // alternating names and values
	HeadersBase64 [][]byte  `json:"headers_base64,omitempty"` // the values alone, when any is binary
	Key           *string   `json:"key"`
	KeyBase64     []byte    `json:"key_base64,omitempty"`
	Payload       *string   `json:"payload"`
	PayloadBase64 []byte    `json:"payload_base64,omitempty"`
}

// Parse reads a line. If the line omits the topic, partition, offset or timestamp, that value comes from meta.
func Parse(text []byte, meta abi.Record) (pipeline.Item, error) {
	l := Line{Topic: meta.Topic, Partition: meta.Partition, Offset: meta.Offset, Timestamp: meta.Timestamp}
	if !utf8.Valid(text) {
		return pipeline.Item{}, errors.New("it is not UTF-8; give binary data as key_base64 or payload_base64")
	}
	if err := json.Unmarshal(text, &l); err != nil {
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
			return pipeline.Item{}, fmt.Errorf("%q cannot be a JSON %s; key, payload and headers are text in quotes, and partition, offset and ts are numbers", wrong.Field, wrong.Value)
		}
		return pipeline.Item{}, fmt.Errorf("it is not a record as `kcat -J` prints it: %w", err)
	}
	if l.Key == nil && l.Payload == nil && !isEnvelope(text) {
		return pipeline.Item{}, errors.New(`it has no "key" and no "payload", but fields that kcat does not print; put the value in "payload" as text, or leave out --envelope`)
	}

	wire := connector.Wire{Key: join(l.Key, l.KeyBase64), Value: join(l.Payload, l.PayloadBase64)}
	for i := 0; i < len(l.Headers); i += 2 {
		if l.Headers[i] == nil || i+1 == len(l.Headers) {
			return pipeline.Item{}, errors.New(`"headers" must hold names and values in turn`)
		}
		var binary []byte
		if i/2 < len(l.HeadersBase64) {
			binary = l.HeadersBase64[i/2]
		}
		wire.Headers = append(wire.Headers, connector.WireHeader{Name: *l.Headers[i], Value: join(l.Headers[i+1], binary)})
	}
	return pipeline.FromWire(abi.Record{Topic: l.Topic, Partition: l.Partition, Offset: l.Offset, Timestamp: l.Timestamp}, wire), nil
}

// isEnvelope distinguishes a tombstone in kcat's format from a record's bare value.
func isEnvelope(text []byte) bool {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	var fields map[string]json.RawMessage
	return decoder.Decode(new(Line)) == nil || json.Unmarshal(text, &fields) == nil && fields["payload"] != nil
}

// Format returns the line for an item whose parts are all encoded.
func Format(item *pipeline.Item) Line {
	l := Line{Topic: item.Topic, Partition: item.Partition, Offset: item.Offset, Timestamp: item.Timestamp}
	l.Key, l.KeyBase64 = split(item.Wire.Key)
	l.Payload, l.PayloadBase64 = split(item.Wire.Value)
	for i, h := range item.Wire.Headers {
		text, binary := split(h.Value)
		l.Headers = append(l.Headers, &h.Name, text)
		if binary != nil {
			if l.HeadersBase64 == nil {
				l.HeadersBase64 = make([][]byte, len(item.Wire.Headers))
			}
			l.HeadersBase64[i] = binary
		}
	}
	return l
}

func split(p []byte) (text *string, binary []byte) {
	if p == nil || !utf8.Valid(p) {
		return nil, p
	}
	return new(string(p)), nil
}

func join(text *string, binary []byte) []byte {
	if text == nil || binary != nil {
		return binary
	}
	return []byte(*text)
}
