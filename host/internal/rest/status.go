package rest

import (
	"fmt"
	"strings"
	"time"

	"github.com/ferrule-connect/ferrule/host/internal/cluster"
	"github.com/ferrule-connect/ferrule/host/internal/metrics"
)

type statusBody struct {
	Name          string      `json:"name"`
	Connector     stateBody   `json:"connector"`
	Tasks         []taskState `json:"tasks"`
	Type          string      `json:"type"`
	Disagreements []string    `json:"plugin_disagreements,omitempty"`
}

type stateBody struct {
	State   cluster.State `json:"state"`
	Worker  string        `json:"worker_id"`
	Trace   string        `json:"trace,omitempty"`
	Version string        `json:"version"`
}

// A taskState is a task's status. The fields that Connect lacks appear only when something is wrong.
type taskState struct {
	ID int `json:"id"`
	stateBody
	Outage      *outageBody      `json:"outage,omitempty"`
	Stall       *metrics.Stall   `json:"stall,omitempty"`
	Skipped     *metrics.Skipped `json:"skipped,omitempty"`
	Notices     []metrics.Notice `json:"notices,omitempty"`
	NextRestart time.Time        `json:"next_restart,omitzero"`
}

type outageBody struct {
	Service          string     `json:"service"`
	Since            time.Time  `json:"since"`
	Error            string     `json:"error"`
	LastAcknowledged *time.Time `json:"last_acknowledged"`
}

func statusOf(name string, s cluster.Status) statusBody {
	body := statusBody{Name: name, Connector: stateBody{s.State, s.Worker, s.Trace, version}, Tasks: []taskState{}, Type: s.Type, Disagreements: s.Disagreements()}
	for _, t := range s.Tasks {
		body.Tasks = append(body.Tasks, stateOf(t))
	}
	return body
}

// stateOf repeats in the trace what the further fields say, because the trace is what Connect's clients show.
func stateOf(t cluster.Task) taskState {
	s := taskState{ID: t.ID, stateBody: stateBody{t.State, t.Worker, t.Trace, version}, Stall: t.Stall, Skipped: t.Skipped, Notices: t.Notices}
	lines := []string{t.Trace}
	if t.State == cluster.Failed && !t.NextRestart.IsZero() {
		s.NextRestart = t.NextRestart
		lines = append(lines, fmt.Sprintf("The task will be restarted at %s.", clock(t.NextRestart)))
	}
	if o := t.Outage; o != nil && t.State != cluster.Failed && t.State != cluster.Restarting {
		s.Outage = &outageBody{Service: o.Service, Since: o.Since, Error: o.Error}
		last := "Nothing has been acknowledged yet."
		if !t.LastAcknowledged.IsZero() {
			s.Outage.LastAcknowledged = new(t.LastAcknowledged)
			last = fmt.Sprintf("The last acknowledgement came at %s.", clock(t.LastAcknowledged))
		}
		lines = append(lines, fmt.Sprintf("The task has been retrying %s since %s. %s The last error: %s", o.Service, clock(o.Since), last, o.Error))
	}
	if t.Stall != nil {
		lines = append(lines, fmt.Sprintf("The task has made no progress since %s: %s.", clock(t.Stall.Since), t.Stall.Reason))
	}
	if t.Skipped != nil {
		lines = append(lines, fmt.Sprintf("The task has skipped %d records, last at %s: %s.", t.Skipped.Records, clock(t.Skipped.At), t.Skipped.Reason))
	}
	for _, notice := range t.Notices {
		lines = append(lines, fmt.Sprintf("A notice from the %s: %s.", notice.Source, notice.Message))
	}
	s.Trace = strings.TrimPrefix(strings.Join(lines, "\n"), "\n")
	return s
}

func clock(t time.Time) string { return t.Format(time.RFC3339) }

func (a *api) status(r *request, s cluster.Status) (any, error) {
	return statusOf(r.name(), s), nil
}

func (a *api) taskStatus(r *request, s cluster.Status) (any, error) {
	id, err := r.task(s.Definition)
	if err != nil {
		return nil, err
	}
	return stateOf(s.Tasks[id]), nil
}
