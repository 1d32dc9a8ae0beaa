package cluster

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ferrule-connect/ferrule/internal/testing/kafkatest"
)

func TestTasksMoveOnlyWhenTheyMustAndNeverRunTwice(t *testing.T) {
	s := newSite(t)
	a, b := s.start("a"), s.start("b")
	a.awaitSpread("none", nil)
	b.create(12)
	a.awaitSpread("x", map[string]int{"a": 6, "b": 6})
	c := s.start("c")
	c.awaitSpread("x", map[string]int{"a": 4, "b": 4, "c": 4})
	if err := a.stop(); err != nil {
		t.Fatal(err)
	}
	b.awaitSpread("x", map[string]int{"b": 6, "c": 6})
	kafkatest.Eventually(t, "the report of the worker that left is removed", func() bool { return len(under[Report](c.statuses, reportKey)) == 2 })

	s.mu.Lock()
	c.hash = "other"
	if s.starts != 12+4+4 {
		t.Errorf("tasks were started %d times", s.starts)
	}
	s.mu.Unlock()
	c.NoteChange()
	kafkatest.Eventually(t, "status shows that the builds differ", func() bool {
		status, _ := b.Status("x")
		return slices.Equal(status.Disagreements(), []string{"mapper is p 1 (sha256 other) on c, but p 1 (sha256 same) on b"})
	})
}

func TestAnUpdateStartsAgainWhenItsCommitMeetsAFencing(t *testing.T) {
	s := newSite(t)
	n := s.start("a")
	var refused atomic.Bool
	s.broker.ControlKey(kmsg.EndTxn.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		refused.Store(true)
		response := request.ResponseKind().(*kmsg.EndTxnResponse)
		response.ErrorCode = kerr.UnknownServerError.Code
		return response, nil, true
	})
	n.create(1)
	if _, exists := n.Definition("x"); !exists || !refused.Load() {
		t.Errorf("the connector exists: %t, and a commit was refused: %t; want both", exists, refused.Load())
	}
}

func TestUpdatesFromAllWorkersAreAppliedOneByOne(t *testing.T) {
	s := newSite(t)
	nodes := []*node{s.start("a"), s.start("b"), s.start("c")}
	nodes[0].create(1)
	var writers sync.WaitGroup
	for _, n := range nodes {
		writers.Go(func() {
			for range 5 {
				if err := n.Update(t.Context(), "x", func(d *Definition) (*Definition, error) { d.Restarts++; return d, nil }); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	if err := errors.Join(nodes[1].SetLogLevel(t.Context(), "root", "DEBUG"), nodes[2].Sync(t.Context())); err != nil {
		t.Fatal(err)
	}
	if d, _ := nodes[2].Definition("x"); d.Restarts != 15 {
		t.Errorf("%d of 15 updates are there", d.Restarts)
	}
	kafkatest.Eventually(t, "every worker has the log level", func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return !slices.ContainsFunc(nodes, func(n *node) bool { return !slices.Equal(n.levels, []string{"root=DEBUG"}) })
	})
}

func TestAWorkerThatIsCutOffStopsItsTasksAndComesBack(t *testing.T) {
	s := newSite(t)
	g := s.group()
	g.SessionTimeout = 2 * time.Second
	a := s.launch("a", g)
	<-a.Ready()
	a.create(2)
	a.awaitSpread("x", map[string]int{"a": 2})

	var cut atomic.Bool
	cut.Store(true)
	for _, key := range []kmsg.Key{kmsg.Heartbeat, kmsg.JoinGroup} {
		s.broker.ControlKey(key.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
			s.broker.KeepControl()
			if cut.Load() {
				return nil, errors.New("cut"), true
			}
			return nil, nil, false
		})
	}
	kafkatest.Eventually(t, "the tasks have stopped", func() bool { return len(a.Held()) == 0 })
	wantError(t, a.Health(), "cut off")
	_, _, err := a.OpenOffsets(t.Context(), "x", 0)
	wantError(t, err, "no longer this worker's")
	cut.Store(false)
	a.awaitSpread("x", map[string]int{"a": 2})
}

func TestAStaleTaskCannotStoreOffsets(t *testing.T) {
	s := newSite(t)
	a := s.start("a")
	a.create(1)
	a.awaitSpread("x", map[string]int{"a": 1})
	open := func() (Cursor, map[string]string) {
		cursor, offsets, err := a.OpenOffsets(t.Context(), "x", 0)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(cursor.Close)
		return cursor, offsets
	}
	stale, _ := open()
	if err := stale.Put(t.Context(), map[string]string{"p": "1", "q": "1"}); err != nil {
		t.Fatal(err)
	}
	fresh, offsets := open()
	if err := fresh.Put(t.Context(), map[string]string{"p": "3"}); err != nil || offsets["p"] != "1" {
		t.Fatal(offsets, err)
	}
	if stale.Put(t.Context(), map[string]string{"p": "2"}) == nil {
		t.Error("the stale task has stored its offset")
	}
	if err := a.AlterOffsets(t.Context(), "x", map[string]string{"q": ""}); err != nil {
		t.Fatal(err)
	}
	if fresh.Put(t.Context(), map[string]string{"q": "2"}) == nil {
		t.Error("a task has undone an operator's change")
	}
	if offsets, err := s.start("b").Offsets(t.Context(), "x"); !maps.Equal(offsets, map[string]string{"p": "3"}) {
		t.Errorf("the offsets are %v (%v)", offsets, err)
	}
}

func TestAWorkerDoesNotFenceAnothersTask(t *testing.T) {
	s := newSite(t)
	a := s.start("a")
	a.create(1)
	a.awaitSpread("x", map[string]int{"a": 1})
	cursor, _, err := a.OpenOffsets(t.Context(), "x", 0)
	if err != nil {
		t.Fatal(err)
	}
	defer cursor.Close()
	_, _, err = s.start("b").OpenOffsets(t.Context(), "x", 0)
	wantError(t, err, "no longer this worker's")
	if err := cursor.Put(t.Context(), map[string]string{"p": "1"}); err != nil {
		t.Error(err)
	}
}

// A worker that joins while a connector is stopped starts its tasks again, under the old plan, if it is resumed during that join.
func TestAWorkerClaimsTheTasksThatItMayYetStart(t *testing.T) {
	s := newSite(t)
	a, b := s.start("a"), s.start("b")
	a.create(2)
	a.awaitSpread("x", map[string]int{"a": 1, "b": 1})
	b.awaitSpread("x", map[string]int{"a": 1, "b": 1})
	want, claims := b.Held(), make(chan claim, 1)
	s.broker.ControlKey(kmsg.JoinGroup.Int16(), func(r kmsg.Request) (kmsg.Response, error, bool) {
		if c, _ := decode[claim](r.(*kmsg.JoinGroupRequest).Protocols[0].Metadata); c.Name == "b" {
			s.broker.DropControl()
			claims <- c
		}
		return nil, nil, false
	})
	if err := b.Update(t.Context(), "x", func(d *Definition) (*Definition, error) { d.Target = Stopped; return d, nil }); err != nil {
		t.Fatal(err)
	}
	if got := (<-claims).Owned; !slices.Equal(got["x"], want["x"]) {
		t.Errorf("it claims %v, and its plan has %v", got, want)
	}
}

func TestARebalanceOutlastsASilentWorkersLease(t *testing.T) {
	s := newSite(t)
	joins := make(chan *kmsg.JoinGroupRequest, 1)
	s.broker.ControlKey(kmsg.JoinGroup.Int16(), func(r kmsg.Request) (kmsg.Response, error, bool) {
		s.broker.DropControl()
		joins <- r.(*kmsg.JoinGroupRequest)
		return nil, nil, false
	})
	g := s.group()
	g.RebalanceTimeout = time.Second
	s.launch("a", g)
	if join := <-joins; join.RebalanceTimeoutMillis <= join.SessionTimeoutMillis {
		t.Errorf("a rebalance waits %d ms, and the session lasts %d", join.RebalanceTimeoutMillis, join.SessionTimeoutMillis)
	}
}

func TestADeletedConnectorLeavesNoTopics(t *testing.T) {
	s := newSite(t)
	a := s.start("a")
	a.create(1)
	s.mu.Lock()
	a.topics = map[string][]string{"x": {"in"}, "deleted": {"in"}}
	s.mu.Unlock()
	a.NoteChange()
	kafkatest.Eventually(t, "the topic is noted", func() bool { return len(a.Topics("x")) == 1 })
	if err := errors.Join(a.Sync(t.Context()), a.Update(t.Context(), "x", func(*Definition) (*Definition, error) { return nil, nil })); err != nil {
		t.Fatal(err)
	}
	if left := under[bool](a.statuses, topicKey); len(left) > 0 {
		t.Errorf("%v is left", left)
	}
}

func (s *site) compacted(topic string, partitions int32, records ...string) {
	if _, err := s.Admin.CreateTopic(s.t.Context(), partitions, 1, map[string]*string{"cleanup.policy": new("compact")}, topic); err != nil {
		s.t.Fatal(err)
	}
	for _, r := range records {
		key, value, _ := strings.Cut(r, "\t")
		s.Produce(&kgo.Record{Topic: topic, Key: []byte(key), Value: []byte(value)})
	}
}

func TestOtherProgramsStateIsRefused(t *testing.T) {
	for name, c := range map[string]struct {
		prepare func(*site)
		want    string
	}{
		"Connect's configs": {func(s *site) { s.compacted("config", 1, "session-key\t{}") }, "config.storage.topic: config holds records that Ferrule has not written.*same name"},
		"Connect's offsets": {func(s *site) { s.compacted("offset", 25) }, "offset.storage.topic: offset has 25 partitions.*same name"},
		"not compacted":     {func(s *site) { s.CreateTopic("status", 1) }, "status has cleanup.policy=delete"},
		"a later format":    {func(s *site) { s.compacted("config", 1, "ferrule:connector:x\t"+`{"format":2}`) }, "config[0]@0.*upgrade it"},
		"another cluster's": {func(s *site) {
			g := s.group()
			g.ID = "other"
			other := s.launch("other", g)
			kafkatest.Eventually(s.t, "it has joined", func() bool { return other.Health() == nil })
		}, "config is the config.storage.topic of the group other"},
		"Connect's group": {func(s *site) {
			join := kmsg.NewPtrJoinGroupRequest()
			join.Group, join.ProtocolType, join.SessionTimeoutMillis, join.RebalanceTimeoutMillis = "g", "connect", 60_000, 60_000
			join.Protocols = []kmsg.JoinGroupRequestProtocol{{Name: "sessioned"}}
			for range 2 {
				joined, err := join.RequestWith(s.t.Context(), s.Client)
				if err != nil {
					s.t.Fatal(err)
				}
				join.MemberID = joined.MemberID
			}
		}, "group.id: g is the group of a Kafka Connect cluster.*same name"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			c.prepare(s)
			a := s.launch("a", s.group())
			wantError(t, a.wait(), strings.Split(c.want, ".*")...)
			select {
			case <-a.Ready():
				t.Error("the worker was ready to store connectors there")
			default:
			}
		})
	}
}

// Every later release must read what this one stored, and pass over what a later one adds.
func TestFormat1(t *testing.T) {
	s := newSite(t)
	s.compacted("config", 1,
		"ferrule:owner:\t"+`{"format":1,"value":"the config.storage.topic of the group g"}`,
		"ferrule:connector:a:b\t"+`{"format":1,"value":{"config":{"name":"a:b"},"type":"source","maxTasks":2,"target":"PAUSED","restarts":1,"taskRestarts":{"1":3},"revision":"R","new":1}}`,
		"ferrule:logger:root\t"+`{"format":1,"value":{"level":"DEBUG","request":"Q"}}`,
		"ferrule:new:kind\t"+`{"format":2}`)
	s.compacted("status", 1, "ferrule:topic:in:a:b\t"+`{"format":1,"value":true}`,
		"ferrule:report:W:a:b\t"+`{"format":1,"value":{"revision":"R","state":"PAUSED","tasks":[{"id":0,"state":"FAILED","trace":"why","read":1,"lag":-1}]}}`)
	s.compacted("offset", 1, "ferrule:offset:a%3Ab:/in.txt\t"+`{"format":1,"value":"byte=4"}`)
	a := s.start("a")
	d, _ := a.Definition("a:b")
	offsets, err := a.Offsets(t.Context(), "a:b")
	if err != nil || d.Config["name"] != "a:b" || d.Type != "source" || d.Tasks() != 2 || d.Target != Paused || d.TaskRestarts[1] != 3 ||
		offsets["/in.txt"] != "byte=4" || !slices.Equal(a.Topics("a:b"), []string{"in"}) {
		t.Errorf("read %+v, %v and %v (%v)", d, offsets, a.Topics("a:b"), err)
	}
}
