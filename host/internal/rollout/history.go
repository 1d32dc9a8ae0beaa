package rollout

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

const (
	// maxEvents and maxReason keep a connector's state well within one Kafka record.
	maxEvents = 100
	maxReason = 1000

	reasonSettings = "its settings changed"
)

// An Event is something that happened to a build.
type Event struct {
	At         time.Time `json:"at"`
	Generation int64     `json:"generation"`
	Stage      Stage     `json:"stage,omitzero"` // zero if it concerns the whole connector
	Build      Build     `json:"build"`
	Result     Result    `json:"result"`
	Reason     string    `json:"reason,omitempty"`
}

// A Result is what an event did.
type Result string

// The results.
const (
	Started    Result = "started" // It is the stage's first build.
	Swapped    Result = "swapped"
	Passed     Result = "passed" // It has passed its trial.
	Refused    Result = "refused"
	RolledBack Result = "rolled_back"
	Restored   Result = "restored" // It serves again after a rollback.
	Held       Result = "held"
	Removed    Result = "removed" // Its stage has left the config.
	Allowed    Result = "allowed" // Its ban is cleared.
	// Kept is no event of a connector's. A worker reports it of a build that still serves, though its file is gone.
	Kept Result = "kept"
)

func (e Event) beginsTerm() bool {
	return e.Result == Started || e.Result == Swapped || e.Result == Restored
}

func shorten(reason string) string {
	return strings.ToValidUTF8(reason[:min(len(reason), maxReason)], "")
}

func (e *edit) note(stage Stage, build Build, result Result, reason string) {
	stage.BundledType = ""
	e.Events = append(e.Events, Event{At: e.now, Generation: e.Generation, Stage: stage, Build: build, Result: result, Reason: shorten(reason)})
}

// trimEvents drops the oldest events, but keeps those that began the terms which still last.
func (e *edit) trimEvents() {
	open := map[string]bool{}
	for _, s := range e.Slots {
		open[s.Stage.String()] = true
	}
	var kept []Event
	for _, event := range slices.Backward(e.Events) {
		lasts := event.beginsTerm() && open[event.Stage.String()]
		if lasts {
			delete(open, event.Stage.String())
		}
		if lasts || len(kept) < maxEvents {
			kept = append(kept, event)
		}
	}
	slices.Reverse(kept)
	e.Events = kept
}

// A Term is a time in which one version served a stage, or was refused by it.
type Term struct {
	Stage Stage
	Build Build
	// From is when it began to serve, and Until when it stopped or was refused. Either is zero if that has not happened.
	From, Until time.Time
	// End says why it stopped. It is Swapped, RolledBack, Removed or Refused, or empty while it serves.
	End    Result
	Reason string
}

// History returns the latest terms, in the order in which they began.
func (c Connector) History() (terms []Term) {
	open := map[string]int{} // by stage: the index of the term that lasts
	for _, event := range c.Events {
		stage := event.Stage.String()
		ends := event.beginsTerm() || event.Result == RolledBack || event.Result == Removed
		if i, lasts := open[stage]; lasts && ends {
			terms[i].Until, terms[i].End, terms[i].Reason = event.At, event.Result, event.Reason
			if event.beginsTerm() {
				terms[i].End, terms[i].Reason = Swapped, cmp.Or(event.Reason, "replaced by "+event.Build.String())
			}
			delete(open, stage)
		}
		switch {
		case event.beginsTerm():
			open[stage] = len(terms)
			terms = append(terms, Term{Stage: event.Stage, Build: event.Build, From: event.At})
		case event.Result == Refused:
			terms = append(terms, Term{Stage: event.Stage, Build: event.Build, Until: event.At, End: Refused, Reason: event.Reason})
		}
	}
	return terms
}
