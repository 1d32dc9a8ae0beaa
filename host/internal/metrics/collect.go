package metrics

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

var taskLabels = []string{"connector", "task"}

// A series is one metric of each T.
type series[T any] struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
	read func(T) float64
}

func counter(name, help string, read func(*Task) int64) series[*Task] {
	return series[*Task]{prometheus.NewDesc("ferrule_task_"+name+"_total", help, taskLabels, nil), prometheus.CounterValue, func(t *Task) float64 { return float64(read(t)) }}
}

// gauge leaves a task out while its value is negative.
func gauge(name, help string, read func(*Task) float64) series[*Task] {
	return series[*Task]{prometheus.NewDesc("ferrule_task_"+name, help, taskLabels, nil), prometheus.GaugeValue, read}
}

func ofPlugin(name, help string, kind prometheus.ValueType, read func(*plugin) float64) series[*plugin] {
	return series[*plugin]{prometheus.NewDesc("ferrule_plugin_"+name, help, slices.Concat(taskLabels, []string{"plugin"}), nil), kind, read}
}

func unixSeconds(t time.Time) float64 { return float64(t.UnixMilli()) / 1000 } // negative for never

func secondsSince(t time.Time) float64 {
	if t.IsZero() {
		return 0
	}
	return time.Since(t).Seconds()
}

var taskSeries = []series[*Task]{
	counter("records_read", "Records read.", func(t *Task) int64 { return t.Read.Load() }),
	counter("bytes_read", "Bytes in those records.", func(t *Task) int64 { return t.ReadBytes.Load() }),
	counter("records_written", "Results that the other side has acknowledged.", func(t *Task) int64 { return t.Written.Load() }),
	counter("records_dropped", "Records that a transform has dropped.", func(t *Task) int64 { return t.Dropped.Load() }),
	counter("records_skipped", "Offsets that Kafka deleted before the task had read them.", func(t *Task) int64 { return t.Latest().Skipped.Records }),
	counter("record_errors", "Records that have failed.", func(t *Task) int64 { return t.Errors.Load() }),
	counter("dead_letters", "Dead letters that Kafka has acknowledged.", func(t *Task) int64 { return t.DeadLetters.Load() }),
	counter("retries", "Attempts made again during outages.", func(t *Task) int64 { return t.Outages.Retries() }),
	counter("commits", "Commits of offsets.", func(t *Task) int64 { return t.Commits.Load() }),
	counter("commit_failures", "Commits that have failed.", func(t *Task) int64 { return t.CommitFailures.Load() }),
	counter("restarts", "Restarts, by the restart policy or on request.", func(t *Task) int64 { return t.Restarts.Load() }),
	gauge("lag_records", "Records in a sink's partitions that are not committed.", func(t *Task) float64 { return float64(t.Lag.Load()) }),
	gauge("last_acknowledgement_timestamp_seconds", "When a write was last acknowledged.", func(t *Task) float64 { return unixSeconds(t.Latest().Acknowledged) }),
	gauge("last_commit_timestamp_seconds", "When offsets were last committed.", func(t *Task) float64 { return unixSeconds(t.Latest().Committed) }),
	gauge("outage_seconds", "How long the task has been waiting out an outage, or 0.", func(t *Task) float64 {
		_, since, _ := t.Outages.Oldest()
		return secondsSince(since)
	}),
	gauge("stalled_seconds", "How long the task has had work and made no progress, or 0.", func(t *Task) float64 { return secondsSince(t.Latest().Stall.Since) }),
}

var pluginSeries = []series[*plugin]{
	ofPlugin("calls_total", "Calls into a plugin, each with a batch.", prometheus.CounterValue, func(p *plugin) float64 { return float64(p.calls) }),
	ofPlugin("seconds_total", "Time in those calls.", prometheus.CounterValue, func(p *plugin) float64 { return p.took.Seconds() }),
	ofPlugin("traps_total", "Calls that trapped, hung, ran out of memory or broke the ABI.", prometheus.CounterValue, func(p *plugin) float64 { return float64(p.crashes) }),
	ofPlugin("memory_bytes", "Memory of the task's instance.", prometheus.GaugeValue, func(p *plugin) float64 { return float64(p.bytes) }),
}

var (
	stateDesc   = prometheus.NewDesc("ferrule_task_state", "1 for the state that a task is in, and 0 for the others.", slices.Concat(taskLabels, []string{"state"}), nil)
	noticesDesc = prometheus.NewDesc("ferrule_task_notices_total", "Notices that a stage or a setting has raised.", slices.Concat(taskLabels, []string{"source"}), nil)
	states      = []string{"RUNNING", "PAUSED", "FAILED", "UNASSIGNED"}
)

type taskCollector struct{ registry *Registry }

// Describe sends nothing, because the series come and go with the tasks. The registry checks them as it collects them.
func (taskCollector) Describe(chan<- *prometheus.Desc) {}

func (c taskCollector) Collect(out chan<- prometheus.Metric) {
	for _, t := range c.registry.allTasks() {
		for _, m := range t.collect() {
			out <- m
		}
	}
}

func (t *Task) collect() (all []prometheus.Metric) {
	add := func(desc *prometheus.Desc, kind prometheus.ValueType, value float64, more ...string) {
		// A label that is not UTF-8, such as a plugin's name, costs only its own series.
		if m, err := prometheus.NewConstMetric(desc, kind, value, slices.Concat(t.labels, more)...); err == nil && value >= 0 {
			all = append(all, m)
		}
	}
	for _, s := range taskSeries {
		add(s.desc, s.kind, s.read(t))
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, state := range states {
		add(stateDesc, prometheus.GaugeValue, map[bool]float64{true: 1}[state == t.state], state)
	}
	for source, notice := range t.notices {
		add(noticesDesc, prometheus.CounterValue, float64(notice.Count), source)
	}
	for name, p := range t.plugins {
		for _, s := range pluginSeries {
			add(s.desc, s.kind, s.read(p), name)
		}
	}
	return all
}
