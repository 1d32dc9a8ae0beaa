package supervisor

import (
	"errors"
	"slices"
	"strings"

	"github.com/ferrule-connect/ferrule/host/internal/cluster"
	"github.com/ferrule-connect/ferrule/host/internal/config"
	"github.com/ferrule-connect/ferrule/host/internal/metrics"
	"github.com/ferrule-connect/ferrule/host/internal/pipeline"
	"github.com/ferrule-connect/ferrule/host/internal/plugins"
	"github.com/ferrule-connect/ferrule/host/internal/rollout"
	"github.com/ferrule-connect/ferrule/host/internal/watchdog"
)

// maxText keeps a report well within one Kafka record.
const maxText = 2000

// A view is a supervisor's state as other goroutines see it. It never changes.
type view struct {
	report              cluster.Report
	tasks               []watchdog.Task // one for each of the report's
	connector, observed *config.Connector
	program             *pipeline.Program // nil outside a run
}

func (s *supervisor) currentView() view {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.view
}

// watched returns what the watchdog is to watch.
func (s *supervisor) watched() (*config.Connector, []watchdog.Task) {
	v := s.currentView()
	return v.observed, v.tasks
}

func (s *supervisor) publish() {
	v := view{connector: s.connector, observed: s.observed, report: cluster.Report{
		Revision: s.order.Revision, Restarts: s.order.Restarts, State: s.order.Target, Plugins: s.plugins, Reloads: s.reloads,
	}}
	if s.run != nil {
		v.program = s.run.program
		v.report.Epoch, v.report.Prepared = max(s.run.gate.epoch, 1), s.prepared
	}
	switch {
	case s.failure != nil:
		v.report.State, v.report.Trace = cluster.Failed, v.text(s.failure)
	case s.missing != nil && v.report.State == cluster.Running:
		v.report.State, v.report.Trace = cluster.Unassigned, v.text(s.missing)
	}
	var ids []int
	for _, t := range s.slots {
		report := cluster.Task{ID: t.id, State: v.report.State, Trace: v.report.Trace, Asked: t.asked, Started: t.started.UTC(), NextRestart: t.due.UTC()}
		switch {
		case t.failure != nil:
			report.State, report.Trace = cluster.Failed, v.text(t.failure)
		case s.run != nil && s.run.held != "" && s.run.held == s.run.failedRotation():
			// This hold is the worker's own, so no command or build ends it.
			report.State = cluster.Paused
			report.Trace = "holding until the values from config providers or the config change, since " + v.text(errors.New(s.run.held))
		case s.run != nil && s.run.held != "":
			report.State = cluster.Paused
			report.Trace = "holding until another build arrives, the config changes or `ferrule plugin allow` is run, since " + v.text(errors.New(s.run.held))
		case s.run != nil && s.run.waiting != nil:
			report.Trace = "waiting for a plugin: " + v.text(s.run.waiting)
			if notReady, ok := errors.AsType[*rollout.NotReadyError](s.run.waiting); ok && !notReady.IsBrief {
				report.State = cluster.Unassigned
			}
		}
		t.stats.SetState(string(report.State))
		watched := watchdog.Task{ID: t.id, Stats: t.stats, Log: t.log, Running: report.State == cluster.Running, Started: t.started}
		if t.task != nil {
			watched.Loop = t.task
		}
		v.report.Tasks = append(v.report.Tasks, report)
		v.tasks = append(v.tasks, watched)
		ids = append(ids, t.id)
	}
	s.mu.Lock()
	s.view, s.taken = v, ids
	s.mu.Unlock()
	s.set.noteChange()
}

// text returns an error as status shows it: short, and with no secret.
func (v view) text(err error) string {
	if err == nil {
		return ""
	}
	return shorten(hide(v.connector, err).Error())
}

func shorten(text string) string { return strings.ToValidUTF8(text[:min(len(text), maxText)], "") }

// hide returns err itself, unless its text holds a secret of the connector. Either may be nil.
func hide(c *config.Connector, err error) error {
	if c != nil && err != nil {
		if text := c.Hide(err.Error()); text != err.Error() {
			return errors.New(text)
		}
	}
	return err
}

func (s *supervisor) hidden(err error) error { return hide(s.connector, err) }

func (v view) allFailed() bool {
	return len(v.report.Tasks) > 0 && !slices.ContainsFunc(v.report.Tasks, func(t cluster.Task) bool { return t.State != cluster.Failed || !t.NextRestart.IsZero() })
}

// withMetrics returns the report with the tasks' current metrics.
func (v view) withMetrics(files []plugins.File) cluster.Report {
	report := v.report
	report.Tasks, report.Plugins = slices.Clone(report.Tasks), withAccess(report.Plugins, v.program, v.connector)
	for i := range v.tasks {
		t, stats := &report.Tasks[i], v.tasks[i].Stats
		last := stats.Latest()
		t.Read, t.Written, t.Dropped, t.Errors, t.DeadLetters = stats.Read.Load(), stats.Written.Load(), stats.Dropped.Load(), stats.Errors.Load(), stats.DeadLetters.Load()
		t.Rate, t.Lag, t.Restarts = last.Rate, stats.Lag.Load(), stats.Restarts.Load()
		t.LastAcknowledged, t.LastError, t.LastErrorAt = last.Acknowledged.UTC(), v.text(last.Error), last.Failed.UTC()
		if !last.Stall.Since.IsZero() && t.State == cluster.Running {
			t.Stall = &metrics.Stall{Since: last.Stall.Since.UTC(), Reason: last.Stall.Reason}
		}
		if last.Skipped.Records > 0 {
			t.Skipped = &metrics.Skipped{Records: last.Skipped.Records, At: last.Skipped.At.UTC(), Reason: last.Skipped.Reason}
		}
		t.Notices = stats.Notices()
		for j, notice := range t.Notices {
			t.Notices[j].Message = v.text(errors.New(notice.Message))
		}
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
