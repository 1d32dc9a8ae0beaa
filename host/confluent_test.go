package host_test

import (
	"encoding/binary"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ferrule-connect/ferrule/internal/standin/broker"
	"github.com/ferrule-connect/ferrule/internal/standin/registry"
	"github.com/ferrule-connect/ferrule/internal/testing/kafkatest"
	"github.com/ferrule-connect/ferrule/io/confluent"
)

// A cloud is a second cluster, and the config of a sink that writes to it.
type cloud struct {
	*kafkatest.Cluster
	broker *broker.Broker
	config map[string]string
}

func (s *site) cloud() cloud {
	b, err := broker.Start("127.0.0.1:0", "", kfake.ClusterID("lkc-1"))
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(b.Close)
	s.classes = append(s.classes, confluent.Connector())
	return cloud{kafkatest.Connect(s.t, b.Addr()), b, with(nil, "name=c", "connector.class=confluent-cloud", "topics=in",
		"cluster.id=lkc-1", "cluster.bootstrap.servers="+b.Addr(), "cluster.producer.security.protocol=PLAINTEXT")}
}

// session runs a connector until it has committed so much, after calling meanwhile.
func (s *site) session(config map[string]string, committed int64, meanwhile func()) {
	s.t.Helper()
	starts := strings.Count(s.log.String(), "connector started")
	worker := s.run(config)
	kafkatest.Eventually(s.t, "the connector runs", func() bool { return strings.Count(s.log.String(), "connector started") > starts })
	meanwhile()
	s.AwaitCommitted("connect-c", committed)
	if err := worker.stop(); err != nil {
		s.t.Fatal(err)
	}
}

func TestStartingStateIsResolvedOnce(t *testing.T) {
	t.Parallel()
	s := newSite(t).startServices(1, nil)
	target := s.cloud()
	config, sent := with(target.config, "topics=in,later", "topic.template=out"), 0
	send := func(topic string) {
		sent++
		s.Produce(&kgo.Record{Topic: topic, Value: fmt.Appendf(nil, `{"n":%d}`, sent), Timestamp: time.Date(2100, 1, sent, 0, 0, 0, 0, time.UTC)})
	}
	var want []string
	expect := func(when string, numbers ...int) {
		t.Helper()
		for _, n := range numbers {
			want = append(want, fmt.Sprintf(`{"n":%d}`, n))
		}
		if got := values(target.Consume("out", len(want))); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
			t.Fatalf("%s: got %v, want %v", when, got, want)
		}
	}

	s.worker["consumer.allow.auto.create.topics"], s.worker["consumer.auto.offset.reset"] = "false", "latest"
	send("in")
	s.session(config, 1, func() {})
	send("in")
	s.CreateTopic("later", 1)
	send("later")
	s.session(config, 3, func() {})
	expect("what came while it was down, also to a new topic", 2, 3)

	if _, err := s.Admin.DeleteGroup(t.Context(), "connect-c"); err != nil {
		t.Fatal(err)
	}
	s.session(config, 3, func() {})
	expect("after its offsets expired", 1, 2, 3)

	send("in")
	s.session(with(config, "starting.state.generation=2"), 5, func() { send("in") })
	expect("after a discard to latest", 5)

	s.session(with(config, "starting.state.generation=3", "starting.state=2100-01-04T00:00:00Z"), 5, func() {})
	expect("after a discard to a time", 4, 5)

	marks := s.Consume("ferrule-starting-states", 3)
	if got := string(marks[2].Key) + " " + string(marks[2].Value); got != `connect-c {"format":1,"generation":"3","state":"2100-01-04T00:00:00Z","skipped":3}` {
		t.Errorf("the mark is %s", got)
	}
}

func TestTheTargetsRefusalsStopTheConnector(t *testing.T) {
	t.Parallel()
	s := newSite(t).startServices(1, nil)
	target := s.cloud()
	wantError(t, s.run(with(target.config, "cluster.id=lkc-2")).wait(), "cluster.id: it is lkc-2, but the cluster", "says that it is lkc-1")

	schemas, err := registry.Start("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer schemas.Close()
	schemas.Fail(http.StatusConflict)
	avro := with(target.config, "value.format=avro-confluent", "confluent-registry.url="+schemas.URL(), "stream.schema=n INT")
	wantError(t, s.run(avro).wait(), "cannot be registered under the subject in-value")

	target.broker.ControlKey(kmsg.CreateTopics.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		topic := request.(*kmsg.CreateTopicsRequest).Topics[0]
		response := request.ResponseKind().(*kmsg.CreateTopicsResponse)
		response.Topics = []kmsg.CreateTopicsResponseTopic{{
			Topic: topic.Topic, ErrorCode: kerr.PolicyViolation.Code, ErrorMessage: new(fmt.Sprint("no more partitions, at replication ", topic.ReplicationFactor)),
		}}
		return response, nil, true
	})
	wantError(t, s.run(with(target.config, "topic.template=new")).wait(), "creating the topic new", "POLICY_VIOLATION", "no more partitions, at replication -1")
}

func TestSchemasComeFromTheConverterAndWaitOutTheRegistry(t *testing.T) {
	t.Parallel()
	s := newSite(t).startServices(1, nil)
	target := s.cloud()
	schemas, err := registry.Start("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer schemas.Close()
	schemas.Fail(http.StatusServiceUnavailable)
	const envelope = `{"schema":{"type":"struct","fields":[{"field":"id","type":"int32"},{"field":"card","type":"string"}]},"payload":{"id":7,"card":"4111"}}`
	s.Values("in", envelope, `{"schema":null,"payload":{"id":8}}`)
	s.run(with(with(target.config, deadLetters...), "starting.state=earliest", "value.converter=JsonConverter",
		"transforms=m", "transforms.m.type=MaskField$Value", "transforms.m.fields=card", "topic.template=cloud.{stream-name}",
		"key.format=json", "stream.primary.key=id", "value.format=avro-confluent", "confluent-registry.url="+schemas.URL()))
	s.awaitLog("retrying")
	schemas.Fail(0)
	s.AwaitCommitted("connect-c", 2)

	r, dead := target.Consume("cloud.in", 1)[0], s.Consume("dead", 1)
	if string(r.Key) != `{"id":7}` || binary.BigEndian.Uint32(r.Value[1:]) == 0 || string(r.Value[5:]) != "\x0e\x00" {
		t.Errorf("got %q, %q", r.Key, r.Value)
	}
	if len(dead) != 1 || !strings.Contains(header(dead[0], "exception.message"), "it has no schema, which Avro needs") {
		t.Errorf("the dead letters are %v", dead)
	}
}

func TestAnUpdateIsBlamedAloneAndWrittenWhole(t *testing.T) {
	t.Parallel()
	const partitions, each = 4, 20
	s := newSite(t).startServices(partitions, nil)
	target := s.cloud()
	if _, err := target.Admin.CreateTopic(t.Context(), 1, 1, map[string]*string{"max.message.bytes": new("4000")}, "in"); err != nil {
		t.Fatal(err)
	}
	var updates []*kgo.Record
	for n := range partitions * each {
		// In the first partition, the broker refuses half of the updates, and the producer the others.
		size := map[int]int{0: 5000, partitions: 30_000}[n%(2*partitions)]
		updates = append(updates, &kgo.Record{Topic: "in", Partition: int32(n % partitions),
			Value: fmt.Appendf(nil, `{"op":"u","before":{"id":%d,"v":%q},"after":{"id":%[1]d,"v":%[3]q}}`, n, strings.Repeat("x", size%30_000), strings.Repeat("y", size))})
	}
	s.Produce(updates...)
	s.run(with(with(target.config, deadLetters...), "starting.state=earliest", "stream.type=change", "value.format=debezium-json", "cluster.producer.max.request.size=20000"))
	s.AwaitCommitted("connect-c", partitions*each)

	dead, written := s.Consume("dead", each), target.Consume("in", 2*(partitions-1)*each)
	if len(dead) != each || len(written) != 2*(partitions-1)*each || slices.ContainsFunc(dead, func(r *kgo.Record) bool { return header(r, "partition") != "0" }) {
		t.Errorf("%d dead letters, and %d records written", len(dead), len(written))
	}
}
