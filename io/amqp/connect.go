package amqp

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/ferrule-connect/ferrule/internal/settings"
)

const (
	// connectTimeout limits the login and the attach, separately.
	connectTimeout = 30 * time.Second
	// renewShare is the fraction of a token's lifetime after which a task reconnects with a new token.
	renewShare = 0.8
	// minRenewal keeps a task from reconnecting in a tight loop when a wrong clock makes every token look expired.
	minRenewal = time.Second
)

// A connection is an AMQP connection and its socket.
type connection struct {
	client *amqp.Conn
	socket *corkedConn
	// properties are what the broker has said of itself.
	properties map[string]any
	// renewAt is when to replace the connection, because its token will soon expire. It is zero if the login does not expire.
	renewAt time.Time
}

// needsRenewal reports whether the connection's token has expired, or soon will.
func (c *connection) needsRenewal() bool {
	return !c.renewAt.IsZero() && time.Now().After(c.renewAt)
}

// abort closes the socket without a word to the broker, which ends every call that waits on the connection.
func (c *connection) abort() {
	socket := c.socket.Conn
	if secure, ok := socket.(*tls.Conn); ok {
		socket = secure.NetConn() // Closing the TLS connection would wait to send an alert.
	}
	_ = socket.Close() // It may be closed already.
}

// isProduct reports whether the name that the broker gives for itself contains name, which is in lower case.
func (c *connection) isProduct(name string) bool {
	return strings.Contains(strings.ToLower(fmt.Sprint(c.properties["product"])), name)
}

// isRabbit3 reports whether the broker is RabbitMQ 3, whose AMQP 1.0 is a plugin with rules of its own.
func (c *connection) isRabbit3() bool {
	return c.isProduct("rabbitmq") && strings.HasPrefix(fmt.Sprint(c.properties["version"]), "3.")
}

// connect connects and logs in.
func (b *broker) connect(ctx context.Context, container string) (*connection, error) {
	sasl, expiry, err := b.login(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	// The dialer's TCP keep-alive detects a dead peer even when the idle timeout has its default of 24 days.
	dial := new(net.Dialer).DialContext
	if b.tls != nil {
		dial = (&tls.Dialer{Config: b.tls}).DialContext
	}
	socket, err := dial(ctx, "tcp", b.address)
	if err != nil {
		return nil, b.classify(err)
	}

	// The library ignores a limit of exactly 512, which is the least that the protocol allows.
	frameSize := int(min(max(b.settings.Int("amqp.max.frame.size"), 513), maxFrame))
	corked := &corkedConn{Conn: socket}
	conn, err := amqp.NewConn(ctx, newRawConn(corked, b.maxMessage), &amqp.ConnOptions{
		ContainerID:  container,
		HostName:     cmp.Or(b.settings.String("amqp.virtual.host"), b.settings.String("amqp.host")),
		SASLType:     sasl,
		IdleTimeout:  min(settings.Millis(b.settings, "amqp.idle.timeout"), (1<<31-1)*time.Millisecond),
		MaxFrameSize: uint32(frameSize),
		WriteTimeout: b.writeTimeout,
	})
	if err != nil {
		_ = socket.Close() // The library may have closed it already.
		return nil, b.classify(err)
	}
	return &connection{client: conn, socket: corked, properties: conn.Properties(), renewAt: renewalTime(expiry)}, nil
}

// renewalTime returns when to replace a connection whose login expires at the given time. Zero means never.
func renewalTime(expiry time.Time) time.Time {
	if expiry.IsZero() {
		return time.Time{}
	}
	renewAfter := time.Duration(float64(time.Until(expiry)) * renewShare)
	return time.Now().Add(max(renewAfter, minRenewal))
}
