package supervisor

import (
	"slices"
	"strings"
	"time"

	"github.com/ferrule-connect/ferrule/host/internal/cluster"
	"github.com/ferrule-connect/ferrule/host/internal/config"
	"github.com/ferrule-connect/ferrule/host/internal/metrics"
	"github.com/ferrule-connect/ferrule/host/internal/pipeline"
	"github.com/ferrule-connect/ferrule/host/internal/registry"
)

// These keep a report well within one Kafka record.
const (
	maxReloads = 20
	maxText    = 2000
)

// A view is a supervisor's state as other goroutines see it. It never changes.
type view struct {
	cluster.Report
	stats     []*metrics.Task // one for each of Tasks
	connector *config.Connector
}

func (s *supervisor) currentView() view {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.view
}

func (s *supervisor) publish() {
	s.notePlugins()
	v := view{connector: s.connector, Report: cluster.Report{
		Revision: s.order.Revision, Restarts: s.order.Restarts, State: s.order.Target, Plugins: s.plugins, Reloads: s.reloads,
	}}
	switch {
	case s.failure != nil:
		v.State, v.Trace = cluster.Failed, v.text(s.failure)
	case s.missing != nil && v.State == cluster.Running:
		v.State, v.Trace = cluster.Unassigned, v.text(s.missing)
	}
	var ids []int
	for _, t := range s.slots {
		report := cluster.Task{ID: t.id, State: v.State, Trace: v.Trace, Asked: t.asked, Started: t.started.UTC(), NextRestart: t.due.UTC()}
		switch {
		case t.failure != nil:
			report.State, report.Trace = cluster.Failed, v.text(t.failure)
		case s.run != nil && s.run.holding:
			report.State, report.Trace = cluster.Paused, "holding until another build arrives, since "+v.text(s.run.trial.Failure())
		}
		t.stats.SetState(string(report.State))
		v.Tasks, v.stats, ids = append(v.Tasks, report), append(v.stats, t.stats), append(ids, t.id)
	}
	s.mu.Lock()
	s.view, s.taken = v, ids
	s.mu.Unlock()
	s.set.noteChange()
}

// text makes an error fit to be shown.
func (v view) text(err error) string {
	if err == nil {
		return ""
	}
	text := hide(v.connector, err).Error()
	return strings.ToValidUTF8(text[:min(len(text), maxText)], "")
}

func (v view) hopeless() bool {
	return len(v.Tasks) > 0 && !slices.ContainsFunc(v.Tasks, func(t cluster.Task) bool { return t.State != cluster.Failed || !t.NextRestart.IsZero() })
}

// withFigures adds what changes without the supervisor's doing.
func (v view) withFigures(files []registry.File) cluster.Report {
	report := v.Report
	report.Tasks, report.Plugins = slices.Clone(v.Tasks), slices.Clone(v.Plugins)
	for i, stats := range v.stats {
		t, last := &report.Tasks[i], stats.Moments()
		t.Read, t.Written, t.Dropped, t.Errors, t.DeadLetters = stats.Read.Load(), stats.Written.Load(), stats.Dropped.Load(), stats.Errors.Load(), stats.DeadLetters.Load()
		t.Rate, t.Lag, t.Restarts = last.Rate, stats.Lag.Load(), stats.Restarts.Load()
		t.LastAcknowledged, t.LastError, t.LastErrorAt = last.Acknowledged.UTC(), v.text(last.Error), last.Failed.UTC()
		if service, since, err := stats.Outages.Oldest(); !since.IsZero() {
			t.Outage = &cluster.Outage{Service: service, Since: since.UTC(), Error: v.text(err)}
		}
	}
	for i, p := range report.Plugins {
		if j := slices.IndexFunc(files, func(f registry.File) bool { return f.Module != nil && f.Module.Hash == p.Hash }); j >= 0 {
			report.Plugins[i].FileError = v.text(files[j].Err)
		}
	}
	return report
}

// describe lists a program's plugins: all, or those that differ in another program.
func describe(program, other *pipeline.Program, each func(*pipeline.Stage, *cluster.Plugin)) (all []cluster.Plugin) {
	for stage, p := range program.Plugins() {
		if other != nil {
			if was, ok := other.Plugin(stage); ok && was.Module.Hash == p.Module.Hash {
				continue
			}
		}
		m := p.Module
		all = append(all, cluster.Plugin{Stage: stage.String(), Type: p.Types[0], Name: m.Manifest.Name, Version: m.Manifest.Version, Hash: m.Hash, Source: m.Source})
		if each != nil {
			each(stage, &all[len(all)-1])
		}
	}
	slices.SortFunc(all, func(a, b cluster.Plugin) int { return strings.Compare(a.Stage, b.Stage) })
	return all
}

// notePlugins brings s.plugins up to date with the run. They stay as they were while there is none.
func (s *supervisor) notePlugins() {
	if s.run == nil {
		return
	}
	s.plugins = describe(s.run.program, nil, func(stage *pipeline.Stage, p *cluster.Plugin) {
		if s.run.trial != nil {
			good, _ := s.run.trial.Good.Plugin(stage)
			p.OnTrial = good.Module.Hash != p.Hash
		}
		for _, result := range []cluster.Result{cluster.Swapped, cluster.Refused, cluster.RolledBack, cluster.Held} {
			s.countReloads(p.Name, result, 0)
		}
		p.Kept = s.keeper.Keeps(stage)
		if p.Kept && !slices.ContainsFunc(s.plugins, func(was cluster.Plugin) bool { return was.Stage == p.Stage && was.Kept }) {
			s.addReload(cluster.Reload{Result: cluster.Kept, Plugin: *p})
		}
	})
}

// remember adds to the history what became of the plugins in which a program differs from another.
func (s *supervisor) remember(result cluster.Result, program, other *pipeline.Program, reason error) {
	for _, p := range describe(program, other, nil) {
		s.addReload(cluster.Reload{Result: result, Plugin: p, Reason: view{connector: s.connector}.text(reason)})
	}
}

func (s *supervisor) addReload(r cluster.Reload) {
	r.At = time.Now().UTC()
	s.reloads = slices.Concat(s.reloads[max(0, len(s.reloads)-maxReloads+1):], []cluster.Reload{r})
	s.countReloads(r.Plugin.Name, r.Result, 1)
}

func (s *supervisor) countReloads(plugin string, result cluster.Result, n float64) {
	s.set.metrics.Reloads(s.name, strings.ToValidUTF8(plugin, "?"), string(result)).Add(n)
}
