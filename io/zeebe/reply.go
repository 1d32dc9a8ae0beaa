package zeebe

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/ferrule-connect/ferrule/host/connector"
)

// One gRPC code can mean an outage, a bad record or a bad config, and only the error's text tells which. That text may
// quote the record, so each pattern is anchored at its start. Otherwise a record's content could make its error look
// like another.
var (
	tooLarge = regexp.MustCompile(`^(` +
		`(Decompressed )?gRPC message exceeds maximum size` + // grpc-java, which is the gateway
		`|grpc: received message larger than max` + // a proxy written in Go
		`|unexpected HTTP status code received from server: 413` + // an ingress
		`|[^'"{]*Request size is above configured maxMessageSize` + // the broker, under a code that varies with its version
		`|Command '\w+' rejected with code 'EXCEEDED_BATCH_RECORD_SIZE')`)
	unconvertible   = regexp.MustCompile(`^[^'"{]*Failed to convert JSON to MessagePack`)
	wrongPartition  = regexp.MustCompile(`^[^:]*: The message has not been routed to the right partition`)
	badTenant       = regexp.MustCompile(`^(Expected to handle (gRPC )?request [\w ]+ with (tenant identifier|multi-tenancy)|Invalid tenant-aware)`)
	proxyOutage     = regexp.MustCompile(`^unexpected HTTP status code received from server: (5\d\d|408)`)
	processingError = regexp.MustCompile(`^Command '\w+' rejected with code 'PROCESSING_ERROR'`)
	streamReset     = regexp.MustCompile(`^stream terminated by RST_STREAM`)

	// safeToLog matches the part of an error's text that is known not to quote the record.
	safeToLog = regexp.MustCompile(`^(Command '\w+' rejected with code '\w+'` +
		`|unexpected HTTP status code received from server: \d+` +
		`|gRPC message exceeds maximum size \d+: \d+` +
		`|stream terminated by RST_STREAM with error code: \w+` +
		`|Property '\w+' is invalid)`)
)

// classify turns the gateway's reply into nil, a record error, a temporary error or a fatal error. It removes the
// request's token from the error's text.
func (s *sink) classify(reply *status.Status, token string) error {
	c := reply.Code()
	text := reply.Message()
	if c == codes.OK || c == codes.AlreadyExists {
		return nil
	}
	explain := func(advice string) error { return s.explain(reply, token, advice) }
	temporary := func(advice string) error { return &connector.TemporaryError{Err: explain(advice)} }
	refused := func(advice string) error { return &connector.RecordError{Err: explain(advice)} }

	switch {
	case tooLarge.MatchString(text):
		return refused("the message is too large; send fewer variables, or raise the limit of Zeebe or of the proxy in front of it")
	case c == codes.InvalidArgument && badTenant.MatchString(text):
		return explain("the tenant is refused; check " + tenantID + ", and whether the cluster has multi-tenancy on")
	case c == codes.InvalidArgument, c == codes.Internal && unconvertible.MatchString(text):
		return refused("Zeebe cannot take this message's name, correlation key or variables")
	case c == codes.FailedPrecondition && wrongPartition.MatchString(text):
		return temporary("the message reached the wrong partition, as happens while a cluster grows")
	case c == codes.Unknown && proxyOutage.MatchString(text):
		return temporary("")
	}
	switch c {
	case codes.Canceled, codes.Aborted, codes.DataLoss:
		return temporary("")
	case codes.Internal:
		return temporary("the gateway's log has the cause")
	case codes.ResourceExhausted:
		return temporary("Zeebe is overloaded; if this continues, lower " + maxInFlight)
	case codes.DeadlineExceeded:
		return temporary(fmt.Sprintf("if Zeebe is only slow, raise %s from %d", requestTimeout, s.timeout.Milliseconds()))
	case codes.Unavailable:
		return temporary(s.connectionAdvice(text))
	case codes.Unauthenticated:
		return explain(s.loginAdvice())
	case codes.PermissionDenied:
		return explain("allow this client or user to publish messages for the tenant in " + tenantID)
	case codes.Unimplemented:
		return explain("this is not the gRPC port of a Zeebe gateway; check " + s.addressSettings())
	default:
		return explain("a retry would not help; see the gateway's log")
	}
}

// mayBeTheMessages reports whether a reply that looks like an outage can also be caused by one message.
// Some gateways answer an oversize request by resetting its stream.
func mayBeTheMessages(reply *status.Status) bool {
	return reply.Code() == codes.Internal || reply.Code() == codes.Canceled && streamReset.MatchString(reply.Message())
}

func (s *sink) explain(reply *status.Status, token, advice string) error {
	return errors.New(strings.TrimSuffix("gateway "+s.address+": "+describe(reply, token)+"; "+advice, "; "))
}

// addressSettings names the settings that the gateway's address comes from.
func (s *sink) addressSettings() string {
	if s.saas {
		return clusterID + " and " + region
	}
	return gatewayAddress
}

// describe returns a reply's code, and as much of its text as is safe to log.
// An error from parsing the message may quote it.
func describe(reply *status.Status, token string) string {
	text := reply.Message()
	switch reply.Code() {
	case codes.Unavailable, codes.DeadlineExceeded, codes.Canceled, codes.Aborted,
		codes.ResourceExhausted, codes.Unimplemented, codes.Unauthenticated:
		if token != "" {
			text = strings.ReplaceAll(text, token, "[token]")
		}
		text, _, _ = strings.Cut(text, "{")  // in case a proxy repeats the request
		text, _, _ = strings.Cut(text, "\n") // or adds a page of its own
	default:
		text = safeToLog.FindString(text)
	}
	return strings.TrimRight(fmt.Sprintf("%s: %.400s", code.Code(reply.Code()), text), ": ")
}

// connectionAdvice names the setting that probably caused a connection failure. It has to match text, because grpc keeps
// only the text of the cause.
func (s *sink) connectionAdvice(text string) string {
	has := func(part string) bool { return strings.Contains(text, part) }
	// A gateway closes a connection that it refuses, and the TCP reset can arrive before the reason does.
	closedAtOnce := has(" preface") || has("initial settings frame") || strings.HasPrefix(text, "write tcp")
	switch {
	case s.saas && !has("unknown authority"):
		return "if this continues, check " + s.addressSettings() + ", and that the cluster is running"
	case has("does not look like a TLS handshake"):
		return "the gateway does not use TLS; set " + plaintext + "=true"
	case has("x509:") && (has("is valid for") || has("not valid for any") || has("cannot validate certificate for") || has("Common Name")):
		return "the host in " + gatewayAddress + " must be one that the gateway's certificate names"
	case has("x509:"):
		return "the gateway's certificate is not trusted; check " + caPath
	case has("remote error: tls:"):
		return "the gateway may want a client certificate that it trusts; check " + clientCertPath
	case closedAtOnce && s.tls != nil:
		return "if the gateway wants a client certificate, check " + clientCertPath
	case closedAtOnce:
		return "if the gateway uses TLS, set " + plaintext + "=false"
	case has("handshake failed"):
		return "if the gateway does not use TLS, set " + plaintext + "=true"
	default:
		return ""
	}
}
