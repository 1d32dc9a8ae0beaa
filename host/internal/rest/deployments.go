package rest

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/ferrule-connect/ferrule/host/internal/cluster"
	"github.com/ferrule-connect/ferrule/host/internal/rollout"
)

// outcomeNotRunning is that of a connector which judges a new build only when its tasks next start.
const outcomeNotRunning rollout.Outcome = "not_running"

type buildBody struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	Hash    string `json:"hash"`
}

func bodyOf(b rollout.Build) buildBody {
	return buildBody{Name: b.Name, Version: b.Version, Hash: b.Hash}
}

// A deploymentBody describes a deployed build. Its lists are never null.
type deploymentBody struct {
	ID    string        `json:"id"`
	Build buildBody     `json:"build"`
	At    time.Time     `json:"at"`
	Cause rollout.Cause `json:"cause"`
	Types []string      `json:"types"`
	Only  []string      `json:"only"`
	// Workers are those that have the build in their folders.
	Workers    []string       `json:"workers"`
	Connectors []progressBody `json:"connectors"`
	// Done says that no connector is pending.
	Done bool `json:"done"`
}

type progressBody struct {
	Name    string          `json:"name"`
	Outcome rollout.Outcome `json:"outcome"`
	Reason  string          `json:"reason,omitempty"`
}

func (a *api) deploymentOf(state rollout.State, d rollout.Deployment) deploymentBody {
	body := deploymentBody{
		ID: d.ID(), Build: bodyOf(d.Build), At: d.At, Cause: d.Cause, Types: []string{},
		Only: append([]string{}, d.Only...), Workers: []string{}, Connectors: []progressBody{}, Done: true,
	}
	for _, p := range d.Provides {
		body.Types = append(body.Types, p.Types[0])
	}
	for _, worker := range slices.Sorted(maps.Keys(d.Holders)) {
		if slices.Contains(a.Cluster.Members(), worker) {
			body.Workers = append(body.Workers, worker)
		}
	}
	for _, name := range a.names() {
		if progress := a.progressOf(state, d, name); progress.Outcome != "" {
			body.Connectors = append(body.Connectors, progress)
			body.Done = body.Done && progress.Outcome != rollout.OutcomePending
		}
	}
	return body
}

// progressOf counts a build as swapped only once every worker that runs the connector has it serving.
func (a *api) progressOf(state rollout.State, d rollout.Deployment, name string) progressBody {
	own := state.Connectors[name]
	status, _ := a.Cluster.Status(name)
	outcome, reason := own.Progress(state.Catalog, name, d)
	if outcome == "" && own.Revision != status.Revision && d.IsFor(name) && a.namesTypeOf(status.Config, d) {
		outcome = rollout.OutcomePending // It has not started with this config, and may be waiting for this very build.
	}
	isRunning := status.Target == cluster.Running && slices.ContainsFunc(status.Tasks, func(t cluster.Task) bool { return t.State != cluster.Failed })
	switch behind := status.Behind(own.Epoch); {
	case outcome == rollout.OutcomePending && !isRunning:
		outcome, reason = outcomeNotRunning, "it judges the build when its tasks next start"
	case outcome == rollout.OutcomePending:
		reason = status.Trace
		if workers := status.Unprepared(d.Build.Hash); len(workers) > 0 {
			reason = "being prepared on " + strings.Join(workers, ", ")
		}
	case outcome == rollout.OutcomeSwapped && len(behind) > 0:
		outcome, reason = rollout.OutcomePending, "being swapped in on "+strings.Join(behind, ", ")
	}
	return progressBody{Name: name, Outcome: outcome, Reason: reason}
}

// namesTypeOf reports whether a config has a stage that a deployment can serve.
func (a *api) namesTypeOf(raw map[string]string, d rollout.Deployment) bool {
	for _, stage := range a.Config.ParseConnector(raw).Spec.Stages() {
		if d.Fits(a.Config.Query(stage)) {
			return true
		}
	}
	return false
}

func (a *api) deployments(*request) (any, error) {
	state := a.Builds.State()
	all := []deploymentBody{}
	for _, d := range state.Catalog.Sorted() {
		all = append(all, a.deploymentOf(state, d))
	}
	return map[string]any{"deployments": all}, nil
}

func (a *api) deployment(r *request) (any, error) {
	state := a.Builds.State()
	d, exists := state.Catalog[r.PathValue("id")]
	if !exists {
		return nil, refuse(http.StatusNotFound, "there is no such deployment; GET /ferrule/deployments lists them")
	}
	return a.deploymentOf(state, d), nil
}

// push stores the module in the body, and deploys it. It does not wait for the connectors.
func (a *api) push(r *request) (any, error) {
	if !a.Config.Push {
		return nil, refuse(http.StatusForbidden, "this worker takes no pushed plugins; set plugin.push.enable=true in its file, or put the file in a folder of plugin.path")
	}
	if err := r.checkQuery("file", "sha256", "only"); err != nil {
		return nil, err
	}
	only := r.URL.Query()["only"]
	for _, name := range only {
		if _, exists := a.Cluster.Definition(name); !exists {
			return nil, noConnector(name)
		}
	}
	module, err := a.readModule(r)
	if err != nil {
		return nil, err
	}
	d, err := a.Builds.Push(r.Context(), module, only)
	if err != nil && r.Context().Err() == nil {
		return nil, refuse(http.StatusConflict, "the module is not deployed: %v", err)
	} else if err != nil {
		return nil, err
	}
	a.Log.Info("plugin pushed", "plugin", d.Build.String(), "only", only, "client", r.RemoteAddr)
	r.status = http.StatusAccepted
	r.header.Set("Location", r.origin()+"/ferrule/deployments/"+d.ID())
	return a.deploymentOf(a.Builds.State(), d), nil
}

func (a *api) removeDeployments(r *request) (any, error) {
	var removed []rollout.Build
	err := a.Builds.Update(r.Context(), func(s rollout.State) (err error) {
		removed, err = s.Catalog.Remove(r.PathValue("build"), a.Cluster.Members())
		if err != nil {
			return refuse(http.StatusConflict, "%v", err)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if len(removed) == 0 {
		return nil, refuse(http.StatusNotFound, "no deployed build is called %q; give NAME@VERSION, or at least 6 digits of the hash", r.PathValue("build"))
	}
	builds := []buildBody{}
	for _, build := range removed {
		a.Log.Info("plugin removed", "plugin", build.String(), "client", r.RemoteAddr)
		builds = append(builds, bodyOf(build))
	}
	return map[string]any{"removed": builds}, nil
}
