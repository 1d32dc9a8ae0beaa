package rest

import (
	"errors"
	"net/http"
	"time"

	"github.com/ferrule-connect/ferrule/host/internal/builds"
	"github.com/ferrule-connect/ferrule/host/internal/cluster"
	"github.com/ferrule-connect/ferrule/host/internal/config"
	"github.com/ferrule-connect/ferrule/host/internal/rollout"
)

// A historyBody says which builds serve a connector, and which have. Its lists are never null.
type historyBody struct {
	Name    string      `json:"name"`
	Stages  []stageBody `json:"stages"`
	History []termBody  `json:"history"`
	Bans    []banBody   `json:"bans"`
	// Behind lists the workers whose tasks do not run what Stages names yet.
	Behind []string `json:"behind"`
}

type stageBody struct {
	Stage   string    `json:"stage"`
	Build   buildBody `json:"build"`
	OnTrial bool      `json:"on_trial"`
	Held    string    `json:"held,omitempty"`
	// RejectedSettings is the crash for which the stage runs with earlier settings than the config's.
	RejectedSettings string `json:"rejected_settings,omitempty"`
}

type termBody struct {
	Stage  string         `json:"stage"`
	Build  buildBody      `json:"build"`
	From   time.Time      `json:"from,omitzero"`
	Until  time.Time      `json:"until,omitzero"`
	End    rollout.Result `json:"end,omitempty"`
	Reason string         `json:"reason,omitempty"`
}

type banBody struct {
	Build  buildBody `json:"build"`
	Reason string    `json:"reason"`
}

func (a *api) history(r *request, _ cluster.Status) (any, error) {
	state, err := a.Builds.StateFor(r.Context(), r.name())
	if err != nil {
		return nil, err
	}
	own := state.Connectors[r.name()]
	status, _ := a.Cluster.Status(r.name())
	body := historyBody{Name: r.name(), Stages: []stageBody{}, History: []termBody{}, Bans: []banBody{}, Behind: append([]string{}, status.Behind(own.Epoch)...)}
	for _, s := range own.Slots {
		stage := stageBody{Stage: s.Stage.String(), Build: bodyOf(s.Serving.Build), OnTrial: s.OnTrial(), Held: s.Held}
		if s.Rejected != nil {
			stage.RejectedSettings = s.Rejected.Reason
		}
		body.Stages = append(body.Stages, stage)
	}
	for _, t := range own.History() {
		body.History = append(body.History, termBody{Stage: t.Stage.String(), Build: bodyOf(t.Build), From: t.From, Until: t.Until, End: t.End, Reason: t.Reason})
	}
	for _, ban := range own.Bans {
		body.Bans = append(body.Bans, banBody{Build: bodyOf(ban.Build), Reason: ban.Reason})
	}
	return body, nil
}

func (a *api) rollBack(r *request, s cluster.Status) (any, error) {
	if err := r.checkQuery("stage"); err != nil {
		return nil, err
	}
	return a.changeRollout(r, s, "rolled back", func(c *config.Connector, state rollout.State) (rollout.Connector, error) {
		next, err := state.Connectors[c.Name].RollBack(state.Catalog, r.URL.Query().Get("stage"), time.Now())
		if err != nil {
			return next, refuse(http.StatusConflict, "%s cannot be rolled back: %v", c.Name, err)
		}
		if err := a.checking.Acquire(r.Context(), 1); err != nil {
			return next, err
		}
		defer a.checking.Release(1)
		if err := a.CheckRollout(r.Context(), c, next); err != nil && r.Context().Err() == nil {
			return next, refuse(http.StatusConflict, "%s cannot be rolled back, because the build before cannot run its config: %v", c.Name, err)
		}
		return next, r.Context().Err()
	})
}

func (a *api) allow(r *request, s cluster.Status) (any, error) {
	if err := r.checkQuery("build"); err != nil {
		return nil, err
	}
	return a.changeRollout(r, s, "allowed", func(c *config.Connector, state rollout.State) (rollout.Connector, error) {
		next, err := state.Connectors[c.Name].Allow(r.URL.Query().Get("build"), time.Now())
		if err != nil {
			return next, refuse(http.StatusConflict, "%s has nothing to allow: %v", c.Name, err)
		}
		return next, nil
	})
}

// changeRollout stores the state that a transition returns, and answers with the connector's history.
func (a *api) changeRollout(r *request, s cluster.Status, verb string, transition func(*config.Connector, rollout.State) (rollout.Connector, error)) (any, error) {
	c := a.Config.ParseConnector(s.Config)
	if err := c.Err(); err != nil {
		return nil, refuse(http.StatusConflict, "this worker cannot read the connector's config: %v", err)
	}
	if err := a.Builds.Prepare(r.Context(), c); err != nil {
		return nil, err
	}
	asked := a.Cluster.Rollout(c.Name)
	for {
		state := a.Builds.State()
		old := state.Connectors[c.Name]
		// If another build has taken over meanwhile, as after a crash, a rollback would undo more than its caller meant.
		if d, _ := a.Cluster.Definition(c.Name); d.Revision != s.Revision || old.Epoch != asked.Epoch {
			return nil, refuse(http.StatusConflict, "the connector's config or builds have just changed; look at its history, and ask again if need be")
		}
		next, err := transition(c, state)
		if err != nil {
			return nil, err
		}
		err = a.Builds.Replace(r.Context(), c.Name, s.Revision, old, next)
		if errors.Is(err, builds.ErrOutdated) {
			continue
		} else if err != nil {
			return nil, err
		}
		a.Log.Info("a connector's plugins are "+verb, "connector", c.Name, "client", r.RemoteAddr)
		r.status = http.StatusAccepted
		return a.history(r, s)
	}
}
