package confluent

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/kafka"
	"github.com/ferrule-connect/ferrule/internal/settings"
	"github.com/ferrule-connect/ferrule/internal/testing/kafkatest"
)

// configure takes settings of the form name=value, for a sink that reads the streams a and b.
func configure(given ...string) (*sink, error) {
	raw := map[string]string{"cluster.id": "lkc-1", "cluster.bootstrap.servers": "127.0.0.1:1", "cluster.api.key": "k", "cluster.api.secret": `s3"cr\3t`}
	for _, s := range given {
		name, value, _ := strings.Cut(s, "=")
		raw[name] = value
	}
	typed, problems := settings.Parse(Connector().Settings, raw)
	if err := problems.Err(); err != nil {
		return nil, err
	}
	s, err := newSink(connector.Config{
		Name: "c", Settings: typed, Prefixed: raw, MaxDepth: 16, Warn: func(string, string) {},
		Topics: []string{"a", "b"}, Brokers: []string{"127.0.0.1:2"}, Reads: func(topic string) bool { return topic == "a" || topic == "b" },
	})
	return s.(*sink), err
}

func prepare(s *sink, value string) (connector.Message, error) {
	r := &connector.Record{Record: abi.Record{Topic: "a", Timestamp: abi.None}, Origin: connector.Position{Topic: "a"}}
	if value != "" {
		r.Value.Value = abi.Bytes([]byte(value))
	}
	return s.Prepare(r)
}

func TestRefusedConfigs(t *testing.T) {
	for want, given := range map[string][]string{
		"stream.type: the stream a is a change stream and the stream b is not": {"streams.a.type=CHANGE", "value.format=debezium-json"},
		"value.fields-include: is EXCEPT_KEY, but the stream b":                {"value.fields-include=EXCEPT_KEY", "key.format=json", "streams.a.primary.key=id"},
		"key.format: is required, since the stream b has a key":                {"streams.b.partition.key=id"},
		"confluent-registry.url: must be":                                      {"value.format=avro-confluent"},
		"value.format: json is written as upserts":                             {"stream.type=change"},
		"streams.a.schema: ":                                                   {"streams.a.schema=id BIGNUM"},
		"streams.a.primary.key: ":                                              {"streams.a.schema=id INT", "streams.a.primary.key=di", "key.format=json"},
		`streams.c.topic: the connector does not read the stream "c"`:          {"streams.c.topic=t"},
		"streams.a.topic: the connector would read its own output":             {"cluster.bootstrap.servers=127.0.0.1:2", "streams.b.topic=t"},
		"topic.template: ":                                                     {"topic.template={table-name}"},
		"starting.state: ":                                                     {"starting.state=2026-01-31"},
		"cluster.api.endpoint: must be":                                        {"cluster.bootstrap.servers="},
		"cluster.api.secret: is required":                                      {"cluster.api.secret="},
		"cluster.bootstrap.servers: ":                                          {"cluster.bootstrap.servers=no-port"},
	} {
		if _, err := configure(given...); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%v: got %v, want %q", given, err, want)
		}
	}
}

func TestBootstrapAddress(t *testing.T) {
	for endpoint, want := range map[string]string{"https://pkc-1.example.com:443": "pkc-1.example.com:9092", "pkc-1.example.com/": "pkc-1.example.com:9092", "": ""} {
		if got := bootstrapOf(endpoint); got != want {
			t.Errorf("%q gives %q", endpoint, got)
		}
	}
}

func TestWhatARecordBecomes(t *testing.T) {
	const (
		one, two, moved = `{"id":1,"v":"x"}`, `{"id":1,"v":"y"}`, `{"id":2,"v":"x"}`
		key             = `{"id":1}=`
	)
	event := func(before, after, op string) string {
		return fmt.Sprintf(`{"before":%s,"after":%s,"op":%q}`, before, after, op)
	}
	upserts, events := []string{"stream.type=change"}, []string{"stream.type=change", "value.format=debezium-json"}
	single := append([]string{"value.update.as=update"}, events...)
	for _, c := range []struct {
		given    []string
		in, want string
	}{
		{nil, one, key + one},
		{[]string{"value.fields-include=EXCEPT_KEY"}, one, key + `{"v":"x"}`},
		{[]string{"value.format=debezium-json"}, one, key + event("null", one, "c")},
		{nil, "", "an append stream holds rows"},
		{nil, `{"v":"x"}`, "id"},
		{upserts, event("null", one, "r"), key + one},
		{upserts, event(one, two, "u"), key + two},
		{upserts, event(one, moved, "u"), key + ` {"id":2}=` + moved},
		{upserts, event(`{"id":1}`, "null", "d"), key},
		{upserts, "", ""},
		{upserts, one, "a change stream holds"},
		{upserts, event("null", "null", "t"), "a change stream holds"},
		{events, event(one, two, "u"), key + event(one, "null", "d") + " " + key + event("null", two, "c")},
		{events, event("null", two, "u"), key + event("null", two, "c")},
		{events, event(one, "null", "d"), key + event(one, "null", "d")},
		{append([]string{"value.fields-include=EXCEPT_KEY"}, events...), event(one, "null", "d"), key + event(`{"v":"x"}`, "null", "d")},
		{single, event(one, two, "u"), key + event(one, two, "u")},
		{single, event(one, moved, "u"), key + event(one, "null", "d") + ` {"id":2}=` + event("null", moved, "c")},
	} {
		for _, schema := range []string{"", "id INT NOT NULL, v STRING"} {
			s, err := configure(append([]string{"key.format=json", "stream.primary.key=id", "stream.schema=" + schema}, c.given...)...)
			if err != nil {
				t.Fatal(err)
			}
			m, err := prepare(s, c.in)
			if isError := c.want != "" && c.want[0] != '{'; isError {
				if err == nil || !strings.Contains(err.Error(), c.want) {
					t.Errorf("%v, %s: got %v, want an error with %q", c.given, c.in, err, c.want)
				}
				continue
			}
			var got []string
			for _, r := range m.Payload.(*output).records {
				got = append(got, fmt.Sprintf("%s=%s", r.Key, r.Value))
			}
			if err != nil || strings.Join(got, " ") != c.want {
				t.Errorf("%v, schema %q, %s:\ngot  %v (%v)\nwant %s", c.given, schema, c.in, got, err, c.want)
			}
		}
	}
}

func TestARecordOfAnotherStreamFails(t *testing.T) {
	s, err := configure()
	if err != nil {
		t.Fatal(err)
	}
	if _, err := s.Prepare(&connector.Record{Origin: connector.Position{Topic: "c"}}); err == nil || !strings.Contains(err.Error(), `does not read the stream "c"`) {
		t.Errorf("got %v", err)
	}
}

func TestLiveCluster(t *testing.T) {
	env := func(name string) string { return os.Getenv("FERRULE_CONFLUENT_" + name) }
	if env("CLUSTER_ID") == "" {
		t.Skip("set FERRULE_CONFLUENT_CLUSTER_ID and the rest to run against a real cluster; see docs/confluent.md")
	}
	given := []string{
		"cluster.id=" + env("CLUSTER_ID"), "cluster.api.endpoint=" + env("ENDPOINT"), "cluster.bootstrap.servers=",
		"cluster.api.key=" + env("KEY"), "cluster.api.secret=" + env("SECRET"), "topic.template=" + env("TOPIC"), "stream.schema=mark STRING",
	}
	if env("REGISTRY_URL") != "" {
		given = append(given, "value.format=avro-confluent", "confluent-registry.url="+env("REGISTRY_URL"),
			"confluent-registry.api-key="+env("REGISTRY_KEY"), "confluent-registry.api-secret="+env("REGISTRY_SECRET"))
	}
	s, err := configure(given...)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), kafkatest.Timeout)
	defer cancel()
	w, err := s.newWriter(connector.Task{Log: hclog.Default()})
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	mark := time.Now().Format(time.RFC3339Nano)
	m, err := prepare(s, fmt.Sprintf(`{"mark":%q}`, mark))
	if err == nil {
		err = w.Write(ctx, []connector.Message{m})
	}
	if err != nil {
		t.Fatal(err)
	}

	reader, err := s.target.client.NewClient(kafka.Owner{Task: 1}, kgo.ConsumeTopics(env("TOPIC")))
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	for ctx.Err() == nil {
		for r := range reader.PollFetches(ctx).RecordsAll() {
			if bytes.Contains(r.Value, []byte(mark)) {
				return
			}
		}
	}
	t.Error("the record did not come back")
}
