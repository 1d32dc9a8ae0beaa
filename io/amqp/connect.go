package amqp

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/auth/tlsconf"
)

// connectTimeout limits the login and the attach, separately.
const connectTimeout = 30 * time.Second

// A connection is an AMQP connection and its socket.
type connection struct {
	client *amqp.Conn
	socket *corkedConn
	// properties are what the broker has said of itself.
	properties map[string]any
}

// isProduct reports whether the name that the broker gives for itself contains name, which is in lower case.
func (c *connection) isProduct(name string) bool {
	return strings.Contains(strings.ToLower(fmt.Sprint(c.properties["product"])), name)
}

// isRabbit3 reports whether the broker is RabbitMQ 3, whose AMQP 1.0 is a plugin with rules of its own.
func (c *connection) isRabbit3() bool {
	return c.isProduct("rabbitmq") && strings.HasPrefix(fmt.Sprint(c.properties["version"]), "3.")
}

// connect connects and logs in. It also returns when the login expires, or zero if it does not.
func (s *source) connect(ctx context.Context, container string) (*connection, time.Time, error) {
	sasl, expiry, err := s.login(ctx)
	if err != nil {
		return nil, expiry, err
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	// The dialer's TCP keep-alive detects a dead peer even when the idle timeout has its default of 24 days.
	dial := new(net.Dialer).DialContext
	if s.tls != nil {
		dial = (&tls.Dialer{Config: s.tls}).DialContext
	}
	socket, err := dial(ctx, "tcp", s.address)
	if err != nil {
		return nil, expiry, s.classify(err)
	}

	// The library ignores a limit of exactly 512, which is the least that the protocol allows.
	frameSize := int(min(max(s.settings.Int("amqp.max.frame.size"), 513), maxFrame))
	corked := &corkedConn{Conn: socket}
	conn, err := amqp.NewConn(ctx, newRawConn(corked, s.maxMessage), &amqp.ConnOptions{
		ContainerID:  container,
		HostName:     cmp.Or(s.settings.String("amqp.virtual.host"), s.settings.String("amqp.host")),
		SASLType:     sasl,
		IdleTimeout:  min(s.duration("amqp.idle.timeout"), (1<<31-1)*time.Millisecond),
		MaxFrameSize: uint32(frameSize),
		WriteTimeout: s.duration("amqp.consumer.close.timeout"),
	})
	if err != nil {
		_ = socket.Close() // The library may have closed it already.
		return nil, expiry, s.classify(err)
	}
	return &connection{client: conn, socket: corked, properties: conn.Properties()}, expiry, nil
}

// receiverOptions returns what a link asks of the broker. Credit is issued manually, so that it can be stopped before
// messages are released.
func (s *source) receiverOptions(conn *connection, task int, streamOffset uint64) *amqp.ReceiverOptions {
	options := &amqp.ReceiverOptions{
		Name:               s.nameFor(task, "amqp.consumer.link.name", "amqp.consumer.link.name.prefix"),
		Credit:             -1,
		SourceCapabilities: s.capabilities(conn),
		SourceExpiryPolicy: amqp.ExpiryPolicyLinkDetach,
	}
	// RabbitMQ 3 refuses an offset for a queue that is not a stream.
	if conn.isProduct("rabbitmq") && !conn.isRabbit3() {
		options.Filters = []amqp.LinkFilter{amqp.NewLinkFilter(streamFilter, 0, streamOffset)}
	}
	// RabbitMQ 3 has no subscriptions. It declares the queue as durable as the link, and refuses one that exists otherwise.
	if s.isDurable() && (!conn.isRabbit3() || s.settings.Has(durableSetting)) {
		options.SourceDurability = amqp.DurabilityConfiguration
		options.SourceExpiryPolicy = amqp.ExpiryPolicyNever
	}
	if s.qos == atMostOnce {
		options.RequestedSenderSettleMode = amqp.SenderSettleModeSettled.Ptr()
	} else {
		// By default a broker may settle each message as it sends it, and then a crash would lose messages.
		options.RequestedSenderSettleMode = amqp.SenderSettleModeUnsettled.Ptr()
	}
	return options
}

// attach starts receiving.
func (s *source) attach(ctx context.Context, conn *connection, task int, streamOffset uint64) (*amqp.Session, *amqp.Receiver, error) {
	if conn.isProduct("rabbitmq") {
		if err := s.checkRabbitAddress(); err != nil {
			return nil, nil, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	session, err := conn.client.NewSession(ctx, nil)
	if err != nil {
		return nil, nil, s.classify(err)
	}
	receiver, err := session.NewReceiver(ctx, s.settings.String("amqp.source"), s.receiverOptions(conn, task, streamOffset))
	if err == nil {
		err = receiver.IssueCredit(firstWindow)
	}
	if err != nil {
		return nil, nil, s.classify(fmt.Errorf("attaching to %s: %w", s.settings.String("amqp.source"), err))
	}
	return session, receiver, nil
}

// classify marks a connection failure as temporary, unless the config caused it. Some of the library's errors can be
// recognized only by their text.
func (s *source) classify(err error) error {
	var condition amqp.ErrCond
	if remote, ok := errors.AsType[*amqp.Error](err); ok {
		condition = remote.Condition
	}
	var advice string
	switch text := err.Error(); {
	case strings.Contains(text, "auth failed with code 0x1"):
		advice = "the login is refused; check the user and the password, the certificate, or the token's client and " + tokenMechanismSetting
	case strings.Contains(text, "no supported auth mechanism"), strings.Contains(text, "unexpected protocol header"):
		advice = "the broker wants another kind of login; check amqp.auth.enabled, amqp.auth.username and " + mechanismSetting + ", or for a token " + tokenMechanismSetting
	case tlsconf.Refused(err):
		advice = "check the stores under " + tlsPrefix
	case errors.Is(err, errNotAMQP), errors.As(err, new(tls.RecordHeaderError)), strings.Contains(text, "unexpected protocol"):
		advice = "check amqp.port and amqp.tls.enabled"
	case condition == amqp.ErrCondUnauthorizedAccess:
		advice = "give the user permission to read the source, or check amqp.virtual.host"
	case strings.Contains(text, "not configured for queue support") && s.needsQueue():
		advice = "the address is a topic, and " + durableAdvice
	case strings.Contains(text, "is not configured for"), condition == amqp.ErrCondInvalidField, condition == amqp.ErrCondNotImplemented:
		advice = "check amqp.source and amqp.source.capabilities"
	case strings.Contains(text, "settlement mode"):
		advice = "the broker cannot give this amqp.consumer.qos"
	default:
		return &connector.TemporaryError{Err: fmt.Errorf("broker %s: %w", s.address, err)}
	}
	return fmt.Errorf("broker %s: %w; %s", s.address, err, advice)
}
