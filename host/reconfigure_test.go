package host_test

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/testing/guesttest"
	"github.com/ferrule-connect/ferrule/internal/testing/kafkatest"
)

// answerWithSetting is code for an Extism plugin that answers with its setting "response". Text that is not JSON is a crash.
var answerWithSetting = guesttest.Block("response") + "local.get x call config_get local.tee y local.get y call length call output_set i32.const 0 return "

// responders are the transform Tiny and the predicate Holds, which both answer with a setting.
func responders() files {
	return files{"Tiny@1": tiny{Before: answerWithSetting}.Extism(), "Holds@1": tiny{Role: "predicate", Before: answerWithSetting}.Extism()}
}

var folderProvider = []string{"config.providers=dir", "config.providers.dir.class=DirectoryConfigProvider", "config.reload.interval.ms=20"}

func response(stamp string) string {
	return fmt.Sprintf(`{"headers":[{"name":"version","value":%q}]}`, stamp)
}

// watchRestarts returns a function that fails the test if the connector c has since restarted a task, or any group has rebalanced.
func (f *fleet) watchRestarts(n *node) (check func()) {
	f.t.Helper()
	started := n.await(overviewPath, "tasks/*/state=(RUNNING ?)+").At("tasks/*/started")
	requests := f.kafka.broker.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.JoinGroup, kmsg.LeaveGroup}, Observe: true, Count: -1})
	return func() {
		f.t.Helper()
		if now := n.await(overviewPath).At("tasks/*/started"); now != started || requests.Hits() > 0 {
			f.t.Fatalf("the tasks started at %s and then at %s, with %d requests to join or leave a group", started, now, requests.Hits())
		}
	}
}

func TestChangedStagesAreSwappedInWithNoRestart(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		start     func(*testing.T, ...string) *fleet
		guarantee string
	}{
		"standalone":   {newFleet, "at-least-once"},
		"cluster":      {newCluster, "at-least-once"},
		"exactly once": {newCluster, "exactly-once"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := c.start(t)
			base := stamper("delivery.guarantee="+c.guarantee, "transforms.t.response="+response("first"))
			n := f.node(responders()).start(base)
			f.expect("first")
			check := f.watchRestarts(n)
			guarded := with(base, "transforms.t.predicate=p", "predicates=p", "predicates.p.type=Holds")
			for _, step := range []struct {
				config map[string]string
				want   string
			}{
				{with(base, "transforms.t.response="+response("changed")), "changed"},
				{with(base, "transforms=t,u", "transforms.u.type=Tiny", "transforms.u.response="+response("added")), "added"},
				{base, "first"},
				{with(guarded, "predicates.p.response=false"), "none"},
				{with(guarded, "predicates.p.response=true"), "first"},
				{with(guarded, "predicates.p.response=true", "transforms.t.negate=true"), "none"},
				{copier("delivery.guarantee=" + c.guarantee), "none"},
				{base, "first"},
			} {
				// The worker that has answered has acted, so the very next record must get the new stages.
				n.configure(step.config)
				f.expect(step.want)
			}
			n.await(historyPath, "stages/*/on_trial=true")
			check()
			if got := len(f.kafka.Consume("out", f.sent)); got != f.sent {
				t.Errorf("%d records came out of %d", got, f.sent)
			}

			// This shows that the watch sees a restart.
			joins := f.kafka.broker.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.JoinGroup}, Observe: true, Count: -1})
			n.configure(with(base, "errors.log.enable=true"))
			kafkatest.Eventually(t, "the task has joined its group again", func() bool { return joins.Hits() > 0 })
		})
	}
}

func TestASourcesChangedStagesAreSwappedInWithNoRestart(t *testing.T) {
	t.Parallel()
	for name, plan := range map[string]connector.SourcePlan{"at least once": {}, "exactly once": once} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newCluster(t, folderProvider...)
			source := f.kafka.scripted(plan)
			base := scriptConfig("name=c", "transforms=t", "transforms.t.type=Tiny", "transforms.t.response="+response("first"))
			n := f.node(responders()).start(base)
			expect := func(want string) {
				t.Helper()
				f.sent++
				source.send(fmt.Sprintf("%d=%[1]d", f.sent))
				if got := f.stamps("in"); got[len(got)-1] != want {
					t.Fatalf("the records have the stamps %v, and the last should have %s", got, want)
				}
			}
			expect("first")
			check := f.watchRestarts(n)
			n.configure(with(base, "transforms.t.response=crash"))
			expect("first")
			n.configure(with(base, "transforms.t.response="+response("changed")))
			expect("changed")
			secret := filepath.Join(t.TempDir(), "response")
			guesttest.Install(t, secret, []byte(response("provided")))
			n.configure(with(base, "transforms.t.response=${dir:"+filepath.Dir(secret)+":response}"))
			expect("provided")
			guesttest.Install(t, secret, []byte(response("rotated")))
			n.await(overviewPath, "reloads/*/reason=.*config providers changed.*")
			expect("rotated")
			n.configure(scriptConfig("name=c"))
			expect("none")
			check()
		})
	}
}

func TestSettingsThatCrashGoBackOnEveryWorker(t *testing.T) {
	t.Parallel()
	f := newCluster(t)
	base := stamper(append([]string{"transforms.t.response=" + response("first")}, deadLetters...)...)
	first := f.node(responders()).start(base)
	f.expect("first")
	check := f.watchRestarts(first)
	first.configure(with(base, "transforms.t.response=crash"))
	f.expect("first")
	const notice = "tasks/0/notices/*/message=it runs with its earlier settings.*"
	first.await("/connectors/c/status", "tasks/0/state=RUNNING", notice)
	check()

	first.stop()
	second := f.node(nil).start()
	f.expect("first")
	second.await("/connectors/c/status", notice)
	second.api.Want(http.StatusAccepted, "POST "+overviewPath+"/allow", nil)
	second.await(historyPath, "stages/*/rejected_settings=", "behind/*=")
	f.expect("first")
	second.await(historyPath, "stages/*/rejected_settings=.+")

	second.configure(with(base, "transforms.t.response="+response("fixed")))
	f.expect("fixed")
	second.await("/connectors/c/status", "tasks/0/notices=")
	if f.written("dead") > 0 {
		t.Error("a record was sent to the DLQ")
	}
}

func TestANewStageThatCrashesHolds(t *testing.T) {
	t.Parallel()
	for name, start := range modes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := start(t)
			base := copier(deadLetters...)
			n := f.node(responders()).start(base)
			f.expect("none")
			masking := with(base, "transforms=t", "transforms.t.type=Tiny", "transforms.t.response=crash")
			n.configure(masking)
			f.send(1)
			n.await("/connectors/c/status", "tasks/0/state=PAUSED")
			n.stop()
			n.start(masking)
			n.await("/connectors/c/status", "tasks/0/state=PAUSED", "tasks/0/worker_id="+n.id())
			if f.written("out") != 1 || f.written("dead") > 0 || f.kafka.Committed("connect-c") != 1 {
				t.Fatal("the connector went on")
			}
			n.configure(with(masking, "transforms.t.response="+response("fixed")))
			f.expectLast("fixed")
		})
	}
}

func TestARotatedSecretIsSwappedInAndStaysHidden(t *testing.T) {
	t.Parallel()
	for _, guarantee := range guarantees {
		t.Run(guarantee, func(t *testing.T) {
			t.Parallel()
			f := newCluster(t, folderProvider...)
			secrets := t.TempDir()
			rotate := func(name, value string) { guesttest.Install(t, filepath.Join(secrets, name), []byte(value)) }
			rotate("password", "old-password")
			rotate("response", response("first"))
			// The plugin logs its password, and each record.
			leaky := tiny{Before: guesttest.Block("password") + "local.get x call config_get call log_warn call input_offset call log_warn " + answerWithSetting}
			n := f.node(files{"Tiny@1": leaky.Extism()}).start(stamper(guarantee,
				"transforms.t.password=${dir:"+secrets+":password}", "transforms.t.response=${dir:"+secrets+":response}"))
			f.expect("first")
			check := f.watchRestarts(n)

			rotate("response", response("second"))
			n.await(overviewPath, "reloads/*/result=swapped", "plugins/*/on_trial=true")
			f.expect("second")
			rotate("password", "new-password")
			n.await(overviewPath, "reloads/*/result=swapped swapped")
			f.kafka.Values("in", `"old-password and new-password"`)
			f.expect("second")

			rotate("response", "crashing-secret")
			n.await(overviewPath, "reloads/*/result=swapped swapped swapped")
			f.expect("second")
			status := n.await("/connectors/c/status", "tasks/0/notices/*/message=it runs with its earlier values.*")
			check()

			seen := []string{n.site.log.String(), status.Text, n.await(overviewPath).Text, n.await(historyPath).Text}
			if !strings.Contains(seen[0], "[hidden] and [hidden]") {
				t.Error("the plugin has not logged the record")
			}
			n.stop()
			for _, topic := range []string{"ferrule-configs", "ferrule-status"} {
				seen = append(seen, values(f.readAll(topic))...)
			}
			for _, secret := range []string{"old-password", "new-password", "crashing-secret"} {
				if i := slices.IndexFunc(seen, func(text string) bool { return strings.Contains(text, secret) }); i >= 0 {
					t.Errorf("%s is in %s", secret, seen[i])
				}
			}
		})
	}
}

// readAll returns the records that a topic has now, whether they are committed or not.
func (f *fleet) readAll(topic string) (records []*kgo.Record) {
	f.t.Helper()
	reader := kafkatest.Connect(f.t, f.kafka.Addr, kgo.ConsumeTopics(topic), kgo.KeepControlRecords()).Client
	defer reader.Close()
	ctx, cancel := context.WithTimeout(f.t.Context(), kafkatest.Timeout)
	defer cancel()
	for end := f.written(topic); len(records) < end; {
		fetches := reader.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			f.t.Fatal(err)
		}
		records = append(records, fetches.Records()...)
	}
	return records
}
