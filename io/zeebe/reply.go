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

// One code can mean an outage, a bad record or a bad config, and then only its
// text tells which. Where such a text can go on to quote the record, a pattern
// holds to its start, so that a record cannot pass for something else.
var (
	tooLarge = regexp.MustCompile(`^(` +
		`(Decompressed )?gRPC message exceeds maximum size` + // grpc-java, which is the gateway
		`|grpc: received message larger than max` + // a proxy written in Go
		`|unexpected HTTP status code received from server: 413` + // an ingress
		`|[^'"{]*Request size is above configured maxMessageSize` + // the broker, under a code that varies with its version
		`|Command '\w+' rejected with code 'EXCEEDED_BATCH_RECORD_SIZE')`)
	unconvertible  = regexp.MustCompile(`^[^'"{]*Failed to convert JSON to MessagePack`)
	wrongPartition = regexp.MustCompile(`^[^:]*: The message has not been routed to the right partition`)
	badTenant      = regexp.MustCompile(`^(Expected to handle (gRPC )?request [\w ]+ with (tenant identifier|multi-tenancy)|Invalid tenant-aware)`)
	proxyOutage    = regexp.MustCompile(`^unexpected HTTP status code received from server: (5\d\d|408)`)

	// harmless is the part of a text that is known to hold nothing of the record.
	harmless = regexp.MustCompile(`^(Command '\w+' rejected with code '\w+'` +
		`|unexpected HTTP status code received from server: \d+` +
		`|gRPC message exceeds maximum size \d+: \d+` +
		`|stream terminated by RST_STREAM with error code: \w+` +
		`|Property '\w+' is invalid)`)
)

// judge says what the gateway's reply to a request with the given token means for the host.
func (s *sink) judge(reply *status.Status, token string) error {
	c, text := reply.Code(), reply.Message()
	if c == codes.OK || c == codes.AlreadyExists {
		return nil
	}
	explain := func(advice string) error {
		return errors.New(strings.TrimSuffix("gateway "+s.address+": "+describe(reply, token)+"; "+advice, "; "))
	}
	passing := func(advice string) error { return &connector.TemporaryError{Err: explain(advice)} }
	refused := func(advice string) error { return &connector.RecordError{Err: explain(advice)} }

	switch {
	case tooLarge.MatchString(text):
		return refused("the message is too large; send fewer variables, or raise the limit of Zeebe or of the proxy before it")
	case c == codes.InvalidArgument && badTenant.MatchString(text):
		return explain("the tenant is refused; check " + tenantID + ", and whether the cluster has multi-tenancy on")
	case c == codes.InvalidArgument, c == codes.Internal && unconvertible.MatchString(text):
		return refused("Zeebe cannot take this message's name, correlation key or variables")
	case c == codes.FailedPrecondition && wrongPartition.MatchString(text):
		return passing("the message reached the wrong partition, as happens while a cluster grows")
	case c == codes.Unknown && proxyOutage.MatchString(text):
		return passing("")
	}
	switch c {
	case codes.Canceled, codes.Aborted, codes.DataLoss:
		return passing("")
	case codes.Internal:
		return passing("the gateway's log has the cause")
	case codes.ResourceExhausted:
		return passing("Zeebe is overloaded; if that lasts, lower " + maxInFlight)
	case codes.DeadlineExceeded:
		return passing(fmt.Sprintf("if Zeebe is only slow, raise %s from %d", requestTimeout, s.timeout.Milliseconds()))
	case codes.Unavailable:
		return passing(s.connectionAdvice(text))
	case codes.Unauthenticated:
		if s.oauth == nil {
			return explain("the gateway wants a token; set " + clientID + " and " + clientSecret)
		}
		return explain("a fresh token was refused too; check that " + clientID + " is this cluster's, and " + tokenAudience + " and " + tokenScope)
	case codes.PermissionDenied:
		return explain("allow the client in " + clientID + " to publish messages for the tenant in " + tenantID)
	case codes.Unimplemented:
		return explain("this is not the gRPC port of a Zeebe gateway; check " + gatewayAddress)
	default:
		return explain("another try would not help; see the gateway's log")
	}
}

// describe returns a reply's code, and as much of its text as is safe to log.
// A reply that comes of reading the message may quote it.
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
		text = harmless.FindString(text)
	}
	return strings.TrimRight(fmt.Sprintf("%s: %.400s", code.Code(reply.Code()), text), ": ")
}

// connectionAdvice names the setting that a failure to connect points to. grpc keeps only the cause's text.
func (s *sink) connectionAdvice(text string) string {
	has := func(part string) bool { return strings.Contains(text, part) }
	// A gateway that dislikes a new connection closes it, and the reset can overtake the reason.
	cutAtOnce := has(" preface") || has("initial settings frame") || strings.HasPrefix(text, "write tcp")
	switch {
	case has("does not look like a TLS handshake"):
		return "the gateway does not use TLS; set " + plaintext + "=true"
	case has("x509:") && (has("is valid for") || has("not valid for any") || has("cannot validate certificate for") || has("Common Name")):
		return "the host in " + gatewayAddress + " must be one that the gateway's certificate names"
	case has("x509:"):
		return "the gateway's certificate is not trusted; check " + caPath
	case has("remote error: tls:"):
		return "the gateway may want a client certificate that it trusts; check " + clientCertPath
	case cutAtOnce && s.tls != nil:
		return "if the gateway wants a client certificate, check " + clientCertPath
	case cutAtOnce:
		return "if the gateway uses TLS, set " + plaintext + "=false"
	case has("handshake failed"):
		return "if the gateway does not use TLS, set " + plaintext + "=true"
	default:
		return ""
	}
}
