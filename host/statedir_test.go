package host_test

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const startingStates = "ferrule-starting-states"

// awaitCopy waits until a standalone worker has written to Kafka that a version serves.
func (f *fleet) awaitCopy(version string) {
	f.t.Helper()
	f.kafka.ConsumeUntil(startingStates, func(records []*kgo.Record) bool {
		return slices.ContainsFunc(values(records), func(value string) bool { return strings.Contains(value, `"version": "`+version+`"`) })
	})
}

func pathUnderAFile(t *testing.T) string {
	file := filepath.Join(t.TempDir(), "file")
	writeText(t, file, "")
	return filepath.Join(file, "state")
}

func TestAStandaloneWorkerWithoutItsStateServesNoOtherBuild(t *testing.T) {
	t.Parallel()
	// Each remedy gets a worker that waits for version 2, and returns the stamp that the records are to get.
	remedies := map[string]func(n *node, config map[string]string) string{
		"put its file back": func(n *node, _ map[string]string) string {
			n.site.put("a", overridingBuild("2"))
			return "2"
		},
		"deploy another build": func(n *node, _ map[string]string) string {
			n.site.put("b", overridingBuild("1.5"))
			return "1.5"
		},
		"ferrule plugin forget": func(n *node, config map[string]string) string {
			n.stop()
			if _, err := n.site.newWorker().ForgetPlugins("c"); err != nil {
				n.t.Fatal(err)
			}
			n.start(config)
			return "bundled"
		},
	}
	for _, c := range []struct{ state, remedy string }{
		{"lost", "put its file back"}, {"lost", "deploy another build"}, {"lost", "ferrule plugin forget"},
		{"stale", "put its file back"}, {"unwritable", "deploy another build"}, {"empty", "put its file back"},
	} {
		t.Run(c.state+" then "+c.remedy, func(t *testing.T) {
			t.Parallel()
			f := newFleet(t)
			stateDir := map[string]string{"lost": t.TempDir(), "stale": t.TempDir(), "unwritable": pathUnderAFile(t)}[c.state]
			n := f.node(files{"a": overridingBuild("1")}, "state.dir="+stateDir).start(bundledStamper())
			f.expect("1")
			if c.state == "lost" || c.state == "stale" {
				n.site.worker["state.dir"] = t.TempDir()
			}
			if c.state == "stale" {
				if err := os.CopyFS(n.site.worker["state.dir"], os.DirFS(stateDir)); err != nil {
					t.Fatal(err)
				}
			}
			n.site.put("a", overridingBuild("2"))
			n.awaitServing("2")
			f.awaitCopy("2")
			if c.state == "unwritable" {
				n.await("/connectors/c/status", "tasks/0/notices/*/message=.*make state.dir writable")
			}
			n.stop()

			if c.state == "stale" {
				n.site.put("a", overridingBuild("1"))
			} else {
				n.site.remove("a.wasm")
			}
			f.send(1)
			n.start(bundledStamper())
			n.await("/connectors/c/status", "tasks/0/state=UNASSIGNED", "tasks/0/trace=.*does not have tiny 2.*"+c.remedy+".*")
			f.expectLast(remedies[c.remedy](n, bundledStamper()))
		})
	}
}

func TestAStandaloneWorkerRunsWithoutTheTopicForItsCopy(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	denied := f.kafka.broker.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.CreateTopics}, Topic: startingStates, Err: kerr.TopicAuthorizationFailed, Count: -1})
	n := f.node(files{"a": build("1")}).start(stamper())
	f.expect("1")
	n.await("/connectors/c/status", "tasks/0/state=RUNNING", "tasks/0/notices/*/message=.*grant Read, Write and Describe on the topic "+startingStates+".*")
	n.stop()

	denied.Remove()
	n.start(stamper())
	f.expect("1")
	f.awaitCopy("1")
	n.await("/connectors/c/status", "tasks/0/state=RUNNING", "tasks/0/notices=")
}

func TestAPushedBuildOutlivesARestart(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	n := f.node(files{"a": build("2")}).start(stamper())
	f.expect("2")
	wantFields(t, n.deploy(build("1"), ""), "connectors/*/outcome=swapped")
	n.stop()
	f.kafka.CreateTopic("late", 1)
	n.start(stamper(), stamper("name=late", "target.topic=late"))
	f.expect("1")
	if got := f.stamps("late"); got[0] != "1" {
		t.Errorf("a new connector has the stamps %v", got)
	}
}

func TestAPushThatCannotBeStoredIsRefused(t *testing.T) {
	t.Parallel()
	for setting, remedy := range map[string]string{
		"state.dir=":                     "state.dir is empty",
		"state.dir=" + pathUnderAFile(t): "make state.dir writable",
		"plugin.storage.max.bytes=100":   "raise that",
	} {
		n := newFleet(t).node(nil, setting).start()
		if a := n.push(build("1"), ""); a.Status != http.StatusConflict || !strings.Contains(a.Text, remedy) {
			t.Errorf("%s: got %d: %s", setting, a.Status, a.Text)
		}
		wantFields(t, n.await(deploymentsPath), "deployments/*/id=")
	}
}

// By default, all of a user's workers have the same state.dir.
func TestTwoStandaloneWorkersShareAStateDir(t *testing.T) {
	t.Parallel()
	shared := "state.dir=" + t.TempDir()
	f, g := newFleet(t), newFleet(t)
	first := f.node(files{"a": build("1")}, shared).start(stamper())
	second := g.node(files{"a": build("5")}, shared).start(stamper("name=d"))
	f.expect("1")
	g.expect("5")
	first.site.remove("a.wasm")
	first.await(overviewPath, "reloads/*/result=kept")
	second.deploy(build("6"), "")
	first.deploy(tiny{Type: "Spare", Version: "1"}.Native(), "")
	second.deploy(build("7"), "")
	first.stop()
	second.stop()

	second.start(stamper("name=d"))
	g.expect("7")
	first.start(stamper())
	f.expect("1")
	wantFields(t, first.await(deploymentsPath), "deployments/*/types/*=Spare")
	first.configure(stamper("transforms.t.type=Spare"))
	f.expect("1")
}
