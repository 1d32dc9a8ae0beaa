package host

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/ferrule-connect/ferrule/host/internal/cluster"
	"github.com/ferrule-connect/ferrule/host/internal/config"
	"github.com/ferrule-connect/ferrule/host/internal/metrics"
	"github.com/ferrule-connect/ferrule/host/internal/rest"
	"github.com/ferrule-connect/ferrule/host/internal/supervisor"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

// Run works until ctx ends, and then drains and commits. It creates the connectors, or in distributed mode updates
// those that exist. A task that fails stays down, unless its connector has a restart policy, while the others go on.
// A standalone worker with no REST API returns early once nothing can bring back a task. The error joins those of the failed tasks.
func (w *Worker) Run(ctx context.Context, connectors ...map[string]string) error {
	if err := w.problems.Err(); err != nil {
		return err
	}
	definitions, err := w.prepare(ctx, connectors)
	if err != nil {
		return err
	}
	listeners, err := rest.Listen(ctx, w.config.REST)
	if err != nil {
		return err
	}
	registry := metrics.New(w.config.ClusterName)
	tasks := supervisor.NewSet(w.environment(), registry)
	c := cluster.New(cluster.Options{
		Name: w.config.REST.WorkerID(listeners.Bound), Runner: tasks, Log: w.options.Log, LogLevel: w.setLogLevel,
		Group: w.config.Group, OffsetFile: w.config.OffsetFile, StateDir: w.config.StateDir,
	})
	tasks.Cluster = c
	w.builds.Attach(c, tasks.NotePlugins)
	w.addGauges(registry, c)

	running, stop := context.WithCancel(ctx)
	defer w.serve(listeners, c, tasks, registry, w.builds.Ready(), running.Done())()
	var parts sync.WaitGroup
	var createErr error
	parts.Go(func() { registry.Sample(running) })
	parts.Go(func() { w.plugins.Watch(running, w.builds.Wake) })
	parts.Go(func() {
		createErr = create(running, c, definitions)
		if createErr != nil {
			stop()
		} else if running.Err() == nil {
			w.builds.Run(running)
		}
	})
	if w.config.Group == nil && len(listeners.Bound) == 0 {
		parts.Go(func() {
			select {
			case <-tasks.AllFailed():
				stop()
			case <-running.Done():
			}
		})
	}
	err = c.Run(running, tasks.Stop)
	stop()
	parts.Wait()
	return errors.Join(err, createErr, tasks.Err())
}

// prepare checks every config, before any record is read. Each check starts plugins, so several run at once.
func (w *Worker) prepare(ctx context.Context, connectors []map[string]string) (map[string]cluster.Definition, error) {
	parsed := make([]*config.Connector, len(connectors))
	found := make([]settings.Problems, len(connectors))
	var checks errgroup.Group
	checks.SetLimit(runtime.GOMAXPROCS(0))
	for i, raw := range connectors {
		checks.Go(func() error {
			parsed[i], found[i], _ = w.environment().Parse(ctx, raw)
			return nil
		})
	}
	_ = checks.Wait() // The problems are in found.

	all := map[string]cluster.Definition{}
	for i, raw := range connectors {
		c, problems := parsed[i], found[i]
		if _, taken := all[c.Name]; taken {
			problems.Errorf("name", "another connector has this name too")
		}
		if err := problems.Err(); err != nil {
			return nil, fmt.Errorf("connector %q: %w", c.Name, err)
		}
		all[c.Name] = supervisor.Define(c, raw)
	}
	return all, nil
}

// create stores the connectors once the cluster is ready. A connector that is paused or stopped stays so.
func create(ctx context.Context, c *cluster.Cluster, definitions map[string]cluster.Definition) error {
	select {
	case <-c.Ready():
	case <-ctx.Done():
		return nil
	}
	err := c.Configure(ctx, definitions)
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("storing the connectors: %w", err)
	}
	return nil
}
