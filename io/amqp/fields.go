package amqp

import (
	"errors"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/Azure/go-amqp"
)

// fieldSetters has a function for each msg.* header of the source. It sets that field from the text that the source
// writes. Its error has no subject, so that the caller can put the header's name in front.
var fieldSetters = map[string]func(m *amqp.Message, text string) error{
	// The setting decides whether a message is durable. The header is still checked, because nearly every record of the
	// source has it, and so it shows whether the headers are read in the right format.
	"msg.durable": func(_ *amqp.Message, text string) error {
		if text != "true" && text != "false" {
			return errors.New("is neither true nor false")
		}
		return nil
	},
	"msg.priority": setPriority,
	"msg.ttl": func(m *amqp.Message, text string) error {
		ttl, err := parseUint32(text)
		m.Header.TTL = time.Duration(ttl) * time.Millisecond
		return err
	},
	"msg.message-id": func(m *amqp.Message, text string) error {
		m.Properties.MessageID = textOrBinary([]byte(text))
		return nil
	},
	"msg.correlation-id": func(m *amqp.Message, text string) error {
		m.Properties.CorrelationID = textOrBinary([]byte(text))
		return nil
	},
	"msg.group-sequence": func(m *amqp.Message, text string) error {
		sequence, err := parseUint32(text)
		m.Properties.GroupSequence = &sequence
		return err
	},
	"msg.subject":              func(m *amqp.Message, text string) error { return setString(&m.Properties.Subject, text) },
	"msg.reply-to":             func(m *amqp.Message, text string) error { return setString(&m.Properties.ReplyTo, text) },
	"msg.group-id":             func(m *amqp.Message, text string) error { return setString(&m.Properties.GroupID, text) },
	"msg.reply-to-group-id":    func(m *amqp.Message, text string) error { return setString(&m.Properties.ReplyToGroupID, text) },
	"msg.content-type":         func(m *amqp.Message, text string) error { return setSymbol(&m.Properties.ContentType, text) },
	"msg.content-encoding":     func(m *amqp.Message, text string) error { return setSymbol(&m.Properties.ContentEncoding, text) },
	"msg.absolute-expiry-time": func(m *amqp.Message, text string) error { return setTime(&m.Properties.AbsoluteExpiryTime, text) },
	"msg.creation-time":        func(m *amqp.Message, text string) error { return setTime(&m.Properties.CreationTime, text) },

	// These describe the earlier delivery. RabbitMQ would also refuse a user id that is not the sink's own.
	"msg.first-acquirer": leaveOut,
	"msg.delivery-count": leaveOut,
	"msg.user-id":        leaveOut,
	"msg.to":             leaveOut,
}

func leaveOut(*amqp.Message, string) error { return nil }

// setPriority takes a decimal number, or the hexadecimal one that the source writes.
func setPriority(m *amqp.Message, text string) error {
	base := 10
	digits, isHex := strings.CutPrefix(text, "0x")
	if isHex {
		base = 16
	}
	priority, err := strconv.ParseUint(digits, base, 8)
	if err != nil {
		return errors.New("is not a number from 0 to 255")
	}
	m.Header.Priority = uint8(priority)
	return nil
}

func parseUint32(text string) (uint32, error) {
	n, err := strconv.ParseUint(text, 10, 32)
	if err != nil {
		return 0, errors.New("is not a number from 0 to 4294967295")
	}
	return uint32(n), nil
}

func setString(field **string, text string) error {
	if !utf8.ValidString(text) {
		return errors.New("is not UTF-8")
	}
	*field = &text
	return nil
}

func setSymbol(field **string, text string) error {
	if !isASCII(text) {
		return errors.New("is not ASCII")
	}
	*field = &text
	return nil
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
}

func setTime(field **time.Time, text string) error {
	millis, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return errors.New("is not a number of milliseconds since 1970")
	}
	*field = new(time.UnixMilli(millis))
	return nil
}
