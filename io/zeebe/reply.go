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
		`|grpc: received message larger than max` + // a proxy written in Go, or this client
		`|unexpected HTTP status code received from server: 413` + // an ingress
		`|[^'"{]*Request size is above configured maxMessageSize` + // the broker, under a code that varies with its version
		`|Command '\w+' rejected with code 'EXCEEDED_BATCH_RECORD_SIZE')`)
	unconvertible   = regexp.MustCompile(`^[^'"{]*Failed to convert JSON to MessagePack`)
	wrongPartition  = regexp.MustCompile(`^[^:]*: The message has not been routed to the right partition`)
	badTenant       = regexp.MustCompile(`^(Expected to handle (gRPC )?request [\w ]+ with (tenant identifier|multi-tenancy)|Invalid tenant-aware)`)
	proxyOutage     = regexp.MustCompile(`^unexpected HTTP status code received from server: (5\d\d|408)`)
	processingError = regexp.MustCompile(`^Command '\w+' rejected with code 'PROCESSING_ERROR'`)
	rejected        = regexp.MustCompile(`^Command '\w+' rejected with code`)
	streamReset     = regexp.MustCompile(`^stream terminated by RST_STREAM`)

	// safeToLog matches the part of an error's text that is known not to quote the record.
	safeToLog = regexp.MustCompile(`^(Command '\w+' rejected with code '\w+'` +
		`|unexpected HTTP status code received from server: \d+` +
		`|gRPC message exceeds maximum size \d+: \d+` +
		`|stream terminated by RST_STREAM with error code: \w+` +
		`|Property '\w+' is invalid)`)
)

// A reply is the gateway's answer to a request.
type reply struct {
	*status.Status
	// credential is the token or password that the request had, which errors must leave out.
	credential string
}

// classify turns a reply into nil, a temporary error or a fatal error. The caller first looks for the replies that
// have a meaning of their own for its request.
func (c *connection) classify(r reply) error {
	switch r.Code() {
	case codes.OK:
		c.logins.accepted()
		return nil
	case codes.Canceled, codes.Aborted, codes.DataLoss:
		return c.temporary(r, "")
	case codes.Internal:
		return c.temporary(r, "the gateway's log has the cause")
	case codes.ResourceExhausted:
		return c.temporary(r, "Zeebe is overloaded; if this continues, lower "+maxInFlight)
	case codes.DeadlineExceeded:
		return c.temporary(r, fmt.Sprintf("if Zeebe is only slow, raise %s from %d", requestTimeout, c.timeout.Milliseconds()))
	case codes.Unavailable:
		return c.temporary(r, c.connectionAdvice(r.Message()))
	case codes.Unauthenticated:
		if c.logins.refused(c.now()) {
			return c.temporary(r, fmt.Sprintf("this login has worked, so the gateway may be unable to check it; the task fails if that lasts for %v", loginTimeout))
		}
		return c.explain(r, c.loginAdvice())
	case codes.PermissionDenied:
		return c.explain(r, "allow this client or user to "+c.permission+" for the tenant in "+tenantID)
	case codes.Unimplemented:
		return c.explain(r, "this is not the gRPC port of a Zeebe gateway; check "+c.addressSettings())
	}
	switch {
	case r.refusesTenant():
		return c.explain(r, "the tenant is refused; check "+tenantID+", and whether the cluster has multi-tenancy on")
	case r.Code() == codes.Unknown && proxyOutage.MatchString(r.Message()):
		return c.temporary(r, "")
	default:
		return c.explain(r, "a retry would not help; see the gateway's log")
	}
}

func (r reply) refusesTenant() bool {
	return r.Code() == codes.InvalidArgument && badTenant.MatchString(r.Message())
}

func (c *connection) temporary(r reply, advice string) error {
	return &connector.TemporaryError{Err: c.explain(r, advice)}
}

func (c *connection) explain(r reply, advice string) error {
	return errors.New(strings.TrimSuffix("gateway "+c.address+": "+r.describe()+"; "+advice, "; "))
}

// addressSettings names the settings that the gateway's address comes from.
func (c *connection) addressSettings() string {
	if c.saas {
		return clusterID + " and " + region
	}
	return gatewayAddress
}

// describe returns a reply's code, and as much of its text as is safe to log.
// An error from parsing the message may quote it.
func (r reply) describe() string {
	text := r.Message()
	switch r.Code() {
	case codes.Unavailable, codes.DeadlineExceeded, codes.Canceled, codes.Aborted,
		codes.ResourceExhausted, codes.Unimplemented, codes.Unauthenticated:
		if r.credential != "" {
			text = strings.ReplaceAll(text, r.credential, "[token]")
		}
		text, _, _ = strings.Cut(text, "{")  // in case a proxy repeats the request
		text, _, _ = strings.Cut(text, "\n") // or adds a page of its own
	default:
		text = safeToLog.FindString(text)
	}
	return strings.TrimRight(fmt.Sprintf("%s: %.400s", code.Code(r.Code()), text), ": ")
}

// connectionAdvice names the setting that probably caused a connection failure. It has to match text, because grpc keeps
// only the text of the cause.
func (c *connection) connectionAdvice(text string) string {
	has := func(part string) bool { return strings.Contains(text, part) }
	// A gateway closes a connection that it refuses, and the TCP reset can arrive before the reason does.
	closedAtOnce := has(" preface") || has("initial settings frame") || strings.HasPrefix(text, "write tcp")
	switch {
	case c.saas && !has("unknown authority"):
		return "if this continues, check " + c.addressSettings() + ", and that the cluster is running"
	case has("does not look like a TLS handshake"):
		return "the gateway does not use TLS; set " + plaintext + "=true"
	case has("x509:") && (has("is valid for") || has("not valid for any") || has("cannot validate certificate for") || has("Common Name")):
		return "the host in " + gatewayAddress + " must be one that the gateway's certificate names"
	case has("x509:"):
		return "the gateway's certificate is not trusted; check " + caPath
	case has("remote error: tls:"):
		return "the gateway may want a client certificate that it trusts; check " + clientCertPath
	case closedAtOnce && c.tls != nil:
		return "if the gateway wants a client certificate, check " + clientCertPath
	case closedAtOnce:
		return "if the gateway uses TLS, set " + plaintext + "=false"
	case has("handshake failed"):
		return "if the gateway does not use TLS, set " + plaintext + "=true"
	default:
		return ""
	}
}
