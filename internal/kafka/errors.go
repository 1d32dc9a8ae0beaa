package kafka

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/internal/auth/tlsconf"
	"github.com/ferrule-connect/ferrule/internal/failure"
)

// A refusalError marks an error of this package's own as one that waiting will not cure.
type refusalError struct{ error }

var brokerRefusals = []error{
	kerr.SaslAuthenticationFailed,
	kerr.UnsupportedSaslMechanism,
	kerr.IllegalSaslState, // the listener takes no SASL at all
	kerr.TopicAuthorizationFailed,
	kerr.GroupAuthorizationFailed,
	kerr.ClusterAuthorizationFailed,
	kerr.TransactionalIDAuthorizationFailed,
}

// Refused reports whether err is one that waiting will not cure: credentials,
// a certificate or an access that one side turned down. It is false for an
// outage, of a broker or of a token endpoint.
func Refused(err error) bool {
	if errors.As(err, new(refusalError)) || tlsconf.Refused(err) {
		return true
	}
	return IsAny(err, brokerRefusals...)
}

// curedByStartingAgain are the errors that Kafka does not call retriable, because repeating the same request would not
// help. They go away when the caller joins its group again or takes a new producer id.
var curedByStartingAgain = []error{
	kerr.UnknownMemberID, kerr.IllegalGeneration, kerr.RebalanceInProgress, kerr.MemberIDRequired, kerr.GroupIDNotFound,
	kerr.StaleMemberEpoch, kerr.FencedMemberEpoch, kerr.UnreleasedInstanceID,
	kerr.TransactionAbortable, kerr.OperationNotAttempted, kerr.TransactionCoordinatorFenced,
	kerr.UnknownProducerID, kerr.InvalidProducerIDMapping, kerr.OutOfOrderSequenceNumber, kerr.UnknownServerError,
}

// fencings are the errors of a producer whose transactional id another producer has taken, or is using.
var fencings = []error{kerr.ProducerFenced, kerr.InvalidProducerEpoch, kerr.ConcurrentTransactions, kerr.InvalidTxnState}

// recordRefusals are the answers to a write that the record itself can cause.
var recordRefusals = []error{
	kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.InvalidRecord, kerr.InvalidTimestamp, kerr.InvalidTopicException,
}

// IsAny reports whether err is one of the targets.
func IsAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}

// Fenced reports whether another producer has taken the transactional id, or is using it.
func Fenced(err error) bool { return IsAny(err, fencings...) }

// IsUnknownTopic reports whether a broker does not know a topic, by its name or by its id.
func IsUnknownTopic(err error) bool {
	return IsAny(err, kerr.UnknownTopicOrPartition, kerr.UnknownTopicID)
}

// IsBadTopic reports whether a record has failed because of its topic: the name is illegal, there is no such topic,
// or the client may not write to it.
func IsBadTopic(err error) bool {
	return IsAny(err, errTopicName, kerr.InvalidTopicException, kerr.UnknownTopicOrPartition, kerr.TopicAuthorizationFailed)
}

// Classify marks an error from Kafka as temporary, unless waiting cannot cure it.
func Classify(err error) error {
	if err == nil || failure.IsRecord(err) || failure.IsTemporary(err) || isPermanent(err) {
		return err
	}
	return &failure.TemporaryError{Err: err}
}

func isPermanent(err error) bool {
	if Refused(err) || isUnsupported(err) {
		return true
	}
	answer, ok := errors.AsType[*kerr.Error](err)
	return ok && !answer.Retriable && !Fenced(err) && !IsAny(err, curedByStartingAgain...)
}

// isUnsupported reports whether the brokers lack a request. The client has no error value for this.
func isUnsupported(err error) bool {
	return strings.Contains(err.Error(), "broker is too old") || strings.Contains(err.Error(), "request key is unknown")
}

// ClassifyFetch is [Classify] for an error that a poll returns. The client keeps network errors to itself,
// so an error that comes from neither a broker nor the group is about data that cannot be read.
func ClassifyFetch(err error) error {
	_, fromBroker := errors.AsType[*kerr.Error](err)
	_, fromGroup := errors.AsType[*kgo.ErrGroupSession](err)
	_, truncated := errors.AsType[*kgo.ErrDataLoss](err)
	if !fromBroker && !fromGroup && !truncated {
		return err
	}
	return Classify(err)
}

// classifyWrite is [Classify] for the error of one record that was written.
func classifyWrite(topic string, err error) error {
	// The client has no error value for this.
	if strings.Contains(err.Error(), "invalid record partitioning choice") {
		err = errors.New("it lacks the partition that a record asks for; add partitions, or unset target.keep.partition")
	}
	err = fmt.Errorf("topic %s: %w", topic, err)
	if IsAny(err, recordRefusals...) {
		return &failure.RecordError{Err: err}
	}
	return Classify(err)
}
