//go:build real && linux

package bench

import (
	"testing"
	"time"
)

// idleFor is long enough to hold whatever a task does every few seconds.
const idleFor = 10 * time.Second

// A job is workload A from a worker's start to its last result, with its measurements from each round.
type job struct {
	input               string
	records, connectors int // Each connector reads all the records.
	seconds, peak       []float64
}

func (h *harness) newJob(b *testing.B, records, connectors int, as format) *job {
	j := &job{input: h.unique("waiting"), records: records, connectors: connectors}
	h.create(b, j.input, nil)
	h.load(b, j.input, 0, records, as)
	return j
}

// run leaves the worker running.
func (h *harness) run(b *testing.B, j *job) process {
	target := h.unique("done")
	h.create(b, target, nil)
	var connectors []config
	for range j.connectors {
		connectors = append(connectors, merged(workloadA.connector, config{"name": h.unique("job"), "topics": j.input, "target.topic": target}))
	}
	worker, want := h.startFerruleWith(b, connectors), j.connectors*kept(j.records)
	await(b, "the results in "+target, func() bool { return h.written(b, target) >= want })
	j.seconds, j.peak = append(j.seconds, time.Since(worker.Began()).Seconds()), append(j.peak, peakMiB(b, worker))
	if got := h.written(b, target); got != want {
		b.Fatalf("%d results, where %d are due", got, want)
	}
	h.empty(b, target)
	return worker
}

func (h *harness) reportGrowth(what string, large, small *job) {
	h.report(row{measure: "Ten times the " + what + ": time", unit: " s", rival: "a tenth", ours: large.seconds, theirs: small.seconds, atMost: 10})
	h.report(row{measure: "Ten times the " + what + ": peak memory", unit: " MiB", rival: "a tenth", ours: large.peak, theirs: small.peak, atMost: 10})
}

func (h *harness) growth(b *testing.B) {
	base, many, large := h.newJob(b, *records/10, 1, plainJSON), h.newJob(b, *records, 1, plainJSON), h.newJob(b, *records/10, 1, largeJSON)
	for range *rounds {
		for _, j := range []*job{base, many, large} {
			h.run(b, j).Stop(b)
		}
	}
	h.reportGrowth("records", many, base)
	h.reportGrowth("record size", large, base)
}

// idlePercent returns the share of a core that a worker takes once its work is done.
func idlePercent(b *testing.B, worker process) float64 {
	time.Sleep(idleFor / 5) // for the last commits
	before := cpu(b, worker)
	time.Sleep(idleFor)
	return 100 * (cpu(b, worker) - before).Seconds() / idleFor.Seconds()
}

func (h *harness) connectors(b *testing.B) {
	ten, hundred := h.newJob(b, *records/100, 10, plainJSON), h.newJob(b, *records/100, 100, plainJSON)
	var idle []float64
	for range *rounds {
		h.run(b, ten).Stop(b)
		worker := h.run(b, hundred)
		idle = append(idle, idlePercent(b, worker))
		worker.Stop(b)
	}
	h.reportGrowth("connectors, 10 to 100", hundred, ten)
	h.report(row{measure: "100 busy connectors: peak memory", unit: " MiB", ours: hundred.peak, atMost: 600})
	h.report(row{measure: "100 idle connectors: share of a core", unit: "%", ours: idle, atMost: 3})
}
