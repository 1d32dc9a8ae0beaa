//go:build real

package main

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/internal/standin/tokenserver"
	"github.com/ferrule-connect/ferrule/internal/testing/kafkatest"
	"github.com/ferrule-connect/ferrule/internal/testing/peer"
)

// spareQueues is how many queues the tests of one broker can take.
const spareQueues = 80

// A rig is the peers that the tests of one broker share.
type rig struct {
	name   string
	broker *peer.AMQPBroker
	kafka  *peer.Broker
	qpid   *peer.Client
	spare  chan string

	tokens   *tokenserver.Server // RabbitMQ's only
	tokenURL string
}

func (r *rig) isRabbit() bool { return r.name == "RabbitMQ" }

func TestRealAMQP(t *testing.T) {
	qpid, kafka := peer.Qpid(t), peer.Kafka(t, nil)
	for _, name := range []string{"RabbitMQ", "Artemis"} {
		t.Run(name, func(t *testing.T) {
			r := &rig{name: name, kafka: kafka, qpid: qpid, spare: make(chan string, spareQueues)}
			var queues []string
			for n := range spareQueues {
				queues = append(queues, fmt.Sprint(name, n))
				r.spare <- queues[n]
			}
			close(r.spare)
			if r.isRabbit() {
				r.tokens = newTokenServer(t)
				endpoint := httptest.NewServer(r.tokens)
				defer endpoint.Close()
				r.tokenURL, r.broker = endpoint.URL, peer.RabbitMQ(t, r.tokens, slices.Concat(queues, typedQueues, []string{"orders", subscription}, sinkQueues)...)
				t.Run("example", r.testExample)
				t.Run("OAuth", r.testOAuth)
				t.Run("virtual host", r.testVirtualHost)
				t.Run("certificate login", r.testCertificateLogin)
				t.Run("repeated failure", r.testRepeatedFailure)
				t.Run("stream", r.testStream)
				t.Run("stream retention", r.testStreamRetention)
				t.Run("failure in a stream", r.testFailureInAStream)
			} else {
				r.broker = peer.Artemis(t, slices.Concat(queues, sinkQueues)...)
				t.Run("new address", r.testNewAddress)
			}
			t.Run("sink", r.testSink)
			t.Run("tables", r.testTables)
			t.Run("keys", r.testKeys)
			t.Run("headers", r.testHeaders)
			t.Run("sizes", r.testSizes)
			t.Run("refusals", r.testRefusals)
			t.Run("advice after a refusal", r.testAdviceAfterARefusal)
			t.Run("rejection", r.testRejection)
			t.Run("bytes and annotations", r.testBytesAndAnnotations)
			t.Run("subscription", r.testSubscription)
			t.Run("logins", r.testLogins)
			t.Run("early settlement", r.testEarlySettlement)
			t.Run("durable", r.testDurable)
			t.Run("forced close", r.testForcedClose)
			if !r.isRabbit() { // The delivery suite has RabbitMQ.
				t.Run("faults", r.testFaults)
			}
		})
	}
}

// A route is one test's queue, and the topic and the connector of the same name.
type route struct {
	*rig
	t       *testing.T
	topic   string
	node    peer.Node
	cluster *kafkatest.Cluster
	worker  []string // more lines for the worker's file
}

func (r *rig) route(t *testing.T) *route {
	t.Helper()
	queue, ok := <-r.spare
	if !ok {
		t.Fatal("raise spareQueues")
	}
	return r.routeOf(t, queue)
}

func (r *rig) routeOf(t *testing.T, queue string) *route {
	t.Helper()
	cluster := kafkatest.Connect(t, r.kafka.Addr)
	cluster.CreateTopic(queue, 1)
	return &route{rig: r, t: t, topic: queue, node: peer.Node{Broker: r.broker.Addr, Address: r.broker.Prefix + queue}, cluster: cluster}
}

// config writes the connector's file. A setting replaces an earlier one of the same name, and removes it if it has no value.
func (r *route) config(settings ...string) string {
	var lines []string
	for _, line := range append([]string{
		"name=" + r.topic, "connector.class=io.axual.connect.plugins.amqp.source.AmqpSourceConnector", "topic=" + r.topic,
		"amqp.host=127.0.0.1", "amqp.port=" + peer.Port(r.broker.Addr), "amqp.source=" + r.node.Address,
		"amqp.auth.username=" + peer.AMQPUser, "amqp.auth.password=" + peer.AMQPPassword, "key.converter=StringConverter", "value.converter=StringConverter",
	}, settings...) {
		name, value, _ := strings.Cut(line, "=")
		lines = slices.DeleteFunc(lines, func(l string) bool { return strings.HasPrefix(l, name+"=") })
		if value != "" {
			lines = append(lines, line)
		}
	}
	return writeFile(r.t, "connector.properties", lines...)
}

func (r *route) run(config string) *process {
	r.t.Helper()
	return start(r.t, "run", writeFile(r.t, "worker.properties", append(r.worker, "listeners=", "bootstrap.servers="+r.kafka.Addr)...), config)
}

func (r *route) start(settings ...string) *process {
	r.t.Helper()
	return r.run(r.config(settings...))
}

func (r *route) send(messages ...peer.Message) (lastBare []byte) {
	r.t.Helper()
	return r.qpid.Send(r.t, r.node, 1, messages...)
}

// text is a message whose id and body are both s.
func text(s string) peer.Message { return peer.Message{"id=string:" + s, "value=string:" + s} }

// upTo returns the topic's records, once one has the given key.
func (r *route) upTo(key string) []*kgo.Record {
	r.t.Helper()
	checked := 0
	return r.cluster.ConsumeUntil(r.topic, func(records []*kgo.Record) bool {
		fresh := records[checked:]
		checked = len(records)
		return slices.ContainsFunc(fresh, func(record *kgo.Record) bool { return string(record.Key) == key })
	})
}

// expect wants the topic to hold records with just these keys, in this order.
func (r *route) expect(keys ...string) {
	r.t.Helper()
	var got []string
	for _, record := range r.upTo(keys[len(keys)-1]) {
		got = append(got, string(record.Key))
	}
	if !slices.Equal(got, keys) {
		r.t.Errorf("the topic has %q, want %q", got, keys)
	}
}

// expectQueued wants a queue, the route's own or with peer.Dead its dead letter queue, to hold just these messages, each whole.
func (r *route) expectQueued(suffix string, bare ...[]byte) {
	r.t.Helper()
	node := r.node
	node.Address += suffix
	for i, want := range append(bare, r.qpid.Send(r.t, node, 1, text("the end of the queue"))) {
		got := r.qpid.Take(r.t, node)
		// Artemis adds a "to" to the properties of what it dead-letters, so their length and count, which follow the first 4 bytes, may differ.
		end := 8 + binary.BigEndian.Uint32(want[4:])
		if fields, rest := want[12:end], want[end:]; !bytes.Contains(got, fields) || !bytes.HasSuffix(got, rest) {
			r.t.Fatalf("message %d of %s is %.300q, want %.300q", i, node.Address, got, want)
		}
	}
}

// fails wants the process to exit with status 1, having said why.
func (p *process) fails(pattern string) {
	p.t.Helper()
	defer time.AfterFunc(kafkatest.Timeout, func() { _ = p.Process.Kill() }).Stop()
	if exit, ok := errors.AsType[*exec.ExitError](p.Wait()); !ok || exit.ExitCode() != 1 {
		p.t.Fatalf("it ended with %v, want status 1", p.ProcessState)
	}
	p.await(pattern)
}
