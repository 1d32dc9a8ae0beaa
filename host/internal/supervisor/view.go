package supervisor

import (
	"slices"
	"strings"

	"github.com/ferrule-connect/ferrule/host/internal/cluster"
	"github.com/ferrule-connect/ferrule/host/internal/config"
	"github.com/ferrule-connect/ferrule/host/internal/metrics"
	"github.com/ferrule-connect/ferrule/host/internal/plugins"
)

// maxText keeps a report well within one Kafka record.
const maxText = 2000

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
func (v view) withFigures(files []plugins.File) cluster.Report {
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
		if j := slices.IndexFunc(files, func(f plugins.File) bool { return f.Module != nil && f.Module.Hash == p.Hash }); j >= 0 {
			report.Plugins[i].FileError = v.text(files[j].Err)
		}
	}
	return report
}
