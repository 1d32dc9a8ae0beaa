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

	"github.com/ferrule-connect/ferrule/internal/testing/kafkatest"
)

// A fault is something that goes wrong, and is mended by the time that do returns. Its sleeps are how long it lasts.
type fault struct {
	name   string
	weight int // how many of 200 it makes
	do     func(*rig, *rand.Rand)
	// blows is how many times it can take work out of a connector's hands. With none, nothing may repeat.
	blows int
	// stops says that tasks stop in good order, which costs an at-most-once source the messages that are on their way.
	stops bool
	// rabbit says that it touches the AMQP sources alone, and forgets that the broker loses acceptances that it has had.
	rabbit, forgets bool
}

var faults = []fault{
	{name: "kill -9", weight: 20, do: (*rig).kill, blows: 1},
	{name: "Kafka restarted", weight: 3, do: func(g *rig, _ *rand.Rand) { g.broker.Restart(g.t) }, blows: 2},
	{name: "Kafka killed", weight: 4, do: func(g *rig, _ *rand.Rand) { g.broker.Kill(g.t); g.broker.Start(g.t) }, blows: 2},
	{name: "RabbitMQ restarted", weight: 3, do: func(g *rig, _ *rand.Rand) { g.restartRabbit(g.rabbit.Stop) }, blows: 1, rabbit: true, forgets: true},
	{name: "RabbitMQ killed", weight: 3, do: func(g *rig, _ *rand.Rand) { g.restartRabbit(g.rabbit.Kill) }, blows: 1, rabbit: true, forgets: true},
	{name: "rebalance", weight: 22, do: (*rig).rebalance},
	{name: "cut", weight: 40, do: (*rig).cut, blows: 2},
	{name: "slow", weight: 25, do: (*rig).slow},
	{name: "sinks down", weight: 2, do: func(g *rig, _ *rand.Rand) { g.withSinksDown(func() { time.Sleep(*outage) }) }, blows: 2},
	{name: "kill -9 with sinks down", weight: 6, do: (*rig).killInOutage, blows: 2},
	{name: "swap", weight: 32, do: (*rig).swap},
	{name: "pause", weight: 28, do: (*rig).pause, stops: true},
	// The task that fails leaves its partitions to the other, which fails too.
	{name: "dead letters refused", weight: 12, do: (*rig).refuseDeadLetters, blows: 2},
}

func upTo(dice *rand.Rand, most time.Duration) time.Duration {
	return most/4 + time.Duration(dice.Int64N(int64(most*3/4)))
}

// deafen has some wires lose their answers for a moment, so that work is done of which the worker never hears. They must be cut next.
func (g *rig) deafen(dice *rand.Rand) (deaf []*proxy) {
	chosen := 1 + dice.IntN(1<<len(g.wires)-1)
	for i, wire := range g.wires {
		if chosen>>i&1 == 1 {
			wire.set(condition{deaf: true})
			deaf = append(deaf, wire)
		}
	}
	time.Sleep(upTo(dice, 400*time.Millisecond))
	return deaf
}

func (g *rig) cut(dice *rand.Rand) {
	for _, wire := range g.deafen(dice) {
		wire.cut(condition{})
	}
}

func (g *rig) slow(dice *rand.Rand) {
	for _, wire := range g.wires {
		wire.set(condition{delay: upTo(dice, 100*time.Millisecond)})
		defer wire.set(condition{})
	}
	time.Sleep(upTo(dice, 2*time.Second))
}

func (g *rig) kill(dice *rand.Rand) {
	var deaf []*proxy
	if dice.IntN(2) == 0 {
		deaf = g.deafen(dice)
	}
	g.worker.Kill(g.t)
	for _, wire := range deaf {
		wire.cut(condition{})
	}
	g.worker.keepLog()
	g.worker.Start(g.t)
}

// killInOutage is what an early commit cannot survive. The next worker starts in the outage.
func (g *rig) killInOutage(dice *rand.Rand) {
	g.withSinksDown(func() {
		time.Sleep(time.Second + upTo(dice, time.Second))
		g.worker.Kill(g.t)
		g.worker.keepLog()
		g.worker.Start(g.t)
		time.Sleep(time.Second)
	})
}

func (g *rig) withSinksDown(f func()) {
	for _, wire := range g.outlets {
		wire.cut(condition{down: true})
		defer wire.set(condition{})
	}
	must(g.t, os.Rename(g.folder, g.folder+".away"))
	f()
	must(g.t, os.Rename(g.folder+".away", g.folder))
}

func (g *rig) restartRabbit(end func(testing.TB)) {
	sources := slices.DeleteFunc(slices.Clone(g.routes), func(r *route) bool { return r.queue == nil })
	for _, r := range sources {
		r.feed.held.Lock()
		defer r.feed.held.Unlock()
	}
	end(g.t)
	g.rabbit.Start(g.t)
	for _, r := range sources {
		r.queue.connect(g.t)
	}
}

// rebalance has a second worker take a share of the sinks, and leave. An exactly-once sink may run on one worker only, so a task of it restarts.
func (g *rig) rebalance(dice *rand.Rand) {
	var shared []*route
	for _, r := range g.routes {
		if r.isSink && r.promise == exactlyOnce {
			g.worker.api().Want(http.StatusNoContent, fmt.Sprintf("POST /connectors/%s/tasks/%d/restart", r.name, dice.IntN(g.tasks)), nil)
		} else if r.isSink {
			shared = append(shared, r)
		}
	}
	second := g.launch("second", shared)
	for _, r := range shared {
		g.await("the second worker reads for "+r.name, func() bool {
			return strings.Trim(second.api().Call("GET /ferrule/connectors/"+r.name, nil).At("tasks/*/read"), "0 ") != ""
		})
	}
	second.Stop(g.t)
}

func (g *rig) swap(*rand.Rand) {
	g.install(map[string]string{"1": "2", "2": "1"}[g.version])
	for _, r := range g.routes {
		g.await(r.name+" runs the new plugin", func() bool { _, version := r.output.latest(); return version == g.version })
	}
}

func (g *rig) pause(dice *rand.Rand) {
	api := g.worker.api()
	for _, r := range g.routes {
		api.Want(http.StatusAccepted, "PUT /connectors/"+r.name+"/pause", nil)
	}
	for _, r := range g.routes {
		g.awaitTasks(r, func(states []string) bool { return slices.Equal(slices.Compact(states), []string{"PAUSED"}) })
	}
	paused := map[*route]int{}
	for _, r := range g.routes {
		paused[r] = r.feed.count()
	}
	time.Sleep(upTo(dice, time.Second))
	for _, r := range g.routes {
		if reached, _ := r.output.latest(); reached > paused[r] {
			g.t.Errorf("%s delivered input %d, which was sent while it was paused", r.name, reached-1)
		}
		api.Want(http.StatusAccepted, "PUT /connectors/"+r.name+"/resume", nil)
	}
}

func (g *rig) awaitTasks(r *route, are func(states []string) bool) {
	api := g.worker.api()
	g.await("the tasks of "+r.name+" have changed their state", func() bool {
		return are(strings.Fields(api.Call("GET /connectors/"+r.name+"/status", nil).At("tasks/*/state")))
	})
}

// refuseDeadLetters makes the dead letter topic too small for any, until a task of each connector has failed.
func (g *rig) refuseDeadLetters(*rand.Rand) {
	limit := func(change kadm.AlterConfig) {
		change.Name = "max.message.bytes"
		_, err := g.kafka.Admin.AlterTopicConfigs(g.t.Context(), []kadm.AlterConfig{change}, g.deadLetters)
		must(g.t, err)
	}
	limit(kadm.AlterConfig{Op: kadm.SetConfig, Value: new("100")})
	for _, r := range g.routes {
		g.awaitTasks(r, func(states []string) bool { return slices.Contains(states, "FAILED") })
	}
	limit(kadm.AlterConfig{Op: kadm.DeleteConfig})
	prober := kafkatest.Connect(g.t, g.broker.Addr, kgo.DisableIdempotentWrite(), kgo.ProducerBatchCompression(kgo.NoCompression()))
	defer prober.Client.Close()
	g.await("dead letters are taken again", func() bool {
		return prober.Client.ProduceSync(g.t.Context(), &kgo.Record{Topic: g.deadLetters, Key: make([]byte, 100)}).FirstErr() == nil
	})
	for _, r := range g.routes {
		g.worker.api().Want(http.StatusAccepted, "POST /connectors/"+r.name+"/restart?includeTasks=true", nil)
	}
}
