package host_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/internal/kcat"
)

const released = "testdata/released/1/"

// restored returns a site whose Kafka has the topics that a release has left.
func restored(t *testing.T) *site {
	t.Parallel()
	s := newSite(t).startServices(1, nil)
	for line := range strings.Lines(readText(t, released+"topics.jsonl")) {
		r, err := kcat.Parse([]byte(line), abi.Record{})
		if err != nil {
			t.Fatal(err)
		}
		_, _ = s.Admin.CreateTopic(t.Context(), 1, 1, map[string]*string{"cleanup.policy": new("compact")}, r.Topic) // Its first record has.
		s.Produce(&kgo.Record{Topic: r.Topic, Key: r.Wire.Key, Value: r.Wire.Value})
	}
	return s
}

func TestAReleasesClusterOpensWhole(t *testing.T) {
	s := restored(t)
	s.worker["file.allowed.paths"] = "/"
	api := s.serve("group.id=ferrule")
	api.Await("/connectors/c/status", "tasks/0/state", "PAUSED")
	wantFields(t, api.Want(http.StatusOK, "GET /ferrule/connectors", nil), "connectors/*/name=c cloud logs", "connectors/*/state=PAUSED STOPPED STOPPED", "connectors/*/type=sink sink source")
	wantFields(t, api.Want(http.StatusOK, "GET /connectors/c/config", nil), "transforms.g.type=Greeter", "topics=orders")
	wantFields(t, api.Want(http.StatusOK, "GET /connectors/c/topics", nil), "c/topics/*=orders")
	wantFields(t, api.Want(http.StatusOK, "GET /connectors/logs/offsets", nil), "offsets/*/partition/filename=/var/log/app.log", "offsets/*/offset/position=4")
}

func TestAReleasesSourceOffsetsOpen(t *testing.T) {
	s := restored(t)
	s.allowFiles()
	writeText(t, s.worker["offset.storage.file.filename"], readText(t, released+"source-offsets.json"))
	api := s.serve("file.allowed.paths=/")
	api.Want(http.StatusCreated, "POST /connectors", map[string]any{"name": "logs", "initial_state": "STOPPED", "config": fileSource("/var/log/app.log", "name=logs")})
	wantFields(t, api.Want(http.StatusOK, "GET /connectors/logs/offsets", nil), "offsets/*/offset/position=4")
}

func TestAReleasesPluginRunsFromItsStateFolder(t *testing.T) {
	s := restored(t)
	dir, wasm := filepath.Join(s.worker["state.dir"], "connector-c"), readText(t, released+"greeter.wasm")
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	writeText(t, filepath.Join(dir, fmt.Sprintf("%x.wasm", sha256.Sum256([]byte(wasm)))), wasm)
	writeText(t, filepath.Join(dir, "plugins.json"), readText(t, released+"plugins.json"))
	config := s.sink("transforms=g", "transforms.g.type=Greeter", "transforms.g.field=word", "value.converter=JsonConverter")
	s.Values("in", `{"schema":{"type":"struct","fields":[{"field":"k","type":"string"}]},"payload":{"k":"a"}}`)
	worker := s.run(config)
	if got := string(s.messages(1)[0].Variables); got != `{"k":"a","word":"hello"}` || worker.stop() != nil {
		t.Errorf("got %s", got)
	}

	// The folder has been converted, and the plugin runs from that too.
	s.Values("in", `{"schema":{"type":"struct","fields":[{"field":"k","type":"string"}]},"payload":{"k":"b"}}`)
	worker = s.run(config)
	if got := string(s.messages(2)[1].Variables); got != `{"k":"b","word":"hello"}` || worker.stop() != nil {
		t.Errorf("after a restart, got %s", got)
	}
	writeText(t, filepath.Join(dir, "rollout.json"), `{"format":2}`)
	wantError(t, s.run(config).wait(), "from a later Ferrule")
}

func TestAReleasesIDsAreKnown(t *testing.T) {
	s := restored(t)
	source := s.scripted(once)
	worker := s.run(scriptConfig())
	source.send("a=1", "b=2")
	source.expect("a=1 b=2")
	if got := values(s.Consume("in", 1)); got[0] != "2" || worker.stop() != nil {
		t.Errorf("got %v", got)
	}

	later := s.Consume("ids", 1)[0]
	later.Value[0] = 2
	s.Produce(&kgo.Record{Topic: "ids", Key: later.Key, Value: later.Value})
	wantError(t, s.run(scriptConfig()).wait(), "is not an id that this Ferrule can read")
}

// With no mark, the connector would start at the latest record, and skip this one.
func TestAReleasesStartingStateIsNotTakenAgain(t *testing.T) {
	s := restored(t)
	target := s.cloud()
	s.Values("in", `{"n":1}`)
	s.run(with(target.config, "name=cloud", "starting.state=latest"))
	s.awaitLog("connector started")
	if strings.Contains(s.log.String(), "starting state stored") {
		t.Fatal("the starting state was stored again")
	}
	s.AwaitCommitted("connect-cloud", 1)
	target.Consume("in", 1)
}
