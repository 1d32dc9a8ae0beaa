package host_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ferrule-connect/ferrule/internal/testing/kafkatest"
)

const moduleTopic = "ferrule-plugins"

func hashOf(wasm []byte) string { return fmt.Sprintf("%x", sha256.Sum256(wasm)) }

// storedChunks returns the chunks of a module that compaction would leave in the cluster's topic.
func (f *fleet) storedChunks(wasm []byte) map[string][]byte {
	f.t.Helper()
	chunks := map[string][]byte{}
	for _, r := range f.readAll(moduleTopic) {
		if r.Value == nil {
			delete(chunks, string(r.Key))
		} else if strings.Contains(string(r.Key), hashOf(wasm)) {
			chunks[string(r.Key)] = r.Value
		}
	}
	return chunks
}

func (n *node) hasCopy(wasm []byte) bool {
	_, err := os.Stat(filepath.Join(n.site.worker["state.dir"], "modules", hashOf(wasm)+".wasm"))
	return err == nil
}

func TestAClusterRunsWithoutItsModuleTopicAndHeals(t *testing.T) {
	t.Parallel()
	f := newCluster(t)
	denied := f.kafka.broker.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.CreateTopics}, Topic: moduleTopic, Err: kerr.TopicAuthorizationFailed, Count: -1})
	first, second := f.node(files{"a": build("1")}).start(), f.node(files{"a": build("1")}).start()
	first.configure(stamper("tasks.max=2"))
	first.await(overviewPath, "plugins/*/version=1 1")
	f.expect("1")
	const remedy = ".*grant the workers Read, Write and Describe on the topic " + moduleTopic + ".*"
	first.await("/connectors/c/status", "tasks/0/notices/*/message="+remedy, "tasks/1/notices/*/message="+remedy)
	wantFields(t, first.push(build("3"), ""), "error_code=409", "message="+remedy)

	first.site.put("a", build("2"))
	first.await(deploymentsPath, "deployments/1/connectors/0/reason=being prepared on "+second.id())
	f.expect("1")
	second.site.put("a", build("2"))
	first.await(overviewPath, "plugins/*/version=2 2")
	f.expect("2")

	denied.Remove()
	first.await("/connectors/c/status", "tasks/*/notices=")
	first.stop()
	second.stop()
	f.node(nil).start()
	f.expect("2")
}

func TestAModuleThatTheTopicHasLostIsStoredAgain(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func(*fleet){
		"deleted topic": func(f *fleet) {
			if _, err := f.kafka.Admin.DeleteTopic(f.t.Context(), moduleTopic); err != nil {
				f.t.Fatal(err)
			}
		},
		"damaged chunk": func(f *fleet) {
			chunks := f.storedChunks(build("2"))
			var offsets kadm.Offsets
			offsets.AddOffset(moduleTopic, 0, int64(f.written(moduleTopic)), -1)
			if _, err := f.kafka.Admin.DeleteRecords(f.t.Context(), offsets); err != nil {
				f.t.Fatal(err)
			}
			for key := range chunks {
				f.kafka.Produce(&kgo.Record{Topic: moduleTopic, Key: []byte(key), Value: build("1")})
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newCluster(t)
			first := f.node(nil).start()
			first.deploy(build("2"), "")
			first.configure(stamper())
			f.expect("2")
			first.stop()
			damage(f)

			f.send(1)
			second := f.node(files{"old": build("1")}).start()
			second.await("/connectors/c/status", "tasks/0/state=UNASSIGNED", "tasks/0/trace=.*does not have tiny 2.*put its file in a folder.*")
			// This worker has the only copy, in its state.dir.
			first.start()
			f.expectLast("2")
			kafkatest.Eventually(t, "the other worker has the module", func() bool { return second.hasCopy(build("2")) })
			first.stop()
			f.expect("2")
		})
	}
}

func TestUnusedModulesAreRemoved(t *testing.T) {
	t.Parallel()
	for name, start := range modes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := start(t)
			n := f.node(files{"a": build("1")}).start(stamper("plugin.trial.records=0"))
			f.expect("1")
			isStored := func(version string) bool {
				return n.hasCopy(build(version)) || name == "cluster" && len(f.storedChunks(build(version))) > 0
			}
			for _, version := range []string{"2", "3", "4", "5"} {
				if !isStored("1") {
					t.Fatalf("before version %s, the first is gone, though a stage can go back through three builds", version)
				}
				n.site.put("a", build(version))
				n.awaitServing(version)
			}
			kafkatest.Eventually(t, "the first module is removed", func() bool { return !isStored("1") })
			for _, version := range []string{"4", "3", "2"} {
				n.api.Want(http.StatusAccepted, "POST "+overviewPath+"/rollback", nil)
				n.awaitServing(version)
				f.expect(version)
			}

			n.site.remove("a.wasm")
			n.api.Want(http.StatusNoContent, "DELETE /connectors/c", nil)
			kafkatest.Eventually(t, "every module is removed", func() bool { return !slices.ContainsFunc([]string{"2", "3", "4", "5"}, isStored) })
		})
	}
}
