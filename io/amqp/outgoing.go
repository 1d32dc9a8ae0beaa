package amqp

import (
	"encoding/json"
	"unicode/utf8"

	"github.com/Azure/go-amqp"
)

// An outgoing is the payload of one of the sink's messages. The host writes a message again after a failure of any
// other in its batch, so the payload remembers what has become of it. Only one write holds it at a time.
type outgoing struct {
	message *amqp.Message
	key     string
	hasKey  bool

	accepted bool
	// refusal says why the broker will never take the message. It is nil unless that is known.
	refusal error
	// wasSent says that an earlier attempt has sent the message.
	wasSent bool
	// isSuspect says that the message had no outcome when the broker closed a link because of some message.
	isSuspect bool
}

// MarshalJSON shows the message for `ferrule try`, by the field names of the AMQP standard. Bytes are shown in Base64,
// except for a body that is valid text.
func (o *outgoing) MarshalJSON() ([]byte, error) {
	m, p := o.message, o.message.Properties
	shown := struct {
		Durable            bool           `json:"durable"`
		Priority           *uint8         `json:"priority,omitempty"`
		TTL                int64          `json:"ttl,omitempty"`
		MessageID          any            `json:"message-id"`
		Subject            *string        `json:"subject,omitempty"`
		ReplyTo            *string        `json:"reply-to,omitempty"`
		CorrelationID      any            `json:"correlation-id,omitempty"`
		ContentType        *string        `json:"content-type,omitempty"`
		ContentEncoding    *string        `json:"content-encoding,omitempty"`
		AbsoluteExpiryTime *int64         `json:"absolute-expiry-time,omitempty"`
		CreationTime       *int64         `json:"creation-time,omitempty"`
		GroupID            *string        `json:"group-id,omitempty"`
		GroupSequence      *uint32        `json:"group-sequence,omitempty"`
		ReplyToGroupID     *string        `json:"reply-to-group-id,omitempty"`
		Application        map[string]any `json:"application-properties,omitempty"`
		Data               *string        `json:"data,omitempty"`
		DataBase64         []byte         `json:"data_base64,omitempty"`
		Value              any            `json:"value,omitempty"`
	}{
		Durable: m.Header.Durable, TTL: m.Header.TTL.Milliseconds(),
		MessageID: p.MessageID, Subject: p.Subject, ReplyTo: p.ReplyTo, CorrelationID: p.CorrelationID,
		ContentType: p.ContentType, ContentEncoding: p.ContentEncoding,
		GroupID: p.GroupID, GroupSequence: p.GroupSequence, ReplyToGroupID: p.ReplyToGroupID,
		Application: m.ApplicationProperties, Value: m.Value,
	}
	if m.Header.Priority != defaultPriority {
		shown.Priority = &m.Header.Priority
	}
	if p.AbsoluteExpiryTime != nil {
		shown.AbsoluteExpiryTime = new(p.AbsoluteExpiryTime.UnixMilli())
	}
	if p.CreationTime != nil {
		shown.CreationTime = new(p.CreationTime.UnixMilli())
	}
	switch data := m.GetData(); {
	case m.Value == amqp.Null{}:
		shown.Value = json.RawMessage("null")
	case m.Value != nil:
	case utf8.Valid(data):
		shown.Data = new(string(data))
	default:
		shown.DataBase64 = data
	}
	return json.Marshal(shown)
}
