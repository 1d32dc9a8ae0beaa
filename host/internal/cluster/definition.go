package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"slices"
)

const (
	connectorKey = "connector:"
	loggerKey    = "logger:"
)

// A State is that of a connector or a task, in Kafka Connect's words. Clients know no others.
type State string

// The states.
const (
	Unassigned State = "UNASSIGNED"
	Running    State = "RUNNING"
	Paused     State = "PAUSED"
	Stopped    State = "STOPPED" // of a connector only, which then has no tasks
	Failed     State = "FAILED"
	Restarting State = "RESTARTING"
)

// A Definition is what has been asked of a connector.
type Definition struct {
	// Config is as it was given, with its references to providers.
	Config map[string]string `json:"config"`
	// Type, which is sink or source, and MaxTasks follow from Config.
	Type     string `json:"type"`
	MaxTasks int    `json:"maxTasks"`
	// Target is Running, Paused or Stopped.
	Target State `json:"target"`
	// Restarts counts the requests to restart the connector, and TaskRestarts those for each task.
	Restarts     int         `json:"restarts,omitempty"`
	TaskRestarts map[int]int `json:"taskRestarts,omitempty"`
	// Revision differs for each Config, also after the connector has been deleted. [Cluster.Update] sets it.
	Revision string `json:"revision"`
}

// Tasks is how many tasks the connector has.
func (d Definition) Tasks() int {
	if d.Target == Stopped {
		return 0
	}
	return d.MaxTasks
}

// Definitions returns the connectors by name, as of the last [Cluster.Sync] or later. Do not change their maps.
func (c *Cluster) Definitions() map[string]Definition {
	return under[Definition](c.configs, connectorKey)
}

// Definition returns one of those.
func (c *Cluster) Definition(name string) (Definition, bool) {
	return get[Definition](c.configs, connectorKey+name)
}

// Update changes a connector, with no other worker's change in between. change gets a copy, or nil when there is no such
// connector, and returns nil to delete it. It may be called again, and must be quick. Its error is returned as it is.
func (c *Cluster) Update(ctx context.Context, name string, change func(old *Definition) (*Definition, error)) error {
	deleted := false
	err := c.configs.update(ctx, func() (changes, error) {
		var given *Definition
		old, exists := c.Definition(name)
		if exists {
			given = new(old)
			given.Config, given.TaskRestarts = maps.Clone(old.Config), map[int]int{}
			maps.Copy(given.TaskRestarts, old.TaskRestarts)
		}
		next, err := change(given)
		if deleted = next == nil; deleted || err != nil {
			return changes{connectorKey + name: nil}, err
		}
		if next.Revision = old.Revision; !exists || !maps.Equal(old.Config, next.Config) {
			next.Revision = rand.Text()
		}
		return changes{connectorKey + name: *next}, nil
	})
	if err == nil && deleted {
		err = c.ResetTopics(ctx, name)
	}
	return err
}

// Configure creates the connectors, all at once, or gives those that exist these configs and leaves their states.
func (c *Cluster) Configure(ctx context.Context, definitions map[string]Definition) error {
	if len(definitions) == 0 {
		return nil
	}
	return c.configs.update(ctx, func() (changes, error) {
		news := changes{}
		for name, d := range definitions {
			if old, exists := c.Definition(name); !exists || !maps.Equal(old.Config, d.Config) {
				d.Target, d.Restarts, d.TaskRestarts, d.Revision = cmp.Or(old.Target, d.Target), old.Restarts, old.TaskRestarts, rand.Text()
				news[connectorKey+name] = d
			}
		}
		return news, nil
	})
}

// A logLevel is a request to every worker that runs. One that starts later does not act on it, as in Connect.
type logLevel struct {
	Level   string `json:"level"`
	Request string `json:"request"` // differs each time
}

// SetLogLevel has [Options.LogLevel] called on every worker, this one too.
func (c *Cluster) SetLogLevel(ctx context.Context, logger, level string) error {
	return c.configs.update(ctx, func() (changes, error) { return changes{loggerKey + logger: logLevel{level, rand.Text()}}, nil })
}

// followLogLevels acts on the requests that are not among those seen, and returns them all.
func (c *Cluster) followLogLevels(seen map[string]logLevel) map[string]logLevel {
	now := under[logLevel](c.configs, loggerKey)
	for _, logger := range slices.Sorted(maps.Keys(now)) {
		if now[logger] != seen[logger] && c.options.LogLevel != nil {
			c.options.LogLevel(logger, now[logger].Level)
		}
	}
	return now
}
