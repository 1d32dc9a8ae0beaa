//go:build real

package main

import (
	"bytes"
	"encoding/base64"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/internal/testing/guesttest"
	"github.com/ferrule-connect/ferrule/internal/testing/peer"
)

// These stand for a value in the tables below.
const refused, null = "(refused)", "(null)"

func shown(p []byte) string {
	if p == nil {
		return null
	}
	return string(p)
}

func headersOf(record *kgo.Record) map[string]string {
	headers := map[string]string{}
	for _, h := range record.Headers {
		headers[h.Key] = shown(h.Value)
	}
	return headers
}

func (r *rig) testTables(t *testing.T) {
	const doc, doc64, doc64Twice = `{"é": 1}`, "eyLDqSI6IDF9", "ZXlMRHFTSTZJREY5"
	type row struct {
		body string // parts, between bars
		want [3]string
	}
	always := func(body, want string) row { return row{body, [3]string{want, want, want}} }
	asJSON := func(body, want string) row { return row{body, [3]string{refused, want, want}} }
	rows := []row{
		{"data=binary:\ufeff{}", [3]string{"77u/e30=", "{}", refused}},
		{"data=binary:" + doc, [3]string{doc64, doc, refused}},
		{"data=binary:" + doc64, [3]string{doc64Twice, refused, doc}},
		{"data=binary:{} {}", [3]string{"e30ge30=", refused, refused}},
		{"data=binary:\x00\xff", [3]string{"AP8=", refused, refused}},
		{`data=binary:{"é|data=binary:": 1}`, [3]string{doc64, doc, refused}},
		{"value=binary:" + doc, [3]string{"binary : " + doc64, doc, refused}},
		{"value=binary:" + doc64, [3]string{"binary : " + doc64Twice, refused, doc}},
		{"value=string:" + doc, [3]string{doc, doc, refused}},
		{"value=string:" + doc64, [3]string{doc64, doc64, doc}},
		always("value=decimal128:30400000000000000000000000000001", "decimal128 : MEAAAAAAAAAAAAAAAAAAAQ=="),
		always("value=decimal32:31803039", "123.45"),
		always("value=decimal64:b22000000000000c", "-1.2E+4"),
		always("value=byte:-2", "0xfe"),
		always("value=ubyte:10", "0x0a"),
		always("value=timestamp:1700000000123", "1700000000123"),
		always("value=boolean:true", "true"),
		always("value=boolean:false", "false"),
		always("value=char:世", "世"),
		always("value=uuid:123e4567-e89b-12d3-a456-426614174000", "123e4567-e89b-12d3-a456-426614174000"),
		always("value=short:-300", "-300"),
		always("value=int:-70000", "-70000"),
		always("value=long:-9223372036854775808", "-9223372036854775808"),
		always("value=ushort:65535", "65535"),
		always("value=uint:4294967295", "4294967295"),
		always("value=ulong:18446744073709551615", "18446744073709551615"),
		always("value=float:1.1", "1.1"),
		always("value=double:1e10", "1.0E10"),
		always("value=symbol:a:b", "a:b"),
		always("value=null:", null),
		asJSON("value=array:a", `["a"]`),
		asJSON("value=list:a", `["a"]`),
		asJSON("value=map:a", `{"k":"a"}`),
		asJSON("sequence=string:a", `["a"]`),
		// rabbitmq-amqp-go-client issue 60: an annotation that holds an array of maps.
		always("annotation=maps:a|value=int:7", "7"),
	}
	if !r.isRabbit() { // RabbitMQ refuses it from the sender.
		// amqpnetlite issue 629: a message with no body.
		rows = append(rows, always("subject=string:bare", null))
	}
	for m, mode := range []string{"BASE64", "JSON", "BASE64_JSON"} {
		t.Run(mode, func(t *testing.T) {
			route := r.route(t)
			var messages []peer.Message
			for _, row := range rows {
				messages = append(messages, append(strings.Split(row.body, "|"), "id=string:"+strings.ToValidUTF8(row.body, "")))
			}
			route.send(append(messages, text("e30="))...)
			worker := route.start("amqp.data.mode="+mode, "amqp.error.handling=DROP")
			got := map[string]string{}
			for _, record := range route.upTo("e30=") {
				got[string(record.Key)] = shown(record.Value)
			}
			refusals := 0
			for _, row := range rows {
				value, written := got[strings.ToValidUTF8(row.body, "")]
				if !written {
					value = refused
					refusals++
				}
				if value != row.want[m] {
					t.Errorf("%q gives %q, want %q", row.body, value, row.want[m])
				}
			}
			worker.stop()
			if n := strings.Count(worker.logged(), "message cannot be converted"); n != refusals {
				t.Errorf("%d refusals are logged, want %d", n, refusals)
			}
			route.expectQueued("")
		})
	}
}

func (r *rig) testKeys(t *testing.T) {
	const random = "[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}"
	messages := []peer.Message{
		{"id=string:i", "correlation=string:c", "subject=string:s", "value=int:1"},
		{"id=ulong:7", "correlation=binary:abc", "value=int:1"},
		{"id=uuid:123e4567-e89b-12d3-a456-426614174000", "value=int:1"},
		{"subject=string:s", "value=int:1"},
		{"value=int:1"},
	}
	for extractor, want := range map[string][]string{
		"":                    {"i", "7", "123e4567-e89b-12d3-a456-426614174000", "s", regexp.QuoteMeta(null)},
		"correlation_id,UUID": {"c", "binary : YWJj", random, random, random},
	} {
		route := r.route(t)
		route.send(messages...)
		worker := route.start("amqp.key.extractor=" + extractor)
		for i, record := range route.cluster.Consume(route.topic, len(want)) {
			if !regexp.MustCompile("^" + want[i] + "$").MatchString(shown(record.Key)) {
				t.Errorf("with %q, %q has the key %s, want %s", extractor, messages[i], shown(record.Key), want[i])
			}
		}
		worker.stop()
	}
}

func (r *rig) testHeaders(t *testing.T) {
	for _, c := range []struct {
		format, converter string
		inBase64          bool
	}{
		{"BYTES", "org.apache.kafka.connect.storage.SimpleHeaderConverter", true},
		{"BYTES", "org.apache.kafka.connect.converters.ByteArrayConverter", false},
		{"STRING", "org.apache.kafka.connect.storage.SimpleHeaderConverter", false},
	} {
		route := r.route(t)
		route.send(peer.Message{"id=string:i", "content-type=string:application/json", "app.city=string:Zürich", "app.size=int:3", "app.grade=char:A", "value=int:1"})
		worker := route.start("amqp.header.value.format="+c.format, "header.converter="+c.converter)
		got := headersOf(route.upTo("i")[0])
		for name, want := range map[string]string{
			"msg.message-id": "i", "msg.content-type": "application/json", "msg.durable": "true", "app.city": "Zürich", "app.size": "3", "app.grade": "A",
		} {
			if c.inBase64 {
				want = base64.StdEncoding.EncodeToString([]byte(want))
			}
			if got[name] != want {
				t.Errorf("%v: %s is %q, want %q", c, name, got[name], want)
			}
		}
		worker.stop()
	}

	// Kafka's ByteArrayConverter takes nothing but bytes.
	route := r.route(t)
	bare := route.send(text("i"))
	route.start("amqp.header.value.format=STRING", "header.converter=org.apache.kafka.connect.converters.ByteArrayConverter").fails("header.converter: .* only bytes")
	route.expectQueued("", bare)
}

func (r *rig) testSizes(t *testing.T) {
	route := r.route(t)
	route.worker = []string{"record.max.bytes=400000"}
	large := strings.Repeat("0123456789", 30_000)
	route.send(peer.Message{"id=string:large", "value=string:" + large})
	tooLarge := route.send(peer.Message{"id=string:too large", "data=binary:" + large + large})
	route.send(text("next"))
	route.start("amqp.max.frame.size=16384").fails("raise record.max.bytes")
	worker := route.start("amqp.error.handling=BROKER_REJECT")
	route.expect("large", "next")
	if got := route.upTo("large")[0].Value; string(got) != large {
		t.Errorf("a message of many frames came out as %d bytes that differ", len(got))
	}
	worker.await("record.max.bytes")
	worker.stop()
	route.expectQueued(peer.Dead, tooLarge)
	route.expectQueued("")
}

func (r *rig) testRefusals(t *testing.T) {
	const deadTopic = "errors.deadletterqueue.topic.name="
	for _, c := range []struct {
		settings                 string
		fails, rejected, toKafka bool
	}{
		{settings: "errors.tolerance=none", fails: true},
		{settings: "amqp.error.handling=DROP"},
		{settings: "amqp.error.handling=BROKER_REJECT", rejected: true},
		{settings: "amqp.error.handling=BROKER_REJECT amqp.consumer.qos=EXACTLY_ONCE", rejected: true, toKafka: true},
		{settings: "amqp.error.handling=FAIL", fails: true},
		{settings: "amqp.error.handling=FAIL amqp.consumer.qos=EXACTLY_ONCE", fails: true},
		{settings: "amqp.error.handling=FAIL amqp.consumer.reject.on.error=true", fails: true, rejected: true},
		{settings: "amqp.unsupported.type.ignore=false", fails: true},
		{settings: "errors.tolerance=all", toKafka: true},
	} {
		t.Run(c.settings, func(t *testing.T) {
			route, settings := r.route(t), strings.Fields(c.settings)
			route.send(text("before"))
			bad := route.send(peer.Message{"id=string:bad", "app.price=decimal32:31803039", "value=map:a"})
			after := route.send(text("after"))
			if c.toKafka {
				settings = append(settings, deadTopic+route.topic+peer.Dead, "errors.deadletterqueue.topic.replication.factor=1")
			}
			worker := route.start(settings...)
			var queued, dead [][]byte
			if c.rejected {
				dead = append(dead, bad)
			} else if c.fails {
				queued = append(queued, bad)
			}
			if c.fails {
				worker.fails("the body is a map")
				route.expect("before")
				queued = append(queued, after)
			} else {
				route.expect("before", "after")
				worker.stop()
			}
			route.expectQueued("", queued...)
			route.expectQueued(peer.Dead, dead...)
			if c.toKafka {
				if letters := route.cluster.Consume(route.topic+peer.Dead, 1); len(letters) != 1 || !bytes.HasSuffix(letters[0].Value, bad) {
					t.Errorf("%d dead letters, the first %q; want one that ends in %q", len(letters), letters[0].Value, bad)
				}
			}
		})
	}

	// The broker adds annotations of its own to what it has dead-lettered: RabbitMQ, an array of maps.
	t.Run("reading the dead letter queue", func(t *testing.T) {
		route := r.route(t)
		route.send(peer.Message{"id=string:bad", "data=binary:{"})
		rejecter := route.start("amqp.data.mode=JSON", "amqp.error.handling=BROKER_REJECT")
		reader := route.start("name=reader", "amqp.source="+route.node.Address+peer.Dead)
		if got := route.upTo("bad")[0].Value; string(got) != "ew==" {
			t.Errorf("got %q", got)
		}
		rejecter.stop()
		reader.stop()
	})
}

func (r *rig) testExample(t *testing.T) {
	example, err := os.ReadFile(filepath.Join(guesttest.Root(), "examples", "amqp", "connector.properties"))
	if err != nil {
		t.Fatal(err)
	}
	const order = `{"orderId":"A-1","amount":40}`
	route := r.routeOf(t, "orders")
	route.send(peer.Message{"id=string:A-1", "content-type=string:application/json", "data=binary:" + order})
	config := writeFile(t, "connector.properties", strings.Replace(string(example), "amqp.port=5672", "amqp.port="+peer.Port(r.broker.Addr), 1))
	worker := route.run(config)
	if got := route.upTo("A-1")[0]; string(got.Value) != order || headersOf(got)["msg.content-type"] != "application/json" {
		t.Errorf("got %s with %v", got.Value, headersOf(got))
	}
	worker.stop()

	// This is the command that docs/amqp.md gives.
	route.send(peer.Message{`data=binary:{"orderId":"A-2","card":"4111"}`})
	dev := startIn(t, guesttest.Root(), "dev", "--kafka-listen=127.0.0.1:0", "--zeebe-listen=127.0.0.1:0", "--rest-listen=",
		config, "examples/copy/connector.properties", "examples/files/sink.properties")
	if got, err := dev.stdout.ReadString('\n'); got != `{"orderId":"A-2"}`+"\n" {
		t.Errorf("dev printed %s (%v)", got, err)
	}
	dev.stop()
	route.expectQueued("")
}
