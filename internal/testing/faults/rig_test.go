//go:build real

package faults

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/internal/testing/guesttest"
	"github.com/ferrule-connect/ferrule/internal/testing/kafkatest"
	"github.com/ferrule-connect/ferrule/internal/testing/peer"
	"github.com/ferrule-connect/ferrule/internal/testing/resttest"
)

// steadyRetries has the test's own clients back as soon as the broker is.
var steadyRetries = kgo.RetryBackoffFn(func(int) time.Duration { return 200 * time.Millisecond })

// A stage is what the tests share: the binary, and one Kafka. Workers reach that through two proxies, each with a listener that advertises it.
type stage struct {
	binary    string
	broker    *peer.Broker
	home, far *proxy // for reading and committing; for writing results
}

func newStage(t *testing.T) *stage {
	home, far := peer.FreeAddr(t), peer.FreeAddr(t)
	s := &stage{binary: filepath.Join(t.TempDir(), "ferrule"), home: newProxy(t, home), far: newProxy(t, far)}
	if out, err := exec.Command("go", "build", "-o", s.binary, filepath.Join(guesttest.Root(), "cmd", "ferrule")).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	s.broker = peer.Kafka(t, map[string]string{
		"listeners": "HOME://" + home + ",FAR://" + far, "advertised.listeners": "HOME://" + s.home.addr + ",FAR://" + s.far.addr,
		"listener.security.protocol.map": "HOME:PLAINTEXT,FAR:PLAINTEXT",
		// A broker that was killed is let back in once its session has run out.
		"broker.session.timeout.ms": "6000", "broker.heartbeat.interval.ms": "500",
	})
	return s
}

// A rig is one worker, with its connectors and all that they talk to.
type rig struct {
	*stage
	t        *testing.T
	name     string   // of the sinks' topic, and the start of every other name
	tasks    int      // of each sink
	settings []string // more of the worker's
	dir      string
	folder   string // the file sink's
	kafka    *kafkatest.Cluster
	rabbit   *peer.AMQPBroker

	wires, outlets []*proxy // all of them; those that lead to where results go
	deadLetters    string
	topic          *feed
	feeds          []*feed
	routes         []*route
	readers        []func() // Each reads an output to its end.

	worker  worker
	version string // of the plugin
}

func (s *stage) rig(t *testing.T, name string, tasks int, settings ...string) *rig {
	g := &rig{stage: s, t: t, name: name, tasks: tasks, settings: settings, dir: t.TempDir(), deadLetters: name + "-dead", wires: []*proxy{s.home, s.far}, outlets: []*proxy{s.far}}
	g.folder = filepath.Join(g.dir, "out")
	must(t, os.Mkdir(g.folder, 0o700))
	must(t, os.Mkdir(filepath.Join(g.dir, "plugins"), 0o700))
	g.install("1")
	g.kafka = kafkatest.Connect(t, s.broker.Addr, steadyRetries, kgo.AlwaysRetryEOF(), kgo.UnknownTopicRetries(-1), kgo.ProducerBatchCompression(kgo.NoCompression()))
	g.topic = topicFeed(g.kafka, name)
	g.feeds = []*feed{g.topic}
	g.kafka.CreateTopic(g.deadLetters, 1)
	t.Cleanup(func() { s.home.cut(condition{}); s.far.cut(condition{}) })
	return g
}

func (g *rig) install(version string) {
	g.version = version
	guesttest.Install(g.t, filepath.Join(g.dir, "plugins", "sieve.wasm"), guesttest.Build(g.t, "testdata/guests/sieve", "version="+version))
}

// start starts the worker, and waits until each of its connectors has settled some inputs.
func (g *rig) start() {
	g.readers = append(g.readers, followTopic(g.t, g.kafka, g.deadLetters, 1, func(letter *kgo.Record) {
		for _, r := range g.routes {
			if slices.ContainsFunc(letter.Headers, func(h kgo.RecordHeader) bool {
				return h.Key == "__connect.errors.connector.name" && string(h.Value) == r.name
			}) {
				r.letters.letter(letter.Value)
			}
		}
	}))
	g.worker = g.launch("worker", g.routes)
	for _, f := range g.feeds {
		f.start(g.t)
	}
	g.recover()
}

// recover waits until each connector has settled an input that is yet to be sent.
func (g *rig) recover() {
	marks := map[*route]int{}
	for _, r := range g.routes {
		marks[r] = r.feed.count() + 1
	}
	for _, r := range g.routes {
		g.await(r.name+" has caught up", func() bool { r.caughtUp = r.settled(); return r.caughtUp >= marks[r] })
	}
}

// await polls more gently than [kafkatest.Eventually], since most of what it asks is a request.
func (g *rig) await(what string, holds func() bool) {
	g.t.Helper()
	kafkatest.Eventually(g.t, what, func() bool {
		if holds() {
			return true
		}
		time.Sleep(glance)
		return false
	})
}

// finish lets the connectors come to their ends, and returns the history of each.
func (g *rig) finish() (histories []history) {
	for _, f := range g.feeds {
		f.stop()
		// Only an input that is delivered shows that a queue has been read to its end.
		for n := f.count() - 1; told(n) != "pass" || isLarge(n); n++ {
			must(g.t, f.send(g.t.Context(), 1))
		}
	}
	for _, r := range g.routes {
		g.await(r.name+" is at the end", func() bool { return r.settled() >= r.feed.count() })
	}
	g.worker.Stop(g.t)
	for _, readToEnd := range g.readers {
		readToEnd()
	}
	for _, r := range g.routes {
		output, damaged := r.output.all()
		letters, damagedLetters := r.letters.all()
		if damaged = append(damaged, damagedLetters...); len(damaged) > 0 {
			g.t.Errorf("%s: %d records are damaged, the first of them %s", r.name, len(damaged), damaged[0])
		}
		h := history{sent: r.feed.count(), keys: keys, fate: r.fate, output: output, letters: letters, unsettled: r.feed.count() - r.settled(), allowances: r.allowances}
		if r.queue != nil {
			h.unsettled = r.queue.left(g.t)
		}
		histories = append(histories, h)
	}
	return histories
}

// A worker is a ferrule process.
type worker struct {
	peer.Server
	t *testing.T
}

func (g *rig) launch(name string, routes []*route) worker {
	args := []string{"run", g.write(name+".properties", "listeners=http://127.0.0.1:0", "bootstrap.servers="+g.home.addr,
		"plugin.path="+filepath.Join(g.dir, "plugins"), "plugin.cache.dir="+guesttest.CacheDir(), "state.dir="+filepath.Join(g.dir, name+".state"),
		"file.allowed.paths="+g.dir, "offset.storage.file.filename="+filepath.Join(g.dir, name+".offsets"), "offset.flush.interval.ms=200",
		"consumer.session.timeout.ms=6000", "consumer.heartbeat.interval.ms=500", strings.Join(g.settings, "\n"))}
	for _, r := range routes {
		args = append(args, r.config)
	}
	w := worker{peer.Launch(g.t, name, "rest=", func() *exec.Cmd { return exec.Command(g.binary, args...) }), g.t}
	g.t.Cleanup(w.keepLog)
	return w
}

// keepLog saves the log for go test's -artifacts, since the next start replaces it.
func (w worker) keepLog() {
	must(w.t, os.WriteFile(filepath.Join(w.t.ArtifactDir(), fmt.Sprint(time.Now().Format("150405"), "-", w.Pid(), ".log")), []byte(w.Logged()), 0o600))
}

var restURL = regexp.MustCompile(`rest="?(http://[\d.:]+)`)

func (w worker) api() *resttest.Client {
	return resttest.Connect(w.t, restURL.FindStringSubmatch(w.Logged())[1])
}

func (g *rig) write(name string, lines ...string) string {
	path := filepath.Join(g.dir, name)
	must(g.t, os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o600))
	return path
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
