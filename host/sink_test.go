package host_test

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/ferrule-connect/ferrule/internal/standin/broker"
	"github.com/ferrule-connect/ferrule/internal/standin/gateway"
	"github.com/ferrule-connect/ferrule/internal/testing/guesttest"
	"github.com/ferrule-connect/ferrule/internal/testing/kafkatest"
)

var (
	deadLetters = []string{"errors.tolerance=all", "errors.deadletterqueue.topic.name=dead", "errors.deadletterqueue.context.headers.enable=true"}
	probing     = []string{"transforms=p", "transforms.p.type=Probe"}
)

func (s *site) installProbe(version string) *site {
	guesttest.Install(s.t, filepath.Join(s.plugins, "probe.wasm"), guesttest.Probe(s.t, version))
	return s
}

func header(r *kgo.Record, name string) string {
	for _, h := range r.Headers {
		if h.Key == "__connect.errors."+name {
			return string(h.Value)
		}
	}
	return ""
}

func TestMessageIDsAndOffsetsFollowTheOriginalRecord(t *testing.T) {
	t.Parallel()
	s := newSite(t).startServices(1, nil).installProbe("1")
	s.Values("in", `{"k":"a","do":"reroute"}`, `{"k":"a","do":"split","n":3}`, `{"k":"a","do":"drop"}`)
	worker := s.run(s.sink(probing...))
	s.AwaitCommitted("connect-c", 3)
	if got := ids(s.messages(4)); got != "in:0:0 in:0:1 in:0:1:1 in:0:1:2" {
		t.Errorf("got %s", got)
	}

	if err := worker.stop(); err != nil {
		t.Fatal(err)
	}
	s.Values("in", `{"k":"a"}`)
	s.run(s.sink(probing...))
	s.AwaitCommitted("connect-c", 4)
	s.messages(5)
	if s.requests != 5 {
		t.Errorf("a restart repeated messages: %d requests", s.requests)
	}
}

// A sink's refusal is among them, which kills a task in Kafka Connect: https://github.com/apache/doris-kafka-connector/issues/76.
func TestDeadLetters(t *testing.T) {
	t.Parallel()
	s := newSite(t).installProbe("1").startServices(1, func(_ context.Context, m gateway.Message) error {
		if m.CorrelationKey == "unwanted" {
			return status.Error(codes.InvalidArgument, "no")
		}
		return nil
	})
	cases := []struct{ value, stage, class, message string }{
		{`{"k":"secret`, "VALUE_CONVERTER", "org.apache.kafka.connect.json.JsonConverter", "value.converter: not JSON"},
		{`{"k":"a","card":"secret","do":"fail"}`, "TRANSFORMATION", "Probe", `transform "p": told to fail`},
		{`{"k":"a","card":"secret","do":"panic"}`, "TRANSFORMATION", "Probe", "panic: told to panic"},
		{`{"card":"secret"}`, "TASK_PUT", "ferrule.ZeebeMapper", "message.path.messageName: k matches nothing"},
		{`{"k":"a","big":"` + strings.Repeat("secret", 400) + `"}`, "TASK_PUT", "io.zeebe.kafka.connect.ZeebeSinkConnector", "maxMessageSize"},
		{`{"k":"a","big":"` + strings.Repeat("secret", 900) + `"}`, "KAFKA_CONSUME", "", "record.max.bytes"},
		{`{"k":"unwanted","card":"secret"}`, "TASK_PUT", "io.zeebe.kafka.connect.ZeebeSinkConnector", ""},
	}
	when := time.UnixMilli(1_700_000_000_000)
	for _, c := range cases {
		s.Produce(&kgo.Record{Topic: "in", Key: []byte{0xFF}, Value: []byte(c.value), Timestamp: when, Headers: []kgo.RecordHeader{{Key: "h", Value: []byte("007")}}})
		s.Values("in", `{"k":"good"}`)
	}
	s.worker["record.max.bytes"] = "5000"
	s.run(with(s.sink(deadLetters...), "errors.log.enable=true", "zeebe.client.maxMessageSize=2000",
		"transforms=mask,p", "transforms.p.type=Probe", "transforms.mask.type=MaskField$Value", "transforms.mask.fields=card"))
	s.AwaitCommitted("connect-c", int64(2*len(cases)))

	for i, letter := range s.Consume("dead", len(cases)) {
		c := cases[i]
		got := fmt.Sprintf("%x %s %v %s", letter.Key, letter.Value, letter.Timestamp.Equal(when), letter.Headers[0].Value)
		for _, name := range []string{"topic", "partition", "offset", "connector.name", "task.id", "stage", "class.name"} {
			got += " " + header(letter, name)
		}
		want := fmt.Sprintf("ff %s true 007 in 0 %d c 0 %s %s", c.value, 2*i, c.stage, c.class)
		if message := header(letter, "exception.message"); got != want || !strings.Contains(message, c.message) {
			t.Errorf("got %s (%s)\nwant %s (%s)", got, message, want, c.message)
		}
	}
	if got := len(s.messages(0)); got != len(cases) {
		t.Errorf("%d good records arrived", got)
	}
	if log := s.log.String(); strings.Count(log, "record failed") != len(cases) || strings.Contains(log, "secret") {
		t.Error("the log must name each failure, and quote no record")
	}
}

func TestWithoutToleranceTheTaskFailsAtTheRecord(t *testing.T) {
	t.Parallel()
	s := newSite(t).startServices(1, nil)
	s.Values("in", `{"k":"a"}`, `{"other":1}`, `{"k":"a"}`)
	err := s.run(s.sink("errors.deadletterqueue.topic.name=dead", "errors.log.enable=true", "errors.log.include.messages=true")).wait()
	wantError(t, err, `connector "c": in[0]@1: message.path.messageName: k matches nothing`)
	if got, letters := ids(s.messages(1)), s.Consume("dead", 1); got != "in:0:0" || s.Committed("connect-c") != 1 || len(letters[0].Headers) != 0 {
		t.Errorf("delivered %q, committed %d, dead letter %v", got, s.Committed("connect-c"), letters[0])
	}
	s.awaitLog(`other`)
}

func TestADeadLetterThatIsRefusedFailsTheTask(t *testing.T) {
	t.Parallel()
	s := newSite(t).startServices(1, nil)
	s.Values("in", strings.Repeat("x", 2000), `{"k":"a"}`)
	err := s.run(with(s.sink(deadLetters...), "producer.override.max.request.size=1000")).wait()
	wantError(t, err, "dead letter queue", "MESSAGE_TOO_LARGE")
	if got := s.Committed("connect-c"); got != 0 {
		t.Errorf("committed %d", got)
	}
}

func TestAnOutageIsWaitedOutAndStaysStoppable(t *testing.T) {
	t.Parallel()
	var down atomic.Bool
	down.Store(true)
	s := newSite(t).startServices(1, func(context.Context, gateway.Message) error {
		if down.Load() {
			return gateway.ErrBackpressure
		}
		return nil
	})
	s.Values("in", `{"k":"a"}`, `{"k":"a"}`, `{"k":"a"}`)
	s.worker["task.shutdown.graceful.timeout.ms"] = "100"
	worker := s.run(s.sink(deadLetters...))
	s.awaitLog("retrying")
	if err := worker.stop(); err != nil || s.Committed("connect-c") != 0 {
		t.Fatalf("stopped with %v, and committed %d", err, s.Committed("connect-c"))
	}

	s.run(s.sink(deadLetters...))
	kafkatest.Eventually(t, "the second worker retries", func() bool { return strings.Count(s.log.String(), "retrying") > 1 })
	down.Store(false)
	s.AwaitCommitted("connect-c", 3)
	ends, err := s.Admin.ListEndOffsets(t.Context(), "dead")
	if got := ids(s.messages(3)); got != "in:0:0 in:0:1 in:0:2" || err != nil || ends["dead"][0].Offset != 0 {
		t.Errorf("delivered %s, dead letters %v (%v)", got, ends, err)
	}
}

func TestRefusalsFailTheTaskAndBlameNoRecord(t *testing.T) {
	t.Parallel()
	s := newSite(t).startServices(1, func(context.Context, gateway.Message) error { return status.Error(codes.PermissionDenied, "no") })
	s.Values("in", `{"k":"a"}`)
	wantError(t, s.run(s.sink(deadLetters...)).wait(), "zeebe")

	s.broker.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Err: kerr.TopicAuthorizationFailed, Count: -1})
	wantError(t, s.run(s.sink(deadLetters...)).wait(), "TOPIC_AUTHORIZATION_FAILED")
	if got := s.Committed("connect-c"); got != 0 {
		t.Errorf("committed %d", got)
	}
}

func TestRebalancesLoseAndReorderNothing(t *testing.T) {
	t.Parallel()
	const partitions, perRound = 4, 400
	s := newSite(t).startServices(partitions, nil)
	sent := 0
	send := func() {
		var records []*kgo.Record
		for ; len(records) < perRound; sent++ {
			records = append(records, &kgo.Record{Topic: "in", Partition: int32(sent % partitions), Value: fmt.Appendf(nil, `{"k":"%d"}`, sent%20)})
		}
		s.Produce(records...)
	}
	config := s.sink("tasks.max=2", "zeebe.client.maxInFlight=2")
	worker := s.run(config)
	for range 3 {
		send()
		s.messages(sent - perRound + 1)
		next := s.run(config)
		send()
		if err := worker.stop(); err != nil {
			t.Fatal(err)
		}
		worker = next
	}
	s.AwaitCommitted("connect-c", int64(sent))

	next := map[string]int{}
	for _, m := range s.messages(sent) {
		var key, partition, offset int
		if _, err := fmt.Sscanf(m.CorrelationKey+" "+m.MessageID, "%d in:%d:%d", &key, &partition, &offset); err != nil || offset*partitions+partition != key+20*next[m.CorrelationKey] {
			t.Fatalf("%s is out of order for key %s", m.MessageID, m.CorrelationKey)
		}
		next[m.CorrelationKey]++
	}
}

func TestTopicsRegexIsJavasAndFindsNewTopics(t *testing.T) {
	t.Parallel()
	s := newSite(t).startServices(1, nil)
	s.run(s.sink("topics=", `topics.regex=(?!.*test)orders\..*`, "consumer.override.metadata.max.age.ms=100"))
	s.awaitLog("connector started")
	for _, topic := range []string{"orders.test", "my.orders.eu", "orders.eu"} {
		s.CreateTopic(topic, 1)
		s.Values(topic, `{"k":"a"}`)
	}
	s.AwaitCommitted("connect-c", 1)
	if got := ids(s.messages(1)); got != "orders.eu:0:0" {
		t.Errorf("got %s", got)
	}
}

func TestOffsetsReachTheEndOfATransaction(t *testing.T) {
	t.Parallel()
	s := newSite(t).startServices(1, nil)
	writer := kafkatest.Connect(t, s.Addr, kgo.TransactionalID("t"))
	for _, end := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit, kgo.TryAbort} {
		if err := writer.Client.BeginTransaction(); err != nil {
			t.Fatal(err)
		}
		writer.Values("in", `{"k":"a"}`)
		if err := writer.Client.EndTransaction(t.Context(), end); err != nil {
			t.Fatal(err)
		}
	}
	s.run(s.sink("consumer.override.isolation.level=read_committed"))
	s.AwaitCommitted("connect-c", 6)
	if got := ids(s.messages(1)); got != "in:0:2" {
		t.Errorf("got %s", got)
	}
}

func TestAMissingTopicIsNamed(t *testing.T) {
	t.Parallel()
	s := newSite(t).startServices(1, nil)
	s.run(s.sink("topics=in,odrers", "consumer.override.allow.auto.create.topics=false"))
	s.awaitLog(`may not see: connector=c task=0 topics=["odrers"]`)
}

func TestARestartOfKafkaIsWaitedOut(t *testing.T) {
	t.Parallel()
	for _, guarantee := range guarantees {
		t.Run(guarantee, func(t *testing.T) {
			t.Parallel()
			s, data := newSite(t), t.TempDir()
			kafka, err := broker.Start("127.0.0.1:0", data)
			if err != nil {
				t.Fatal(err)
			}
			s.Cluster = kafkatest.Connect(t, kafka.Addr())
			s.worker = with(s.worker, "bootstrap.servers="+s.Addr, "consumer.session.timeout.ms=6000")
			s.CreateTopic("in", 1)
			s.Values("in", "1")
			worker := s.run(copier(guarantee))
			s.AwaitCommitted("connect-c", 1)

			kafka.Close()
			s.awaitLog("connection refused")
			kafka, err = broker.Start(s.Addr, data)
			if err != nil {
				t.Fatal(err)
			}
			defer kafka.Close()
			s.Values("in", "2")
			s.AwaitCommitted("connect-c", 2)
			if got := values(s.Consume("out", 2)); strings.Join(got, "") != "12" || worker.stop() != nil {
				t.Errorf("got %v, and %v", got, worker.stop())
			}
		})
	}
}
