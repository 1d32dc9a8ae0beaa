package rest

import (
	"slices"
	"strings"
	"time"

	"github.com/ferrule-connect/ferrule/host/internal/cluster"
	"github.com/ferrule-connect/ferrule/host/internal/rollout"
)

// An overviewBody holds everything that is known about a connector, except its config. Its lists are never null.
type overviewBody struct {
	Name          string         `json:"name"`
	Class         string         `json:"class"`
	Type          string         `json:"type"`
	State         cluster.State  `json:"state"`
	Target        cluster.State  `json:"target_state"`
	Trace         string         `json:"trace,omitempty"`
	Tasks         []taskOverview `json:"tasks"`
	Plugins       []pluginInUse  `json:"plugins"`
	Reloads       []reloadBody   `json:"reloads"`
	Disagreements []string       `json:"plugin_disagreements"`
}

type taskOverview struct {
	taskState
	Started          time.Time `json:"started,omitzero"`
	Restarts         int64     `json:"restarts"`
	LastAcknowledged time.Time `json:"last_acknowledged,omitzero"`
	LastError        string    `json:"last_error,omitempty"`
	LastErrorAt      time.Time `json:"last_error_at,omitzero"`
	Read             int64     `json:"read"`
	Written          int64     `json:"written"`
	Dropped          int64     `json:"dropped"`
	Errors           int64     `json:"errors"`
	DeadLetters      int64     `json:"dead_letters"`
	Rate             float64   `json:"rate"`
	Lag              *int64    `json:"lag"`
}

type pluginInUse struct {
	Worker    string `json:"worker_id"`
	Stage     string `json:"stage"`
	Type      string `json:"type"`
	Name      string `json:"name"`
	Version   string `json:"version"`
	Hash      string `json:"hash"`
	Source    string `json:"source"`
	OnTrial   bool   `json:"on_trial"`
	Kept      bool   `json:"kept"`
	FileError string `json:"file_error,omitempty"`
	// Access is absent until a task has started the stage, and in a reload.
	Access *cluster.Access `json:"access,omitempty"`
}

type reloadBody struct {
	At     time.Time      `json:"at"`
	Result rollout.Result `json:"result"`
	Reason string         `json:"reason,omitempty"`
	Plugin pluginInUse    `json:"plugin"`
}

func (a *api) overviewOf(name string, s cluster.Status) overviewBody {
	o := overviewBody{
		Name: name, Class: strings.TrimSpace(s.Config["connector.class"]), Type: s.Type, State: s.State, Target: s.Target, Trace: s.Trace,
		Tasks: []taskOverview{}, Plugins: []pluginInUse{}, Reloads: []reloadBody{}, Disagreements: append([]string{}, s.Disagreements()...),
	}
	if class, ok := a.Config.Class(o.Class); ok {
		o.Class = class.Names[0]
	}
	for _, t := range s.Tasks {
		task := taskOverview{
			taskState: stateOf(t), Started: t.Started, Restarts: t.Restarts,
			LastAcknowledged: t.LastAcknowledged, LastError: t.LastError, LastErrorAt: t.LastErrorAt,
			Read: t.Read, Written: t.Written, Dropped: t.Dropped, Errors: t.Errors, DeadLetters: t.DeadLetters, Rate: t.Rate,
		}
		if t.Lag >= 0 {
			task.Lag = &t.Lag
		}
		o.Tasks = append(o.Tasks, task)
	}
	for _, share := range s.Shares {
		inUse := func(p cluster.Plugin) pluginInUse {
			return pluginInUse{share.Worker, p.Stage, p.Type, p.Name, p.Version, p.Hash, p.Source, p.OnTrial, p.Kept, p.FileError, p.Access}
		}
		for _, p := range share.Plugins {
			o.Plugins = append(o.Plugins, inUse(p))
		}
		for _, r := range share.Reloads {
			o.Reloads = append(o.Reloads, reloadBody{r.At, r.Result, r.Reason, inUse(r.Plugin)})
		}
	}
	slices.SortStableFunc(o.Reloads, func(a, b reloadBody) int { return a.At.Compare(b.At) })
	return o
}

func (a *api) overview(r *request, s cluster.Status) (any, error) {
	return a.overviewOf(r.name(), s), nil
}

func (a *api) overviews(*request) (any, error) {
	all := []overviewBody{}
	for _, name := range a.names() {
		if s, ok := a.Cluster.Status(name); ok {
			all = append(all, a.overviewOf(name, s))
		}
	}
	return map[string]any{"connectors": all}, nil
}
