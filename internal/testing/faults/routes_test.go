//go:build real

package faults

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/internal/standin/gateway"
	"github.com/ferrule-connect/ferrule/internal/testing/peer"
)

// credit is how many messages an AMQP source holds unsettled.
const credit = 100

// A guarantee is what a connector promises about delivery.
type guarantee int

const (
	atLeastOnce guarantee = iota
	exactlyOnce
	atMostOnce
)

// A route is one connector, with its input and its output.
type route struct {
	name       string
	config     config
	guarantee  guarantee
	isSink     bool
	takesLarge bool   // Its output accepts the inputs that are too large for the others.
	keyless    bool   // Its results keep their order only in one partition.
	isStamped  bool   // Its plugin drops and fails nothing, and its output accepts every input.
	readsJobs  bool   // Its inputs are the variables of Zeebe's jobs, which come in no order.
	queue      *queue // of an AMQP source
	sendsTo    string // the broker of an AMQP sink
	feed       *feed
	// settled returns a number below which no input should be read again.
	settled func() int

	output     *tally
	letters    *tally
	caughtUp   int // what was settled after the last fault
	allowances []allowance
}

func (r *route) fate(n int) fate {
	switch {
	case r.isStamped:
		return delivered
	case action(n) == "drop":
		return filtered
	case action(n) == "fail" || isLarge(n) && !r.takesLarge:
		return deadLettered
	default:
		return delivered
	}
}

// addRoute completes a route with the plugin and the DLQ that every connector has.
func (s *suite) addRoute(r *route, settings config) {
	r.isStamped = s.isStamped
	r.config = settings.with(s.stage).with(config{
		"name":                              r.name,
		"key.converter":                     "StringConverter",
		"errors.tolerance":                  "all",
		"errors.deadletterqueue.topic.name": s.deadLetters,
		"errors.deadletterqueue.context.headers.enable": "true",
	})
	r.output = new(tally)
	r.letters = new(tally)
	r.feed.readers = append(r.feed.readers, r)
	s.routes = append(s.routes, r)
}

// addSink adds a connector that reads the suite's input topic.
func (s *suite) addSink(name string, g guarantee, settings config) *route {
	r := &route{name: s.name + "-" + name, guarantee: g, isSink: true, feed: s.input.feed}
	r.settled = func() int { return s.input.settledBy(r.name) }
	s.addRoute(r, config{
		"topics":                         s.name,
		"tasks.max":                      strconv.Itoa(s.tasks),
		"value.converter":                "JsonConverter",
		"value.converter.schemas.enable": "false",
	}.with(settings))
	return r
}

// addTargetTopic creates and follows the topic that has a route's name.
func (s *suite) addTargetTopic(r *route) {
	target := topic{name: r.name, partitions: 3, configs: map[string]*string{"max.message.bytes": new(strconv.Itoa(sizeLimit))}}
	if r.keyless {
		target.partitions = 1
	}
	each := func(record *kgo.Record) { r.output.addResult(record.Value) }
	if r.isStamped {
		target.configs = nil
		each = r.output.addStamped
	}
	s.addOutput(target, each)
}

// addZeebeSink counts each request, before the gateway drops the repeats.
func (s *suite) addZeebeSink() {
	output := new(tally)
	server, err := gateway.Start("127.0.0.1:0", gateway.Options{MaxMessageSize: sizeLimit, Intercept: func(_ context.Context, m gateway.Message) error {
		output.addResult(m.Variables)
		return nil
	}})
	must(s.t, err)
	s.t.Cleanup(server.Close)
	gatewayProxy := newProxy(s.t)
	s.proxies = append(s.proxies, gatewayProxy)
	s.outputProxies = append(s.outputProxies, gatewayProxy)
	r := s.addSink("zeebe", atLeastOnce, config{
		"connector.class":                 "ZeebeSink",
		"message.path.messageName":        "$.do",
		"message.path.correlationKey":     "$.k",
		"zeebe.client.gateway.address":    gatewayProxy.forward(server.Addr()),
		"zeebe.client.security.plaintext": "true",
		"zeebe.client.requestTimeout":     "60000",
	})
	r.output = output
}

func (s *suite) addKafkaSink() {
	s.addTargetTopic(s.addSink("kafka", atLeastOnce, config{
		"connector.class":                     "KafkaSink",
		"target.topic":                        s.name + "-kafka",
		"producer.override.bootstrap.servers": s.env.outputProxy.addresses(),
	}))
}

// addExactlyOnceKafkaSink adds a sink that reads and writes through one proxy, so it loses its input with its output.
func (s *suite) addExactlyOnceKafkaSink() {
	s.addTargetTopic(s.addSink("kafka-once", exactlyOnce, config{
		"connector.class":                     "KafkaSink",
		"target.topic":                        s.name + "-kafka-once",
		"delivery.guarantee":                  "exactly-once",
		"producer.override.bootstrap.servers": s.env.outputProxy.addresses(),
		"consumer.override.bootstrap.servers": s.env.outputProxy.addresses(),
	}))
}

func (s *suite) addConfluentSink() {
	metadata, err := s.kafka.admin.BrokerMetadata(s.t.Context())
	must(s.t, err)
	s.addTargetTopic(s.addSink("confluent", atLeastOnce, config{
		"connector.class":                    "confluent-cloud",
		"topic.template":                     s.name + "-confluent",
		"starting.state":                     "earliest",
		"task.size":                          "S",
		"cluster.id":                         metadata.Cluster,
		"cluster.bootstrap.servers":          s.env.outputProxy.addresses(),
		"cluster.producer.security.protocol": "PLAINTEXT",
		"key.format":                         "json",
		"value.format":                       "json",
		"stream.schema":                      "n INT NOT NULL, k STRING NOT NULL, `do` STRING, `by` STRING, pad STRING",
		"stream.partition.key":               "k",
	}))
}

func (s *suite) addFileSink() {
	path := filepath.Join(s.sinkDir, "out.txt")
	r := s.addSink("file-sink", atLeastOnce, config{"connector.class": "FileStreamSink", "file": path, "value.converter": "StringConverter"})
	r.takesLarge = true
	s.finishers = append(s.finishers, followFile(s.t, path, r.output.addResult))
}

// addSource adds a connector that writes to the topic of its name.
func (s *suite) addSource(r *route, settings config) {
	s.addRoute(r, settings.with(config{
		"topic":                               r.name,
		"value.converter":                     "StringConverter",
		"producer.override.bootstrap.servers": s.env.outputProxy.addresses(),
		"consumer.override.bootstrap.servers": s.env.outputProxy.addresses(),
		"admin.override.bootstrap.servers":    s.env.outputProxy.addresses(),
	}))
	s.addTargetTopic(r)
	s.feeds = append(s.feeds, r.feed)
}

func (s *suite) addFileSource(name string) {
	path := filepath.Join(s.dir, name+".txt")
	r := &route{name: s.name + "-" + name, keyless: true, feed: newFileFeed(s.t, path)}
	if s.isCluster() {
		r.settled = s.lineInOffsetTopic(r.name, linePattern)
	} else {
		r.settled = s.lineInOffsetFile(linePattern)
	}
	s.addSource(r, config{"connector.class": "FileStreamSource", "file": path})
}

// lineInOffsetFile gives a standalone worker a file for offsets, and returns a function that reads a source's line from it.
func (s *suite) lineInOffsetFile(pattern *regexp.Regexp) func() int {
	path := filepath.Join(s.dir, "offsets")
	s.settings["offset.storage.file.filename"] = path
	return func() int {
		stored, _ := os.ReadFile(path) // There is no file before the first offset.
		return storedLine(stored, pattern)
	}
}

// lineInOffsetTopic gives a cluster a topic for offsets, and returns a function that reads a source's line from it.
func (s *suite) lineInOffsetTopic(connector string, pattern *regexp.Regexp) func() int {
	offsets := topic{name: s.name + "-offsets", partitions: 1, configs: map[string]*string{"cleanup.policy": new("compact")}}
	if s.settings["offset.storage.topic"] == "" {
		s.settings["offset.storage.topic"] = offsets.name
		s.kafka.createTopics(offsets)
	}
	var line atomic.Int64
	followed := &followedTopic{kafka: s.kafka, topic: offsets, each: func(r *kgo.Record) {
		if stored := storedLine(r.Value, pattern); stored > 0 && strings.Contains(string(r.Key), ":"+connector+":") {
			line.Store(int64(stored))
		}
	}}
	followed.start()
	return func() int { return int(line.Load()) }
}

var linePattern = regexp.MustCompile(` line=(\d+)`)

// storedLine returns the highest number that a pattern finds in the text of a source's offset, or 0 if it finds none.
func storedLine(text []byte, pattern *regexp.Regexp) (highest int) {
	for _, match := range pattern.FindAllSubmatch(text, -1) {
		line, _ := strconv.Atoi(string(match[1]))
		highest = max(highest, line)
	}
	return highest
}

// qosNames holds the AMQP source's name for each guarantee.
var qosNames = []string{atLeastOnce: "AT_LEAST_ONCE", exactlyOnce: "EXACTLY_ONCE", atMostOnce: "AT_MOST_ONCE"}

// addAMQPSources starts RabbitMQ, and adds a source for each guarantee.
// A source keeps order only as its queue's one consumer. A frozen worker stays connected while its task starts on
// another, so the queues deliver to one consumer at a time.
func (s *suite) addAMQPSources() {
	var queueNames []string
	for _, qos := range qosNames {
		queueNames = append(queueNames, qos+peer.SingleConsumer)
	}
	s.rabbit = peer.RabbitMQ(s.t, nil, append(queueNames, sinkQueue)...)
	rabbitProxy := newProxy(s.t)
	s.proxies = append(s.proxies, rabbitProxy)
	addr := rabbitProxy.forward(s.rabbit.Addr)

	for g, qos := range qosNames {
		q := &queue{broker: s.rabbit, name: queueNames[g]}
		q.connect(s.t)
		name := s.name + "-amqp-" + strings.ReplaceAll(strings.ToLower(qos), "_", "-")
		r := &route{name: name, guarantee: guarantee(g), queue: q, feed: &feed{write: q.write}}
		r.settled = r.arrived
		s.addSource(r, config{
			"connector.class":           "AmqpSource",
			"amqp.host":                 "127.0.0.1",
			"amqp.port":                 peer.Port(addr),
			"amqp.source":               s.rabbit.Prefix + q.name,
			"amqp.auth.username":        peer.AMQPUser,
			"amqp.auth.password":        peer.AMQPPassword,
			"amqp.key.extractor":        "SUBJECT",
			"amqp.consumer.qos":         qos,
			"amqp.consumer.link.credit": strconv.Itoa(credit),
		})
	}
}

// arrived returns the number up to which results and dead letters have arrived. RabbitMQ does not say which acceptances
// it has received, so this stands in for what an AMQP source has settled. Up to its credit of them may still be on their way.
func (r *route) arrived() int {
	output, _ := r.output.latest()
	letters, _ := r.letters.latest()
	for letters < output && r.fate(letters) != deadLettered {
		letters++
	}
	return min(output, letters)
}
