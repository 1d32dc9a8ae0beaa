package amqp

import (
	"regexp"
	"strings"

	"github.com/Azure/go-amqp"
)

// artemisCode matches the number at the start of each of Artemis's error messages.
var artemisCode = regexp.MustCompile(`\bAMQ\d{6}\b`)

// artemisRecordTooLarge is the code with which Artemis rejects a message whose properties do not fit into its journal.
const artemisRecordTooLarge = "AMQ149005"

// artemisMissingRight has the codes for a missing right on an address and on a queue. When it is the right to create
// the target, Artemis reports that as an internal error.
var artemisMissingRight = []string{"AMQ229032", "AMQ229213"}

// blamesMessage reports whether a broker's error says that a message itself is at fault. Only known errors count,
// because brokers also reject messages during an outage, and that must not fill the DLQ.
func blamesMessage(reason *amqp.Error) bool {
	switch reason.Condition {
	case amqp.ErrCondMessageSizeExceeded, amqp.ErrCondDecodeError, amqp.ErrCondInvalidField:
		return true
	default:
		return artemisCode.FindString(reason.Description) == artemisRecordTooLarge
	}
}

// isTooLarge reports whether the library has declined to send a message that is over the link's limit. An error
// from the broker is wrapped in another.
func isTooLarge(err error) bool {
	own, ok := err.(*amqp.Error) //nolint:errorlint // A wrapped error means something else.
	return ok && own.Condition == amqp.ErrCondMessageSizeExceeded
}

// A redacted is a broker's error without the text that could quote a message. The broker's log has that text.
type redacted struct{ reason *amqp.Error }

func (r redacted) Unwrap() error { return r.reason }

func (r redacted) Error() string {
	var detail string
	switch r.reason.Condition {
	case amqp.ErrCondNotFound, amqp.ErrCondResourceDeleted, amqp.ErrCondResourceLimitExceeded, amqp.ErrCondConnectionForced:
		detail = r.reason.Description
	default:
		detail = artemisCode.FindString(r.reason.Description)
	}
	if detail == artemisRecordTooLarge {
		detail += ": its properties are too large; remove some headers, or raise the broker's journal-buffer-size"
	}
	return strings.TrimSpace(string(r.reason.Condition) + " " + detail)
}
