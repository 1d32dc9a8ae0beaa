//go:build real

package faults

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/internal/testing/peer"
)

// A fault is something that goes wrong. It is over by the time that inject returns.
type fault struct {
	name   string
	weight int // how often it comes, relative to the others
	inject func(*suite, *rand.Rand)
	// interruptions is how many times it can make a connector abandon unacknowledged work. With none, nothing may repeat.
	interruptions int
	// stops is how many times it stops a task gracefully, and moves is how many more times a cluster may do so to move the task.
	// Each time costs an at-most-once source the messages that are on their way.
	stops int
	moves int
	// restartsRabbit says that it touches RabbitMQ's connectors alone, and that RabbitMQ may lose acceptances that it has received.
	restartsRabbit bool
	// killsArtemis says that it touches Artemis's sink alone.
	killsArtemis bool
	// quick says that it is in the short schedule of the layout with three brokers and three workers.
	quick bool
}

var faults = []fault{
	{name: "kill -9", weight: 20, inject: (*suite).killWorker, interruptions: 1, moves: 2, quick: true},
	{name: "worker frozen", weight: 8, inject: (*suite).freezeWorker, interruptions: 2, moves: 2, quick: true},
	{name: "Kafka restarted", weight: 3, inject: (*suite).restartBroker, interruptions: 2, moves: 2},
	{name: "Kafka killed", weight: 4, inject: (*suite).killBroker, interruptions: 2, moves: 2, quick: true},
	{name: "Kafka down", weight: 2, inject: (*suite).stopAllBrokers, interruptions: 2, moves: 2},
	{name: "RabbitMQ restarted", weight: 3, inject: (*suite).restartRabbit, interruptions: 1, restartsRabbit: true},
	{name: "RabbitMQ killed", weight: 3, inject: (*suite).killRabbit, interruptions: 1, restartsRabbit: true},
	{name: "Artemis killed", weight: 3, inject: (*suite).killArtemis, interruptions: 1, killsArtemis: true},
	{name: "rebalance", weight: 20, inject: (*suite).rebalance, moves: 2},
	{name: "cut", weight: 34, inject: (*suite).cutConnections, interruptions: 2},
	{name: "slow", weight: 20, inject: (*suite).slowConnections},
	{name: "sinks down", weight: 2, inject: (*suite).stopSinks, interruptions: 2},
	{name: "kill -9 with sinks down", weight: 6, inject: (*suite).killWorkerInOutage, interruptions: 2, moves: 2},
	{name: "swap", weight: 27, inject: (*suite).swapPlugin},
	{name: "pause", weight: 24, inject: (*suite).pause, stops: 1},
	// The task that fails leaves its partitions to the other, which fails too.
	{name: "dead letters refused", weight: 12, inject: (*suite).refuseDeadLetters, interruptions: 2},
	{name: "input topic recreated", weight: 5, inject: (*suite).recreateInput, interruptions: 1, quick: true},
	{name: "output topics recreated", weight: 5, inject: (*suite).recreateOutputs, interruptions: 1, quick: true},
}

// randomDuration returns a duration between a quarter of the limit and the limit.
func randomDuration(random *rand.Rand, limit time.Duration) time.Duration {
	return limit/4 + time.Duration(random.Int64N(int64(limit*3/4)))
}

func pick[T any](random *rand.Rand, items []T) T { return items[random.IntN(len(items))] }

// dropResponses has some proxies drop their servers' responses for a moment, so that work is done of which the worker never hears.
// It returns those proxies. The caller must cut their connections next.
func (s *suite) dropResponses(random *rand.Rand) []*proxy {
	var dropping []*proxy
	chosen := 1 + random.IntN(1<<len(s.proxies)-1) // Each bit stands for a proxy, and at least one is set.
	for i, p := range s.proxies {
		if chosen>>i&1 == 1 {
			p.set(condition{dropsResponses: true})
			dropping = append(dropping, p)
		}
	}
	time.Sleep(randomDuration(random, 400*time.Millisecond))
	return dropping
}

func (s *suite) cutConnections(random *rand.Rand) {
	for _, p := range s.dropResponses(random) {
		p.cut(condition{})
	}
}

func (s *suite) slowConnections(random *rand.Rand) {
	for _, p := range s.proxies {
		p.set(condition{delay: randomDuration(random, 100*time.Millisecond)})
		defer p.set(condition{})
	}
	time.Sleep(randomDuration(random, 2*time.Second))
}

func (s *suite) killWorker(random *rand.Rand) {
	var dropping []*proxy
	if random.IntN(2) == 0 {
		dropping = s.dropResponses(random)
	}
	w := pick(random, s.deployment.workers)
	w.kill()
	for _, p := range dropping {
		p.cut(condition{})
	}
	w.start()
}

// freezeWorker suspends a worker for longer than its session lasts. In a cluster, it wakes after its tasks have moved.
func (s *suite) freezeWorker(random *rand.Rand) {
	workers := s.deployment.workers
	frozen := random.IntN(len(workers))
	workers[frozen].process.Pause(s.t, func() {
		time.Sleep(sessionTimeout)
		if s.isCluster() {
			other := workers[(frozen+1)%len(workers)]
			awaitNoError(s.t, func() error { return other.checkMembers(len(workers) - 1) })
		}
		time.Sleep(time.Second + randomDuration(random, 2*time.Second))
	})
}

// killWorkerInOutage is what an early commit cannot survive. The worker starts again while the outage lasts.
func (s *suite) killWorkerInOutage(random *rand.Rand) {
	s.withSinksDown(func() {
		time.Sleep(time.Second + randomDuration(random, time.Second))
		w := pick(random, s.deployment.workers)
		w.kill()
		w.start()
		time.Sleep(time.Second)
	})
}

func (s *suite) restartBroker(random *rand.Rand) {
	pick(random, s.env.cluster.Brokers).Restart(s.t)
	s.env.cluster.AwaitInSync(s.t)
}

func (s *suite) killBroker(random *rand.Rand) {
	broker := pick(random, s.env.cluster.Brokers)
	broker.Kill(s.t)
	broker.Start(s.t)
	s.env.cluster.AwaitInSync(s.t)
}

func (s *suite) stopAllBrokers(*rand.Rand) {
	s.env.cluster.Stop(s.t)
	time.Sleep(*outage)
	s.env.cluster.Start(s.t)
	s.env.cluster.AwaitInSync(s.t)
}

func (s *suite) stopSinks(*rand.Rand) {
	s.withSinksDown(func() { time.Sleep(*outage) })
}

// withSinksDown runs f while everything that takes results refuses connections, and the file sink's folder is gone.
func (s *suite) withSinksDown(f func()) {
	for _, p := range s.outputProxies {
		p.cut(condition{down: true})
		defer p.set(condition{})
	}
	must(s.t, os.Rename(s.sinkDir, s.sinkDir+".away"))
	f()
	must(s.t, os.Rename(s.sinkDir+".away", s.sinkDir))
}

func (s *suite) restartRabbit(*rand.Rand) { s.endAndStartRabbit((*peer.AMQPBroker).Stop) }

func (s *suite) killRabbit(*rand.Rand) { s.endAndStartRabbit((*peer.AMQPBroker).Kill) }

func (s *suite) endAndStartRabbit(end func(*peer.AMQPBroker, testing.TB)) {
	sources := slices.DeleteFunc(slices.Clone(s.routes), func(r *route) bool { return r.queue == nil })
	for _, r := range sources {
		r.feed.writing.Lock()
		defer r.feed.writing.Unlock()
	}
	end(s.rabbit, s.t)
	s.rabbit.Start(s.t)
	for _, r := range sources {
		r.queue.connect(s.t)
	}
}

func (s *suite) rebalance(random *rand.Rand) {
	if s.isCluster() {
		s.leaveAndRejoin(random)
	} else {
		s.shareWithSecondWorker(random)
	}
}

// leaveAndRejoin stops a worker of the cluster, and starts it again once the others have taken its tasks.
func (s *suite) leaveAndRejoin(random *rand.Rand) {
	workers := s.deployment.workers
	leaving := random.IntN(len(workers))
	workers[leaving].stop()
	other := workers[(leaving+1)%len(workers)]
	awaitNoError(s.t, func() error { return other.checkMembers(len(workers) - 1) })
	time.Sleep(randomDuration(random, 2*time.Second))
	workers[leaving].start()
}

// shareWithSecondWorker has a second standalone worker take a share of the sinks' partitions, and leave.
// An exactly-once sink may run on only one standalone worker, so one of its tasks is restarted instead.
func (s *suite) shareWithSecondWorker(random *rand.Rand) {
	var shared []config
	for _, r := range s.routes {
		if r.isSink && r.guarantee == exactlyOnce {
			s.firstWorker().api.Want(http.StatusNoContent, fmt.Sprintf("POST /connectors/%s/tasks/%d/restart", r.name, random.IntN(s.tasks)), nil)
		} else if r.isSink {
			shared = append(shared, r.config)
		}
	}
	settings := s.settings.with(config{"offset.storage.file.filename": ""})
	second := startWorker(s.t, s.env.binary, "the second worker", settings, shared...)
	for _, connector := range shared {
		await(s.t, "the second worker reads for "+connector["name"], func() bool {
			counts := second.api.Call("GET /ferrule/connectors/"+connector["name"], nil).At("tasks/*/read")
			return strings.Trim(counts, "0 ") != ""
		})
	}
	second.stop()
}

func (s *suite) swapPlugin(*rand.Rand) {
	if s.pluginVersion == "1" {
		s.installPlugin("2")
	} else {
		s.installPlugin("1")
	}
	for _, r := range s.routes {
		await(s.t, r.name+" runs the new plugin", func() bool {
			_, version := r.output.latest()
			return version == s.pluginVersion
		})
	}
}

func (s *suite) pause(random *rand.Rand) {
	w := s.firstWorker()
	for _, r := range s.routes {
		w.api.Want(http.StatusAccepted, "PUT /connectors/"+r.name+"/pause", nil)
	}
	for _, r := range s.routes {
		w.awaitState(r.name, "PAUSED")
	}
	sentBefore := map[*route]int{}
	for _, r := range s.routes {
		sentBefore[r] = r.feed.count()
	}
	time.Sleep(randomDuration(random, time.Second))
	for _, r := range s.routes {
		if reached, _ := r.output.latest(); reached > sentBefore[r] {
			s.t.Errorf("%s delivered input %d, which was sent while it was paused", r.name, reached-1)
		}
		w.api.Want(http.StatusAccepted, "PUT /connectors/"+r.name+"/resume", nil)
	}
}

// refuseDeadLetters makes the DLQ topic refuse every dead letter as too large, until a task of each connector has failed.
func (s *suite) refuseDeadLetters(*rand.Rand) {
	alterLimit := func(change kadm.AlterConfig) {
		change.Name = "max.message.bytes"
		_, err := s.kafka.admin.AlterTopicConfigs(s.t.Context(), []kadm.AlterConfig{change}, s.deadLetters)
		must(s.t, err)
	}
	w := s.firstWorker()
	alterLimit(kadm.AlterConfig{Op: kadm.SetConfig, Value: new("100")})
	for _, r := range s.routes {
		await(s.t, "a task of "+r.name+" has failed", func() bool { return slices.Contains(w.taskStates(r.name), "FAILED") })
	}

	alterLimit(kadm.AlterConfig{Op: kadm.DeleteConfig})
	prober := connect(s.t, s.env.cluster, kgo.DisableIdempotentWrite())
	defer prober.client.Close()
	await(s.t, "the DLQ takes records again", func() bool {
		return prober.client.ProduceSync(s.t.Context(), &kgo.Record{Topic: s.deadLetters, Key: make([]byte, 100)}).FirstErr() == nil
	})
	for _, r := range s.routes {
		w.api.Want(http.StatusAccepted, "POST /connectors/"+r.name+"/restart?includeTasks=true", nil)
	}
}
