// Package oracle feeds the same configs and records to Ferrule's Wasm path and to
// Kafka Connect's own classes, and judges the differences. Only tests use it.
package oracle

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"strings"
	"testing"
	"unicode/utf8"
)

// A Group is a connector's converters, transforms and predicates, and records to take through them.
type Group struct {
	Config  map[string]string `json:"config"`
	Records []Record          `json:"records"`

	// What Connect made of each record, and on which version of Java.
	Answers []Answer `json:"answers,omitempty"`
	Java    int      `json:"java,omitempty"`
}

// An Answer has an error, or a record, or neither when the record was dropped.
type Answer struct {
	Error  string   `json:"error,omitempty"` // starts with where it arose, such as "config: "
	Record *Record  `json:"record,omitempty"`
	Ran    []string `json:"ran,omitempty"` // the aliases of the transforms that Connect applied
}

// A Record is bytes on a topic; nil is null. As JSON it is what `ferrule try --envelope` reads and prints.
type Record struct {
	Topic             string
	Partition         int32
	Offset, Timestamp int64
	Key, Value        []byte
	Headers           []Header
}

// A Header is one of a record's headers.
type Header struct {
	Name  string
	Value []byte
}

type envelope struct {
	Topic         string    `json:"topic"`
	Partition     int32     `json:"partition"`
	Offset        int64     `json:"offset"`
	Timestamp     int64     `json:"ts"`
	Key           *string   `json:"key,omitempty"`
	KeyBase64     []byte    `json:"key_base64,omitempty"`
	Payload       *string   `json:"payload,omitempty"`
	PayloadBase64 []byte    `json:"payload_base64,omitempty"`
	Headers       []*string `json:"headers,omitempty"`
	HeadersBase64 [][]byte  `json:"headers_base64,omitempty"`
}

// MarshalJSON writes text as it is, and other bytes in base64.
func (r Record) MarshalJSON() ([]byte, error) {
	split := func(p []byte) (*string, []byte) {
		if p == nil || !utf8.Valid(p) {
			return nil, p
		}
		return new(string(p)), nil
	}
	e := envelope{Topic: r.Topic, Partition: r.Partition, Offset: r.Offset, Timestamp: r.Timestamp}
	e.Key, e.KeyBase64 = split(r.Key)
	e.Payload, e.PayloadBase64 = split(r.Value)
	for i, h := range r.Headers {
		text, binary := split(h.Value)
		e.Headers = append(e.Headers, &h.Name, text)
		if binary != nil {
			e.HeadersBase64 = append(append(e.HeadersBase64, make([][]byte, i-len(e.HeadersBase64))...), binary)
		}
	}
	return json.Marshal(e)
}

// UnmarshalJSON reads what MarshalJSON writes.
func (r *Record) UnmarshalJSON(p []byte) error {
	join := func(text *string, binary []byte) []byte {
		if text == nil {
			return binary
		}
		return []byte(*text)
	}
	var e envelope
	err := json.Unmarshal(p, &e)
	*r = Record{e.Topic, e.Partition, e.Offset, e.Timestamp, join(e.Key, e.KeyBase64), join(e.Payload, e.PayloadBase64), nil}
	e.HeadersBase64 = append(e.HeadersBase64, make([][]byte, len(e.Headers))...)
	for i := range len(e.Headers) / 2 {
		r.Headers = append(r.Headers, Header{*e.Headers[2*i], join(e.Headers[2*i+1], e.HeadersBase64[i])})
	}
	return err
}

// Type returns the short name of the class that a setting of the config holds.
func (g *Group) Type(setting string) string {
	return g.Config[setting][strings.LastIndexByte(g.Config[setting], '.')+1:]
}

// Load reads groups from a file that [Save] wrote.
func Load(t testing.TB, file string) []Group {
	t.Helper()
	text, err := os.ReadFile(file)
	check(t, err)
	return decodeLines[Group](t, text)
}

// Save writes one group a line.
func Save(t testing.TB, file string, groups []Group) {
	t.Helper()
	check(t, os.WriteFile(file, encodeLines(t, groups), 0o600))
}

func encodeLines[T any](t testing.TB, items []T) []byte {
	t.Helper()
	var text bytes.Buffer
	for _, item := range items {
		check(t, json.NewEncoder(&text).Encode(item))
	}
	return text.Bytes()
}

func decodeLines[T any](t testing.TB, text []byte) (items []T) {
	t.Helper()
	for decoder := json.NewDecoder(bytes.NewReader(text)); ; {
		var item T
		err := decoder.Decode(&item)
		if err == io.EOF {
			return items
		}
		check(t, err)
		items = append(items, item)
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
