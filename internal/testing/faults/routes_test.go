//go:build real

package faults

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/internal/standin/gateway"
	"github.com/ferrule-connect/ferrule/internal/testing/peer"
)

// credit is how many messages an AMQP source holds unsettled.
const credit = 100

// A promise is a connector's guarantee.
type promise int

const (
	atLeastOnce promise = iota
	exactlyOnce
	atMostOnce
)

// A route is one connector, with its input and its output.
type route struct {
	name, config string
	promise      promise
	isSink       bool
	takesLarge   bool
	keyless      bool   // Its results keep their order only in one partition.
	queue        *queue // of an AMQP source
	feed         *feed
	// settled returns a number below which no input should be read again.
	settled func() int

	output, letters *tally
	caughtUp        int // what was settled after the last fault
	allowances      []allowance
}

func (r *route) fate(n int) fate {
	switch {
	case told(n) == "drop":
		return filtered
	case told(n) == "fail" || isLarge(n) && !r.takesLarge:
		return deadLettered
	default:
		return delivered
	}
}

func (g *rig) add(r *route, settings ...string) *route {
	r.config = g.write(r.name+".properties", append(settings, "name="+r.name, "key.converter=StringConverter", "transforms=sieve", "transforms.sieve.type=Sieve",
		"errors.tolerance=all", "errors.deadletterqueue.topic.name="+g.deadLetters, "errors.deadletterqueue.context.headers.enable=true")...)
	r.output, r.letters = new(tally), new(tally)
	g.routes, r.feed.readers = append(g.routes, r), append(r.feed.readers, r)
	return r
}

// sink adds a connector that reads the rig's topic.
func (g *rig) sink(name string, p promise, settings ...string) *route {
	r := &route{name: g.name + "-" + name, promise: p, isSink: true, feed: g.topic}
	r.settled = func() int {
		offsets, _ := g.kafka.Admin.FetchOffsets(g.t.Context(), "connect-"+r.name) // With no answer, none is known to be settled.
		next := make([]int, partitions)
		for p := range next {
			next[p] = p + partitions*int(max(offsets[g.name][int32(p)].At, 0))
		}
		return slices.Min(next)
	}
	return g.add(r, append([]string{"topics=" + g.name, fmt.Sprint("tasks.max=", g.tasks), "value.converter=JsonConverter", "value.converter.schemas.enable=false"}, settings...)...)
}

// afar has a client reach Kafka by the wire that fails when the sinks are down.
func (g *rig) afar(client string) string { return client + ".override.bootstrap.servers=" + g.far.addr }

// outputTopic makes the topic of a route's name.
func (g *rig) outputTopic(r *route) {
	partitions := int32(3)
	if r.keyless {
		partitions = 1
	}
	_, err := g.kafka.Admin.CreateTopic(g.t.Context(), partitions, 1, map[string]*string{"max.message.bytes": new(strconv.Itoa(sizeLimit))}, r.name)
	must(g.t, err)
	g.readers = append(g.readers, followTopic(g.t, g.kafka, r.name, partitions, func(record *kgo.Record) { r.output.result(record.Value) }))
}

// zeebeSink counts each request, before the gateway drops the repeats.
func (g *rig) zeebeSink() {
	var output tally
	server, err := gateway.Start("127.0.0.1:0", gateway.Options{MaxMessageSize: sizeLimit, Intercept: func(_ context.Context, m gateway.Message) error {
		output.result(m.Variables)
		return nil
	}})
	must(g.t, err)
	g.t.Cleanup(server.Close)
	wire := newProxy(g.t, server.Addr())
	g.wires, g.outlets = append(g.wires, wire), append(g.outlets, wire)
	g.sink("zeebe", atLeastOnce, "connector.class=ZeebeSink", "message.path.messageName=$.do", "message.path.correlationKey=$.k",
		"zeebe.client.gateway.address="+wire.addr, "zeebe.client.security.plaintext=true", "zeebe.client.requestTimeout=60000").output = &output
}

func (g *rig) kafkaSink() {
	g.outputTopic(g.sink("kafka", atLeastOnce, "connector.class=KafkaSink", "target.topic="+g.name+"-kafka", g.afar("producer")))
}

// kafkaSinkOnce has one client for both ends, so it loses its input with its output.
func (g *rig) kafkaSinkOnce() {
	g.outputTopic(g.sink("kafka-once", exactlyOnce, "connector.class=KafkaSink", "target.topic="+g.name+"-kafka-once", "delivery.guarantee=exactly-once",
		g.afar("producer"), g.afar("consumer")))
}

func (g *rig) confluentSink() {
	metadata, err := g.kafka.Admin.BrokerMetadata(g.t.Context())
	must(g.t, err)
	g.outputTopic(g.sink("confluent", atLeastOnce, "connector.class=confluent-cloud", "topic.template="+g.name+"-confluent", "starting.state=earliest", "task.size=S",
		"cluster.id="+metadata.Cluster, "cluster.bootstrap.servers="+g.far.addr, "cluster.producer.security.protocol=PLAINTEXT", "key.format=json", "value.format=json",
		"stream.schema=n INT NOT NULL, k STRING NOT NULL, `do` STRING, `by` STRING, pad STRING", "stream.partition.key=k"))
}

func (g *rig) fileSink() {
	path := filepath.Join(g.folder, "out.txt")
	r := g.sink("file-sink", atLeastOnce, "connector.class=FileStreamSink", "file="+path, "value.converter=StringConverter")
	r.takesLarge = true
	g.readers = append(g.readers, followFile(g.t, path, r.output.result))
}

func (g *rig) source(r *route, settings ...string) {
	g.outputTopic(g.add(r, append(settings, "topic="+r.name, "value.converter=StringConverter", g.afar("producer"), g.afar("consumer"), g.afar("admin"))...))
	g.feeds = append(g.feeds, r.feed)
}

var storedLine = regexp.MustCompile(` line=(\d+)`)

func (g *rig) fileSource() {
	path := filepath.Join(g.dir, "in.txt")
	r := &route{name: g.name + "-file-source", keyless: true, feed: fileFeed(g.t, path), settled: func() (lines int) {
		stored, _ := os.ReadFile(filepath.Join(g.dir, "worker.offsets")) // There is none before the first line.
		if match := storedLine.FindSubmatch(stored); match != nil {
			lines, _ = strconv.Atoi(string(match[1]))
		}
		return lines
	}}
	g.source(r, "connector.class=FileStreamSource", "file="+path)
}

var qualities = []string{atLeastOnce: "AT_LEAST_ONCE", exactlyOnce: "EXACTLY_ONCE", atMostOnce: "AT_MOST_ONCE"}

func (g *rig) amqpSources() {
	g.rabbit = peer.RabbitMQ(g.t, nil, qualities...)
	wire := newProxy(g.t, g.rabbit.Addr)
	g.wires = append(g.wires, wire)
	for p, qos := range qualities {
		q := &queue{broker: g.rabbit, name: qos}
		q.connect(g.t)
		r := &route{name: g.name + "-amqp-" + strings.ReplaceAll(strings.ToLower(qos), "_", "-"), promise: promise(p), queue: q, feed: &feed{write: q.write}}
		// The broker does not say what it has heard, so this is what the source has reason to accept. A credit's worth may be on its way.
		r.settled = func() int {
			output, _ := r.output.latest()
			letters, _ := r.letters.latest()
			for letters < output && r.fate(letters) != deadLettered {
				letters++
			}
			return min(output, letters)
		}
		g.source(r, "connector.class=AmqpSource", "amqp.host=127.0.0.1", "amqp.port="+peer.Port(wire.addr), "amqp.source="+g.rabbit.Prefix+qos,
			"amqp.auth.username="+peer.AMQPUser, "amqp.auth.password="+peer.AMQPPassword, "amqp.key.extractor=SUBJECT",
			"amqp.consumer.qos="+qos, fmt.Sprint("amqp.consumer.link.credit=", credit))
	}
}
