package host_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
)

func TestATopicOfUpsertsIsCreatedCompacted(t *testing.T) {
	t.Parallel()
	s := newSite(t).startServices(1, nil)
	target := s.cloud()
	s.Values("in", `{"op":"c","after":{"id":1}}`)
	change := with(target.config, "starting.state=earliest", "stream.type=change", "stream.primary.key=id", "key.format=json")
	s.run(with(change, "topic.template=upserts"), with(change, "name=e", "topic.template=events", "value.format=debezium-json"))
	for topic, want := range map[string]string{"upserts": "compact", "events": "delete"} {
		s.awaitLog("topic=" + topic)
		described, err := target.Admin.DescribeTopicConfigs(t.Context(), topic)
		if err != nil {
			t.Fatal(err)
		}
		policy := ""
		for _, config := range described[0].Configs {
			if config.Key == "cleanup.policy" {
				policy = config.MaybeValue()
			}
		}
		if policy != want {
			t.Errorf("%s has cleanup.policy=%s, want %s", topic, policy, want)
		}
	}
}

func TestTheStatusShowsWhatTheStartingStateSkipped(t *testing.T) {
	t.Parallel()
	const status = "/connectors/c/status"
	s := newSite(t).startServices(1, nil)
	target := s.cloud()
	s.Values("in", `{"n":1}`, `{"n":2}`, `{"n":3}`)
	api := s.serve()
	api.Want(http.StatusCreated, "PUT /connectors/c/config", target.config)
	wantFields(t, api.Await(status, "tasks/0/notices/0/source", "starting state"), "tasks/0/notices/0/message=the start at latest skipped 3 records.*")

	changed := with(target.config, "starting.state=earliest")
	api.Want(http.StatusOK, "PUT /connectors/c/config", changed)
	wantFields(t, api.Await(status, "tasks/0/notices/0/source", "setting starting.state"),
		"tasks/0/notices/0/message=.*from latest to earliest.*give starting.state.generation a new value.*",
		"tasks/0/notices/1/message=.*skipped 3 records.*")

	api.Want(http.StatusOK, "PUT /connectors/c/config", with(changed, "starting.state.generation=2"))
	target.Consume("in", 3)
	if text := api.Want(http.StatusOK, "GET "+status, nil).Text; strings.Contains(text, "notices") {
		t.Errorf("after following the advice, the status is %s", text)
	}
}

func TestTheCloudSinkWritesNothingUnderARule(t *testing.T) {
	t.Parallel()
	s, schemas := newSite(t).startServices(1, nil), startSchemaStore(t)
	target := s.cloud()
	rules := &sr.SchemaRuleSet{DomainRules: []sr.SchemaRule{{Name: "pii", Type: "ENCRYPT", Mode: sr.SchemaRuleModeWriteRead}}}
	schemas.register("in-value", sr.Schema{Schema: nameSchema, SchemaRuleSet: rules})
	s.Values("in", `{"schema":{"type":"struct","fields":[{"field":"name","type":"string"}]},"payload":{"name":"al"}}`)
	config := with(target.config, "starting.state=earliest", "value.converter=JsonConverter", "value.format=avro-confluent", "confluent-registry.url="+schemas.url)
	wantError(t, s.run(with(config, deadLetters...)).wait(), `subject in-value: writing it takes the ENCRYPT rule "pii"`)
	if version := schemas.latest("in-value").Version; version != 1 || s.Committed("connect-c") != 0 {
		t.Errorf("the subject is at version %d, and %d records are committed", version, s.Committed("connect-c"))
	}
}

func TestTheCloudSinkKeepsAvrosLogicalTypes(t *testing.T) {
	t.Parallel()
	const (
		fields = `{"name":"a","type":{"type":"long","logicalType":"timestamp-micros"}},{"name":"b","type":{"type":"long","logicalType":"local-timestamp-millis"}},` +
			`{"name":"c","type":{"type":"long","logicalType":"time-micros"}},{"name":"d","type":{"type":"string","logicalType":"uuid"}}`
		row = "\x02\x04\x06\x02u"
	)
	s, schemas := newSite(t).startServices(1, nil), startSchemaStore(t)
	target := s.cloud()
	schemas.register("in-value", sr.Schema{Schema: `{"type":"record","name":"R","fields":[` + fields + `]}`})
	s.Values("in", "\x00\x00\x00\x00\x01"+row)
	config := with(with(target.config, schemas.converter("value.converter")...), "starting.state=earliest")
	s.run(with(config, "topic.template=avro", "value.format=avro-confluent", "confluent-registry.url="+schemas.url),
		with(config, "name=j", "topic.template=json", "stream.schema=a TIMESTAMP_LTZ(9), b TIMESTAMP"))
	s.awaitLog("topic=avro")
	if got := target.Consume("avro", 1)[0].Value; string(got[5:]) != row || !strings.Contains(schemas.latest("avro-value").Schema.Schema, fields) {
		t.Errorf("got %q by %s", got, schemas.latest("avro-value").Schema.Schema)
	}
	if got := values(target.Consume("json", 1))[0]; got != `{"a":"1970-01-01 00:00:00.000001Z","b":"1970-01-01 00:00:00.002"}` {
		t.Errorf("got %s", got)
	}
}
