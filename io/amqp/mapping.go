package amqp

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/Azure/go-amqp"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

// The prefixes of the headers that the source's decoder makes.
const (
	fieldPrefix      = "msg."
	appPrefix        = "app."
	annotationPrefix = "annotation."
)

// The properties that can get a record's key, besides an application property.
const (
	keyInSubject       = "SUBJECT"
	keyInGroupID       = "GROUP_ID"
	keyInCorrelationID = "CORRELATION_ID"
	keyInMessageID     = "MESSAGE_ID"
	keyInNone          = "NULL"
)

// defaultPriority is that of a message which gives none.
const defaultPriority = 4

// A mapping turns records into messages.
type mapping struct {
	durable       bool
	bodyFormat    string
	contentType   string
	keyProperty   string
	base64Headers bool
}

func newMapping(given abi.Settings, problems *settings.Problems) *mapping {
	m := &mapping{
		durable:       given.Bool(durableMessagesSetting),
		bodyFormat:    given.String(bodyFormatSetting),
		contentType:   given.String(contentTypeSetting),
		keyProperty:   given.String(keyPropertySetting),
		base64Headers: given.String(headerFormatSetting) == formatBase64,
	}
	if !isASCII(m.contentType) {
		problems.Errorf(contentTypeSetting, "must be ASCII")
	}
	if name, ok := strings.CutPrefix(m.keyProperty, appPrefix); ok && name != "" {
		return m
	}
	m.keyProperty = strings.ToUpper(m.keyProperty)
	choices := []string{keyInSubject, keyInGroupID, keyInCorrelationID, keyInMessageID, keyInNone}
	if !slices.Contains(choices, m.keyProperty) {
		problems.Errorf(keyPropertySetting, "must be %s, or %sNAME", strings.Join(choices, ", "), appPrefix)
	}
	return m
}

// message makes a record's message, which shares no memory with the record. The headers come last, so they replace
// what the origin, the settings and the key have given.
func (m *mapping) message(r *connector.Record) (*amqp.Message, error) {
	message := &amqp.Message{
		Header:     &amqp.MessageHeader{Durable: m.durable, Priority: defaultPriority},
		Properties: &amqp.MessageProperties{MessageID: string(r.AppendID(nil))},
	}
	if r.Timestamp >= 0 {
		message.Properties.CreationTime = new(time.UnixMilli(r.Timestamp))
	}
	if m.contentType != "" {
		message.Properties.ContentType = &m.contentType
	}
	m.setKey(message, r.Wire.Key)
	keySubject := message.Properties.Subject
	for _, h := range r.Wire.Headers {
		if err := m.setHeader(message, h); err != nil {
			return nil, err
		}
	}
	// By default the source takes the key from the message id. Such a message does not gain a subject that it never had.
	if keySubject != nil && message.Properties.Subject == keySubject && message.Properties.MessageID == *keySubject {
		message.Properties.Subject = nil
	}
	return message, m.setBody(message, r.Wire.Value)
}

func (m *mapping) setBody(message *amqp.Message, value []byte) error {
	switch {
	case value == nil:
		// A message must have a body, and the source reads this one as a tombstone.
		message.Value = amqp.Null{}
	case m.bodyFormat == formatText:
		if !utf8.Valid(value) {
			return errors.New("the value is not UTF-8; set " + bodyFormatSetting + "=" + formatData + " to send its bytes")
		}
		message.Value = string(value)
	case m.bodyFormat == formatBase64:
		data, err := base64.StdEncoding.AppendDecode(nil, value)
		if err != nil {
			return errors.New("the value is not Base64; set " + bodyFormatSetting + "=" + formatData + " to send it as it is")
		}
		message.Data = [][]byte{data}
	default:
		message.Data = [][]byte{bytes.Clone(value)}
	}
	return nil
}

func (m *mapping) setKey(message *amqp.Message, key []byte) {
	if key == nil {
		return
	}
	switch m.keyProperty {
	case keyInNone:
	case keyInSubject:
		message.Properties.Subject = new(keyText(key))
	case keyInGroupID:
		message.Properties.GroupID = new(keyText(key))
	case keyInCorrelationID:
		message.Properties.CorrelationID = textOrBinary(key)
	case keyInMessageID:
		message.Properties.MessageID = textOrBinary(key)
	default:
		setApplicationProperty(message, strings.TrimPrefix(m.keyProperty, appPrefix), key)
	}
}

// keyText returns a key for a property that must be a string. Other bytes get the text that the source gives a binary.
func keyText(key []byte) string {
	if utf8.Valid(key) {
		return string(key)
	}
	return "binary : " + base64.StdEncoding.EncodeToString(key)
}

func (m *mapping) setHeader(message *amqp.Message, h connector.WireHeader) error {
	if !utf8.ValidString(h.Name) {
		return errors.New("a header has a name that is not UTF-8; remove it with a transform")
	}
	if strings.HasPrefix(h.Name, annotationPrefix) {
		return nil // An annotation is meant for the broker that the message came from, and could reroute it in this one.
	}
	value := h.Value
	isFromSource := strings.HasPrefix(h.Name, fieldPrefix) || strings.HasPrefix(h.Name, appPrefix)
	if m.base64Headers && isFromSource && value != nil {
		var err error
		value, err = base64.StdEncoding.AppendDecode([]byte{}, value)
		if err != nil {
			return errors.New("a header that starts with " + fieldPrefix + " or " + appPrefix + " is not Base64; check " + headerFormatSetting)
		}
	}
	setField, isField := fieldSetters[h.Name]
	switch {
	case !isField:
		setApplicationProperty(message, strings.TrimPrefix(h.Name, appPrefix), value)
	case value != nil:
		if err := setField(message, string(value)); err != nil {
			return fmt.Errorf("the header %s %w; check %s, which must be %s for what the AMQP source writes by default", h.Name, err, headerFormatSetting, formatBase64)
		}
	}
	return nil
}

func setApplicationProperty(message *amqp.Message, name string, value []byte) {
	if message.ApplicationProperties == nil {
		message.ApplicationProperties = map[string]any{}
	}
	message.ApplicationProperties[name] = textOrBinary(value)
}

// textOrBinary returns a copy of p as a string if it is UTF-8, and otherwise as bytes. It returns nil for nil.
func textOrBinary(p []byte) any {
	switch {
	case p == nil:
		return nil
	case utf8.Valid(p):
		return string(p)
	default:
		return bytes.Clone(p)
	}
}
