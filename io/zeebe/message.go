package zeebe

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/camunda/zeebe/clients/go/v8/pkg/pb"
	"google.golang.org/protobuf/proto"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/jsonvalue"
)

// A message is the payload that Prepare passes to Write.
type message struct {
	request  pb.PublishMessageRequest
	failures failureRun
}

// MarshalJSON shows the variables as an object, although the request holds them as text.
func (m *message) MarshalJSON() ([]byte, error) {
	r := &m.request
	// The caller's encoder decides whether to escape HTML.
	return marshalPlain(struct {
		Name           string          `json:"name"`
		CorrelationKey string          `json:"correlationKey"`
		TimeToLive     int64           `json:"timeToLive"`
		MessageID      string          `json:"messageId"`
		Variables      json.RawMessage `json:"variables"`
	}{r.Name, r.CorrelationKey, r.TimeToLive, r.MessageId, json.RawMessage(cmp.Or(r.Variables, "{}"))})
}

// scratch holds the buffers in which a message's text is built, so that the text is allocated once, at its final size.
var scratch = sync.Pool{New: func() any { return new([]byte) }}

const maxScratch = 64 << 10

func (s *sink) Prepare(r *connector.Record) (connector.Message, error) {
	result := r.Value.Value
	if !result.Kind().IsObject() {
		return connector.Message{}, badResult("the result", result, "a struct or map")
	}
	name := result.Field("name")
	key := result.Field("correlationKey")
	ttl := result.Field("timeToLive")
	variables := result.Field("variables")
	id := result.Field("messageId")
	sendsValue := r.Mapped != nil && variables.Bool()
	switch {
	case name.Kind() != abi.KindString:
		return connector.Message{}, badResult("the result's name", name, "a string")
	case key.Kind() != abi.KindString:
		return connector.Message{}, badResult("the result's correlationKey", key, "a string")
	case !ttl.IsNull() && !ttl.Kind().IsInt():
		return connector.Message{}, badResult("the result's timeToLive", ttl, "an integer of milliseconds, or null")
	case !variables.IsNull() && !variables.Kind().IsObject() && !sendsValue:
		return connector.Message{}, badResult("the result's variables", variables, "a struct, a map or null")
	case !id.IsNull() && id.Kind() != abi.KindString:
		return connector.Message{}, badResult("the result's messageId", id, "a string or null")
	}

	buffer := scratch.Get().(*[]byte)
	b := (*buffer)[:0]
	b = append(b, name.Bytes()...)
	idAt := len(b)
	if id.IsNull() {
		b = r.AppendID(b)
	} else {
		b = append(b, id.Bytes()...)
	}
	variablesAt := len(b)
	if sendsValue {
		b = r.Mapped.AppendJSON(b)
	} else if !variables.IsNull() {
		b = jsonvalue.Append(b, variables)
	}
	text := string(b)
	if cap(b) <= maxScratch {
		*buffer = b
	}
	scratch.Put(buffer)

	m := new(message)
	req := &m.request
	req.Name = text[:idAt]
	req.MessageId = text[idAt:variablesAt]
	req.Variables = text[variablesAt:]
	if req.MessageId == "" {
		return connector.Message{}, errors.New(mapper + ": the result's messageId is empty, so Zeebe could not drop a repeat of the message")
	}
	if req.Variables != "" && req.Variables[0] != '{' {
		return connector.Message{}, errors.New(mapper + ": the result's variables have a name that is not a string")
	}
	// The key is a separate string. It names the lane, which would otherwise keep all of text in memory.
	req.CorrelationKey = key.Text()
	req.TimeToLive = s.timeToLive
	if !ttl.IsNull() {
		req.TimeToLive = ttl.Int()
	}
	req.ProtoReflect().SetUnknown(s.tenantField)

	size := proto.Size(req)
	if size > s.maxSize {
		return connector.Message{}, fmt.Errorf("%s: the message has %d bytes, but the limit is %d; send fewer variables", maxMessageSize, size, s.maxSize)
	}
	return connector.Message{Lane: req.CorrelationKey, Size: size, Payload: m}, nil
}

func badResult(what string, got abi.Value, want string) error {
	if got == nil {
		return fmt.Errorf("%s: %s is missing; it must be %s", mapper, what, want)
	}
	return fmt.Errorf("%s: %s has the type %s, but must be %s", mapper, what, got.Kind(), want)
}
