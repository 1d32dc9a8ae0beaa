package host_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/standin/gateway"
	"github.com/ferrule-connect/ferrule/internal/testing/kafkatest"
)

// A transform that drops the ids which it has seen would drop records that were never delivered.
func TestATaskThatRewindsTakesFreshInstances(t *testing.T) {
	t.Parallel()
	const orders = 30
	var down atomic.Bool
	down.Store(true)
	s := newSite(t).startServices(2, func(context.Context, gateway.Message) error {
		if down.Load() {
			return status.Error(codes.Unavailable, "down")
		}
		return nil
	}).installProbe("1")
	api := s.serve("task.shutdown.graceful.timeout.ms=0")
	api.Want(http.StatusCreated, "PUT /connectors/c/config", s.sink(append(probing, "tasks.max=2")...))
	s.awaitMembers("connect-c", 2)
	for n := range orders {
		s.Produce(&kgo.Record{Topic: "in", Partition: int32(n % 2), Value: fmt.Appendf(nil, `{"k":"a","id":"%d"}`, n)})
	}
	api.Await("/ferrule/connectors/c", "tasks/*/read", "15 15")

	api.Want(http.StatusNoContent, "POST /connectors/c/tasks/1/restart", nil)
	kafkatest.Eventually(t, "task 0 reads its records again", func() bool {
		return api.Call("GET /ferrule/connectors/c", nil).At("tasks/0/read") != "15"
	})
	down.Store(false)
	s.AwaitCommitted("connect-c", orders)
	if got := len(s.messages(0)); got != orders {
		t.Errorf("%d of %d orders have arrived", got, orders)
	}
}

func (s *site) awaitMembers(group string, n int) {
	s.t.Helper()
	kafkatest.Eventually(s.t, "the group has its members", func() bool {
		described, _ := s.Admin.DescribeGroups(s.t.Context(), group)
		return described[group].State == "Stable" && len(described[group].Members) == n
	})
}

func TestASinkNeverActsOnAnAbortedTransaction(t *testing.T) {
	t.Parallel()
	s := newSite(t).startServices(1, nil)
	producer := kafkatest.Connect(t, s.Addr, kgo.TransactionalID("upstream"))
	for _, commit := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit} {
		if err := producer.Client.BeginTransaction(); err != nil {
			t.Fatal(err)
		}
		producer.Values("in", fmt.Sprintf(`{"k":"committed=%v"}`, commit))
		if err := producer.Client.EndTransaction(t.Context(), commit); err != nil {
			t.Fatal(err)
		}
	}
	s.run(s.sink())
	s.AwaitCommitted("connect-c", 4) // Each transaction's marker takes an offset.
	if got := s.messages(1); len(got) != 1 || got[0].Name != "committed=true" {
		t.Errorf("the gateway has %+v", got)
	}
}

func TestLagIsKnownInEveryState(t *testing.T) {
	t.Parallel()
	s := newSite(t).startServices(2, nil)
	api := s.serve("cluster.name=east")
	s.Values("in", `{"k":"a"}`, "not JSON", `{"k":"b"}`)
	api.Want(http.StatusCreated, "PUT /connectors/c/config", s.sink())
	api.Want(http.StatusCreated, "POST /connectors", map[string]any{"name": "paused", "config": s.sink("name=paused", "tasks.max=2"), "initial_state": "PAUSED"})
	api.Await("/connectors/c/status", "tasks/0/state", "FAILED")
	s.Values("in", `{"k":"c"}`)
	awaitMetrics(t, api, "task_lag_records{TASK} 3")
	api.Await("/ferrule/connectors/paused", "tasks/*/lag", "4 0")
}

func TestAStallShowsWhateverItsCause(t *testing.T) {
	t.Parallel()
	s := newSite(t).startServices(1, nil).installProbe("1")
	api := s.serve()
	// One task cannot get past its record, and the other never gets its offsets. Neither has an error to show.
	s.broker.ControlKey(kmsg.JoinGroup.Int16(), func(r kmsg.Request) (kmsg.Response, error, bool) {
		s.broker.KeepControl()
		return nil, nil, r.(*kmsg.JoinGroupRequest).Group == "connect-unheard"
	})
	s.Values("in", `{"k":"a","do":"retry","n":1000000}`)
	api.Want(http.StatusCreated, "PUT /connectors/c/config", s.sink(append(probing, "errors.retry.timeout=-1")...))
	api.Want(http.StatusCreated, "PUT /connectors/unheard/config", s.sink("name=unheard"))
	api.Want(http.StatusCreated, "PUT /connectors/well/config", s.sink("name=well"))

	api.Await("/connectors/c/status", "tasks/0/stall/reason", "1 records have been read, and none of them gets through")
	status := api.Await("/connectors/unheard/status", "tasks/0/stall/reason",
		"in[0] stays at offset 0, though it has records up to 1; no member of the consumer group has that partition")
	wantFields(t, status, "tasks/0/state=RUNNING", "tasks/0/trace=.*no progress since .*")
	wantFields(t, api.Call("GET /connectors/well/status", nil), "tasks/0/stall/reason=", "tasks/0/trace=")
}

func TestAStallNamesARebalance(t *testing.T) {
	t.Parallel()
	s := newSite(t).startServices(1, nil)
	api := s.serve()
	// The member joins, and the broker never answers its request for an assignment.
	s.broker.ControlKey(kmsg.SyncGroup.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		s.broker.KeepControl()
		return nil, nil, true
	})
	s.Values("in", `{"k":"a"}`)
	api.Want(http.StatusCreated, "PUT /connectors/c/config", s.sink())

	status := api.Await("/connectors/c/status", "tasks/0/stall/reason", "in[0] stays at offset 0, though it has records up to 1; "+
		"no member of the consumer group has that partition; the consumer group is rebalancing, which waits up to max.poll.interval.ms for each member")
	wantFields(t, status, "tasks/0/state=RUNNING")
}

func TestASourceWithSeveralPartitionsWritesFullBatches(t *testing.T) {
	t.Parallel()
	const inputs = 100
	s := newSite(t).startServices(1, nil)
	var requests atomic.Int32
	s.broker.ControlKey(kmsg.Produce.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		requests.Add(1)
		return nil, nil, false
	})
	source := s.scripted(connector.SourcePlan{})
	source.send(slices.Repeat([]string{"a=1"}, inputs)...)
	batch := <-source.batches
	for i := range batch {
		batch[i].Partition = fmt.Sprint(i % 2)
	}
	source.batches <- batch
	s.run(scriptConfig())
	s.Consume("in", inputs)
	// The first record for a topic goes alone.
	if got := requests.Load(); got > 2 {
		t.Errorf("%d inputs took %d requests", inputs, got)
	}
}

// A bareSink only counts what it is given.
type bareSink struct {
	plan    connector.SinkPlan
	written atomic.Int64
}

func (s *site) bareSink(plan connector.SinkPlan) (*bareSink, map[string]string) {
	sink := &bareSink{plan: plan}
	s.classes = append(s.classes, connector.Class{Names: []string{"Bare"}, NewSink: func(connector.Config) (connector.Sink, error) { return sink, nil }})
	return sink, with(nil, "name=c", "connector.class=Bare", "topics=in", "value.converter=ByteArrayConverter")
}

func (k *bareSink) Plan() connector.SinkPlan { return k.plan }
func (*bareSink) Prepare(*connector.Record) (connector.Message, error) {
	return connector.Message{}, nil
}
func (k *bareSink) Open(connector.Task) (connector.Writer, error) { return k, nil }
func (*bareSink) Close() error                                    { return nil }

func (k *bareSink) Write(_ context.Context, messages []connector.Message) error {
	if len(messages) == 0 {
		return errors.New("there is nothing to write")
	}
	k.written.Add(int64(len(messages)))
	return nil
}

func TestASinkNeedsNoLimitsInItsPlan(t *testing.T) {
	t.Parallel()
	s := newSite(t).startServices(1, nil)
	sink, config := s.bareSink(connector.SinkPlan{})
	s.Values("in", "a", "b")
	s.run(config)
	s.AwaitCommitted("connect-c", 2)
	if got := sink.written.Load(); got != 2 {
		t.Errorf("%d records were written", got)
	}
}

func TestTheInputThatEndsATaskIsNotSettled(t *testing.T) {
	t.Parallel()
	s := newSite(t).startServices(1, nil)
	s.worker["record.max.bytes"] = "1000"
	source := s.scripted(connector.SourcePlan{})
	source.send("a=1", "b=large", "c=3")
	wantError(t, s.run(scriptConfig()).wait(), "b=large", "record.max.bytes")
	source.expect("a=1 failed:b=large kept:b=large")
}

// The records after one that crashes a plugin are not run. None of them may be blamed when the first one's partition is revoked meanwhile.
func TestOnlyTheRecordAtFaultIsBlamedAfterARevoke(t *testing.T) {
	t.Parallel()
	s := newSite(t).startServices(2, nil).installProbe("1")
	s.worker = with(s.worker, "task.shutdown.graceful.timeout.ms=0", "consumer.partition.assignment.strategy=CooperativeStickyAssignor")
	s.Values("in", `{"k":"healthy"}`)
	s.Produce(
		&kgo.Record{Topic: "in", Partition: 1, Value: []byte(`{"k":"a","do":"sleep","n":1000}`)},
		&kgo.Record{Topic: "in", Partition: 1, Value: []byte(`{"k":"a","do":"panic"}`)})
	// The second partition comes first in the batch.
	s.broker.ControlKey(kmsg.Fetch.Int16(), func(r kmsg.Request) (kmsg.Response, error, bool) {
		for _, topic := range r.(*kmsg.FetchRequest).Topics {
			slices.SortFunc(topic.Partitions, func(a, b kmsg.FetchRequestTopicPartition) int { return int(b.Partition - a.Partition) })
		}
		return nil, nil, false
	})
	worker := s.run(s.sink(probing...))
	s.awaitLog("partitions assigned")
	// While the plugin sleeps, this member takes the second partition. It never reads it.
	kafkatest.Connect(t, s.Addr, kgo.ConsumerGroup("connect-c"), kgo.ConsumeTopics("in"), kgo.DisableAutoCommit(), kgo.HeartbeatInterval(50*time.Millisecond))
	wantError(t, worker.wait(), "in[1]@1: ", "told to panic")
}

// It measures the whole process, so it does not run beside other tests.
func TestAnIdleTaskKeepsNoRecords(t *testing.T) {
	const partitions = 100
	s := newSite(t).startServices(partitions, nil)
	_, config := s.bareSink(connector.SinkPlan{InFlight: 1, Batch: 10})
	s.run(config)
	s.awaitMembers("connect-c", 1)
	before := liveHeap()
	value := []byte(strings.Repeat("x", 900_000))
	for partition := range int32(partitions) {
		s.Produce(&kgo.Record{Topic: "in", Partition: partition, Value: value})
	}
	s.AwaitCommitted("connect-c", partitions)
	ends, err := s.Admin.ListEndOffsets(t.Context(), "in")
	if err == nil {
		_, err = s.Admin.DeleteRecords(t.Context(), ends.Offsets()) // The stand-in keeps them in the same heap.
	}
	if err != nil {
		t.Fatal(err)
	}
	if grown := liveHeap() - before; grown > 20<<20 {
		t.Errorf("after 90 MB of records, the heap has grown by %d MiB", grown>>20)
	}
}

func liveHeap() int64 {
	runtime.GC()
	runtime.GC() // A pool's content outlives one collection.
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// Each principal has only the rights that docs/kafka.md lists for it.
func TestTransactionsUseTheProducersLogin(t *testing.T) {
	t.Parallel()
	allow := func(resource kmsg.ACLResourceType, name string, operation kmsg.ACLOperation) kfake.ACL {
		return kfake.ACL{Resource: resource, Name: name, Pattern: kmsg.ACLResourcePatternTypePrefixed, Operation: operation, Allow: true}
	}
	group := allow(kmsg.ACLResourceTypeGroup, "connect-", kmsg.ACLOperationRead)
	writing := []kfake.ACL{group, allow(kmsg.ACLResourceTypeTransactionalId, "connect-", kmsg.ACLOperationWrite), allow(kmsg.ACLResourceTypeTopic, "out", kmsg.ACLOperationWrite),
		allow(kmsg.ACLResourceTypeTopic, "in", kmsg.ACLOperationRead)}
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "in", "out"), kfake.EnableSASL(), kfake.EnableACLs(),
		kfake.Superuser("PLAIN", "admin", "admin"),
		kfake.User("PLAIN", "reader", "reader", group, allow(kmsg.ACLResourceTypeTopic, "in", kmsg.ACLOperationRead)),
		kfake.User("PLAIN", "blind", "blind", writing...),
		kfake.User("PLAIN", "writer", "writer", append(writing, allow(kmsg.ACLResourceTypeTopic, "out", kmsg.ACLOperationRead))...))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	s := newSite(t)
	s.Cluster = kafkatest.Connect(t, cluster.ListenAddrs()[0], kgo.SASL(plain.Auth{User: "admin", Pass: "admin"}.AsMechanism()))
	s.Values("in", "{}")
	run := func(producer string) process {
		s.worker["bootstrap.servers"] = s.Addr
		for role, user := range map[string]string{"consumer.": "reader", "producer.": producer} {
			s.worker = with(s.worker, role+"security.protocol=SASL_PLAINTEXT", role+"sasl.mechanism=PLAIN",
				fmt.Sprintf(`%ssasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required username=%q password=%[2]q;`, role, user))
		}
		return s.run(copier(guarantees[1]))
	}
	wantError(t, run("blind").wait(), "topic out: the producer needs Read access")
	if stable, _ := s.Admin.ListCommittedOffsets(t.Context(), "out"); stable["out"][0].Offset == 0 {
		t.Error("the failed task has left its transaction open")
	}
	run("writer")
	s.AwaitCommitted("connect-c", 1)
}

func TestExactlyOnceGoesOnWhenAnInputIsDeletedUnderItsRecords(t *testing.T) {
	t.Parallel()
	s := newSite(t).startServices(1, nil)
	s.CreateTopic("doomed", 1)
	s.worker = with(s.worker, "task.pending.max.bytes=1", "task.shutdown.graceful.timeout.ms=0", "consumer.allow.auto.create.topics=false", "producer.retry.backoff.max.ms=100")
	var deleted atomic.Bool
	s.broker.ControlKey(kmsg.TxnOffsetCommit.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		s.broker.DropControl()
		s.broker.SleepControl(func() {
			_, err := s.Admin.DeleteTopic(t.Context(), "doomed")
			deleted.Store(err == nil)
		})
		return nil, nil, false
	})
	s.CreateTopic("out", 1)
	s.Values("doomed", `"gone"`)
	s.run(copier(guarantees[1], "topics=in,doomed"))
	kafkatest.Eventually(t, "the topic is deleted", deleted.Load)
	s.Values("in", `"kept"`)
	if got := values(s.Consume("out", 1)); !slices.Equal(got, []string{`"kept"`}) {
		t.Errorf("got %v", got)
	}
}

func TestAPartitionThatIsAddedIsReadFromItsStart(t *testing.T) {
	t.Parallel()
	s := newSite(t).startServices(1, nil)
	// The client would not look for partitions by itself within the test's time.
	s.run(s.sink("consumer.override.auto.offset.reset=latest", "consumer.override.metadata.max.age.ms=3600000"))
	s.awaitLog("partitions assigned")
	if _, err := s.Admin.CreatePartitions(t.Context(), 1, "in"); err != nil {
		t.Fatal(err)
	}
	kafkatest.Connect(t, s.Addr).Produce(&kgo.Record{Topic: "in", Partition: 1, Value: []byte(`{"k":"a"}`)})
	if got := ids(s.messages(1)); got != "in:1:0" {
		t.Errorf("got %s", got)
	}
}
