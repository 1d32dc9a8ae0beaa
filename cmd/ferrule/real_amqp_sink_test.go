//go:build real

package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/internal/testing/guesttest"
	"github.com/ferrule-connect/ferrule/internal/testing/kafkatest"
	"github.com/ferrule-connect/ferrule/internal/testing/peer"
)

const (
	smallQueue     = "sink" + peer.Small
	blockingQueue  = "sink" + peer.Blocking
	forbiddenQueue = "sink" + peer.Forbidden
	exampleQueue   = "shipping"
)

// sinkQueues are the queues with special names that the sink's tests need.
var sinkQueues = []string{smallQueue, blockingQueue, forbiddenQueue, exampleQueue}

func (r *rig) testSink(t *testing.T) {
	t.Run("round trip", r.testRoundTrip)
	t.Run("refused message", r.testRefusedMessage)
	t.Run("full queue", r.testFullQueue)
	t.Run("no credit", r.testNoCredit)
	t.Run("fatal", r.testFatalRefusals)
	if r.isRabbit() {
		t.Run("example", r.testSinkExample)
		t.Run("no queue", r.testNoQueue)
		t.Run("OAuth", r.testSinkOAuth)
	} else {
		t.Run("kinds of address", r.testKindsOfAddress)
	}
}

// A sinkRoute is one test's topic, the sink that reads it, and the queue that the sink sends to.
type sinkRoute struct {
	*route
	session *amqp.Session
}

func (r *rig) sinkRoute(t *testing.T) *sinkRoute {
	t.Helper()
	conn, err := r.broker.Dial(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	session, err := conn.NewSession(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	route := r.route(t)
	route.worker = []string{"offset.flush.interval.ms=100"}
	return &sinkRoute{route, session}
}

// startSink starts a sink that tolerates errors, so that a record which is wrongly blamed goes missing.
func (r *sinkRoute) startSink(settings ...string) *process {
	r.t.Helper()
	return r.start(append([]string{
		"name=" + r.topic + "-out", "connector.class=ferrule.AmqpSinkConnector", "topic=", "amqp.source=", "topics=" + r.topic, "amqp.target=" + r.node.Address,
		"errors.tolerance=all", "errors.deadletterqueue.topic.name=" + r.topic + peer.Dead, "errors.deadletterqueue.topic.replication.factor=1",
	}, settings...)...)
}

// receiver returns a function that takes the next message of an address.
func (r *sinkRoute) receiver(address string, capabilities ...string) func() *amqp.Message {
	r.t.Helper()
	link, err := r.session.NewReceiver(r.t.Context(), address, &amqp.ReceiverOptions{Credit: 100, SourceCapabilities: capabilities})
	if err != nil {
		r.t.Fatal(err)
	}
	return func() *amqp.Message {
		r.t.Helper()
		ctx, cancel := context.WithTimeout(r.t.Context(), kafkatest.Timeout)
		defer cancel()
		m, err := link.Receive(ctx, nil)
		if err == nil {
			err = link.AcceptMessage(ctx, m)
		}
		if err != nil {
			r.t.Fatalf("%s: %v", address, err)
		}
		return m
	}
}

// expectBodies wants the next messages to have just these bodies, in this order.
func (r *sinkRoute) expectBodies(next func() *amqp.Message, bodies ...string) {
	r.t.Helper()
	for _, want := range bodies {
		if got := string(next().GetData()); got != want {
			r.t.Fatalf("got %.20q, want %.20q", got, want)
		}
	}
}

// testRoundTrip takes a message through the source, a topic and the sink, with the source's default formats.
func (r *rig) testRoundTrip(t *testing.T) {
	route, out := r.sinkRoute(t), r.route(t).node.Address
	now := time.Now().Truncate(time.Millisecond)
	sent := &amqp.Message{
		Header: &amqp.MessageHeader{Durable: true, Priority: 7, TTL: time.Hour},
		Properties: &amqp.MessageProperties{
			MessageID: "m1", ReplyTo: new("replies"), CorrelationID: "c1", ContentType: new("image/png"), ContentEncoding: new("gzip"),
			AbsoluteExpiryTime: new(now.Add(time.Hour)), CreationTime: &now, GroupID: new("g"), GroupSequence: new(uint32(3)), ReplyToGroupID: new("h"),
		},
		ApplicationProperties: map[string]any{"région": "süd", "empty": ""},
		Data:                  [][]byte{{0, 0xff, 'x'}},
	}
	sender, err := route.session.NewSender(t.Context(), route.node.Address, nil)
	if err == nil {
		err = sender.Send(t.Context(), sent, nil)
	}
	if err != nil {
		t.Fatal(err)
	}
	source := route.start()
	route.expect("m1")
	source.stop()
	route.cluster.Produce(&kgo.Record{Topic: route.topic, Key: []byte("gone")})

	sink := route.startSink("amqp.target="+out, "amqp.body.format=BASE64", "amqp.header.format=BASE64")
	next := route.receiver(out)
	got := next()
	got.Header.FirstAcquirer = false // RabbitMQ sets it.
	if !reflect.DeepEqual([]any{got.Header, got.Properties, got.ApplicationProperties, got.Data}, []any{sent.Header, sent.Properties, sent.ApplicationProperties, sent.Data}) {
		t.Errorf("got %+v %+v %v %q", got.Header, got.Properties, got.ApplicationProperties, got.Data)
	}
	tombstone := next()
	if p := tombstone.Properties; tombstone.Data != nil || tombstone.Value != nil || !tombstone.Header.Durable || p.MessageID != route.topic+":0:1" || *p.Subject != "gone" {
		t.Errorf("the tombstone became %+v with %+v", tombstone, p)
	}
	sink.stop()
}

func (r *rig) testRefusedMessage(t *testing.T) {
	route := r.sinkRoute(t)
	// Kafka takes this key. As Base64 it is over RabbitMQ's limit for a message, and over Artemis's for properties.
	largeKey := bytes.Repeat([]byte{0xff}, peer.RabbitMessageBytes*3/4)
	route.cluster.Values(route.topic, "a", "b")
	route.cluster.Produce(&kgo.Record{Topic: route.topic, Key: largeKey, Value: []byte("refused")})
	route.cluster.Values(route.topic, "c", "d")
	sink := route.startSink()
	next := route.receiver(route.node.Address)
	route.expectBodies(next, "a", "b", "c", "d")
	if letter := route.cluster.Consume(route.topic+peer.Dead, 1)[0]; string(letter.Value) != "refused" {
		t.Errorf("the dead letter is %q", letter.Value)
	}
	route.cluster.Values(route.topic, "last")
	route.expectBodies(next, "last")
	sink.stop()
}

// testFullQueue has a queue reject and accept messages in turn, while a consumer makes room.
func (r *rig) testFullQueue(t *testing.T) {
	const count, keys = 40, 10
	route := r.sinkRoute(t)
	var records []*kgo.Record
	for n := range count {
		records = append(records, &kgo.Record{Topic: route.topic, Key: fmt.Append(nil, n%keys), Value: fmt.Appendf(nil, "%1000d", n/keys)})
	}
	route.cluster.Produce(records...)
	sink := route.startSink("amqp.target=" + r.broker.Prefix + smallQueue)
	sink.await("retrying.*full")

	next, taken := route.receiver(r.broker.Prefix+smallQueue), map[string]int{}
	for range count {
		m := next()
		key := *m.Properties.Subject
		if got := strings.TrimSpace(string(m.GetData())); got != fmt.Sprint(taken[key]) {
			t.Fatalf("message %d of key %s is number %s", taken[key], key, got)
		}
		taken[key]++
	}
	sink.stop()
}

// testNoCredit raises RabbitMQ's memory alarm, or fills a queue for which Artemis blocks its senders.
func (r *rig) testNoCredit(t *testing.T) {
	route := r.sinkRoute(t)
	address := r.broker.Prefix + blockingQueue
	// Artemis gives credit for 1,000 messages at a time.
	var bodies []string
	for n := range 1100 {
		bodies = append(bodies, fmt.Sprint(n))
	}
	route.cluster.Values(route.topic, bodies...)
	if r.isRabbit() {
		r.broker.SetAlarm(t, true)
	}
	sink := route.startSink("amqp.target="+address, "amqp.producer.timeout.ms=1000")
	sink.await("retrying.*no credit")
	if r.isRabbit() {
		r.broker.SetAlarm(t, false)
	}
	// A busy machine can run into that short timeout again, and then messages are repeated.
	next := route.receiver(address)
	for wanted := 0; wanted < len(bodies); {
		switch got := slices.Index(bodies, string(next().GetData())); {
		case got == wanted:
			wanted++
		case got > wanted:
			t.Fatalf("message %d came before %d", got, wanted)
		}
	}
	sink.stop()
}

func (r *rig) testFatalRefusals(t *testing.T) {
	route := r.sinkRoute(t)
	route.cluster.Values(route.topic, "m")
	route.startSink("amqp.auth.password=s3cr3t").fails("the login is refused")
	route.startSink("amqp.target=" + r.broker.TopicTarget + peer.Forbidden).fails("permission to send")
	if !r.isRabbit() { // There, the user may not create that address. This one exists.
		route.startSink("amqp.target=" + forbiddenQueue).fails("unauthorized-access")
	}
	sink := route.startSink()
	route.expectBodies(route.receiver(route.node.Address), "m")
	sink.stop()
}

// testNoQueue sends to an exchange that routes nowhere, and to a queue that is deleted. The sink waits for both.
func (r *rig) testNoQueue(t *testing.T) {
	route := r.sinkRoute(t)
	route.cluster.Values(route.topic, "first")
	unroutable := route.startSink("name="+route.topic+"-unroutable", "amqp.target=/exchanges/amq.direct/nowhere")
	unroutable.await("retrying.*leads to a queue")

	sink := route.startSink()
	route.expectBodies(route.receiver(route.node.Address), "first")
	r.broker.DeleteQueue(t, route.topic)
	route.cluster.Values(route.topic, "second")
	sink.await("retrying.*(resource-deleted|not-found)")
}

// testKindsOfAddress covers the addresses on which Artemis would accept messages and discard them.
func (r *rig) testKindsOfAddress(t *testing.T) {
	route := r.sinkRoute(t)
	route.cluster.Values(route.topic, "first")
	const missing = "not-yet-created"
	sink := route.startSink("amqp.target=" + missing)
	route.cluster.AwaitCommitted("connect-"+route.topic+"-out", 1)
	route.expectBodies(route.receiver(missing, "queue"), "first")

	r.broker.DeleteQueue(t, missing)
	route.cluster.Values(route.topic, "second")
	route.cluster.AwaitCommitted("connect-"+route.topic+"-out", 2)
	route.expectBodies(route.receiver(missing, "queue"), "second")
	sink.stop()

	const oneQueue = "events::subscriber"
	subscriber := route.receiver(oneQueue, "topic")
	route.cluster.Values(route.topic, "third")
	route.startSink("amqp.target=" + oneQueue).fails("names one queue of an address")
	sink = route.startSink("amqp.target="+oneQueue, "amqp.target.capabilities=topic")
	route.expectBodies(subscriber, "third")
	sink.stop()

	route.cluster.Values(route.topic, "fourth")
	sink = route.startSink("amqp.target=events", "amqp.target.capabilities=topic")
	route.expectBodies(subscriber, "fourth")
	sink.stop()
}

func (r *rig) testSinkOAuth(t *testing.T) {
	route := r.sinkRoute(t)
	sink := route.startSink("amqp.auth.username=", "amqp.auth.password=", "amqp.oauth.token.endpoint="+r.tokenURL,
		"amqp.oauth.client.id=ferrule", "amqp.oauth.client.secret=s3cr3t", "amqp.oauth.scope="+peer.Audience+".write:*/*")
	next := route.receiver(route.node.Address)
	// The third token is issued after the first has expired.
	for n, first := 0, r.tokens.Issued(); r.tokens.Issued() < first+3; n++ {
		route.cluster.Values(route.topic, fmt.Sprint(n))
		route.expectBodies(next, fmt.Sprint(n))
	}
	sink.stop()
	if strings.Contains(sink.logged(), "retrying") {
		t.Error("a token ran out before it was renewed")
	}
}

// testSinkExample runs the command that docs/amqp-sink.md gives.
func (r *rig) testSinkExample(t *testing.T) {
	example, err := os.ReadFile(filepath.Join(guesttest.Root(), "examples", "amqp", "sink.properties"))
	if err != nil {
		t.Fatal(err)
	}
	config := writeFile(t, "sink.properties", strings.Replace(string(example), "amqp.port=5672", "amqp.port="+peer.Port(r.broker.Addr), 1))
	dev := startIn(t, guesttest.Root(), "dev", "--kafka-listen=127.0.0.1:0", "--zeebe-listen=127.0.0.1:0", "--rest-listen=", "examples/files/source.properties", config)
	got := string(r.qpid.Take(t, peer.Node{Broker: r.broker.Addr, Address: r.broker.Prefix + exampleQueue}))
	if !strings.Contains(got, `"orderId":"A-1"`) || !strings.Contains(got, "application/json") {
		t.Errorf("got %q", got)
	}
	dev.stop()
}
