//go:build real

package main

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/ferrule-connect/ferrule/internal/standin/tokenserver"
	"github.com/ferrule-connect/ferrule/internal/testing/certtest"
	"github.com/ferrule-connect/ferrule/internal/testing/kafkatest"
	"github.com/ferrule-connect/ferrule/internal/testing/peer"
)

// subscription is the queue that stands for a durable subscription on RabbitMQ, which has no other kind.
const subscription = peer.Topic + "-subscription"

func (r *rig) testLogins(t *testing.T) {
	const anonymous = "amqp.auth.username= amqp.auth.password= "
	identity := func(p *certtest.Party) string {
		return " amqp.ssl.keystore.type=PEM amqp.ssl.keystore.location=" + writeFile(t, "identity.pem", p.KeyPEM(), p.PEM())
	}
	trust := func(p *certtest.Party) string {
		return " amqp.tls.enabled=true amqp.port=" + peer.Port(r.broker.TLSAddr) + " amqp.ssl.truststore.type=PEM amqp.ssl.truststore.location=" + writeFile(t, "ca.pem", p.PEM())
	}
	client, stranger := certtest.Issue("client", r.broker.CA), certtest.Issue("stranger", nil)
	withoutSASL := ""
	if r.isRabbit() { // It insists on SASL.
		withoutSASL = "check amqp.auth.enabled"
	}
	for _, c := range []struct{ name, settings, failure string }{
		{"PLAIN", "", ""},
		{"anonymous", anonymous, ""},
		{"no SASL", anonymous + "amqp.auth.enabled=false", withoutSASL},
		{"wrong password", "amqp.auth.password=s3cr3t", "the login is refused"},
		{"TLS", trust(r.broker.CA) + identity(client), ""},
		{"TLS with another CA", trust(stranger) + identity(client), "check the stores"},
		{"TLS without a certificate", trust(r.broker.CA), "check the stores"},
	} {
		t.Run(c.name, func(t *testing.T) {
			route, settings := r.route(t), strings.Fields(c.settings)
			route.send(text("m"))
			worker := route.start(settings...)
			validation := start(t, "validate", route.config(append(settings, "amqp.validate.connection=true")...))
			report, _ := io.ReadAll(validation.stdout)
			if err := validation.Wait(); (err != nil) != (c.failure != "") || !strings.Contains(string(report), c.failure) {
				t.Fatalf("validate ended with %v: %s", err, report)
			}
			if c.failure == "" {
				route.expect("m")
				worker.stop()
				return
			}
			worker.fails(c.failure)
			if strings.Contains(worker.logged()+string(report), "s3cr3t") {
				t.Error("the password is shown")
			}
		})
	}
}

func (r *rig) testCertificateLogin(t *testing.T) {
	route := r.route(t)
	route.send(text("m"))
	as := func(user string) *process {
		client := certtest.Issue(user, r.broker.CA)
		return route.start("amqp.auth.mechanism=EXTERNAL", "amqp.auth.username=", "amqp.auth.password=",
			"amqp.tls.enabled=true", "amqp.port="+peer.Port(r.broker.TLSAddr),
			"amqp.ssl.truststore.type=PEM", "amqp.ssl.truststore.location="+writeFile(t, "ca.pem", r.broker.CA.PEM()),
			"amqp.ssl.keystore.type=PEM", "amqp.ssl.keystore.location="+writeFile(t, "identity.pem", client.KeyPEM(), client.PEM()))
	}
	as("stranger").fails("the login is refused")
	worker := as(peer.AMQPUser)
	route.expect("m")
	worker.stop()
}

func (r *rig) testVirtualHost(t *testing.T) {
	route := r.routeOf(t, peer.VirtualHost)
	route.node.VirtualHost = "vhost:" + peer.VirtualHost
	route.send(text("m"))
	worker := route.start()
	worker.await("retrying.*not-found") // The default virtual host has no such queue, yet.
	worker.stop()
	worker = route.start("amqp.virtual.host=" + route.node.VirtualHost)
	route.expect("m")
	worker.stop()
}

const tokenLife = 4 * time.Second

func newTokenServer(t *testing.T) *tokenserver.Server {
	t.Helper()
	server, err := tokenserver.New(tokenserver.Options{
		Lifetime: tokenLife, Claims: map[string]any{"aud": peer.Audience},
		Clients: map[string]tokenserver.Client{"ferrule": {Method: tokenserver.SecretBasic, Secret: "s3cr3t"}},
	})
	if err != nil {
		t.Fatal(err)
	}
	return server
}

func (r *rig) testOAuth(t *testing.T) {
	route := r.route(t)
	withScope := func(scope string) *process {
		return route.start("connector.class=io.axual.connect.plugins.amqp.oauth2.source.OAuth2AmqpSourceConnector", "amqp.auth.username=", "amqp.auth.password=",
			"amqp.oauth.username=ferrule", "amqp.oauth.token.endpoint="+r.tokenURL, "amqp.oauth.client.id=ferrule", "amqp.oauth.client.secret=s3cr3t",
			"amqp.oauth.scope="+peer.Audience+scope)
	}
	withScope(".read:*/another").fails("unauthorized-access")

	worker := withScope(".read:*/" + route.topic)
	worker.await("attached")
	var keys []string
	for round, first := 0, r.tokens.Issued(); r.tokens.Issued() < first+3; round++ {
		const burst = 20
		r.qpid.Send(t, route.node, burst, text(fmt.Sprint(round, "-{n}")))
		for n := range burst {
			keys = append(keys, fmt.Sprint(round, "-", n))
		}
		route.upTo(keys[len(keys)-1])
	}
	route.send(text("last"))
	route.expect(append(keys, "last")...)
	worker.stop()
	if strings.Contains(worker.logged(), "retrying") {
		t.Error("a token ran out before it was renewed")
	}
	route.expectQueued("")
}

// testEarlySettlement kills a worker that has messages which Kafka has not answered for, and looks at what the broker has left.
func (r *rig) testEarlySettlement(t *testing.T) {
	for setting, kept := range map[string]bool{"amqp.consumer.qos=AT_LEAST_ONCE": true, "amqp.consumer.qos=AT_MOST_ONCE": false, "amqp.consumer.auto.acknowledge=true": false} {
		t.Run(setting, func(t *testing.T) {
			route, tap := r.route(t), newTap(t, r.broker.Addr)
			worker := route.start(setting, "amqp.port="+peer.Port(tap.addr))
			route.send(text("first"))
			route.expect("first")
			var queued [][]byte
			r.kafka.Pause(t, func() {
				if bare := route.send(text("second")); kept {
					queued = append(queued, bare)
				}
				accepts := 2
				if kept {
					accepts = 1
				} else if strings.HasSuffix(setting, "AT_MOST_ONCE") {
					accepts = 0
				}
				kafkatest.Eventually(t, "the worker has the message", func() bool { return strings.Contains(tap.received(), "second") && tap.dispositions() >= accepts })
				worker.kill()
				tap.awaitClosed()
			})
			route.expectQueued("", queued...)
		})
	}
}

// testDurable covers go-amqp issue 191, where a subscription was not durable.
func (r *rig) testDurable(t *testing.T) {
	route, settings := r.route(t), []string{"amqp.consumer.durable=true", "amqp.source=" + peer.Topic, "amqp.source.capabilities=topic"}
	if r.isRabbit() {
		settings = []string{"amqp.consumer.durable=true", "amqp.source=" + r.broker.Prefix + subscription}
	}
	route.node.Address = r.broker.TopicTarget
	worker := route.start(settings...)
	worker.await("attached")
	route.send(text("while up"))
	route.expect("while up")

	worker.stop()
	route.send(text("while stopped"))
	worker = route.start(settings...)
	route.expect("while up", "while stopped")

	worker.kill()
	route.send(text("while killed"))
	worker = route.start(settings...)
	route.upTo("while killed") // The kill may repeat the one before.
	worker.stop()
}

// testNewAddress covers go-amqp issue 319, where Artemis made a subscription, which keeps nothing, of an address that was meant as a queue.
func (r *rig) testNewAddress(t *testing.T) {
	route := r.routeOf(t, "new")
	worker := route.start("amqp.source.capabilities=queue")
	worker.await("attached")
	worker.stop()
	route.send(text("while stopped"))
	worker = route.start("amqp.source.capabilities=queue")
	route.expect("while stopped")
	worker.stop()
}

// testForcedClose covers Redpanda Connect issue 483, where a source did not recover after the broker had ended its link.
func (r *rig) testForcedClose(t *testing.T) {
	route := r.route(t)
	worker := route.start()
	route.send(text("before"))
	route.expect("before")
	r.broker.Disconnect(t)
	worker.await(`(?s)retrying[^\n]*amqp:(connection:forced|internal-error).*attached`)
	route.send(text("after"))
	route.upTo("after")
	worker.stop()
	route.expectQueued("")
}
