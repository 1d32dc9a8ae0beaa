//go:build real && linux

package bench

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/ferrule-connect/ferrule/internal/standin/registry"
)

// A side is one worker at one workload, with topics of its own, and its measurements from each round.
type side struct {
	process
	workload
	input                   string
	out                     output
	perCPU, perSecond, peak []float64
	// losesTimestamps says that the worker gives each result the time at which it writes it.
	losesTimestamps bool
}

func (h *harness) newSide(b *testing.B, w workload, start starter) *side {
	name := h.unique("orders")
	s := &side{workload: w, input: name + "-in"}
	h.create(b, s.input, nil)
	out, target := w.output(b, h.cluster, name)
	s.out, s.process = out, start(b, merged(w.connector, target, config{"name": name, "topics": s.input}))
	return s
}

// drain has a worker find n records waiting, and times it until their results have arrived.
func (h *harness) drain(b *testing.B, s *side, from, n int) (spent, took time.Duration) {
	want := s.out.arrived() + s.results(n)
	var began time.Time
	s.Pause(b, func() {
		h.load(b, s.input, from, n, s.format)
		spent, began = cpu(b, s), time.Now()
	})
	await(b, "the results of "+s.input, func() bool { return s.out.arrived() >= want })
	spent, took = cpu(b, s)-spent, time.Since(began)
	h.empty(b, s.input)
	return spent, took
}

// race warms the sides up, and then has them take turns. A round counts only if all put out the
// same, which is also what expected returns if that is not nil.
func (h *harness) race(b *testing.B, n int, expected func(from int) digest, sides ...*side) {
	for _, s := range sides {
		h.drain(b, s, 0, n/2)
		s.out.take()
	}
	for round := range *rounds {
		from := (round + 1) * n
		var want digest
		if expected != nil {
			want = expected(from)
		}
		for i, s := range sides {
			spent, took := h.drain(b, s, from, n)
			got := s.out.take()
			if i == 0 && expected == nil {
				want = got
			}
			if s.losesTimestamps {
				got.times = want.times
			}
			if got != want || got.count != s.results(n) {
				b.Fatalf("round %d: the outputs differ: %v and %v, where %d records are due", round+1, want, got, s.results(n))
			}
			s.perCPU, s.perSecond, s.peak = append(s.perCPU, float64(n)/spent.Seconds()), append(s.perSecond, float64(n)/took.Seconds()), append(s.peak, peakMiB(b, s))
		}
	}
}

func (h *harness) againstConnect(b *testing.B, w workload, name string, target float64, more ...*side) (ours, theirs *side) {
	ours, theirs = h.newSide(b, w, h.startFerrule), h.newSide(b, w, h.startConnect)
	h.race(b, *records, nil, append([]*side{ours, theirs}, more...)...)
	h.report(row{measure: name + ": records a CPU-second", rival: "Connect", ours: ours.perCPU, theirs: theirs.perCPU, atLeast: target})
	h.report(row{measure: name + ": records a second", rival: "Connect", ours: ours.perSecond, theirs: theirs.perSecond})
	return ours, theirs
}

func (h *harness) schemaless(b *testing.B) {
	bento := h.newSide(b, workloadA, h.startBento)
	bento.losesTimestamps = true
	ours, theirs := h.againstConnect(b, workloadA, "A, JSON", 4, bento)
	h.report(row{measure: "A against Bento: records a CPU-second", rival: "Bento", ours: ours.perCPU, theirs: bento.perCPU, atLeast: 6})
	h.report(row{measure: "A against Bento: records a second", rival: "Bento", ours: ours.perSecond, theirs: bento.perSecond})
	h.report(row{measure: "A: peak memory", unit: " MiB", rival: "Connect", ours: ours.peak, theirs: theirs.peak, atMost: 0.2})
	h.report(row{measure: "A: peak memory, by itself", unit: " MiB", ours: ours.peak, atMost: 110})
}

func (h *harness) schemas(b *testing.B) { h.againstConnect(b, workloadB, "B, JSON with schemas", 3.5) }

func (h *harness) bytes(b *testing.B) {
	copying := workloadC
	copying.output = toTopic(hashBytes, true)
	bare := h.newSide(b, copying, h.startBare)
	ours, _ := h.againstConnect(b, workloadC, "C, bytes", 2, bare)
	h.report(row{measure: "C against the ceiling: records a CPU-second", rival: "bare loop", ours: ours.perCPU, theirs: bare.perCPU, atLeast: 0.7})
}

// avro has no rival, since Confluent's converter is not on Maven Central. So the harness works out what is due.
func (h *harness) avro(b *testing.B) {
	server, err := registry.Start("127.0.0.1:0")
	check(b, err)
	b.Cleanup(server.Close)
	client, err := sr.NewClient(sr.URLs(server.URL()))
	check(b, err)
	schema, err := client.CreateSchema(b.Context(), "orders", sr.Schema{Schema: avroSchema})
	check(b, err)

	const frame = 5
	ours := h.newSide(b, workload{
		merged(stringKeys, chain, config{"value.converter": "io.confluent.connect.avro.AvroConverter", "value.converter.schema.registry.url": server.URL()}),
		avro(schema.ID), kept, toTopic(func(p []byte) uint64 { return hashBytes(p[frame:]) }, true),
	}, h.startFerrule)
	h.race(b, *records, func(from int) digest { return digestOf(from, *records, avroResult, hashBytes, true) }, ours)
	h.report(row{measure: "B, Avro: records a CPU-second", ours: ours.perCPU})
}

// zeebe takes a fifth of the records, since each is a request of its own.
func (h *harness) zeebe(b *testing.B) {
	ours, bare := h.newSide(b, workloadD, h.startFerrule), h.newSide(b, workloadD, h.startBare)
	h.race(b, *records/5, nil, ours, bare)
	h.report(row{measure: "D, Zeebe: records a CPU-second", rival: "bare loop", ours: ours.perCPU, theirs: bare.perCPU, atLeast: 0.75})
	h.report(row{measure: "D, Zeebe: records a second", rival: "bare loop", ours: ours.perSecond, theirs: bare.perSecond, atLeast: 0.8})
}
