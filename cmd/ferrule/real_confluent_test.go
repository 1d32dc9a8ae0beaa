//go:build real

package main

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/internal/testing/kafkatest"
)

func TestRealConfluent(t *testing.T) {
	c := newCloud(t)
	t.Run("YAML from the latest state", c.testYAML)
	t.Run("five formats", c.testFormats)
	t.Run("refusals", c.testRefusals)
	t.Run("registry outage", c.testRegistryOutage)
}

// testYAML has the shape of Decodable's own example, which names its secrets by their ids.
func (c *cloud) testYAML(t *testing.T) {
	source, target := kafkatest.Connect(t, c.source), kafkatest.Connect(t, c.target)
	documents := []string{fmt.Sprintf(`---
kind: connection
metadata:
  name: cc-avro-confluent-sink
  description: Two streams to two topics
spec_version: v2
spec:
  connector: confluent-cloud
  type: sink
  stream_mappings:
    - stream_name: avro_out_1
      external_resource_specifier:
        topic: sink_topic_1
    - stream_name: avro_out_2
      external_resource_specifier:
        topic: sink_topic_2
  properties:
    value.format: avro-confluent
    cluster.api.endpoint: https://%s
    cluster.bootstrap.servers: %[1]s
    cluster.api.key: %s
    cluster.api.secret: 605079f4
    cluster.id: %s
    confluent-registry.url: %s
    confluent-registry.api-key: %s
    confluent-registry.api-secret: 5b17d53f`, c.addr, cloudKey, c.id, c.registry.URL(), registryKey)}
	const (
		secret = "---\n{kind: secret, metadata: {name: %s, id: %s}, spec_version: v1, spec: {value_literal: %q}}"
		stream = "---\n{kind: stream, metadata: {name: %s}, spec_version: v1, spec: {schema_v2: {fields: [{kind: physical, name: v, type: %s}]}}}"
	)
	args := []string{"run", c.worker(t), writeFile(t, "connection.yaml", documents...), writeFile(t, "others.yaml",
		fmt.Sprintf(secret, "cluster", "605079f4", cloudSecret), fmt.Sprintf(secret, "registry", "5b17d53f", registrySecret),
		fmt.Sprintf(stream, "avro_out_1", "STRING"), fmt.Sprintf(stream, "avro_out_2", "BIGINT"))}
	source.CreateTopic("avro_out_1", 1)
	source.CreateTopic("avro_out_2", 1)
	source.Values("avro_out_1", `{"v":"too early"}`)
	source.Values("avro_out_2", `{"v":0}`)

	// It dies before its first record, so only the stored state can tell the next worker where "latest" was.
	worker := start(t, args...)
	worker.await("connector started")
	worker.kill()
	source.Values("avro_out_1", `{"v":"while it was down"}`)
	worker = start(t, args...)
	worker.await("connector started")
	source.Values("avro_out_2", `{"v":2}`)
	source.AwaitCommitted("connect-cc-avro-confluent-sink", 4)
	worker.stop()

	all := func(topic string) []*kgo.Record { return target.Consume(topic, countRecords(t, target, topic)) }
	rows := readWithFlink(t, c.reading(t, "avro-confluent", "v STRING", all("sink_topic_1"), recordValue), c.reading(t, "avro-confluent", "v BIGINT", all("sink_topic_2"), recordValue))
	if got := fmt.Sprint(rows); got != "[[+I[while it was down]] [+I[2]]]" {
		t.Errorf("Flink read %s", got)
	}
}

func (c *cloud) testFormats(t *testing.T) {
	source, target := kafkatest.Connect(t, c.source), kafkatest.Connect(t, c.target)
	const (
		rest    = "name STRING, price DECIMAL(10, 2), seen TIMESTAMP(3), home ROW<born DATE, tags ARRAY<STRING>>"
		row     = `{"id":7,"name":%q,"price":19.9,"seen":1704164645120,"home":{"born":"2000-02-29","tags":["x",null]}}`
		printed = "%s[7, %s, 19.90, 2024-01-02T03:04:05.120, +I[2000-02-29, [x, null]]]"
	)
	old, renamed := fmt.Sprintf(row, "a"), fmt.Sprintf(row, "b")
	source.CreateTopic("changes", 1)
	source.Values("changes", `{"op":"c","after":`+old+`}`, `{"op":"u","before":`+old+`,"after":`+renamed+`}`, `{"op":"d","before":`+renamed+`}`)
	source.Produce(&kgo.Record{Topic: "changes"})

	upserts, events := []string{"+I a", "+I b"}, []string{"+I a", "-D a", "+I b", "-D b"}
	cases := []struct {
		format, updateAs string
		want             []string
	}{
		{"json", "delete-create", upserts}, {"avro", "delete-create", upserts}, {"avro-confluent", "delete-create", upserts},
		{"debezium-json", "delete-create", events}, {"debezium-avro-confluent", "delete-create", events},
		{"debezium-json", "update", []string{"+I a", "-U a", "+U b", "-D b"}}, {"debezium-avro-confluent", "update", []string{"+I a", "-U a", "+U b", "-D b"}},
	}
	args := []string{"run", c.worker(t)}
	for _, k := range cases {
		name := k.format + "." + k.updateAs
		args = append(args, c.connector(t, name, "topics", "changes", "topic.template", name, "starting.state", "earliest", "key.format", k.format, "value.format", k.format,
			"value.update.as", k.updateAs, "stream.type", "change", "stream.schema", "id BIGINT, "+rest, "stream.primary.key", "id"))
	}
	worker := start(t, args...)
	var readings []reading
	for _, k := range cases {
		name := k.format + "." + k.updateAs
		source.AwaitCommitted("connect-"+name, 4)
		records := target.Consume(name, countRecords(t, target, name))
		keyFormat, isChangelog := strings.CutPrefix(k.format, "debezium-")
		// In Flink a primary key's columns are NOT NULL, in the value as in the key.
		readings = append(readings, c.reading(t, keyFormat, "id BIGINT NOT NULL", records, recordKey))
		if !isChangelog {
			if len(records) != 3 || records[2].Value != nil {
				t.Fatalf("%s: the delete is not the third and last record, with no value", name)
			}
			records = records[:2]
		}
		readings = append(readings, c.reading(t, k.format, "id BIGINT NOT NULL, "+rest, records, recordValue))
	}
	worker.stop()

	rows := readWithFlink(t, readings...)
	for i, k := range cases {
		var want []string
		for _, short := range k.want {
			want = append(want, fmt.Sprintf(printed, short[:2], short[3:]))
		}
		if keys, values := slices.Compact(rows[2*i]), rows[2*i+1]; !slices.Equal(keys, []string{"+I[7]"}) || !slices.Equal(values, want) {
			t.Errorf("%s, updates as %s: Flink read the keys %q and the values %q", k.format, k.updateAs, keys, values)
		}
	}
}

func (c *cloud) testRefusals(t *testing.T) {
	source, target := kafkatest.Connect(t, c.source), kafkatest.Connect(t, c.target)
	source.CreateTopic("refused", 1)
	source.Values("refused", `{"v":1}`)
	for setting, want := range map[string]string{
		"cluster.api.secret":            "the cluster refuses cluster.api.key with cluster.api.secret",
		"confluent-registry.api-secret": "(HTTP 401); check confluent-registry.api-key and confluent-registry.api-secret",
		"cluster.id":                    "says that it is " + c.id,
	} {
		worker := start(t, "run", c.worker(t), c.connector(t, "refused", setting, "mistyped", "tasks.max", "3", "starting.state", "earliest", "value.format", "avro-confluent", "stream.schema", "v INT"))
		worker.fails(regexp.QuoteMeta(want))
		log := worker.logged()
		if strings.Count(log, "[ERROR]") != 1 || strings.Contains(log, "[WARN]") {
			t.Errorf("%s: want one error and no warning", setting)
		}
		if strings.Contains(log, "s3cret") || setting != "cluster.id" && strings.Contains(log, "mistyped") {
			t.Errorf("%s: the log holds a secret", setting)
		}
	}
	if n := countRecords(t, target, "refused"); n > 0 {
		t.Errorf("%d records were written", n)
	}
}

// A worker that knows its schemas' ids does not feel the registry's outage, so this one starts in it.
func (c *cloud) testRegistryOutage(t *testing.T) {
	source, target := kafkatest.Connect(t, c.source), kafkatest.Connect(t, c.target)
	source.CreateTopic("outage", 1)
	source.CreateTopic("dead", 1)
	source.Values("outage", `{"v":1}`, `{"v":2}`)
	c.registry.Fail(http.StatusServiceUnavailable)
	asked := c.registry.Requests()
	worker := start(t, "run", c.worker(t), c.connector(t, "outage", "starting.state", "earliest", "stream.schema", "v INT",
		"value.format", "avro-confluent", "errors.tolerance", "all", "errors.deadletterqueue.topic.name", "dead"))
	kafkatest.Eventually(t, "the registry is asked again", func() bool { return c.registry.Requests() >= asked+4 })
	c.registry.Fail(0)
	source.AwaitCommitted("connect-outage", 2)
	worker.stop()
	if rows, dead := countRecords(t, target, "outage"), countRecords(t, source, "dead"); rows != 2 || dead > 0 {
		t.Errorf("%d rows arrived, and %d dead letters", rows, dead)
	}
}
