package host_test

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/ferrule-connect/ferrule/internal/standin/registry"
)

const (
	nameSchema = `{"type":"record","name":"R","fields":[{"name":"name","type":"string"}]}`
	framedName = "\x00\x00\x00\x00\x01\x04al" // {"name":"al"} with the schema 1
)

var (
	toJSON    = []string{"target.value.converter=JsonConverter", "target.value.converter.schemas.enable=false"}
	inserting = []string{"transforms.i.type=InsertField$Value", "transforms.i.static.field=s", "transforms.i.static.value=x"}
)

// A schemaStore is a stand-in for Schema Registry, with a client for it.
type schemaStore struct {
	t      *testing.T
	url    string
	client *sr.Client
}

func startSchemaStore(t *testing.T) schemaStore {
	server, err := registry.Start("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	client, err := sr.NewClient(sr.URLs(server.URL()))
	if err != nil {
		t.Fatal(err)
	}
	return schemaStore{t, server.URL(), client}
}

func (r schemaStore) register(subject string, s sr.Schema) {
	r.t.Helper()
	if _, err := r.client.RegisterSchema(r.t.Context(), subject, s, -1, -1); err != nil {
		r.t.Fatal(err)
	}
}

func (r schemaStore) latest(subject string) sr.SubjectSchema {
	r.t.Helper()
	found, err := r.client.SchemaByVersion(r.t.Context(), subject, -1)
	if err != nil {
		r.t.Fatal(err)
	}
	return found
}

// idHeader returns the header's value for a subject's latest version.
func (r schemaStore) idHeader(subject string) []byte {
	guid, _ := hex.DecodeString(strings.ReplaceAll(r.latest(subject).GUID, "-", ""))
	return append([]byte{1}, guid...)
}

func (r schemaStore) converter(name string) []string {
	return []string{name + "=AvroConverter", name + ".schema.registry.url=" + r.url}
}

// copier returns a Kafka sink that reads Avro values.
func (r schemaStore) copier(settings ...[]string) map[string]string {
	return copier(slices.Concat(r.converter("value.converter"), slices.Concat(settings...))...)
}

func payloadLine(value string) string {
	return fmt.Sprintf(`{"topic":"in","payload_base64":%q}`, base64.StdEncoding.EncodeToString([]byte(value)))
}

func TestBytesThatOnlyAStageSeesRegisterNothing(t *testing.T) {
	t.Parallel()
	s, schemas := newSite(t).startServices(1, nil).installProbe("1"), startSchemaStore(t)
	schemas.register("in-value", sr.Schema{Schema: nameSchema})
	s.Values("in", framedName)
	s.run(schemas.copier(toJSON, inserting, []string{"transforms=i,u,v",
		"transforms.u.type=Upper", "transforms.u.form=bytes", "transforms.v.type=Upper", "transforms.v.form=bytes"}))
	if got := values(s.Consume("out", 1))[0]; got != `{"name":"AL","s":"X"}` {
		t.Errorf("got %s", got)
	}
	if all, err := schemas.client.AllSchemas(t.Context()); len(all) != 1 {
		t.Errorf("the registry has %v, %v", all, err)
	}
}

func TestARenamedTopicKeepsItsSubjectForReading(t *testing.T) {
	t.Parallel()
	s, schemas := newSite(t), startSchemaStore(t)
	schemas.register("other-value", sr.Schema{Schema: strings.Replace(nameSchema, `"name":"name"`, `"name":"wrong"`, 1)})
	schemas.register(":.eu:in-value", sr.Schema{Schema: nameSchema})
	config := schemas.copier(toJSON, []string{"transforms=r", "transforms.r.type=RegexRouter", "transforms.r.regex=in", "transforms.r.replacement=other"})
	if got := s.try(s.newWorker(), config, true, payloadLine(framedName))[0]; !strings.Contains(got, "name") || strings.Contains(got, "wrong") {
		t.Errorf("got %s", got)
	}
}

func TestASchemaIDInAHeader(t *testing.T) {
	t.Parallel()
	s, schemas := newSite(t).startServices(1, nil), startSchemaStore(t)
	schemas.register("in-value", sr.Schema{Schema: nameSchema})
	other := kgo.RecordHeader{Key: "trace", Value: []byte("t")}
	s.Produce(&kgo.Record{Topic: "in", Value: []byte("\x04al"), Headers: []kgo.RecordHeader{{Key: "__value_schema_id", Value: schemas.idHeader("in-value")}, other}})
	inHeader := append(schemas.converter("target.value.converter"), "name=h", "target.topic=headed",
		"target.value.converter.value.schema.id.serializer=io.confluent.kafka.serializers.schema.id.HeaderSchemaIdSerializer")
	s.run(schemas.copier(inserting, []string{"transforms=i"}), schemas.copier(inserting, []string{"transforms=i"}, inHeader))

	// The header that came in names a schema that lacks the new field, so it must not be passed on.
	prefixed := s.Consume("out", 1)[0]
	if string(prefixed.Value) != "\x00\x00\x00\x00\x02\x04al\x02\x02x" || fmt.Sprint(prefixed.Headers) != fmt.Sprint([]kgo.RecordHeader{other}) {
		t.Errorf("with a prefix: got %q, %q", prefixed.Value, prefixed.Headers)
	}
	headed := s.Consume("headed", 1)[0]
	want := []kgo.RecordHeader{other, {Key: "__value_schema_id", Value: schemas.idHeader("headed-value")}}
	if string(headed.Value) != "\x04al\x02\x02x" || fmt.Sprint(headed.Headers) != fmt.Sprint(want) {
		t.Errorf("with a header: got %q, %q", headed.Value, headed.Headers)
	}
}

func TestARecursiveSchemaIsNotReplacedByAGenericOne(t *testing.T) {
	t.Parallel()
	s, schemas := newSite(t), startSchemaStore(t)
	list := sr.Schema{Schema: `{"type":"record","name":"L","fields":[{"name":"next","type":["null","L"]}]}`}
	schemas.register("in-value", list)
	line, worker := payloadLine("\x00\x00\x00\x00\x01\x02\x00"), s.newWorker()
	if got := s.try(worker, schemas.copier(), true, line)[0]; !strings.Contains(got, "auto.register.schemas=false and use.latest.version=true") {
		t.Errorf("by default: got %s", got)
	}
	schemas.register("out-value", list)
	advised := schemas.copier([]string{"value.converter.auto.register.schemas=false", "value.converter.use.latest.version=true"})
	if got := s.try(worker, advised, true, line)[0]; !strings.Contains(got, `\u0001\u0002\u0000"`) {
		t.Errorf("as advised: got %s", got)
	}
}

func TestTheAdviceForOtherRegistryFormatsKeepsTheBytes(t *testing.T) {
	t.Parallel()
	const advice, value = "use ByteArrayConverter both to read and to write", "\x00\x00\x00\x00\x01{\"id\":7}"
	s, schemas := newSite(t).startServices(1, nil), startSchemaStore(t)
	for _, class := range []string{"io.confluent.connect.json.JsonSchemaConverter", "io.confluent.connect.protobuf.ProtobufConverter"} {
		err := s.run(copier("value.converter="+class, "target.value.converter=JsonConverter")).wait()
		wantError(t, err, "Ferrule cannot read or write", advice)
		if strings.Contains(err.Error(), "StringConverter") {
			t.Errorf("it offers a converter that would keep the framing as text: %v", err)
		}
	}
	schemas.register("in-value", sr.Schema{Schema: `{"type":"object"}`, Type: sr.TypeJSON})
	if got := s.try(s.newWorker(), schemas.copier(), true, payloadLine(value))[0]; !strings.Contains(got, advice) {
		t.Errorf("with AvroConverter: got %s", got)
	}
	s.Values("in", value)
	s.run(copier("value.converter=ByteArrayConverter", "target.value.converter=ByteArrayConverter"))
	if got := values(s.Consume("out", 1))[0]; got != value {
		t.Errorf("as advised: got %q", got)
	}
}
