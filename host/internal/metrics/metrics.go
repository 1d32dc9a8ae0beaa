// Package metrics counts what tasks and plugins do, for status and for Prometheus.
package metrics

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/ferrule-connect/ferrule/host/internal/tick"
)

// sampleInterval is the time over which a rate is taken.
const sampleInterval = 2 * time.Second

// A Registry holds a worker's metrics, and serves them. It is safe for concurrent use.
type Registry struct {
	http.Handler
	own             prometheus.Registerer
	delivery, write *prometheus.HistogramVec
	reloads         *prometheus.CounterVec

	mu    sync.Mutex
	tasks map[*Task]bool
}

// New returns a registry whose metrics all have the label cluster.
func New(cluster string) *Registry {
	all := prometheus.NewRegistry()
	histogram := func(name, help string) *prometheus.HistogramVec {
		buckets := []float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 10, 60}
		return prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, taskLabels)
	}
	r := &Registry{
		Handler:  promhttp.HandlerFor(all, promhttp.HandlerOpts{}),
		own:      prometheus.WrapRegistererWith(prometheus.Labels{"cluster": cluster}, all),
		delivery: histogram("ferrule_task_delivery_seconds", "Time from reading a record to its acknowledgement, for the oldest record of each write."),
		write:    histogram("ferrule_task_write_seconds", "Time that a write took, retries included."),
		reloads: prometheus.NewCounterVec(prometheus.CounterOpts{Name: "ferrule_plugin_reloads_total", Help: "New builds of a connector's plugins, by what became of them."},
			[]string{"connector", "plugin", "result"}),
		tasks: map[*Task]bool{},
	}
	r.own.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), r.delivery, r.write, r.reloads, taskCollector{r})
	return r
}

// Gauge adds a metric of the worker as a whole.
func (r *Registry) Gauge(name, help string, read func() int) {
	r.own.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(read()) }))
}

// AddTask starts the metrics of a task that has come to this worker.
func (r *Registry) AddTask(connector string, id int, log hclog.Logger) *Task {
	t := NewTask(log)
	t.labels = []string{connector, strconv.Itoa(id)}
	t.delivery, t.write = r.delivery.WithLabelValues(t.labels...), r.write.WithLabelValues(t.labels...)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tasks[t] = true
	return t
}

// RemoveTask removes the metrics of a task that has left this worker.
func (r *Registry) RemoveTask(t *Task) {
	r.delivery.DeleteLabelValues(t.labels...)
	r.write.DeleteLabelValues(t.labels...)
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.tasks, t)
}

// Reloads returns the counter of a plugin's builds with one result. Call it before the first reload,
// because a series that starts at 1 shows no increase.
func (r *Registry) Reloads(connector, plugin, result string) prometheus.Counter {
	return r.reloads.WithLabelValues(connector, plugin, result)
}

// RemoveConnector removes the metrics of a connector that is deleted.
func (r *Registry) RemoveConnector(name string) {
	r.reloads.DeletePartialMatch(prometheus.Labels{"connector": name})
}

// Sample keeps the tasks' rates up to date until ctx ends.
func (r *Registry) Sample(ctx context.Context) {
	tick.Every(ctx, sampleInterval, func() {
		for _, t := range r.allTasks() {
			t.sample(time.Now())
		}
	})
}

func (r *Registry) allTasks() []*Task {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.tasks))
}
