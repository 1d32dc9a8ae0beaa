package host_test

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/internal/testing/kafkatest"
)

// A keptSlot is what a released worker has stored of the transform Tiny. Its stem is that of an Extism plugin's file.
type keptSlot struct {
	serving, good, rolledBack []byte
	stem                      string
}

// keep writes a folder for the connector c, as testdata/released/1 has it.
func (n *node) keep(index string, modules ...[]byte) *node {
	dir := filepath.Join(n.site.worker["state.dir"], "connector-c")
	if err := os.Mkdir(dir, 0o700); err != nil {
		n.t.Fatal(err)
	}
	writeText(n.t, filepath.Join(dir, "plugins.json"), index)
	for _, wasm := range modules {
		writeText(n.t, filepath.Join(dir, hashOf(wasm)+".wasm"), string(wasm))
	}
	return n
}

func (n *node) keepSlot(slot keptSlot) *node {
	type object = map[string]any
	name := cmp.Or(slot.stem, "Tiny")
	serving, good := hashOf(slot.serving), hashOf(slot.good)
	index := object{"format": 1, "slots": object{"transform Tiny ": object{"serving": serving, "good": good, "types": object{serving: name, good: name}}}}
	if slot.rolledBack != nil {
		index["rolledBack"] = []object{{"hash": hashOf(slot.rolledBack), "reason": "it crashed"}}
	}
	text, err := json.Marshal(index)
	if err != nil {
		n.t.Fatal(err)
	}
	return n.keep(string(text), slot.serving, slot.good)
}

// defineAsReleased stores a connector as a released cluster has it, with no rollout.
func (f *fleet) defineAsReleased(config map[string]string) {
	f.t.Helper()
	if _, err := f.kafka.Admin.CreateTopic(f.t.Context(), 1, 1, map[string]*string{"cleanup.policy": new("compact")}, "ferrule-configs"); err != nil {
		f.t.Fatal(err)
	}
	definition := map[string]any{"config": config, "type": "sink", "maxTasks": 1, "target": "RUNNING", "revision": "RELEASED"}
	value, err := json.Marshal(map[string]any{"format": 1, "value": definition})
	if err != nil {
		f.t.Fatal(err)
	}
	f.kafka.Produce(&kgo.Record{Topic: "ferrule-configs", Key: []byte("ferrule:connector:c"), Value: value})
}

func TestAClusterTakesOverAReleasesStateDir(t *testing.T) {
	t.Parallel()
	f := newCluster(t)
	f.defineAsReleased(f.kafka.sink("transforms=g", "transforms.g.type=Greeter", "value.converter=JsonConverter", "transforms.g.field=word"))
	n := f.node(nil).keep(readText(t, released+"plugins.json"), []byte(readText(t, released+"greeter.wasm"))).start()
	n.await(overviewPath, "tasks/0/state=RUNNING")
	n.stop()

	f.node(nil).start()
	f.kafka.Values("in", `{"schema":{"type":"struct","fields":[{"field":"k","type":"string"}]},"payload":{"k":"a"}}`)
	if got := string(f.kafka.messages(1)[0].Variables); got != `{"k":"a","word":"hello"}` {
		t.Errorf("got %s", got)
	}
}

func TestATakeoverEndsTheSameInEitherOrder(t *testing.T) {
	t.Parallel()
	extism := func(version string) []byte { return tiny{Version: version}.Extism() }
	for name, c := range map[string]struct {
		kept    keptSlot
		folder  files // of both workers
		serving string
		stamp   string // of the first record
	}{
		"deleted file": {keptSlot{serving: build("2"), good: build("2")}, files{"a": build("1")}, "2", "2"},
		"ban":          {keptSlot{serving: build("1"), good: build("1"), rolledBack: build("2")}, files{"a": build("2")}, "1", "1"},
		"on trial":     {keptSlot{serving: crashingBuild("2"), good: build("1")}, files{"a": crashingBuild("2")}, "2", "1"},
		"Extism":       {keptSlot{serving: extism("2"), good: extism("2"), stem: "Tiny@2"}, files{"Tiny@1": extism("1")}, "2", "2"},
	} {
		for _, order := range []string{"first", "last"} {
			t.Run(name+" upgraded "+order, func(t *testing.T) {
				t.Parallel()
				f := newCluster(t)
				f.defineAsReleased(stamper())
				keeper, other := f.node(c.folder).keepSlot(c.kept), f.node(c.folder)
				if order == "last" {
					other.start().await(overviewPath, "tasks/0/state=RUNNING")
				}
				keeper.start()
				kafkatest.Eventually(t, "the connector's folder is taken over", func() bool {
					_, err := os.Stat(filepath.Join(keeper.site.worker["state.dir"], "connector-c"))
					return os.IsNotExist(err)
				})
				if order == "first" {
					other.start()
				}
				keeper.awaitServing(c.serving)
				keeper.stop()
				f.expect(c.stamp)
				if c.kept.rolledBack != nil {
					wantFields(t, other.await(historyPath), "stages/*/on_trial=false")
					wantFields(t, other.deploy(build("2"), ""), "connectors/*/outcome=rolled_back")
				}
			})
		}
	}
}
