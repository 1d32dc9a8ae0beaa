//go:build real

package faults

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/internal/testing/guesttest"
	"github.com/ferrule-connect/ferrule/internal/testing/peer"
)

// sessionTimeout is how long a worker or a consumer may be silent before its work moves to another.
const sessionTimeout = 6 * time.Second

// An environment is what the delivery tests of one layout share: the binary, and Kafka.
// Workers reach Kafka through two proxies. Each broker has a listener for each proxy, which advertises the proxy's address.
type environment struct {
	binary      string
	layout      layout
	cluster     *peer.Cluster
	inputProxy  *proxy // for reading and committing
	outputProxy *proxy // for writing results
}

func newEnvironment(t *testing.T, binary string, l layout) *environment {
	e := &environment{binary: binary, layout: l, inputProxy: newProxy(t), outputProxy: newProxy(t)}
	var brokers []map[string]string
	for range l.brokers {
		input := peer.FreeAddr(t)
		output := peer.FreeAddr(t)
		brokers = append(brokers, map[string]string{
			"listeners":                      "INPUT://" + input + ",OUTPUT://" + output,
			"advertised.listeners":           "INPUT://" + e.inputProxy.forward(input) + ",OUTPUT://" + e.outputProxy.forward(output),
			"listener.security.protocol.map": "INPUT:PLAINTEXT,OUTPUT:PLAINTEXT",
			// A broker that was killed is let back in once its session has run out.
			"broker.session.timeout.ms":    "6000",
			"broker.heartbeat.interval.ms": "500",
		})
	}
	e.cluster = peer.KafkaCluster(t, brokers...)
	return e
}

// A suite is one deployment of connectors, with everything that they read from and write to.
type suite struct {
	t        *testing.T
	env      *environment
	name     string // of the sinks' input topic, and the prefix of every other name
	tasks    int    // of each sink
	settings config // of the workers
	stage    config // the settings of the transform that every connector has
	dir      string
	sinkDir  string // where the file sink writes
	kafka    *kafkaClient
	rabbit   *peer.AMQPBroker
	artemis  *peer.AMQPBroker

	proxies       []*proxy
	outputProxies []*proxy // those that lead to where results go
	input         *inputTopic
	feeds         []*feed
	routes        []*route
	deadLetters   string
	outputs       []*followedTopic // every topic that connectors write to, the DLQ included
	finishers     []func()         // Each waits until some other output has been read to its end.

	// isStamped says that the transform passes every input, and stamps it with headers. Otherwise the transform is Sieve.
	isStamped bool

	deployment    *deployment
	pluginVersion string
}

// newSuite returns a suite whose workers share a folder that has the plugin Sieve.
func (e *environment) newSuite(t *testing.T, name string, tasks int, settings config) *suite {
	s := e.newSuiteWithoutPlugin(t, name, tasks, settings)
	s.stage = config{"transforms": "sieve", "transforms.sieve.type": "Sieve"}
	s.settings["plugin.path"] = filepath.Join(s.dir, "plugins")
	must(t, os.Mkdir(s.settings["plugin.path"], 0o700))
	s.installPlugin("1")
	return s
}

func (e *environment) newSuiteWithoutPlugin(t *testing.T, name string, tasks int, settings config) *suite {
	dir := t.TempDir()
	s := &suite{
		t:             t,
		env:           e,
		name:          name,
		tasks:         tasks,
		dir:           dir,
		sinkDir:       filepath.Join(dir, "out"),
		kafka:         connect(t, e.cluster),
		proxies:       []*proxy{e.inputProxy, e.outputProxy},
		outputProxies: []*proxy{e.outputProxy},
		deadLetters:   name + "-dead",
	}
	s.settings = config{
		"bootstrap.servers":              e.inputProxy.addresses(),
		"file.allowed.paths":             dir,
		"offset.flush.interval.ms":       "200",
		"consumer.session.timeout.ms":    fmt.Sprint(sessionTimeout.Milliseconds()),
		"consumer.heartbeat.interval.ms": "500",
	}.with(settings)
	if s.isCluster() {
		s.settings["session.timeout.ms"] = s.settings["consumer.session.timeout.ms"]
		s.settings["heartbeat.interval.ms"] = s.settings["consumer.heartbeat.interval.ms"]
	}
	must(t, os.Mkdir(s.sinkDir, 0o700))
	s.input = newInputTopic(s.kafka, name)
	s.feeds = []*feed{s.input.feed}
	t.Cleanup(func() {
		e.inputProxy.cut(condition{})
		e.outputProxy.cut(condition{})
	})
	return s
}

func (s *suite) isCluster() bool { return s.env.layout.workers > 1 }

// firstWorker returns the worker that the suite sends its requests to.
func (s *suite) firstWorker() *worker { return s.deployment.workers[0] }

func (s *suite) installPlugin(version string) {
	s.pluginVersion = version
	guesttest.Install(s.t, filepath.Join(s.settings["plugin.path"], "sieve.wasm"), guesttest.Build(s.t, "testdata/guests/sieve", "version="+version))
}

// addOutput creates a topic that connectors write to, and follows it.
func (s *suite) addOutput(output topic, each func(*kgo.Record)) {
	s.kafka.createTopics(output)
	followed := &followedTopic{kafka: s.kafka, topic: output, each: each}
	followed.start()
	s.outputs = append(s.outputs, followed)
}

// start starts the workers and the feeds, and waits until each connector has settled some inputs.
func (s *suite) start() {
	s.addOutput(topic{name: s.deadLetters, partitions: 1}, s.addDeadLetter)
	var connectors []config
	for _, r := range s.routes {
		connectors = append(connectors, r.config)
	}
	s.deployment = deploy(s.t, s.env.binary, s.env.layout, s.settings, connectors)
	s.startFeeds()
	s.awaitRecovery()
}

// addDeadLetter gives a record of the DLQ to the route whose connector wrote it.
func (s *suite) addDeadLetter(letter *kgo.Record) {
	for _, r := range s.routes {
		if slices.ContainsFunc(letter.Headers, func(h kgo.RecordHeader) bool {
			return h.Key == "__connect.errors.connector.name" && string(h.Value) == r.name
		}) {
			r.letters.addLetter(r.trimLetter(letter.Value))
		}
	}
}

func (s *suite) startFeeds() {
	for _, f := range s.feeds {
		f.start(s.t)
	}
}

// awaitRecovery waits until every task runs, and each connector has settled an input that was sent after that.
func (s *suite) awaitRecovery() {
	s.t.Helper()
	awaitNoError(s.t, s.deployment.checkRunning)
	targets := map[*route]int{}
	for _, r := range s.routes {
		targets[r] = r.feed.count() + 1
	}
	for _, r := range s.routes {
		s.awaitSettled(r, targets[r])
	}
}

// awaitSettled waits until a route has settled the inputs below target.
func (s *suite) awaitSettled(r *route, target int) {
	s.t.Helper()
	err := poll(timeout, func() error {
		r.caughtUp = r.settled()
		if r.caughtUp < target {
			return fmt.Errorf("%s has settled %d inputs, want %d", r.name, r.caughtUp, target)
		}
		return nil
	})
	if err != nil {
		s.t.Fatalf("gave up after %v: %v; its status is %s", timeout, err, s.firstWorker().status(r.name).Text)
	}
}

// drain stops the feeds, and waits until each connector has settled every input.
func (s *suite) drain() {
	s.t.Helper()
	for _, f := range s.feeds {
		f.stop()
		// Only an input that is delivered shows that a queue has been read to its end.
		for n := f.count() - 1; action(n) != "pass" || isLarge(n); n++ {
			must(s.t, f.send(s.t.Context(), 1))
		}
	}
	for _, r := range s.routes {
		s.awaitSettled(r, r.feed.count())
	}
}

// finish lets the connectors reach the ends of their inputs, stops the workers, and returns the history of each connector.
func (s *suite) finish() []history {
	s.drain()
	s.deployment.stop()
	for _, output := range s.outputs {
		output.finish()
	}
	for _, finish := range s.finishers {
		finish()
	}

	var histories []history
	for _, r := range s.routes {
		output, damagedResults := r.output.all()
		letters, damagedLetters := r.letters.all()
		if damaged := slices.Concat(damagedResults, damagedLetters); len(damaged) > 0 {
			s.t.Errorf("%s: %d records are damaged, the first of them %s", r.name, len(damaged), damaged[0])
		}
		h := history{sent: r.feed.count(), keys: keys, fate: r.fate, output: output, letters: letters, allowances: r.allowances}
		if r.readsJobs {
			h.keys = h.sent // With a key for each input, any order is right.
		}
		if r.queue != nil {
			h.unsettled = r.queue.countRemaining(s.t)
		} else {
			h.unsettled = r.feed.count() - r.settled()
		}
		histories = append(histories, h)
	}
	return histories
}
