package cluster

import (
	"time"

	"github.com/ferrule-connect/ferrule/host/internal/metrics"
	"github.com/ferrule-connect/ferrule/host/internal/rollout"
)

// A Report is the status of one worker's tasks of a connector. Its times are in UTC.
type Report struct {
	// Revision and Restarts are those of the [Definition] that the worker has acted on.
	Revision string `json:"revision"`
	Restarts int    `json:"restarts,omitempty"`
	// State and Trace are the connector's own: Failed when it cannot start, and Unassigned while it waits for a plugin.
	State State  `json:"state"`
	Trace string `json:"trace,omitempty"`

	Tasks   []Task   `json:"tasks,omitempty"`
	Plugins []Plugin `json:"plugins,omitempty"`
	Reloads []Reload `json:"reloads,omitempty"` // the latest, oldest first
	// Epoch is that of the rollout that its tasks run. It is 0 while they do not run, and in a release that has no rollouts.
	Epoch int64 `json:"epoch,omitempty"`
	// Prepared lists the hashes of the new builds that it is ready to swap in.
	Prepared []string `json:"prepared,omitempty"`
}

// A Task is the status of one task. None of its text holds a secret.
type Task struct {
	ID    int    `json:"id"`
	State State  `json:"state"`
	Trace string `json:"trace,omitempty"` // why it has failed, or does not run yet
	// Asked is the count in [Definition.TaskRestarts] that the worker has acted on.
	Asked int `json:"asked,omitempty"`
	// Restarts counts its restarts on this worker, and NextRestart is when the restart policy restarts it next.
	Restarts    int64     `json:"restarts,omitempty"`
	NextRestart time.Time `json:"nextRestart,omitzero"`
	// Started is when it last started.
	Started time.Time `json:"started,omitzero"`

	Outage           *Outage          `json:"outage,omitempty"`
	Stall            *metrics.Stall   `json:"stall,omitempty"`
	Skipped          *metrics.Skipped `json:"skipped,omitempty"`
	Notices          []metrics.Notice `json:"notices,omitempty"`
	LastAcknowledged time.Time        `json:"lastAcknowledged,omitzero"`
	// LastError is the latest failure of any kind: a record's, an outage, or the task's own.
	LastError   string    `json:"lastError,omitempty"`
	LastErrorAt time.Time `json:"lastErrorAt,omitzero"`

	// These count records since the task came to this worker.
	Read        int64 `json:"read"`
	Written     int64 `json:"written"`
	Dropped     int64 `json:"dropped"`
	Errors      int64 `json:"errors"`
	DeadLetters int64 `json:"deadLetters"`
	// Rate is the number of results acknowledged per second, over the last few seconds.
	Rate float64 `json:"rate"`
	// Lag is the number of records in a sink's partitions that are not committed, or -1 when that is not known.
	Lag int64 `json:"lag"`

	// Worker names the worker that the task is assigned to. [Cluster.Status] fills it in.
	Worker string `json:"-"`
}

// An Outage is a failure that a task waits out.
type Outage struct {
	Service string    `json:"service"`
	Since   time.Time `json:"since"`
	Error   string    `json:"error"`
}

// A Plugin is what serves one stage.
type Plugin struct {
	Stage   string `json:"stage"` // such as: transform "mask"
	Type    string `json:"type"`
	Name    string `json:"name"`
	Version string `json:"version"`
	Hash    string `json:"hash"`
	Source  string `json:"source"` // the file, or which bundled module
	OnTrial bool   `json:"onTrial,omitempty"`
	// Kept says that it serves from a stored copy because its file is gone, and FileError why what is now in its file was refused.
	Kept      bool   `json:"kept,omitempty"`
	FileError string `json:"fileError,omitempty"`
	// Access is nil until a task has started the stage.
	Access *Access `json:"access,omitempty"`
}

// Access is what a stage can see and change of a record.
type Access struct {
	Reads  []string `json:"reads"`
	Writes []string `json:"writes"`
	// Value says how much of the value it sees: "none", "all", the fields that the plugin has "named", or those "listed" in plugin.fields.
	Value  string   `json:"value"`
	Fields []string `json:"fields"`
	// Omitted counts the fields that a long list leaves out.
	Omitted int `json:"omitted,omitempty"`
}

// A Reload is something that happened to a connector's plugins.
type Reload struct {
	At     time.Time      `json:"at"`
	Result rollout.Result `json:"result"`
	Plugin Plugin         `json:"plugin"`
	Reason string         `json:"reason,omitempty"`
}
