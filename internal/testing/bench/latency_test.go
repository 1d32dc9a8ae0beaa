//go:build real && linux

package bench

import (
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const perMillisecond = 10

// latency has no producer linger: Ferrule sends what it has at once, and Connect would else wait.
func (h *harness) latency(b *testing.B) {
	eager := h.programs
	eager.linger = "0"
	sides := []*side{h.newSide(b, workloadA, eager.startFerrule), h.newSide(b, workloadA, eager.startConnect)}
	n := *records / 20
	for _, s := range sides {
		h.drain(b, s, 0, *records/2)
		s.out.take()
		h.trickle(b, s, 2*n) // Small batches take other paths, which the JVM has yet to compile.
	}
	var p99 [2][]float64
	for round := range *rounds {
		var outputs [2]digest
		for i, s := range sides {
			delays, d := h.trickle(b, s, n)
			p99[i], outputs[i] = append(p99[i], delays[len(delays)*99/100].Seconds()*1000), d
		}
		if outputs[0] != outputs[1] {
			b.Fatalf("round %d: the outputs differ: %v", round+1, outputs)
		}
	}
	h.report(row{measure: "A: p99 latency at 10,000 records a second", unit: " ms", rival: "Connect", ours: p99[0], theirs: p99[1], atMost: 1})
}

// trickle sends n records at a steady rate. It returns, sorted, the times from when each was due until its result was read.
func (h *harness) trickle(b *testing.B, s *side, n int) (delays []time.Duration, d digest) {
	producer := h.connect(b, kgo.DefaultProduceTopic(s.input), kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.NoCompression()))
	defer producer.Close()
	const settling = 250 * time.Millisecond // for the reader to connect
	began := time.Now().Add(settling)
	due := func(i int) time.Time { return began.Add(time.Duration(i/perMillisecond) * time.Millisecond) }

	var sending sync.WaitGroup
	defer sending.Wait()
	sending.Go(func() {
		for i := range n {
			r := newOrder(i).record(i, s.format)
			time.Sleep(time.Until(due(i)))
			producer.Produce(b.Context(), r, nil) // The reader misses a record that fails.
		}
	})
	h.read(b, s.out.(*topicOutput).topic, s.results(n), func(r *kgo.Record) {
		i, err := strconv.Atoi(string(r.Key[len("A-"):]))
		check(b, err)
		delays = append(delays, time.Since(due(i)))
	})
	slices.Sort(delays)
	return delays, s.out.take()
}
