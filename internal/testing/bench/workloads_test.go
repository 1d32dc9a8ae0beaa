//go:build real && linux

package bench

import (
	"hash/maphash"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/internal/standin/gateway"
)

const (
	transforms     = "org.apache.kafka.connect.transforms."
	gatewayAddress = "zeebe.client.gateway.address"
	mask, origin   = "****", "web-shop"
)

var (
	stringKeys = config{"key.converter": "org.apache.kafka.connect.storage.StringConverter"}
	schemaless = merged(stringKeys, config{"value.converter": "org.apache.kafka.connect.json.JsonConverter", "value.converter.schemas.enable": "false"})
	chain      = config{
		"transforms":           "mask,insert,replace,filter",
		"transforms.mask.type": transforms + "MaskField$Value", "transforms.mask.fields": "card", "transforms.mask.replacement": mask,
		"transforms.insert.type": transforms + "InsertField$Value", "transforms.insert.static.field": "origin", "transforms.insert.static.value": origin,
		"transforms.replace.type": transforms + "ReplaceField$Value", "transforms.replace.exclude": "note", "transforms.replace.renames": "createdAt:placedAt",
		"transforms.filter.type": transforms + "Filter", "transforms.filter.predicate": "trial",
		"predicates": "trial", "predicates.trial.type": transforms + "predicates.HasHeaderKey", "predicates.trial.name": "trial",
	}
	router = config{
		"key.converter": "org.apache.kafka.connect.converters.ByteArrayConverter", "value.converter": "org.apache.kafka.connect.converters.ByteArrayConverter",
		"transforms": "route", "transforms.route.type": transforms + "RegexRouter", "transforms.route.regex": "(.*)-in", "transforms.route.replacement": "$1-out",
	}
	zeebeSink = merged(schemaless, config{
		"connector.class": "ZeebeSink", "zeebe.client.security.plaintext": "true", "zeebe.client.requestTimeout": "20000",
		"message.path.messageName": "$.event", "message.path.correlationKey": "$.orderId",
	})
)

// A workload is the same work for any worker.
type workload struct {
	connector config
	format    format
	results   func(records int) int
	// output makes a place for one worker's results, and returns the settings that lead there.
	output func(b *testing.B, c *cluster, name string) (output, config)
}

func all(records int) int { return records }

var (
	workloadA = workload{merged(schemaless, chain), plainJSON, kept, toTopic(hashJSON, true)}
	workloadB = workload{merged(workloadA.connector, config{"value.converter.schemas.enable": "true"}), jsonWithSchema, kept, toTopic(hashJSON, true)}
	workloadC = workload{router, plainJSON, all, toTopic(hashBytes, false)}
	workloadD = workload{zeebeSink, plainJSON, all, toZeebe}
)

// An output is where results arrive.
type output interface {
	// arrived returns how many have, ever.
	arrived() int
	// take sums up those since it was last called.
	take() digest
}

type topicOutput struct {
	b         *testing.B
	cluster   *cluster
	topic     string
	hashValue func([]byte) uint64
	taken     int
}

// toTopic leaves it to a transform to find the topic, unless it is named.
func toTopic(hashValue func([]byte) uint64, named bool) func(*testing.B, *cluster, string) (output, config) {
	return func(b *testing.B, c *cluster, name string) (output, config) {
		o := &topicOutput{b: b, cluster: c, topic: name + "-out", hashValue: hashValue}
		c.create(b, o.topic, nil)
		if !named {
			return o, nil
		}
		return o, config{"target.topic": o.topic}
	}
}

func (o *topicOutput) arrived() int { return o.cluster.written(o.b, o.topic) }

func (o *topicOutput) take() (d digest) {
	o.cluster.read(o.b, o.topic, o.arrived()-o.taken, func(r *kgo.Record) { d.add(r, o.hashValue) })
	o.cluster.empty(o.b, o.topic)
	o.taken += d.count
	return d
}

// A zeebeOutput only keeps messages while a worker is timed.
type zeebeOutput struct {
	mu       sync.Mutex
	messages []gateway.Message
	taken    int
}

func toZeebe(b *testing.B, _ *cluster, _ string) (output, config) {
	o := &zeebeOutput{}
	server, err := gateway.Start("127.0.0.1:0", gateway.Options{Accepted: func(m gateway.Message) {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.messages = append(o.messages, m)
	}})
	check(b, err)
	b.Cleanup(server.Close)
	return o, config{gatewayAddress: server.Addr()}
}

func (o *zeebeOutput) arrived() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.taken + len(o.messages)
}

// take ignores order, since each message has a correlation key of its own.
func (o *zeebeOutput) take() digest {
	o.mu.Lock()
	defer o.mu.Unlock()
	d := digest{count: len(o.messages)}
	for _, m := range o.messages {
		_, place, _ := strings.Cut(m.MessageID, ":") // Each worker reads a topic of its own.
		d.sums[0] += mix(maphash.Comparable(seed, [3]string{m.Name, m.CorrelationKey, place}), mix(uint64(m.TimeToLive), hashJSON(m.Variables)))
	}
	o.taken, o.messages = o.taken+d.count, nil
	return d
}
