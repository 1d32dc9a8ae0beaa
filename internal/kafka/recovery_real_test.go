//go:build real

package kafka

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ferrule-connect/ferrule/internal/failure"
	"github.com/ferrule-connect/ferrule/internal/testing/kafkatest"
	"github.com/ferrule-connect/ferrule/internal/testing/peer"
)

// A doomed transaction writes one record and the offset 1. Its topic, its group or both are on a broker that is down when it ends.
type doomed struct {
	t       *testing.T
	cluster *kafkatest.Cluster
	config  *Config
	scope   TransactionScope
	topic   string
}

// A holdBeforeEnd keeps a producer from ending its transaction until the broker is down.
type holdBeforeEnd struct{ hold func() }

func (h holdBeforeEnd) OnBrokerE2E(_ kgo.BrokerMetadata, key int16, _ kgo.BrokerE2E) {
	if key == kmsg.TxnOffsetCommit.Int16() {
		h.hold()
	}
}

func (d *doomed) open(config *Config) (transactor *Transactor, err error) {
	kafkatest.Eventually(d.t, "the id is taken, or refused", func() bool {
		transactor, err = config.OpenTransactor(d.t.Context(), Owner{}, new(d.scope))
		return !failure.IsTemporary(err)
	})
	if err == nil {
		d.t.Cleanup(transactor.Close)
	}
	return transactor, err
}

// interrupted does the first steps of recovery, as a worker does that then dies.
func (d *doomed) interrupted(addPartitions bool) claim {
	t := &Transactor{scope: &d.scope, client: d.cluster.Client}
	c, err := t.claim(d.t.Context(), d.scope.ID)
	if err == nil && addPartitions {
		err = t.addPartitions(d.t.Context(), c, []openPartition{{topic: d.topic}})
	}
	if err != nil {
		d.t.Fatal(err)
	}
	return c
}

// forget takes the id as another program would, after which Kafka no longer knows the last outcome. It returns the producer id.
func (d *doomed) forget() int64 {
	producerID, _, err := kafkatest.Connect(d.t, d.cluster.Addr, kgo.TransactionalID(d.scope.ID)).Client.ProducerID(d.t.Context())
	if err != nil {
		d.t.Fatal(err)
	}
	return producerID
}

// abortOffsets checks that recovery waits for the group's offsets, and then aborts their transaction with Kafka's own tool.
func (d *doomed) abortOffsets(producerID int64) {
	if _, err := d.config.OpenTransactor(d.t.Context(), Owner{}, new(d.scope)); !failure.IsTemporary(err) || !strings.Contains(err.Error(), "offsets of the group") {
		d.t.Fatalf("got %v", err)
	}
	described, _ := d.cluster.Admin.DescribeProducers(d.t.Context(), kadm.TopicsSet{"__consumer_offsets": {0: {}, 1: {}}})
	described.EachProducer(func(p kadm.DescribedProducer) {
		if p.ProducerID == producerID {
			d.runTool("abort", "--topic", p.Topic, "--partition", fmt.Sprint(p.Partition), "--start-offset", fmt.Sprint(p.CurrentTxnStartOffset))
		}
	})
}

// refusedUntil checks that recovery fails with advice, and then follows that advice with Kafka's own tool.
func (d *doomed) refusedUntil(advice string, arguments ...string) {
	if _, err := d.open(d.config); err == nil || !strings.Contains(err.Error(), advice) {
		d.t.Fatalf("got %v, want an error with %q", err, advice)
	}
	d.runTool(arguments...)
}

func (d *doomed) runTool(arguments ...string) {
	tool := peer.Java(d.t, "kafka-tools", "Transactions.java", append([]string{"--bootstrap-server", d.cluster.Addr}, arguments...)...)
	if out, err := tool.CombinedOutput(); err != nil {
		d.t.Fatalf("%v: %s", err, out)
	}
}

func TestRealSkippedMarkersAreWrittenAfterAll(t *testing.T) {
	peer.Classpath(t, "kafka-tools")
	brokers := peer.UnevenKafka(t)
	cluster := kafkatest.Connect(t, brokers.Brokers[0].Addr)
	peer.CreateTopicOn(t, cluster.Client, "in", peer.SteadyBroker)
	const steady, flaky = peer.SteadyBroker, peer.FlakyBroker

	cases := []struct {
		name           string
		topicOn, group int32
		abort          bool
		before         func(*doomed) // what happens between the outage and the recovery
		repeated       bool          // The operator has to abort the offset.
		lost           bool          // The operator has to abort the record.
	}{
		{name: "output", topicOn: flaky, group: steady},
		{name: "offsets", topicOn: steady, group: flaky},
		{name: "both", topicOn: flaky, group: flaky},
		{name: "aborted", topicOn: flaky, group: flaky, abort: true},
		{name: "retired", topicOn: flaky, group: flaky, before: func(d *doomed) {
			d.scope.ID, d.scope.Retired = "task-0", func(n int) string { return []string{"retired", "unused"}[n] }
		}},
		{name: "died-after-claim", topicOn: flaky, group: flaky, before: func(d *doomed) { d.interrupted(false) }},
		{name: "died-in-repair", topicOn: flaky, group: flaky, before: func(d *doomed) { d.interrupted(true) }},
		{name: "repair-aborted", topicOn: flaky, group: steady, lost: true, before: func(d *doomed) {
			c := d.interrupted(true)
			c.last = aborted // as the coordinator does when the repair times out
			if err := (&Transactor{client: d.cluster.Client}).endRepair(d.t.Context(), c); err != nil {
				d.t.Fatal(err)
			}
			d.refusedUntil("forceTerminateTransaction --transactionalId repair-aborted", "forceTerminateTransaction", "--transactionalId", d.scope.ID)
		}},
		{name: "outcome-forgotten", topicOn: flaky, group: steady, lost: true, before: func(d *doomed) {
			d.forget()
			d.refusedUntil("open on [outcome-forgotten[0]@0]", "abort", "--topic", d.topic, "--partition", "0", "--start-offset", "0")
		}},
		{name: "offsets-forgotten", topicOn: steady, group: flaky, repeated: true, before: func(d *doomed) { d.abortOffsets(d.forget()) }},
	}

	var written, ended sync.WaitGroup
	down := make(chan struct{})
	all := make([]*doomed, len(cases))
	for i, c := range cases {
		d := &doomed{t: t, cluster: cluster, topic: c.name, config: mustParse(t, Producer, props{"bootstrap.servers": cluster.Addr})}
		d.scope = TransactionScope{ID: c.name, Timeout: 10 * time.Minute, Group: groupOn(t, cluster.Admin, c.name, c.group)}
		all[i] = d
		peer.CreateTopicOn(t, cluster.Client, d.topic, c.topicOn)
		offsets := kadm.Offsets{}
		offsets.AddOffset("in", 0, 0, -1)
		if err := cluster.Admin.CommitAllOffsets(t.Context(), d.scope.Group, offsets); err != nil {
			t.Fatal(err)
		}

		held := mustParse(t, Producer, props{"bootstrap.servers": cluster.Addr})
		held.add(kgo.WithHooks(holdBeforeEnd{sync.OnceFunc(func() {
			written.Done()
			<-down
		})}))
		transactor, err := d.open(held)
		if err != nil {
			t.Fatal(err)
		}
		written.Add(1)
		ended.Go(func() { d.end(transactor, c.abort, down) })
	}
	written.Wait()
	brokers.Brokers[flaky-1].Stop(t)
	close(down)
	ended.Wait()
	checkWhoWaitsForAnUnrelatedPartition(t, cluster)
	brokers.Brokers[flaky-1].Start(t)
	brokers.AwaitInSync(t)

	for i, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			d := all[i]
			d.t = t
			if c.topicOn == flaky && !d.isBlocked() {
				t.Fatal("Kafka has not skipped the marker, so this test shows nothing")
			}
			if c.before != nil {
				c.before(d)
			}
			transactor, err := d.open(d.config)
			if err != nil {
				t.Fatal(err)
			}
			if d.isBlocked() {
				t.Error("the transaction is still open")
			}
			// An abort must not take the earlier record with it, and a commit must not bring it back.
			if err := transactor.Commit(t.Context(), []*kgo.Record{d.record("aborted"), d.record(strings.Repeat("x", 2<<20))}, nil); !failure.IsRecord(err) {
				t.Fatal(err)
			}
			if err := transactor.Commit(t.Context(), []*kgo.Record{d.record("last")}, nil); err != nil {
				t.Fatal(err)
			}

			want, wantOffset := []string{"first", "last"}, int64(1)
			if c.abort || c.lost {
				want = want[1:]
			}
			if c.abort || c.repeated {
				wantOffset = 0
			}
			var got []string
			for _, r := range cluster.ConsumeUntil(d.topic, func(r []*kgo.Record) bool { return len(r) > 0 && string(r[len(r)-1].Value) == "last" }) {
				got = append(got, string(r.Value))
			}
			if offset := cluster.Committed(d.scope.Group); !slices.Equal(got, want) || offset != wantOffset {
				t.Errorf("got %v and the offset %d, want %v and %d", got, offset, want, wantOffset)
			}
		})
	}
}

func (d *doomed) record(value string) *kgo.Record {
	return &kgo.Record{Topic: d.topic, Value: []byte(value)}
}

// end runs the doomed transaction. The Transactor must not take it for finished.
func (d *doomed) end(transactor *Transactor, abort bool, down <-chan struct{}) {
	ctx, cancel := context.WithCancel(d.t.Context())
	defer cancel()
	go func() {
		<-down
		time.AfterFunc(5*time.Second, cancel) // It would wait for the broker.
	}()
	topics, _ := d.cluster.Admin.ListTopics(ctx, "in")
	offsets := &MemberOffsets{Generation: -1, Offsets: kadm.Offsets{}, TopicIDs: map[string][16]byte{"in": topics["in"].ID}}
	offsets.Offsets.AddOffset("in", 0, 1, -1)

	var err error
	if abort {
		transactor.broken = true // as in Commit
		producerID, epoch, _ := transactor.client.ProducerID(ctx)
		_ = transactor.client.BeginTransaction() // A failure here shows as a marker that is not skipped.
		_ = Send(ctx, transactor.client, []*kgo.Record{d.record("first")})
		_ = transactor.addOffsets(ctx, producerID, epoch, offsets)
		err = transactor.end(ctx, kgo.TryAbort, producerID, kadm.TopicsSet{d.topic: {0: {}}}, nil)
	} else {
		err = transactor.Commit(ctx, []*kgo.Record{d.record("first")}, offsets)
	}
	if !failure.IsTemporary(Classify(err)) {
		d.t.Errorf("%s: a transaction whose marker was skipped has ended with %v", d.topic, err)
	}
	transactor.Close()
}

func (d *doomed) isBlocked() bool {
	stable, err := ListOffsets(d.t.Context(), d.cluster.Admin.ListCommittedOffsets, d.topic)
	if err != nil {
		d.t.Fatal(err)
	}
	return stable[d.topic][0].Offset == 0
}

// groupOn returns the name of a group whose coordinator is that broker.
func groupOn(t *testing.T, admin *kadm.Client, prefix string, broker int32) (group string) {
	n := 0
	kafkatest.Eventually(t, "a group has that coordinator", func() bool {
		n++
		group = fmt.Sprint(prefix, "-", n)
		return admin.FindGroupCoordinators(t.Context(), group)[group].NodeID == broker
	})
	return group
}

// checkWhoWaitsForAnUnrelatedPartition is called while some partitions have no leader.
func checkWhoWaitsForAnUnrelatedPartition(t *testing.T, cluster *kafkatest.Cluster) {
	config := mustParse(t, Producer, props{"bootstrap.servers": cluster.Addr})
	newScope := func() *TransactionScope { return &TransactionScope{ID: "bystander", Timeout: time.Minute} }
	commit := func(who string, scope *TransactionScope) *Transactor {
		transactor, err := config.OpenTransactor(t.Context(), Owner{}, scope)
		if err == nil {
			err = transactor.Commit(t.Context(), []*kgo.Record{{Topic: "in"}}, nil)
		}
		if err != nil {
			t.Fatalf("%s: %v", who, err)
		}
		return transactor
	}
	commit("a new task", newScope()).Close()
	scope := newScope()
	commit("a task after a clean stop", scope).client.Close()
	commit("the same task after a failure", scope).client.Close()
	if _, err := config.OpenTransactor(t.Context(), Owner{}, newScope()); !failure.IsTemporary(err) || !strings.Contains(err.Error(), "[0], which has no leader") {
		t.Errorf("a task after a kill got %v", err)
	}
}
