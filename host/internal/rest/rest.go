// Package rest serves Kafka Connect's REST API, and Ferrule's own routes under /ferrule/. docs/rest.md describes them.
// Any worker answers any request from what its cluster knows, so none is forwarded.
package rest

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/sync/semaphore"

	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/host/internal/builds"
	"github.com/ferrule-connect/ferrule/host/internal/cluster"
	"github.com/ferrule-connect/ferrule/host/internal/config"
	"github.com/ferrule-connect/ferrule/host/internal/console"
	"github.com/ferrule-connect/ferrule/host/internal/guard"
	"github.com/ferrule-connect/ferrule/host/internal/loglevel"
	"github.com/ferrule-connect/ferrule/host/internal/plugins"
	"github.com/ferrule-connect/ferrule/host/internal/rollout"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

const (
	// startTimeout is how long a request waits for a worker that is starting.
	startTimeout = 10 * time.Second
	// syncTimeout is how long a request waits to read other workers' changes. After that it uses what this worker knows.
	syncTimeout = 2 * time.Second
	// maxChecks limits how many configs are checked at once, because each check starts the config's plugins.
	maxChecks = 4
)

// Options are the parts of the worker that the API works on.
type Options struct {
	Config  *config.Worker
	Cluster *cluster.Cluster
	Plugins *plugins.Registry
	Builds  *builds.Manager
	Levels  *loglevel.Levels
	Metrics http.Handler
	Log     hclog.Logger
	// Check finds a config's problems.
	Check func(context.Context, map[string]string) (*config.Connector, settings.Problems)
	// CheckRollout returns why a connector cannot run with the versions that a state names, or nil if it can.
	CheckRollout func(context.Context, *config.Connector, rollout.Connector) error
	// ParseForTry parses a config for a dry run with the builds that serve it. It returns the connector even with an error, so that secrets can be hidden.
	ParseForTry func(context.Context, cluster.Definition) (*config.Connector, error)
	// RecentInputs returns the latest inputs that a source has read on this worker.
	RecentInputs func(name string, limit int) []connector.Input
	// Started is closed once all connectors are known, including those in the worker's files. Stopping is closed at shutdown.
	Started, Stopping <-chan struct{}
}

type api struct {
	Options
	mux        *http.ServeMux
	checking   *semaphore.Weighted    // held while a request has plugins started
	uploading  *semaphore.Weighted    // held while a request has a module in memory
	previewing *semaphore.Weighted    // held during a preview
	clusterID  atomic.Pointer[string] // Kafka's, once it is known
}

// New returns the API behind its guard.
func New(o Options) http.Handler {
	a := &api{
		Options: o, mux: http.NewServeMux(),
		checking: semaphore.NewWeighted(maxChecks), uploading: semaphore.NewWeighted(maxUploads), previewing: semaphore.NewWeighted(maxPreviews),
	}
	a.mux.Handle("GET /metrics", o.Metrics)
	a.mux.Handle("GET "+console.Path, console.Handler())

	// These routes are served while the worker is still starting.
	for pattern, h := range map[string]handler{
		"GET /{$}":    a.root,
		"GET /health": a.health,
		"GET /ready":  a.ready,

		"GET /connector-plugins":                          a.listPlugins,
		"GET /connector-plugins/{plugin}/config":          a.pluginConfig,
		"PUT /connector-plugins/{plugin}/config/validate": a.validate,
		"GET /ferrule/plugins":                            a.pluginFiles,
	} {
		a.route(pattern, h)
	}

	// These routes wait until the connectors are known.
	for pattern, h := range map[string]handler{
		"GET /connectors":                              a.list,
		"POST /connectors":                             a.create,
		"GET /connectors/{name}":                       a.withConnector(a.info),
		"DELETE /connectors/{name}":                    a.remove,
		"GET /connectors/{name}/config":                a.withConnector(a.config),
		"PUT /connectors/{name}/config":                a.putConfig,
		"PATCH /connectors/{name}/config":              a.patchConfig,
		"GET /connectors/{name}/status":                a.withConnector(a.status),
		"PUT /connectors/{name}/pause":                 a.setTarget(cluster.Paused, http.StatusAccepted),
		"PUT /connectors/{name}/resume":                a.setTarget(cluster.Running, http.StatusAccepted),
		"PUT /connectors/{name}/stop":                  a.setTarget(cluster.Stopped, http.StatusNoContent),
		"POST /connectors/{name}/restart":              a.withConnector(a.restart),
		"GET /connectors/{name}/tasks":                 a.withConnector(a.tasks),
		"GET /connectors/{name}/tasks/{task}/status":   a.withConnector(a.taskStatus),
		"POST /connectors/{name}/tasks/{task}/restart": a.restartTask,
		"GET /connectors/{name}/topics":                a.topics,
		"PUT /connectors/{name}/topics/reset":          a.resetTopics,
		"GET /connectors/{name}/offsets":               a.offsets,
		"PATCH /connectors/{name}/offsets":             a.alterOffsets,
		"DELETE /connectors/{name}/offsets":            a.resetOffsets,

		"GET /admin/loggers":          a.loggers,
		"GET /admin/loggers/{logger}": a.logger,
		"PUT /admin/loggers/{logger}": a.setLogger,

		"GET /ferrule/connectors":             a.overviews,
		"GET /ferrule/connectors/{name}":      a.withConnector(a.overview),
		"POST /ferrule/connectors/{name}/try": a.withConnector(a.try),

		"POST /ferrule/connectors/{name}/preview":  a.withConnector(a.preview),
		"GET /ferrule/connectors/{name}/history":   a.withConnector(a.history),
		"POST /ferrule/connectors/{name}/rollback": a.withConnector(a.rollBack),
		"POST /ferrule/connectors/{name}/allow":    a.withConnector(a.allow),
		"GET /ferrule/deployments":                 a.deployments,
		"POST /ferrule/deployments":                a.push,
		"GET /ferrule/deployments/{id}":            a.deployment,
		"DELETE /ferrule/deployments/{build}":      a.removeDeployments,

		"GET /ferrule/workers": a.workers,
	} {
		if o.Config.REST.Admin || !strings.Contains(pattern, " /admin/") {
			a.route(pattern, a.synced(h))
		}
	}
	a.route("/", a.noRoute)
	return guard.New(o.Config.REST.Access, a.mux, guard.Routes{Probes: []string{"/health", "/ready"}, IsUpload: a.isUpload})
}

// route registers h for the pattern with and without a trailing slash, as Connect does.
func (a *api) route(pattern string, h handler) {
	serve := func(w http.ResponseWriter, r *http.Request) { a.serve(w, r, h) }
	a.mux.HandleFunc(pattern, serve)
	if !strings.HasSuffix(pattern, "/") && !strings.HasSuffix(pattern, "{$}") {
		a.mux.HandleFunc(pattern+"/{$}", serve)
	}
}

func (a *api) noRoute(r *request) (any, error) {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		if _, pattern := a.mux.Handler(&http.Request{Method: method, URL: r.URL}); pattern != "/" {
			allowed = append(allowed, method)
		}
	}
	if len(allowed) == 0 {
		return nil, refuse(http.StatusNotFound, "there is no such route")
	}
	r.header.Set("Allow", strings.Join(allowed, ", "))
	return nil, refuse(http.StatusMethodNotAllowed, "this route takes only %s", strings.Join(allowed, ", "))
}

// synced wraps h so that it first reads other workers' changes. A client then gets the same answer from any worker.
func (a *api) synced(h handler) handler {
	return func(r *request) (any, error) {
		starting, cancel := context.WithTimeout(r.Context(), startTimeout)
		defer cancel()
		select {
		case <-a.Started:
		case <-starting.Done():
			return nil, refuse(http.StatusServiceUnavailable, "%v; its log says what it waits for", cluster.ErrStarting)
		}
		a.sync(r.Context())
		return h(r)
	}
}

func (a *api) sync(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	if err := a.Cluster.Sync(ctx); err != nil {
		a.Log.Debug("could not read other workers' changes; the response may be out of date", "error", err)
	}
}
