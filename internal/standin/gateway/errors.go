package gateway

import (
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Refusals with the codes and texts of a real Zeebe, for [Options.Intercept] to
// return. A client has only the text to tell some of them apart.
var (
	// ErrBackpressure is a broker that has too much to do.
	ErrBackpressure = status.Error(codes.ResourceExhausted, "Reached maximum capacity of requests handled")
	// ErrWrongPartition is a message that was routed while partitions were being added.
	ErrWrongPartition = rejection("PUBLISH", codes.FailedPrecondition, "INVALID_STATE",
		"The message has not been routed to the right partition. This is probably a temporary issue, please retry in a few seconds")
	// ErrTooLarge is a request of 5 MiB at a gateway with the default limit.
	ErrTooLarge = tooLarge(defaultMaxMessageSize, 5<<20)
	// ErrTooLargeForBroker is a request that passed the gateway but does not fit the
	// broker's log. Some versions send this text as INVALID_ARGUMENT, and some within an INTERNAL.
	ErrTooLargeForBroker = status.Error(codes.ResourceExhausted, "Request size is above configured maxMessageSize.")
	// ErrBatchTooLarge is a message that fits the log, although the records that the broker derives from it do not.
	ErrBatchTooLarge = rejection("PUBLISH", codes.Unknown, "EXCEEDED_BATCH_RECORD_SIZE", "")
	// ErrProcessing is a broker that has met an exception while it processed the message.
	ErrProcessing = rejection("PUBLISH", codes.Internal, "PROCESSING_ERROR", "")
	// ErrNoTenant is a gateway with multi-tenancy on, asked without a tenant.
	ErrNoTenant = noTenant("PublishMessage")
)

// ErrInvalidVariables is the reply to variables that are not a JSON object. Zeebe's reply also says what it found.
var ErrInvalidVariables = status.Error(codes.InvalidArgument, "Property 'variables' is invalid: Expected document to be a root level object")

func tooLarge(limit, size int) error {
	return status.Errorf(codes.ResourceExhausted, "gRPC message exceeds maximum size %d: %d", limit, size)
}

func badTenant(code codes.Code, method, tenant, reason string) error {
	return status.Errorf(code, "Expected to handle gRPC request %s with tenant identifier '%s', but %s", method, tenant, reason)
}

func noTenant(method string) error {
	return badTenant(codes.InvalidArgument, method, "", "no tenant identifier was provided")
}

func duplicate(id string) error {
	return rejection("PUBLISH", codes.AlreadyExists, "ALREADY_EXISTS",
		fmt.Sprintf("Expected to publish a new message with id '%s', but a message with that id was already published", id))
}

func noSuchJob(command Command, key int64) error {
	return rejection(command, codes.NotFound, "NOT_FOUND", fmt.Sprintf("Expected a job with key '%d', but no such job was found", key))
}

func wrongJobState(command Command, key int64, state JobState) error {
	return rejection(command, codes.FailedPrecondition, "INVALID_STATE", fmt.Sprintf("Expected another state of job with key '%d', but it is in state '%s'", key, state))
}

func rejection(command Command, code codes.Code, kind, reason string) error {
	return status.Errorf(code, "Command '%s' rejected with code '%s': %s", command, kind, reason)
}
