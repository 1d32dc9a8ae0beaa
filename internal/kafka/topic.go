package kafka

import (
	"errors"
	"strings"
)

const maxTopicName = 249

var errTopicName = errors.New("a topic's name must have 1 to 249 letters, digits, dots, hyphens and underscores")

// CheckTopic refuses a name that Kafka would refuse. The error does not quote it, as it may come from a record.
func CheckTopic(name string) error {
	illegal := func(c rune) bool {
		return (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') && (c < '0' || c > '9') && c != '.' && c != '_' && c != '-'
	}
	if name == "" || name == "." || name == ".." || len(name) > maxTopicName || strings.ContainsFunc(name, illegal) {
		return errTopicName
	}
	return nil
}
