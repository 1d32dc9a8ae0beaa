//go:build real

package main

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/internal/testing/kafkatest"
	"github.com/ferrule-connect/ferrule/internal/testing/peer"
)

func (r *rig) testFaults(t *testing.T) {
	for _, qos := range []string{"AT_LEAST_ONCE", "EXACTLY_ONCE"} {
		t.Run(qos, func(t *testing.T) { r.route(t).drainThroughFaults(qos) })
	}
}

// end returns the topic's next offset.
func (r *route) end() int64 {
	r.t.Helper()
	ends, err := r.cluster.Admin.ListEndOffsets(r.t.Context(), r.topic)
	if err != nil {
		r.t.Fatal(err)
	}
	return ends[r.topic][0].Offset
}

func (r *route) drainThroughFaults(qos string) {
	const total, stride = 50_000, 2_000
	t, tap := r.t, newTap(r.t, r.broker.Addr)
	r.qpid.Send(t, r.node, total, text("m-{n}."))
	ids := regexp.MustCompile(`m-\d+\.`)
	config := r.config("amqp.consumer.qos="+qos, "amqp.port="+peer.Port(tap.addr))
	// Each fault comes while messages flow, and with more to come.
	flow := func() {
		t.Helper()
		from := r.end()
		kafkatest.Eventually(t, "more is written", func() bool { return r.end() >= from+stride })
		if at := r.end(); at > total-stride {
			t.Fatalf("the queue is all but drained, at offset %d, before the last fault", at)
		}
	}

	worker := r.run(config)
	flow()
	worker.kill()

	// A worker settles a message only once Kafka has committed it, so this kill falls between the two.
	worker = r.run(config)
	flow()
	tap.armed.Store(true)
	kafkatest.Eventually(t, "an acceptance is swallowed", tap.cut.Load)
	worker.kill()
	tap.awaitClosed()
	atKill := r.end()

	worker = r.run(config)
	flow()
	afterKill := map[string]bool{}
	for _, id := range ids.FindAllString(tap.received(), -1) {
		afterKill[id] = true
	}
	r.kafka.Pause(t, func() { worker.await("a write has had no answer") })
	flow()
	r.broker.Restart(t)
	r.send(text("last"))
	r.upTo("last")
	if !ids.MatchString(tap.received()) {
		t.Error("the queue was drained before the broker went down")
	}
	worker.stop()
	r.expectQueued("")
	r.expectQueued(peer.Dead)
	r.cluster.Produce(&kgo.Record{Topic: r.topic, Key: []byte("no more can come")})

	copies, lost, repeats, redelivered := map[string]int{}, 0, 0, 0
	for _, record := range r.upTo("no more can come") {
		id := string(record.Value)
		copies[id]++
		if record.Offset < atKill && afterKill[id] {
			redelivered++
		}
	}
	for n := range total {
		if c := copies[fmt.Sprint("m-", n, ".")]; c == 0 {
			lost++
		} else {
			repeats += c - 1
		}
	}
	t.Logf("%d lost and %d repeated; after the kill, the broker sent %d again that were committed", lost, repeats, redelivered)
	if lost > 0 || redelivered == 0 || qos == "EXACTLY_ONCE" && repeats > 0 {
		t.Fail()
	}
}
