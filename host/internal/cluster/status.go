package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A Status is a connector's status, combined from the reports of all workers.
type Status struct {
	Definition
	State  State
	Trace  string
	Worker string // the worker that runs its first task, or else the leader
	Tasks  []Task // one for each id
	// Shares are the reports of the workers that have its tasks.
	Shares []Share
}

// A Share is one worker's report.
type Share struct {
	Worker string
	Report
}

// Status returns a connector's status, and false if there is none of that name.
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
			t.Worker = w.Name
			if !current || t.Asked != s.TaskRestarts[t.ID] {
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

// Unprepared returns the workers that run the connector's tasks, and are not ready to swap in a build.
func (s Status) Unprepared(hash string) (workers []string) {
	for _, share := range s.Shares {
		if share.Epoch > 0 && !slices.Contains(share.Prepared, hash) {
			workers = append(workers, share.Worker)
		}
	}
	return workers
}

// Behind returns the workers whose tasks are meant to run, and do not run that epoch of the connector's rollout yet.
func (s Status) Behind(epoch int64) (workers []string) {
	isMeantToRun := func(t Task) bool { return t.State == Running || t.State == Unassigned }
	for _, share := range s.Shares {
		if share.Epoch < epoch && slices.ContainsFunc(share.Tasks, isMeantToRun) {
			workers = append(workers, share.Worker)
		}
	}
	return workers
}

// Disagreements describes each stage for which workers run different builds, and says which worker runs which build.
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
