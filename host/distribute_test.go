package host_test

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestAFileOnOneWorkerReachesAll(t *testing.T) {
	t.Parallel()
	f := newCluster(t)
	first, second := f.node(files{"a": build("1")}).start(), f.node(nil).start()
	second.await(deploymentsPath, "deployments/*/build/version=1")
	second.configure(stamper("tasks.max=2"))
	second.await(overviewPath, "plugins/*/version=1 1")
	f.expect("1")
	second.site.put("b", build("2"))
	first.await(overviewPath, "plugins/*/version=2 2", "plugin_disagreements/*=")
	f.expect("2")

	first.stop()
	second.stop()
	later := f.node(nil).start()
	f.expect("2")
	later.api.Want(http.StatusAccepted, "POST "+overviewPath+"/rollback", nil)
	later.awaitServing("1")
	f.expect("1")
}

func TestAFileThatAWorkerFindsAtItsStartServesOnlyIfItIsHigher(t *testing.T) {
	t.Parallel()
	f := newCluster(t)
	first := f.node(files{"a": build("2")}).start()
	first.configure(stamper())
	f.expect("2")
	sameVersion := tiny{Version: "2", Before: "unreachable"}.Native()
	stale := f.node(files{"a": build("1"), "b": sameVersion}).start()
	stale.await(deploymentsPath, "deployments/*/build/version=2 1 2", "deployments/*/connectors/*/outcome=swapped skipped skipped")
	first.stop()
	f.expect("2")
	wantFields(t, stale.await(historyPath), "history/*/build/version=2")

	f.node(files{"a": build("3")}).start()
	stale.awaitServing("3")
	f.expect("3")
}

func TestARollbackOutlivesRestartsUntilTheBuildIsAllowed(t *testing.T) {
	t.Parallel()
	for name, start := range modes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := start(t)
			n := f.node(files{"a": build("1")}).start(stamper())
			f.expect("1")
			n.api.Want(http.StatusConflict, "POST "+overviewPath+"/rollback", nil)
			n.site.put("a", build("2"))
			n.awaitServing("2")
			wantFields(t, n.api.Want(http.StatusAccepted, "POST "+overviewPath+"/rollback", nil), "stages/*/build/version=1", "bans/*/build/version=2")
			n.awaitServing("1")
			for range 2 {
				n.stop()
				n.start(stamper())
				f.expect("1")
			}
			wantFields(t, n.deploy(build("2"), ""), "connectors/*/outcome=rolled_back")
			f.expect("1")

			n.api.Want(http.StatusConflict, "POST "+overviewPath+"/allow?build=tiny@3", nil)
			n.api.Want(http.StatusAccepted, "POST "+overviewPath+"/allow?build=tiny@2", nil)
			n.awaitServing("2")
			f.expect("2")
		})
	}
}

func TestACanaryReachesOnlyItsConnector(t *testing.T) {
	t.Parallel()
	f := newCluster(t)
	first, second := f.node(files{"a": build("1")}).start(), f.node(nil).start()
	connector := func(name string) map[string]string {
		f.kafka.CreateTopic(name, 1)
		return stamper("name="+name, "target.topic="+name)
	}
	expect := func(topic, want string) {
		t.Helper()
		if got := strings.Join(f.stamps(topic), " "); got != want {
			t.Fatalf("%s has the stamps %s, want %s", topic, got, want)
		}
	}
	first.configure(stamper())
	first.configure(connector("other"))
	f.expect("1")
	expect("other", "1")

	wantFields(t, second.deploy(build("2"), "?only=c"), "connectors/*/name=c", "connectors/*/outcome=swapped")
	f.expect("2")
	expect("other", "1 1")
	second.configure(connector("late"))
	expect("late", "1 1")

	wantFields(t, first.deploy(build("2"), ""), "connectors/*/outcome=swapped swapped swapped")
	f.expect("2")
	expect("other", "1 1 2")
	expect("late", "1 1 2")
}

func TestARemovedBuildServesOnlyWhereItRuns(t *testing.T) {
	t.Parallel()
	f := newCluster(t)
	n := f.node(files{"a": build("1")}).start(stamper())
	f.expect("1")
	n.deploy(build("2"), "")
	wantFields(t, n.api.Want(http.StatusConflict, "DELETE "+deploymentsPath+"/tiny@1", nil), "message=.*delete its file.*")
	n.api.Want(http.StatusOK, "DELETE "+deploymentsPath+"/tiny@2", nil)
	n.api.Want(http.StatusNotFound, "DELETE "+deploymentsPath+"/tiny@2", nil)
	n.stop()
	n = f.node(files{"a": build("1")}).start()
	f.expect("2")

	n.api.Want(http.StatusNoContent, "DELETE /connectors/c", nil)
	n.configure(stamper())
	n.awaitServing("1")
	f.expect("1")
}

func TestAWorkerThatMissedADeleteBringsBackNothing(t *testing.T) {
	t.Parallel()
	f := newCluster(t)
	absent := f.node(nil).start()
	absent.deploy(build("3"), "")
	absent.configure(stamper())
	f.expect("3")
	absent.deploy(crashingBuild("1"), "")
	f.expect("3")
	absent.await(historyPath, "bans/*/build/version=1")
	absent.stop()

	other := f.node(nil).start()
	other.api.Want(http.StatusNoContent, "DELETE /connectors/c", nil)
	other.deploy(build("2"), "")
	other.configure(stamper())
	f.expect("2")
	absent.start()
	other.stop()
	f.expect("2")
	wantFields(t, absent.await(historyPath), "history/*/build/version=2", "bans/*/build/version=")
}

// Kafka keeps the worker waiting for the module, as a large one would while it is compiled.
func TestTheStatusSaysThatAWorkerIsPreparingABuild(t *testing.T) {
	t.Parallel()
	f := newCluster(t)
	first := f.node(files{"a": build("1")}).start(stamper())
	f.expect("1")
	first.stop()

	released := make(chan struct{})
	release := sync.OnceFunc(func() { close(released) })
	defer release()
	modules := f.topicID("ferrule-plugins")
	f.kafka.broker.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		for _, topic := range request.(*kmsg.FetchRequest).Topics {
			if topic.TopicID == modules {
				f.kafka.broker.SleepControl(func() { <-released })
			}
		}
		return nil, nil, false
	})
	second := f.node(nil).start()
	second.await("/connectors/c/status", "tasks/0/state=UNASSIGNED", "tasks/0/trace=.*fetching and compiling tiny 1.*")
	release()
	f.expect("1")
}

func (f *fleet) topicID(name string) [16]byte {
	f.t.Helper()
	topics, err := f.kafka.Admin.ListTopics(f.t.Context(), name)
	if err != nil {
		f.t.Fatal(err)
	}
	return topics[name].ID
}
