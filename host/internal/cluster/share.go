package cluster

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"
)

const (
	// reportKey is followed by a worker's id, a colon and a connector. Each worker writes only its own reports, so writes never conflict.
	reportKey = "report:"
	// topicKey is followed by a topic, a colon and a connector that has used it.
	topicKey = "topic:"
	// reportInterval is how often changed metrics are shared. A change of state is shared immediately.
	reportInterval = 2 * time.Second
)

// Topics returns the topics that a connector has read or written since it was created, or since [Cluster.ResetTopics].
func (c *Cluster) Topics(name string) []string {
	topics := []string{}
	for key := range under[bool](c.statuses, topicKey) {
		if topic, connector, _ := strings.Cut(key, ":"); connector == name {
			topics = append(topics, topic)
		}
	}
	slices.Sort(topics)
	return topics
}

// ResetTopics clears the list of topics that a connector has used.
func (c *Cluster) ResetTopics(ctx context.Context, name string) error {
	if err := c.statuses.sync(ctx); err != nil {
		return err
	}
	gone := changes{}
	for _, topic := range c.Topics(name) {
		gone[topicKey+topic+":"+name] = nil
	}
	return c.statuses.put(ctx, gone)
}

// share keeps the status table up to date with this worker until ctx ends.
func (c *Cluster) share(ctx context.Context) {
	ticks := time.Tick(reportInterval)
	written := map[string]Report{}
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		case <-c.reportsChanged:
		}
		updates := changes{}
		for name, topics := range c.options.Runner.TakeTopics() {
			_, exists := c.Definition(name) // A deleted connector's tasks keep running for a moment.
			for _, topic := range topics {
				if _, known := get[bool](c.statuses, topicKey+topic+":"+name); exists && !known {
					updates[topicKey+topic+":"+name] = true
				}
			}
		}
		if c.group != nil {
			c.addReports(updates, written)
		}
		if err := c.statuses.put(ctx, updates); err != nil && ctx.Err() == nil {
			clear(written)
			c.options.Log.Warn("could not share this worker's status with the other workers", "error", err)
		}
	}
}

// addReports adds this worker's changed reports to updates, along with deletions for the reports that are obsolete.
func (c *Cluster) addReports(updates changes, written map[string]Report) {
	p := c.currentPlan()
	stored := under[Report](c.statuses, reportKey)
	own := map[string]bool{}
	for name := range c.options.Runner.Held() {
		if report, ok := c.options.Runner.Report(name); ok {
			key := c.self.ID + ":" + name
			// The leader removes the reports of a worker that is out of the group, which may have come back since.
			if _, exists := stored[key]; !exists || !reflect.DeepEqual(written[key], report) {
				updates[reportKey+key] = report
			}
			own[key] = true
			written[key] = report
		}
	}
	maps.DeleteFunc(written, func(key string, _ Report) bool { return !own[key] })
	for key := range stored {
		id, _, _ := strings.Cut(key, ":")
		member := slices.ContainsFunc(p.Workers, func(w Worker) bool { return w.ID == id })
		if id == c.self.ID && !own[key] || id != c.self.ID && !member && p.leader().ID == c.self.ID {
			updates[reportKey+key] = nil
		}
	}
}
