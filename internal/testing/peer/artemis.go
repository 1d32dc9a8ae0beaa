package peer

import (
	"context"
	"fmt"
	"os/exec"
	"testing"
)

// Blocking ends the name of a queue for which Artemis gives no more credit once it holds a few messages.
const Blocking = ".blocking"

// Artemis starts ActiveMQ Artemis with the given queues, each with its dead letter queue.
func Artemis(t testing.TB, queues ...string) *AMQPBroker {
	t.Helper()
	Classpath(t, "artemis") // This may take minutes, during which a chosen port could be lost.
	b, identity := newAMQPBroker(t)
	dir := t.TempDir()
	tls := fmt.Sprintf("sslEnabled=true;needClientAuth=true;keyStoreType=PEM;keyStorePath=%s;trustStoreType=PEM;trustStorePath=%s",
		write(t, dir, "identity.pem", identity.KeyPEM()+identity.PEM()), write(t, dir, "ca.pem", b.CA.PEM()))
	args := append([]string{dir, "tcp://" + b.Addr, "tcp://" + b.TLSAddr + "?" + tls, AMQPUser, AMQPPassword, Topic, Dead, Small, Blocking, Forbidden}, queues...)

	b.process = launch(t, "Artemis", func() *exec.Cmd { return java(context.Background(), t, "artemis", "Broker.java", quickStart, args) }, logs("ready to serve"))
	b.TopicTarget = Topic
	b.Disconnect = func(t testing.TB) {
		t.Helper()
		_, err := fmt.Fprintln(b.stdin, "disconnect")
		check(t, err)
	}
	b.DeleteQueue = func(t testing.TB, name string) {
		t.Helper()
		_, err := fmt.Fprintln(b.stdin, "delete", name)
		check(t, err)
		b.await(t, logs("deleted "+name+"\n"))
	}
	return b
}
