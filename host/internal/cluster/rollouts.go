package cluster

import (
	"context"
	"reflect"
	"time"

	"github.com/ferrule-connect/ferrule/host/internal/rollout"
)

// These keys hold a [rollout.State] in the config table. A connector's name or an id follows each.
const (
	rolloutKey    = "rollout:"
	deploymentKey = "deployment:"
	uploadKey     = "upload:"
)

// Rollouts returns what the cluster knows of its plugins, as of the last [Cluster.Sync] or later. Its maps are the caller's.
func (c *Cluster) Rollouts() rollout.State {
	c.configs.mu.Lock()
	defer c.configs.mu.Unlock()
	values := c.configs.values
	return rollout.State{
		Catalog:    valuesUnder[rollout.Deployment](values, deploymentKey),
		Connectors: valuesUnder[rollout.Connector](values, rolloutKey),
		Uploads:    valuesUnder[rollout.Upload](values, uploadKey),
	}
}

// Rollout returns one connector's part of [Cluster.Rollouts].
func (c *Cluster) Rollout(name string) rollout.Connector {
	state, _ := get[rollout.Connector](c.configs, rolloutKey+name)
	return state
}

// Members returns the names of [Cluster.Workers].
func (c *Cluster) Members() (names []string) {
	for _, w := range c.Workers() {
		names = append(names, w.Name)
	}
	return names
}

// A rolloutChange is one call of [Cluster.UpdateRollouts].
type rolloutChange struct {
	apply func(rollout.State) error
	done  chan error // has a capacity of 1
}

// UpdateRollouts changes the state atomically across workers, and tidies it. If change returns an error, nothing changes.
// change may be called more than once, also after ctx has ended, and must be quick.
func (c *Cluster) UpdateRollouts(ctx context.Context, change func(rollout.State) error) error {
	request := rolloutChange{apply: change, done: make(chan error, 1)}
	select {
	case c.rolloutChanges <- request:
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case err := <-request.done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// WouldChangeRollouts reports whether [Cluster.UpdateRollouts] would write anything now. It costs no request to Kafka.
func (c *Cluster) WouldChangeRollouts(change func(rollout.State) error) bool {
	updates, _ := c.decideRollouts([]rolloutChange{{apply: change}})
	return len(updates) > 0
}

// writeRollouts writes all the changes that are waiting in one transaction. One new build can change hundreds of connectors.
func (c *Cluster) writeRollouts(ctx context.Context) {
	for {
		var batch []rolloutChange
		select {
		case <-ctx.Done():
			return
		case first := <-c.rolloutChanges:
			batch = append(batch, first)
		}
		for more := true; more; {
			select {
			case next := <-c.rolloutChanges:
				batch = append(batch, next)
			default:
				more = false
			}
		}
		var refusals []error
		err := c.configs.update(ctx, func() (updates changes, _ error) {
			updates, refusals = c.decideRollouts(batch)
			return updates, nil
		})
		for i, request := range batch {
			if err == nil {
				request.done <- refusals[i]
			} else {
				request.done <- err
			}
		}
	}
}

// decideRollouts returns what a batch changes in the table, and the error of each of its changes.
func (c *Cluster) decideRollouts(batch []rolloutChange) (changes, []error) {
	old := c.Rollouts()
	state := old.Clone()
	refusals := make([]error, len(batch))
	for i, request := range batch {
		next := state.Clone()
		refusals[i] = request.apply(next)
		if refusals[i] == nil {
			state = next
		}
	}
	exists := func(name string) bool {
		_, ok := c.Definition(name)
		return ok
	}
	state.Tidy(exists, c.Members(), time.Now())

	updates := changes{}
	addDifferences(updates, rolloutKey, old.Connectors, state.Connectors)
	addDifferences(updates, deploymentKey, old.Catalog, state.Catalog)
	addDifferences(updates, uploadKey, old.Uploads, state.Uploads)
	return updates, refusals
}

func addDifferences[V any](updates changes, prefix string, old, next map[string]V) {
	for key := range old {
		if _, stays := next[key]; !stays {
			updates[prefix+key] = nil
		}
	}
	for key, value := range next {
		if before, existed := old[key]; !existed || !reflect.DeepEqual(before, value) {
			updates[prefix+key] = value
		}
	}
}
