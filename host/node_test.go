package host_test

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/internal/testing/kafkatest"
	"github.com/ferrule-connect/ferrule/internal/testing/resttest"
)

// A fleet is a stand-in Kafka with the topics "in" and "out", and the settings that its workers share.
type fleet struct {
	t     *testing.T
	kafka *site
	sent  int
}

func newFleet(t *testing.T, settings ...string) *fleet {
	s := newSite(t).startServices(1, nil)
	s.CreateTopic("out", 1)
	s.worker = with(s.worker, "listeners=http://127.0.0.1:0", "plugin.push.enable=true")
	s.worker = with(s.worker, settings...)
	return &fleet{t: t, kafka: s}
}

// newCluster returns a fleet whose workers have one group.id.
func newCluster(t *testing.T, settings ...string) *fleet {
	return newFleet(t, append([]string{"group.id=ferrule", "heartbeat.interval.ms=50"}, settings...)...)
}

// A node is one worker, with a plugin folder and a state.dir of its own.
type node struct {
	t       *testing.T
	site    *site
	api     *resttest.Client
	process process
}

// files holds plugins by the names of their files, less the extension.
type files map[string][]byte

// node returns a worker that has not started.
func (f *fleet) node(plugins files, settings ...string) *node {
	s := newSite(f.t)
	s.Cluster, s.classes = f.kafka.Cluster, f.kafka.classes
	s.worker = with(f.kafka.worker, "plugin.path="+s.plugins, "state.dir="+f.t.TempDir())
	s.worker = with(s.worker, settings...)
	for name, wasm := range plugins {
		s.put(name, wasm)
	}
	return &node{t: f.t, site: s}
}

// start runs the worker with the connectors of its files, and waits until it has joined its cluster.
func (n *node) start(connectors ...map[string]string) *node {
	n.t.Helper()
	earlier := len(n.site.log.String())
	n.process = n.site.run(connectors...)
	var match []string
	kafkatest.Eventually(n.t, "the worker listens", func() bool {
		match = regexp.MustCompile(`rest=(\S+)`).FindStringSubmatch(n.site.log.String()[earlier:])
		return match != nil
	})
	n.api = resttest.Connect(n.t, match[1])
	kafkatest.Eventually(n.t, "the worker is healthy", func() bool { return n.api.Call("GET /health", nil).Status == http.StatusOK })
	return n
}

func (n *node) stop() {
	n.t.Helper()
	if err := n.process.stop(); err != nil {
		n.t.Fatal(err)
	}
}

func (n *node) id() string { return strings.TrimPrefix(n.api.URL, "http://") }

// configure creates or changes a connector.
func (n *node) configure(config map[string]string) {
	n.t.Helper()
	if a := n.api.Call("PUT /connectors/"+config["name"]+"/config", config); a.Status != http.StatusOK && a.Status != http.StatusCreated {
		n.t.Fatalf("got %d: %s", a.Status, a.Text)
	}
}

// await polls a path until each field matches its pattern, as in wantFields.
func (n *node) await(path string, fields ...string) resttest.Answer {
	n.t.Helper()
	for deadline := time.Now().Add(kafkatest.Timeout); ; time.Sleep(10 * time.Millisecond) {
		a := n.api.Call("GET "+path, nil)
		differs := func(field string) bool {
			name, want, _ := strings.Cut(field, "=")
			return !regexp.MustCompile("(?s)^(" + want + ")$").MatchString(a.At(name))
		}
		if !slices.ContainsFunc(fields, differs) {
			return a
		}
		if time.Now().After(deadline) {
			n.t.Fatalf("gave up waiting until %s has %q: %s", path, fields, a.Text)
		}
	}
}

const (
	overviewPath    = "/ferrule/connectors/c"
	historyPath     = "/ferrule/connectors/c/history"
	deploymentsPath = "/ferrule/deployments"
)

// awaitServing waits until the connector c runs, with that version in each of its stages.
func (n *node) awaitServing(version string) {
	n.t.Helper()
	n.await(overviewPath, "tasks/*/state=(RUNNING ?)+", "plugins/*/version=("+regexp.QuoteMeta(version)+"( |$))+")
}

// push returns the answer to a push, whose query may be empty.
func (n *node) push(wasm []byte, query string) resttest.Answer {
	n.t.Helper()
	return n.api.Call("POST "+deploymentsPath+query, string(wasm), "Content-Type: application/wasm")
}

// deploy pushes a build, and waits until no connector is pending.
func (n *node) deploy(wasm []byte, query string) resttest.Answer {
	n.t.Helper()
	a := n.push(wasm, query)
	if a.Status != http.StatusAccepted {
		n.t.Fatalf("got %d: %s", a.Status, a.Text)
	}
	return n.await(deploymentsPath+"/"+a.At("id"), "done=true")
}

// build returns a version of the transform Tiny, which stamps each record with that version.
func build(version string) []byte { return tiny{Version: version}.Native() }

func crashingBuild(version string) []byte {
	return tiny{Version: version, Before: "unreachable"}.Native()
}

// stamper returns the config of a connector that copies "in" to "out" through the transform Tiny.
func stamper(settings ...string) map[string]string {
	return with(copier("transforms=t", "transforms.t.type=Tiny"), settings...)
}

// send writes records with the values 1, 2 and so on. It goes on from the last call.
func (f *fleet) send(count int) {
	f.t.Helper()
	var batch []string
	for range count {
		f.sent++
		batch = append(batch, fmt.Sprint(f.sent))
	}
	f.kafka.Values("in", batch...)
}

// stamps waits until a topic has the last record that was sent. It returns each record's first stamp, and "none" for a record with none.
func (f *fleet) stamps(topic string) []string {
	f.t.Helper()
	records := f.kafka.ConsumeUntil(topic, func(records []*kgo.Record) bool { return slices.Contains(values(records), fmt.Sprint(f.sent)) })
	byValue := map[string]string{}
	for _, r := range slices.Backward(records) {
		byValue[string(r.Value)] = stampOf(r)
	}
	stamps := make([]string, f.sent)
	for i := range stamps {
		stamps[i] = byValue[fmt.Sprint(i+1)]
		if stamps[i] == "" {
			f.t.Fatalf("record %d is missing from %s", i+1, topic)
		}
	}
	return stamps
}

func stampOf(r *kgo.Record) string {
	for _, h := range r.Headers {
		if h.Key == "version" {
			return string(h.Value)
		}
	}
	return "none"
}

// expectLast fails the test unless the last record that was sent comes out with that stamp.
func (f *fleet) expectLast(want string) {
	f.t.Helper()
	if got := f.stamps("out"); got[len(got)-1] != want {
		f.t.Fatalf("the records have the stamps %v, and the last should have %s", got, want)
	}
}

// expect sends a record, which must come out with that stamp.
func (f *fleet) expect(want string) {
	f.t.Helper()
	f.send(1)
	f.expectLast(want)
}

// written returns how many records a topic has now.
func (f *fleet) written(topic string) int {
	f.t.Helper()
	ends, err := f.kafka.Admin.ListEndOffsets(f.t.Context(), topic)
	if err != nil {
		f.t.Fatal(err)
	}
	return int(ends[topic][0].Offset)
}

// modes are the two ways to run workers.
var modes = map[string]func(*testing.T, ...string) *fleet{"standalone": newFleet, "cluster": newCluster}
