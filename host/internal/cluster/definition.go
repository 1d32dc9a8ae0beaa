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

// A State is the state of a connector or a task. Only Kafka Connect's states are used, because clients know no others.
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

// A Definition is a connector's config and requested state.
type Definition struct {
	// Config is the config as it was given. Its references to providers are not resolved.
	Config map[string]string `json:"config"`
	// Type, which is sink or source, and MaxTasks follow from Config.
	Type     string `json:"type"`
	MaxTasks int    `json:"maxTasks"`
	// Target is Running, Paused or Stopped.
	Target State `json:"target"`
	// Restarts counts the requests to restart the connector, and TaskRestarts those for each task.
	Restarts     int         `json:"restarts,omitempty"`
	TaskRestarts map[int]int `json:"taskRestarts,omitempty"`
	// Revision changes whenever Config does, and is not reused after the connector is deleted. [Cluster.Update] sets it.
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

// Definition returns one connector, and false if it does not exist.
func (c *Cluster) Definition(name string) (Definition, bool) {
	return get[Definition](c.configs, connectorKey+name)
}

// Update changes a connector atomically across workers. change receives a copy, or nil if there is no such connector,
// and returns nil to delete it. change may be called more than once and must be quick. Update returns its error unchanged.
func (c *Cluster) Update(ctx context.Context, name string, change func(old *Definition) (*Definition, error)) error {
	deleted := false
	err := c.configs.update(ctx, func() (changes, error) {
		var given *Definition
		old, exists := c.Definition(name)
		if exists {
			given = new(old)
			given.Config = maps.Clone(old.Config)
			given.TaskRestarts = map[int]int{}
			maps.Copy(given.TaskRestarts, old.TaskRestarts)
		}
		next, err := change(given)
		deleted = next == nil
		if deleted || err != nil {
			return changes{connectorKey + name: nil, rolloutKey + name: nil}, err
		}
		next.Revision = old.Revision
		if !exists || !maps.Equal(old.Config, next.Config) {
			next.Revision = rand.Text()
		}
		return changes{connectorKey + name: *next}, nil
	})
	if err == nil && deleted {
		err = c.ResetTopics(ctx, name)
	}
	return err
}

// Configure creates the connectors in one update. A connector that already exists gets the new config and keeps its state.
func (c *Cluster) Configure(ctx context.Context, definitions map[string]Definition) error {
	if len(definitions) == 0 {
		return nil
	}
	return c.configs.update(ctx, func() (changes, error) {
		updates := changes{}
		for name, d := range definitions {
			if old, exists := c.Definition(name); !exists || !maps.Equal(old.Config, d.Config) {
				d.Target = cmp.Or(old.Target, d.Target)
				d.Restarts, d.TaskRestarts = old.Restarts, old.TaskRestarts
				d.Revision = rand.Text()
				updates[connectorKey+name] = d
			}
		}
		return updates, nil
	})
}

// A logLevel is a request to every running worker. As in Connect, a worker that starts later ignores it.
type logLevel struct {
	Level   string `json:"level"`
	Request string `json:"request"` // differs each time
}

// SetLogLevel makes every worker, including this one, call [Options.LogLevel].
func (c *Cluster) SetLogLevel(ctx context.Context, logger, level string) error {
	return c.configs.update(ctx, func() (changes, error) { return changes{loggerKey + logger: logLevel{level, rand.Text()}}, nil })
}

// followLogLevels applies the requests that are not in seen, and returns all current requests.
func (c *Cluster) followLogLevels(seen map[string]logLevel) map[string]logLevel {
	now := under[logLevel](c.configs, loggerKey)
	for _, logger := range slices.Sorted(maps.Keys(now)) {
		if now[logger] != seen[logger] && c.options.LogLevel != nil {
			c.options.LogLevel(logger, now[logger].Level)
		}
	}
	return now
}
