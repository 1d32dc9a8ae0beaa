package host_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ferrule-connect/ferrule/internal/testing/kafkatest"
)

// recreateInput deletes the topic "in" and creates it again. It returns how message ids name the new topic.
func (s *site) recreateInput() string {
	if _, err := s.Admin.DeleteTopic(s.t.Context(), "in"); err != nil {
		s.t.Fatal(err)
	}
	s.Cluster = kafkatest.Connect(s.t, s.worker["bootstrap.servers"]) // A client never writes to the new topic of an old name.
	created, err := s.Admin.CreateTopic(s.t.Context(), 1, 1, nil, "in")
	if err != nil {
		s.t.Fatal(err)
	}
	return "in@" + base64.RawURLEncoding.EncodeToString(created.ID[:])
}

// runUntilCommitted runs a worker that has no state of its own, until the sink has committed an offset.
func (s *site) runUntilCommitted(config map[string]string, offset int64) {
	s.worker["state.dir"] = s.t.TempDir()
	worker := s.run(config)
	s.AwaitCommitted("connect-"+config["name"], offset)
	if err := worker.stop(); err != nil {
		s.t.Fatal(err)
	}
}

func TestATopicThatIsCreatedAgainHasNewMessageIDs(t *testing.T) {
	t.Parallel()
	newSite(t).startServices(1, nil).checkIDsOfRecreatedTopics()
}

func (s *site) checkIDsOfRecreatedTopics() {
	t := s.t
	s.Values("in", `{"k":"a"}`)
	s.runUntilCommitted(s.sink(), 1)

	// No worker sees this happen, and the next connector has no offsets.
	second := s.recreateInput()
	s.Values("in", `{"k":"a"}`)
	s.runUntilCommitted(s.sink("name=d"), 1)
	s.Values("in", `{"k":"a"}`)
	s.runUntilCommitted(s.sink("name=d"), 2)
	s.runUntilCommitted(s.sink("name=replay"), 2)
	want := fmt.Sprintf("in:0:0 %s:0:0 %[1]s:0:1", second)
	if got := ids(s.messages(1)); got != want {
		t.Fatalf("got %s, want %s", got, want)
	}

	s.run(s.sink("name=d"))
	s.Values("in", `{"k":"a"}`)
	s.AwaitCommitted("connect-d", 3)
	third := s.recreateInput()
	s.Values("in", `{"k":"a"}`)
	if got := s.messages(5)[4].MessageID; got != third+":0:0" {
		t.Errorf("a running task gives the id %s, want %s:0:0", got, third)
	}
}

func TestMessageIDsOfASinkThatMayOnlyRead(t *testing.T) {
	t.Parallel()
	s := newSite(t).startServices(1, nil)
	topic := s.recreateInput()
	denied := s.broker.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.CreateTopics}, Err: kerr.TopicAuthorizationFailed, Count: -1})
	s.Values("in", `{"k":"a"}`, `{"k":"a"}`)

	// A group in the middle of a topic keeps its ids.
	offsets := kadm.Offsets{}
	offsets.AddOffset("in", 0, 1, -1)
	if err := s.Admin.CommitAllOffsets(t.Context(), "connect-upgraded", offsets); err != nil {
		t.Fatal(err)
	}
	s.runUntilCommitted(s.sink("name=upgraded"), 2)

	// A new one cannot know the topic's past. It keeps its ids too, even once it can.
	s.runUntilCommitted(s.sink(), 2)
	denied.Remove()
	s.Values("in", `{"k":"a"}`)
	s.runUntilCommitted(s.sink(), 3)
	if got, want := ids(s.messages(1)), fmt.Sprintf("in:0:1 %s:0:0 %[1]s:0:1 %[1]s:0:2", topic); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAnOffsetThatIsSetByHandKeepsMessageIDs(t *testing.T) {
	t.Parallel()
	s := newSite(t).startServices(1, nil)
	s.broker.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.CreateTopics}, Topic: "ferrule-starting-states", Err: kerr.TopicAuthorizationFailed, Count: -1})
	s.Values("in", `{"k":"a"}`)
	offsets := kadm.Offsets{}
	offsets.AddOffset("in", 0, 0, -1)
	if err := s.Admin.CommitAllOffsets(t.Context(), "connect-upgraded", offsets); err != nil {
		t.Fatal(err)
	}
	s.runUntilCommitted(s.sink("name=upgraded"), 1)
	topic := s.recreateInput()
	s.Values("in", `{"k":"a"}`)

	api := s.serve()
	replay := func(end int64) {
		api.Want(http.StatusOK, "PATCH /connectors/c/offsets", `{"offsets":[{"partition":{"kafka_topic":"in","kafka_partition":0},"offset":{"kafka_offset":0}}]}`)
		api.Want(http.StatusAccepted, "PUT /connectors/c/resume", nil)
		s.AwaitCommitted("connect-c", end)
		api.Want(http.StatusNoContent, "PUT /connectors/c/stop", nil)
	}
	api.Want(http.StatusCreated, "POST /connectors", map[string]any{"name": "c", "config": s.sink(), "initial_state": "STOPPED"})
	replay(1) // The group has no offset in the new topic.
	s.Values("in", `{"k":"a"}`)
	replay(2) // Now it has one.
	if got, want := ids(s.messages(1)), fmt.Sprintf("in:0:0 %s:0:0 %[1]s:0:1", topic); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestWholeValuesThatAreSentAsVariablesAreCounted(t *testing.T) {
	t.Parallel()
	for _, row := range []struct {
		name     string
		settings []string
		first    string
		count    int
		shown    bool
	}{
		{"no path was set", nil, `{"k":"a"}`, 2, false},
		{"other records have variables", nil, `{"k":"a","variables":{}}`, 1, true},
		{"a path was set", []string{"message.path.variables=$.order"}, `{"k":"a"}`, 2, true},
		{"it was asked for", []string{"message.path.variables=$.order", "message.variables.missing=DOCUMENT"}, `{"k":"a"}`, 2, false},
	} {
		t.Run(row.name, func(t *testing.T) {
			s := newSite(t).startServices(1, nil)
			api := s.serve("cluster.name=east")
			api.Want(http.StatusCreated, "PUT /connectors/c/config", s.sink(row.settings...))
			s.Values("in", row.first, `{"k":"b"}`)
			s.AwaitCommitted("connect-c", 2)
			awaitMetrics(t, api, fmt.Sprintf(`task_notices_total{cluster="east",connector="c",source="mapper",task="0"} %d`, row.count))
			if row.shown {
				api.Await("/connectors/c/status", "tasks/0/notices/0/source", "mapper")
			} else if text := api.Want(http.StatusOK, "GET /connectors/c/status", nil).Text + s.log.String(); strings.Contains(text, "notice") {
				t.Errorf("a notice shows in %s", text)
			}
		})
	}
}

func TestTheMappersAdviceWorks(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	worker := s.newWorker()
	for _, row := range []struct {
		record, advice string
		cure           []string
		want           string
	}{
		{`{"k":1.0E7}`, "Cast", []string{"transforms=c", "transforms.c.type=Cast$Value", "transforms.c.spec=k:int64"}, `"correlationKey":"10000000"`},
		{`{"k":[{"id":"a"}]}`, "[0].id", []string{"message.path.messageName=$.k[0].id", "message.path.correlationKey=$.k[0].id"}, `"correlationKey":"a"`},
		{`{"id":"a"}`, "message.name", []string{"message.name=OrderPaid", "message.path.correlationKey=id"}, `"name":"OrderPaid"`},
		{`{"k":"a","timeToLive":"PT5M"}`, "set it empty", []string{"message.path.timeToLive="}, `"timeToLive":3600000`},
		{`null`, "RecordIsTombstone", []string{"transforms=f", "transforms.f.type=Filter", "transforms.f.predicate=p", "predicates=p", "predicates.p.type=RecordIsTombstone"}, "dropped"},
	} {
		if got := s.try(worker, s.sink(), false, row.record)[0]; !strings.Contains(got, row.advice) {
			t.Errorf("%s: got %s, want advice with %q", row.record, got, row.advice)
		}
		if got := s.try(worker, s.sink(row.cure...), false, row.record)[0]; !strings.Contains(got, row.want) {
			t.Errorf("%s with %q: got %s, want %s", row.record, row.cure, got, row.want)
		}
	}
}
