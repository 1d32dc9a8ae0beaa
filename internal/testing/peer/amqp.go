package peer

import (
	"context"
	"testing"

	"github.com/Azure/go-amqp"

	"github.com/ferrule-connect/ferrule/internal/testing/certtest"
)

const (
	// AMQPUser is the account of each AMQP broker, which also lets anonymous clients in.
	AMQPUser = "guest"
	// AMQPPassword is its password.
	AMQPPassword = "guest"
	// Dead ends the name of the queue that gets another's rejected messages.
	Dead = ".dead"
	// Topic names the broker's one topic.
	Topic = "news"
	// Small ends the name of a queue that rejects messages once it holds a few.
	Small = ".small"
	// Forbidden ends the name of a target to which [AMQPUser] may not send.
	Forbidden = ".forbidden"
)

// An AMQPBroker is a running broker that keeps its messages on disk.
type AMQPBroker struct {
	*process
	// Addr is the plain listener. TLSAddr shows a certificate for 127.0.0.1 from CA, and wants one from CA of each client.
	Addr, TLSAddr string
	CA            *certtest.Party
	// Prefix makes a queue's name its address.
	Prefix string
	// TopicTarget is where to send to [Topic].
	TopicTarget string
	// Disconnect has the broker close every client's connection.
	Disconnect func(testing.TB)
	// DeleteQueue deletes a queue, with its messages.
	DeleteQueue func(t testing.TB, name string)
	// SetAlarm has RabbitMQ raise or clear its memory alarm. It is nil for Artemis.
	SetAlarm func(t testing.TB, raised bool)
}

func newAMQPBroker(t testing.TB) (b *AMQPBroker, identity *certtest.Party) {
	t.Helper()
	b = &AMQPBroker{Addr: FreeAddr(t), TLSAddr: FreeAddr(t), CA: certtest.Issue("ca", nil)}
	return b, certtest.Issue("127.0.0.1", b.CA)
}

// Dial connects to the plain listener, and logs in as [AMQPUser].
func (b *AMQPBroker) Dial(ctx context.Context) (*amqp.Conn, error) {
	return amqp.Dial(ctx, "amqp://"+b.Addr, &amqp.ConnOptions{SASLType: amqp.SASLTypePlain(AMQPUser, AMQPPassword)})
}
