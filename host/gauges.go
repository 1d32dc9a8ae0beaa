package host

import (
	"slices"

	"github.com/ferrule-connect/ferrule/host/internal/cluster"
	"github.com/ferrule-connect/ferrule/host/internal/metrics"
	"github.com/ferrule-connect/ferrule/host/internal/plugins"
)

func (w *Worker) addGauges(registry *metrics.Registry, c *cluster.Cluster) {
	registry.Gauge("ferrule_worker_ready", "1 when the worker can run tasks and take requests.", func() int {
		if c.Health() != nil {
			return 0
		}
		return 1
	})
	registry.Gauge("ferrule_cluster_workers", "Workers in the cluster, as this one sees it.", func() int { return len(c.Workers()) })
	registry.Gauge("ferrule_cluster_connectors", "Connectors in the cluster.", func() int { return len(c.Definitions()) })
	registry.Gauge("ferrule_cluster_plugin_disagreements", "Stages that workers serve with different builds.", func() (n int) {
		for name := range c.Definitions() {
			status, _ := c.Status(name)
			n += len(status.Disagreements())
		}
		return n
	})
	registry.Gauge("ferrule_worker_memory_budget_bytes", "The memory that the worker may use.", func() int { return int(w.config.Memory.Total()) })
	registry.Gauge("ferrule_worker_plugin_memory_bytes", "The memory of all plugins' instances, which may reach half of the budget.", func() int { return int(w.config.Memory.GuestBytes()) })
	registry.Gauge("ferrule_plugin_files_refused", "Files in this worker's plugin folders whose content is refused.", func() int {
		return len(slices.DeleteFunc(w.plugins.Files(), func(f plugins.File) bool { return f.Err == nil }))
	})
}
