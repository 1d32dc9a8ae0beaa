package host_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/testing/kafkatest"
)

// A script is a source that reads what a test hands it, and notes what the host says of each input.
type script struct {
	t       testing.TB
	plan    connector.SourcePlan
	batches chan []connector.Input

	mu    sync.Mutex
	heard []string
}

func (s *site) scripted(plan connector.SourcePlan) *script {
	source := &script{t: s.t, plan: plan, batches: make(chan []connector.Input, 10)}
	s.classes = append(s.classes, connector.Class{
		Names: []string{"Script"}, Settings: []abi.Setting{{Name: "decoder", Default: "ferrule.AmqpDecoder"}}, PluginSetting: "decoder",
		NewSource: func(connector.Config) (connector.Source, error) { return source, nil },
	})
	return source
}

func scriptConfig(settings ...string) map[string]string {
	return with(with(nil, "name=s", "connector.class=Script", "key.converter=StringConverter", "value.converter=StringConverter"), settings...)
}

func (s *script) Plan() connector.SourcePlan { return s.plan }

func (*script) Prepare(raw []byte) (abi.Record, error) {
	return abi.Record{Topic: "in", Partition: abi.None, Offset: abi.None, Timestamp: abi.None, Value: abi.Data{Value: abi.Bytes(raw)}}, nil
}

func (s *script) Open(connector.Task, map[string]string) (connector.Reader, error) { return s, nil }
func (*script) Close() error                                                       { return nil }

func (s *script) Read(ctx context.Context) ([]connector.Input, error) {
	select {
	case batch := <-s.batches:
		return batch, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (s *script) note(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.heard = append(s.heard, text)
}

func (s *script) Settle(in *connector.Input) { s.note(in.Origin) }

func (s *script) Refuse(in *connector.Input) { s.note("kept:" + in.Origin) }

func (s *script) Judge(in *connector.Input, f connector.Failure) bool {
	s.note(map[bool]string{true: "refused:", false: "failed:"}[f.Declared] + in.Origin)
	return f.Tolerated || f.Declared
}

// send hands over one batch. Each message is id=body; the body "list" is one that the decoder refuses, and "large" is large.
func (s *script) send(messages ...string) {
	var batch []connector.Input
	for _, text := range messages {
		id, body, _ := strings.Cut(text, "=")
		m := amqp.Message{Value: body}
		switch body {
		case "list":
			m.Value = []any{1}
		case "large":
			m.Value = strings.Repeat("x", 3000)
		}
		if id != "" {
			m.Properties = &amqp.MessageProperties{MessageID: id}
		}
		raw, err := m.MarshalBinary()
		if err != nil {
			s.t.Fatal(err)
		}
		batch = append(batch, connector.Input{Raw: raw, Origin: text, Offset: s.offsetOf(id)})
	}
	s.batches <- batch
}

func (s *script) offsetOf(id string) string {
	if s.plan.StoresOffsets {
		return id
	}
	return ""
}

// expect waits until the host has said as many things as want has, in any order.
func (s *script) expect(want string) {
	s.t.Helper()
	var got []string
	kafkatest.Eventually(s.t, "the host has said "+want, func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		if len(s.heard) >= len(strings.Fields(want)) {
			got, s.heard = s.heard, nil
		}
		return got != nil
	})
	slices.Sort(got)
	if !slices.Equal(got, slices.Sorted(strings.FieldsSeq(want))) {
		s.t.Fatalf("the host said %v, want %s", got, want)
	}
}

var once = connector.SourcePlan{ExactlyOnce: &connector.Ledger{IDHeader: "msg.message-id", Topic: "ids", Window: time.Hour, MaxIDs: 3, Body: wholeMessage}}

func wholeMessage(raw []byte) []byte { return raw }

func TestASourceSettlesWhatIsWrittenFilteredOrDeadLettered(t *testing.T) {
	t.Parallel()
	for _, plan := range []connector.SourcePlan{{}, once} {
		s := newSite(t).startServices(1, nil)
		if _, err := s.Admin.AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: "max.message.bytes", Value: new("2000")}}, "in"); err != nil {
			t.Fatal(err)
		}
		source := s.scripted(plan)
		s.run(with(scriptConfig(deadLetters...), "transforms=f", "transforms.f.type=Filter", "transforms.f.predicate=p",
			"predicates=p", "predicates.p.type=MatchesJsonPath$Value", "predicates.p.path=$.skip"))
		source.send("a=1", "b=list", `c={"skip":true}`, "d=large", "e=2")
		source.expect(`a=1 refused:b=list b=list c={"skip":true} failed:d=large d=large e=2`)
		if got, dead := values(s.Consume("in", 2)), s.Consume("dead", 2); !slices.Equal(got, []string{"1", "2"}) || header(dead[1], "stage") != "KAFKA_PRODUCE" {
			t.Errorf("got %v, and %v", got, dead[1].Headers)
		}
	}
}

func TestExactlyOnceKnowsItsIDsAfterARestart(t *testing.T) {
	t.Parallel()
	s := newSite(t).startServices(1, nil)
	source := s.scripted(once)
	config := scriptConfig("transforms=d", "transforms.d.type=DropHeaders", "transforms.d.headers=msg.message-id")
	worker := s.run(config)
	source.send("a=1", "b=2", "a=1")
	source.send("b=2", "c=3", "d=4")
	source.expect("a=1 b=2 a=1 b=2 c=3 d=4")
	if err := worker.stop(); err != nil {
		t.Fatal(err)
	}

	worker = s.run(config)
	source.send("b=2", "d=4", "e=5", "d=other", "f=6")
	wantError(t, worker.wait(), "d=other: its msg.message-id is that of an earlier message with another body")
	source.expect("b=2 d=4 e=5 failed:d=other kept:d=other")

	worker = s.run(config)
	source.send("a=1", "=no-id") // Only the latest three ids are kept.
	wantError(t, worker.wait(), "it has no msg.message-id")
	if got := values(s.Consume("in", 6)); strings.Join(got, "") != "123451" {
		t.Errorf("got %v", got)
	}

	if problems := s.newWorker().Validate(t.Context(), scriptConfig("tasks.max=2")); len(problems) != 1 || problems[0].Setting != "tasks.max" {
		t.Errorf("two tasks: %v", problems)
	}
}

func TestExactlyOnceKnowsARepeatAfterTheDecoderHasChanged(t *testing.T) {
	t.Parallel()
	s := newSite(t).startServices(1, nil)
	source := s.scripted(once)
	worker := s.run(scriptConfig())
	source.send("a=MTIz", "b=NDU2")
	source.expect("a=MTIz b=NDU2")
	if err := worker.stop(); err != nil {
		t.Fatal(err)
	}

	// In this mode the decoder makes 123 of the first body.
	worker = s.run(scriptConfig("amqp.data.mode=BASE64_JSON"))
	source.send("a=MTIz", "c=Nzg5", "b=MTEx")
	wantError(t, worker.wait(), "b=MTEx: its msg.message-id is that of an earlier message with another body")
	if got := values(s.Consume("in", 3)); strings.Join(got, " ") != "MTIz NDU2 789" {
		t.Errorf("got %v", got)
	}
	ids := s.Consume("ids", 3)
	if len(ids[2].Key) != 16 || len(ids[2].Value) != 17 || ids[2].Value[0] != 1 {
		t.Errorf("an id is stored as %x=%x, which is not format 1", ids[2].Key, ids[2].Value)
	}
}

// After a crash, a source with offsets reads again from the stored one, and the ledger must still have all of those ids.
func TestExactlyOnceKeepsItsOffsetWithinItsIDs(t *testing.T) {
	t.Parallel()
	s := newSite(t).startServices(1, nil)
	file := filepath.Join(t.TempDir(), "offsets")
	s.worker = with(s.worker, "offset.flush.interval.ms=3600000", "offset.storage.file.filename="+file)
	plan := once
	plan.StoresOffsets = true
	source := s.scripted(plan)
	s.run(scriptConfig())
	for _, message := range []string{"a=1", "b=2", "c=3", "d=4"} {
		source.send(message)
		source.expect(message)
	}
	if stored, err := os.ReadFile(file); !strings.Contains(string(stored), `: "c"`) {
		t.Errorf("the stored offsets are %s (%v)", stored, err)
	}
}

func TestAnAliasStandsForAType(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.worker["plugin.aliases"] = "com.example.Base64Decode$Value:DecodeBase64Field$Value"
	config := copier("transforms=b", "transforms.b.type=com.example.Base64Decode$Value", "transforms.b.field.path=data")
	if got := s.try(s.newWorker(), config, false, `{"data":"aGk="}`)[0]; !strings.Contains(got, `{\"data\":\"hi\"}`) {
		t.Errorf("got %s", got)
	}
}
