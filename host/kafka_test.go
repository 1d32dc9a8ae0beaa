package host_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/ferrule-connect/ferrule/internal/standin/broker"
	"github.com/ferrule-connect/ferrule/internal/standin/registry"
	"github.com/ferrule-connect/ferrule/internal/testing/kafkatest"
	"github.com/ferrule-connect/ferrule/io/confluent"
)

var guarantees = []string{"delivery.guarantee=at-least-once", "delivery.guarantee=exactly-once"}

func copier(settings ...string) map[string]string {
	return with(with(nil, "name=c", "connector.class=KafkaSink", "topics=in", "target.topic=out"), settings...)
}

func values(records []*kgo.Record) []string {
	var all []string
	for _, r := range records {
		all = append(all, string(r.Value))
	}
	return all
}

func TestTopicToTopic(t *testing.T) {
	t.Parallel()
	for _, guarantee := range guarantees {
		s := newSite(t).startServices(3, nil).installProbe("1")
		s.CreateTopic("in.copy", 3)
		when := time.UnixMilli(1_700_000_000_000)
		s.Produce(
			&kgo.Record{Topic: "in", Partition: 2, Key: []byte{0xFF}, Timestamp: when, Value: []byte(`{ "do": "header" }`),
				Headers: []kgo.RecordHeader{{Key: "a", Value: []byte("007")}, {Key: "b", Value: []byte{0xFE}}, {Key: "c"}}},
			&kgo.Record{Topic: "in", Partition: 2, Value: []byte(`{"do":"drop"}`)},
			&kgo.Record{Topic: "in", Partition: 2, Key: []byte{}})
		s.run(with(copier(probing...), guarantee, "target.topic=${topic}.copy", "target.keep.partition=true",
			"predicates=t", "predicates.t.type=RecordIsTombstone", "transforms.p.predicate=t", "transforms.p.negate=true"))
		s.AwaitCommitted("connect-c", 3)

		out := s.Consume("in.copy", 2)
		got := fmt.Sprintf("%d %x %v %s %q", out[0].Partition, out[0].Key, out[0].Timestamp.Equal(when), out[0].Value, out[0].Headers)
		if want := `2 ff true {"do":"header","version":"1"} [{"a" "007"} {"b" "\xfe"} {"c" ""} {"added" "yes"}]`; got != want || out[0].Headers[2].Value != nil {
			t.Errorf("%s: got %s, want %s", guarantee, got, want)
		}
		if out[1].Value != nil || out[1].Key == nil {
			t.Errorf("%s: a tombstone with an empty key came out as %+v", guarantee, out[1])
		}
	}
}

func TestAnotherClusterAndAnotherFormat(t *testing.T) {
	t.Parallel()
	s := newSite(t).startServices(1, nil)
	other, err := broker.Start("127.0.0.1:0", "")
	if err != nil {
		t.Fatal(err)
	}
	defer other.Close()
	s.Values("in", `{ "a": 1 }`, `not JSON`)
	worker := s.run(with(copier(deadLetters...), "target.topic=${topic}", "target.producer.bootstrap.servers="+other.Addr(), "target.value.converter=JsonConverter"))
	s.AwaitCommitted("connect-c", 2)
	if got := values(kafkatest.Connect(t, other.Addr()).Consume("in", 1)); got[0] != `{"schema":null,"payload":{"a":1}}` || values(s.Consume("dead", 1))[0] != "not JSON" {
		t.Errorf("got %q", got)
	}
	if err := worker.stop(); err != nil {
		t.Error(err)
	}
}

func TestOnlyTheRecordThatKafkaRefusesIsBlamed(t *testing.T) {
	t.Parallel()
	for _, guarantee := range guarantees {
		for _, tolerance := range []string{"all", "none"} {
			t.Run(guarantee+","+tolerance, func(t *testing.T) {
				t.Parallel()
				s := newSite(t).startServices(1, nil)
				if _, err := s.Admin.CreateTopic(t.Context(), 1, 1, map[string]*string{"max.message.bytes": new("2000")}, "out"); err != nil {
					t.Fatal(err)
				}
				var in []string
				for i := range 40 {
					in = append(in, fmt.Sprint(i))
				}
				in[25] = strings.Repeat("x", 3000)
				s.Values("in", in...)

				worker := s.run(with(copier(deadLetters...), guarantee, "errors.tolerance="+tolerance))
				want, committed := slices.Concat(in[:25], in[26:]), int64(40)
				if tolerance == "none" {
					wantError(t, worker.wait(), "in[0]@25", "MESSAGE_TOO_LARGE")
					want, committed = in[:25], 25
				}
				s.AwaitCommitted("connect-c", committed)
				if got, dead := values(s.Consume("out", len(want))), s.Consume("dead", 1); !slices.Equal(got, want) || len(dead) != 1 || header(dead[0], "offset") != "25" {
					t.Errorf("got %v, and %d dead letters", got, len(dead))
				}
			})
		}
	}
}

func TestExactlyOnceFindsARefusedRecordAmongBusyPartitions(t *testing.T) {
	t.Parallel()
	const partitions, total = 4, 8000
	s := newSite(t).startServices(partitions, nil)
	if _, err := s.Admin.CreateTopic(t.Context(), 1, 1, map[string]*string{"max.message.bytes": new("100000")}, "out"); err != nil {
		t.Fatal(err)
	}
	in := make([]*kgo.Record, total)
	for n := range in {
		in[n] = &kgo.Record{Topic: "in", Partition: int32(n % partitions), Value: fmt.Append(nil, n)}
	}
	in[1].Value = make([]byte, 100_000)
	s.Produce(in...)
	s.run(with(copier(deadLetters...), guarantees[1]))
	s.AwaitCommitted("connect-c", total)
	out, dead := s.Consume("out", total-1), s.Consume("dead", 1)
	if len(out) != total-1 || len(dead) != 1 {
		t.Errorf("got %d records and %d dead letters", len(out), len(dead))
	}

	// Each transaction takes the next epoch, and so does each new producer. Halving 8,000 records takes 13 steps.
	committed := slices.CompactFunc(out, func(a, b *kgo.Record) bool { return a.ProducerEpoch == b.ProducerEpoch })
	if aborted := int(committed[len(committed)-1].ProducerEpoch) + 1 - len(committed); aborted > 15 {
		t.Errorf("%d transactions were aborted for one record", aborted)
	}
}

func TestAConnectorCannotReadItsOwnOutput(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	worker := s.newWorker()
	for want, config := range map[string]map[string]string{
		"target.topic: the connector would read its own output; name": copier("target.topic=in"),
		"target.topic: the connector would read its own":              copier("topics=", "topics.regex=o.*"),
		"target.topic: the connector would":                           copier("target.topic=${topic}"),
		"target.topic: a topic's name":                                copier("target.topic=a b"),
		"delivery.guarantee: a transaction cannot span":               copier(guarantees[1], "target.producer.bootstrap.servers=127.0.0.1:2"),
		"target.producer.acks":                                        copier("target.producer.acks=some", "target.producer.bootstrap.servers=127.0.0.1:2"),
	} {
		if problems := worker.Validate(t.Context(), config); len(problems) != 1 || !strings.HasPrefix(problems[0].Error(), want) {
			t.Errorf("got %v, want %q", problems, want)
		}
	}
	// Where a pattern meets a template, only the record shows it.
	if got := s.try(worker, copier("topics=", "topics.regex=c.*", "target.topic=${topic}.copy"), false, "1")[0]; !strings.Contains(got, "which this connector reads") {
		t.Errorf("got %s", got)
	}
}

func TestTryPrintsRecordsAsTheyWouldBeWritten(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	got := s.try(s.newWorker(), copier("key.converter=JsonConverter", "key.converter.schemas.enable=false", "value.converter=ByteArrayConverter"), true,
		`{"offset":5,"ts":9,"key":"{ \"a\": 1.0 }","payload_base64":"/w==","headers":["h",null,"i","x"],"headers_base64":["/g=="]}`)[0]
	want := `{"topic":"out","partition":0,"offset":5,"ts":9,"headers":["h",null,"i","x"],"headers_base64":["/g==",null],"key":"{\"a\":1.0}","payload":null,"payload_base64":"/w=="}`
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestAvroWaitsOutItsRegistryAndRegistersForTheTarget(t *testing.T) {
	t.Parallel()
	s := newSite(t).startServices(1, nil)
	schemas, err := registry.Start("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer schemas.Close()
	subjects := func() []string {
		client, err := sr.NewClient(sr.URLs(schemas.URL()))
		if err != nil {
			t.Fatal(err)
		}
		names, _ := client.Subjects(t.Context())
		return slices.Sorted(slices.Values(names))
	}
	avro := func(name string) []string {
		return []string{name + "=io.confluent.connect.avro.AvroConverter", name + ".schema.registry.url=" + schemas.URL()}
	}
	const envelope = `{"schema":{"type":"struct","name":"Order","fields":[{"field":"id","type":"int32"}]},"payload":{"id":7}}`
	toAvro := with(copier(avro("target.value.converter")...), "value.converter=JsonConverter")
	if got := s.try(s.newWorker(), toAvro, false, envelope)[0]; strings.Contains(got, "error") || len(subjects()) > 0 {
		t.Fatalf("try printed %s, and registered %v", got, subjects())
	}

	schemas.Fail(http.StatusServiceUnavailable)
	s.Values("in", envelope)
	s.run(with(toAvro, deadLetters...),
		with(copier(avro("value.converter")...), "name=copy", "topics=out", "target.topic=copy"),
		with(copier(avro("value.converter")...), "name=back", "topics=copy", "target.topic=json",
			"target.value.converter=JsonConverter", "target.value.converter.schemas.enable=false"))
	s.awaitLog("service=value.converter")
	schemas.Fail(0)
	if got := values(s.Consume("json", 1))[0]; got != `{"id":7}` || !slices.Equal(subjects(), []string{"copy-value", "out-value"}) {
		t.Errorf("got %s, with the subjects %v", got, subjects())
	}
}

func TestNothingOvertakesARecordThatIsTooLargeToSend(t *testing.T) {
	t.Parallel()
	s := newSite(t).startServices(1, nil)
	s.Values("in", "1", strings.Repeat("2", 2000), "3")
	wantError(t, s.run(copier("producer.override.max.request.size=1000")).wait(), "in[0]@1", "MESSAGE_TOO_LARGE")
	if ends, err := s.Admin.ListEndOffsets(t.Context(), "out"); err != nil || ends["out"][0].Offset != 1 {
		t.Errorf("the target ends at %v (%v)", ends, err)
	}
}

func TestAnotherAddressDoesNotMakeAnotherCluster(t *testing.T) {
	t.Parallel()
	s := newSite(t).startServices(1, nil)
	s.classes = append(s.classes, confluent.Connector())
	alias := strings.Replace(s.Addr, "127.0.0.1", "localhost", 1)
	for _, config := range []map[string]string{
		copier("target.topic=${topic}", "target.producer.bootstrap.servers="+alias),
		with(nil, "name=c", "connector.class=confluent-cloud", "topics=in", "cluster.id="+broker.ClusterID,
			"cluster.bootstrap.servers="+alias, "cluster.producer.security.protocol=PLAINTEXT"),
	} {
		wantError(t, s.run(config).wait(), "would read its own output")
	}
}

func TestAnUnknownConverterIsOneError(t *testing.T) {
	t.Parallel()
	api := newSite(t).serve()
	for _, setting := range []string{"key.converter", "value.converter", "header.converter", "target.value.converter"} {
		a := api.Want(http.StatusOK, "PUT /connector-plugins/KafkaSink/config/validate", copier(setting+"=Nope"))
		if got := a.At("configs/*/value/errors/*"); a.At("error_count") != "1" || !strings.Contains(got, setting+": there is no converter") {
			t.Errorf("%s: got %s", setting, got)
		}
	}
}
