// Package supervisor runs the tasks that are assigned to this worker. It keeps each connector
// up to date with its definition, its plugins and its config providers, and restarts what fails.
package supervisor

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"sync"

	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/host/internal/builds"
	"github.com/ferrule-connect/ferrule/host/internal/cluster"
	"github.com/ferrule-connect/ferrule/host/internal/config"
	"github.com/ferrule-connect/ferrule/host/internal/loglevel"
	"github.com/ferrule-connect/ferrule/host/internal/metrics"
	"github.com/ferrule-connect/ferrule/host/internal/plugins"
	"github.com/ferrule-connect/ferrule/host/internal/rollout"
)

// An Environment is what connectors are read and run with.
type Environment struct {
	Config  *config.Worker
	Plugins *plugins.Registry
	Builds  *builds.Manager
	Levels  *loglevel.Levels
}

// A Set is a worker's supervisors, one for each connector. It is a [cluster.Runner].
type Set struct {
	Environment
	// Cluster must be set before any work is assigned.
	Cluster *cluster.Cluster
	metrics *metrics.Registry

	ctx           context.Context
	end           context.CancelFunc
	running       sync.WaitGroup
	allFailed     chan struct{}
	noteAllFailed func()

	mu  sync.Mutex // taken before any supervisor's
	all map[string]*supervisor
	// catalog is the one that the supervisors were last told of.
	catalog rollout.Catalog
}

// NewSet returns a set that has no work yet. The caller must call [Set.Stop].
func NewSet(e Environment, m *metrics.Registry) *Set {
	s := &Set{Environment: e, metrics: m, all: map[string]*supervisor{}, allFailed: make(chan struct{})}
	s.ctx, s.end = context.WithCancel(context.Background())
	s.noteAllFailed = sync.OnceFunc(func() { close(s.allFailed) })
	return s
}

// Assign implements [cluster.Runner].
func (s *Set) Assign(work map[string]cluster.Work, cutOff bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name := range work {
		if s.all[name] == nil && s.ctx.Err() == nil {
			next := newSupervisor(s, name)
			s.all[name] = next
			s.running.Go(next.serve)
		}
	}
	state := s.Cluster.Rollouts()
	hasNewBuilds := !reflect.DeepEqual(state.Catalog, s.catalog)
	s.catalog = state.Catalog
	for name, one := range s.all {
		w, exists := work[name]
		one.assign(order{w, !exists}, state.Connectors[name], cutOff)
		if hasNewBuilds {
			one.changed.Send()
		}
	}
	s.Builds.Wake()
}

// retire removes a supervisor whose connector is deleted, unless one of that name has been created since.
func (s *Set) retire(one *supervisor) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	one.mu.Lock()
	defer one.mu.Unlock()
	if one.wanted.deleted {
		delete(s.all, one.name)
	}
	return one.wanted.deleted
}

func (s *Set) supervisors() map[string]*supervisor {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.all)
}

// Held implements [cluster.Runner].
func (s *Set) Held() map[string][]int {
	held := map[string][]int{}
	for name, one := range s.supervisors() {
		if ids := one.held(); len(ids) > 0 {
			held[name] = ids
		}
	}
	return held
}

// Report implements [cluster.Runner].
func (s *Set) Report(connector string) (cluster.Report, bool) {
	s.mu.Lock()
	one := s.all[connector]
	s.mu.Unlock()
	if one == nil {
		return cluster.Report{}, false
	}
	report := one.currentView().withMetrics(s.Plugins.Files())
	return report, len(report.Tasks) > 0
}

// RecentInputs returns the latest inputs that a source has read on this worker, oldest first, and at most limit of them.
func (s *Set) RecentInputs(name string, limit int) []connector.Input {
	if one := s.supervisors()[name]; one != nil {
		return one.recent.Latest(limit)
	}
	return nil
}

// TakeTopics implements [cluster.Runner].
func (s *Set) TakeTopics() map[string][]string {
	topics := map[string][]string{}
	for name, one := range s.supervisors() {
		for _, t := range one.currentView().tasks {
			topics[name] = append(topics[name], t.Stats.TakeTopics()...)
		}
	}
	return topics
}

// NotePlugins makes every connector look at its rollout again.
func (s *Set) NotePlugins() {
	for _, one := range s.supervisors() {
		one.changed.Send()
	}
}

// AllFailed is closed once every task has failed, and the restart policy will bring back none.
func (s *Set) AllFailed() <-chan struct{} { return s.allFailed }

func (s *Set) noteChange() {
	s.Cluster.NoteChange()
	all := slices.Collect(maps.Values(s.supervisors()))
	if len(all) > 0 && !slices.ContainsFunc(all, func(one *supervisor) bool { return !one.currentView().allFailed() }) {
		s.noteAllFailed()
	}
}

// Stop returns once every task has drained and committed.
func (s *Set) Stop() {
	s.mu.Lock()
	s.end()
	s.mu.Unlock()
	s.running.Wait()
}

// Err joins the errors of the tasks that were down when the set stopped.
func (s *Set) Err() error {
	var errs []error
	all := s.supervisors()
	for _, name := range slices.Sorted(maps.Keys(all)) {
		errs = append(errs, all[name].errors()...)
	}
	return errors.Join(errs...)
}
