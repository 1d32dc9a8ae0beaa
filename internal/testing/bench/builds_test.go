//go:build real && linux

package bench

import (
	"flag"
	"path/filepath"
	"testing"
)

var against = flag.String("against", "", "the path of another build of Ferrule, for BenchmarkBuilds")

// A comparison has this build and another, which share one broker.
type comparison struct{ ours, theirs *harness }

// BenchmarkBuilds has this build take turns with another, so that a change can be judged within one run.
func BenchmarkBuilds(b *testing.B) {
	if *against == "" {
		b.Skip("give -against the path of another build")
	}
	ours := &harness{cluster: newCluster(b)}
	ours.programs = buildPrograms(b, ours.addr)
	theirs := &harness{cluster: ours.cluster, programs: ours.programs}
	theirs.ferrule = *against
	theirs.fillCache(b)

	c := comparison{ours, theirs}
	b.Run("json", func(b *testing.B) { c.throughput(b, workloadA, "A, JSON", *records) })
	b.Run("schemas", func(b *testing.B) { c.throughput(b, workloadB, "B, JSON with schemas", *records) })
	b.Run("bytes", func(b *testing.B) { c.throughput(b, workloadC, "C, bytes", *records) })
	b.Run("zeebe", func(b *testing.B) { c.throughput(b, workloadD, "D, Zeebe", *records/5) })
	b.Run("connectors", c.connectors)
}

func (c comparison) report(measure, unit string, ours, theirs []float64) {
	c.ours.report(row{measure: measure, unit: unit, rival: filepath.Base(*against), ours: ours, theirs: theirs})
}

func (c comparison) throughput(b *testing.B, w workload, name string, n int) {
	ours, theirs := c.ours.newSide(b, w, c.ours.startFerrule), c.ours.newSide(b, w, c.theirs.startFerrule)
	c.ours.race(b, n, nil, ours, theirs)
	c.report(name+": records a CPU-second", "", ours.perCPU, theirs.perCPU)
	c.report(name+": records a second", "", ours.perSecond, theirs.perSecond)
	c.report(name+": peak memory", " MiB", ours.peak, theirs.peak)
}

func (c comparison) connectors(b *testing.B) {
	ours, theirs := c.ours.newJob(b, *records/100, 100, plainJSON), c.ours.newJob(b, *records/100, 100, plainJSON)
	run := func(h *harness, j *job) float64 {
		worker := h.run(b, j)
		defer worker.Stop(b)
		return idlePercent(b, worker)
	}
	var ourIdle, theirIdle []float64
	for range *rounds {
		ourIdle = append(ourIdle, run(c.ours, ours))
		theirIdle = append(theirIdle, run(c.theirs, theirs))
	}
	c.report("100 connectors: time", " s", ours.seconds, theirs.seconds)
	c.report("100 connectors: peak memory", " MiB", ours.peak, theirs.peak)
	c.report("100 idle connectors: share of a core", "%", ourIdle, theirIdle)
}
