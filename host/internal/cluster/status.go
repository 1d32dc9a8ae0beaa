package cluster

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"
)

const (
	// reportKey is followed by a worker's id, a colon and a connector. Each worker writes only its own, so none can overwrite a newer one.
	reportKey = "report:"
	// topicKey is followed by a topic, a colon and a connector that has used it.
	topicKey = "topic:"
	// reportInterval is how often figures that have moved are shared. A change of state is shared at once.
	reportInterval = 2 * time.Second
)

// A Status is a connector's, over all workers.
type Status struct {
	Definition
	State  State
	Trace  string
	Worker string // that of its first task, or else the leader
	Tasks  []Task // one for each id
	// Shares are the reports of the workers that have its tasks.
	Shares []Share
}

// A Share is one worker's report.
type Share struct {
	Worker string
	Report
}

// Status returns how a connector is doing, and false if there is none of that name.
func (c *Cluster) Status(name string) (Status, bool) {
	d, ok := c.Definition(name)
	if !ok {
		return Status{}, false
	}
	p := c.currentPlan()
	s := Status{Definition: d, State: d.Target, Worker: p.leader().Name}
	for id := range d.Tasks() {
		s.Tasks = append(s.Tasks, Task{ID: id, State: Unassigned, Lag: -1, Worker: p.owner(name, id).Name})
	}
	if len(s.Tasks) > 0 {
		s.Worker = cmp.Or(s.Tasks[0].Worker, s.Worker)
	}
	for _, w := range p.Workers {
		report, ok := get[Report](c.statuses, reportKey+w.ID+":"+name)
		if w.ID == c.self.ID {
			report, ok = c.options.Runner.Report(name)
		}
		if ok {
			s.add(w, report, func(id int) bool { return p.owner(name, id).ID == w.ID })
		}
	}
	if len(s.Shares) == 0 && len(s.Tasks) > 0 {
		s.State = Unassigned
	}
	return s, true
}

func (s *Status) add(w Worker, report Report, owns func(task int) bool) {
	s.Shares = append(s.Shares, Share{w.Name, report})
	current := report.Revision == s.Revision
	switch {
	case s.State == Failed:
	case !current || report.Restarts != s.Restarts:
		s.State = Restarting
	case report.State == Failed || s.State == s.Target && report.State != s.Target:
		s.State, s.Trace, s.Worker = report.State, report.Trace, w.Name
	}
	for _, t := range report.Tasks {
		if t.ID < len(s.Tasks) && owns(t.ID) {
			if t.Worker = w.Name; !current || t.Asked != s.TaskRestarts[t.ID] {
				t.State, t.Trace = Restarting, ""
			}
			s.Tasks[t.ID] = t
		}
	}
}

// Idle reports whether no worker runs, or is still stopping, a task of the connector.
func (s Status) Idle() bool {
	return len(s.Tasks) == 0 && len(s.Shares) == 0
}

// Disagreements says, for each stage that workers serve with different builds, which has which.
func (s Status) Disagreements() (found []string) {
	builds := map[string]map[string][]string{} // by stage and build: the workers
	for _, share := range s.Shares {
		for _, p := range share.Plugins {
			if builds[p.Stage] == nil {
				builds[p.Stage] = map[string][]string{}
			}
			build := fmt.Sprintf("%s %s (sha256 %.12s)", p.Name, p.Version, p.Hash)
			builds[p.Stage][build] = append(builds[p.Stage][build], share.Worker)
		}
	}
	for _, stage := range slices.Sorted(maps.Keys(builds)) {
		var parts []string
		for _, build := range slices.Sorted(maps.Keys(builds[stage])) {
			parts = append(parts, build+" on "+strings.Join(builds[stage][build], ", "))
		}
		if len(parts) > 1 {
			found = append(found, stage+" is "+strings.Join(parts, ", but "))
		}
	}
	return found
}

// Topics returns those that a connector has read or written since it was created, or since [Cluster.ResetTopics].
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

// ResetTopics forgets them.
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
	ticker := time.NewTicker(reportInterval)
	defer ticker.Stop()
	written := map[string]Report{}
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-c.reportsChanged:
		}
		news := changes{}
		for name, topics := range c.options.Runner.TakeTopics() {
			_, exists := c.Definition(name) // The tasks of one that is deleted run on for a while.
			for _, topic := range topics {
				if _, known := get[bool](c.statuses, topicKey+topic+":"+name); exists && !known {
					news[topicKey+topic+":"+name] = true
				}
			}
		}
		if c.group != nil {
			c.addReports(news, written)
		}
		if err := c.statuses.put(ctx, news); err != nil && ctx.Err() == nil {
			clear(written)
			c.options.Log.Warn("the other workers are not told this one's status", "error", err)
		}
	}
}

// addReports adds this worker's that have changed, and removes those that have no more use.
func (c *Cluster) addReports(news changes, written map[string]Report) {
	p, stored, own := c.currentPlan(), under[Report](c.statuses, reportKey), map[string]bool{}
	for name := range c.options.Runner.Held() {
		if report, ok := c.options.Runner.Report(name); ok {
			key := c.self.ID + ":" + name
			// The leader removes the reports of a worker that is out of the group, which may have come back since.
			if _, there := stored[key]; !there || !reflect.DeepEqual(written[key], report) {
				news[reportKey+key] = report
			}
			own[key], written[key] = true, report
		}
	}
	maps.DeleteFunc(written, func(key string, _ Report) bool { return !own[key] })
	for key := range stored {
		id, _, _ := strings.Cut(key, ":")
		member := slices.ContainsFunc(p.Workers, func(w Worker) bool { return w.ID == id })
		if id == c.self.ID && !own[key] || id != c.self.ID && !member && p.leader().ID == c.self.ID {
			news[reportKey+key] = nil
		}
	}
}
