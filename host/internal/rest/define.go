package rest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/ferrule-connect/ferrule/host/internal/cluster"
	"github.com/ferrule-connect/ferrule/host/internal/config"
	"github.com/ferrule-connect/ferrule/host/internal/guard"
	"github.com/ferrule-connect/ferrule/host/internal/supervisor"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

const (
	maxNameBytes = 200
	maxSettings  = 4096
	// maxWarnings and maxWarningLength keep the Warning headers within the size that clients accept.
	maxWarnings      = 10
	maxWarningLength = 300
)

// errConcurrentChange means that another request changed the config while this request's config was being checked.
var errConcurrentChange = errors.New("the config was changed concurrently")

func (a *api) create(r *request) (any, error) {
	var body struct {
		Name         string         `json:"name"`
		Config       map[string]any `json:"config"`
		InitialState string         `json:"initial_state"`
	}
	if err := r.decode(&body); err != nil {
		if body.Config == nil && strings.Contains(err.Error(), "unknown field") {
			err = fmt.Errorf(`%w; send {"name": ..., "config": {...}}, or PUT the flat config to /connectors/NAME/config`, err)
		}
		return nil, err
	}
	target := cmp.Or(cluster.State(strings.ToUpper(body.InitialState)), cluster.Running)
	if !slices.Contains([]cluster.State{cluster.Running, cluster.Paused, cluster.Stopped}, target) {
		return nil, badRequest("initial_state must be RUNNING, PAUSED or STOPPED")
	}
	raw, nulls, err := flatten(body.Config)
	if err != nil {
		return nil, err
	}
	name := strings.TrimFunc(body.Name, func(c rune) bool { return c <= ' ' })
	return a.store(r, name, target, nulls, func(old *cluster.Definition) (map[string]string, error) {
		if old != nil {
			return nil, refuse(http.StatusConflict, "Connector %s already exists", name)
		}
		return raw, nil
	})
}

func (a *api) putConfig(r *request) (any, error) {
	raw, nulls, err := r.decodeConfig()
	if err != nil {
		return nil, err
	}
	return a.store(r, r.name(), cluster.Running, nulls, func(*cluster.Definition) (map[string]string, error) { return raw, nil })
}

func (a *api) patchConfig(r *request) (any, error) {
	patch, removed, err := r.decodeConfig()
	if err != nil {
		return nil, err
	}
	return a.store(r, r.name(), cluster.Running, nil, func(old *cluster.Definition) (map[string]string, error) {
		if old == nil {
			return nil, noConnector(r.name())
		}
		raw := maps.Clone(a.shown(old.Config)) // A secret that the client cannot read is treated as if it had sent it back masked.
		maps.Copy(raw, patch)
		for _, name := range removed {
			delete(raw, name)
		}
		return raw, nil
	})
}

// store saves the config that edit returns. A new connector starts in the target state. Checking a config is too
// slow to run inside the cluster's update, so store starts over if the connector changed during the check.
func (a *api) store(r *request, name string, target cluster.State, nulls []string, edit func(old *cluster.Definition) (map[string]string, error)) (any, error) {
	for r.Context().Err() == nil {
		var known *cluster.Definition
		if d, ok := a.Cluster.Definition(name); ok {
			known = &d
		}
		raw, err := edit(known)
		if err != nil {
			return nil, err
		}
		next, err := a.define(r, name, maps.Clone(raw), nulls)
		if err != nil {
			return nil, err
		}
		err = a.Cluster.Update(r.Context(), name, func(old *cluster.Definition) (*cluster.Definition, error) {
			switch {
			case (old == nil) != (known == nil) || old != nil && old.Revision != known.Revision:
				return nil, errConcurrentChange
			case old == nil:
				next.Target = target
			default:
				next.Target, next.Restarts, next.TaskRestarts = old.Target, old.Restarts, old.TaskRestarts
			}
			return &next, nil
		})
		if errors.Is(err, errConcurrentChange) {
			a.sync(r.Context())
			continue
		} else if err != nil {
			return nil, err
		}
		a.Log.Info("connector configured", "connector", name, "client", r.RemoteAddr)
		if known == nil {
			r.status = http.StatusCreated
			r.header.Set("Location", r.origin()+"/connectors/"+url.PathEscape(name))
		}
		return a.infoOf(name, next), nil
	}
	return nil, r.Context().Err()
}

func (r *request) origin() string {
	if r.TLS != nil {
		return "https://" + r.Host
	}
	return "http://" + r.Host
}

// define adds the name to raw and builds the definition. It returns a 400 error if the config is invalid.
func (a *api) define(r *request, name string, raw map[string]string, nulls []string) (cluster.Definition, error) {
	if given, ok := raw["name"]; ok && given != name {
		return cluster.Definition{}, badRequest("the config has the name %q, but the connector's is %q", given, name)
	}
	raw["name"] = name
	c, problems, err := a.check(r, raw, nulls)
	if err != nil {
		return cluster.Definition{}, err
	}
	var lines []string
	for _, p := range problems {
		if p.Warning {
			a.Log.Warn(p.Error(), "connector", name)
		} else {
			lines = append(lines, p.Error())
		}
	}
	if len(lines) > 0 {
		return cluster.Definition{}, badRequest("Connector configuration is invalid and contains the following %d error(s):\n%s", len(lines), strings.Join(lines, "\n"))
	}
	return supervisor.Define(c, raw), nil
}

// check restores the masked secrets in raw and returns the config's problems, which contain no secrets.
// Connect's response bodies have no field for warnings, so check also adds the warnings to the response headers.
func (a *api) check(r *request, raw map[string]string, nulls []string) (*config.Connector, settings.Problems, error) {
	size := 0
	for name, value := range raw {
		size += len(name) + len(value)
	}
	if len(raw)+len(nulls) > maxSettings || size > guard.MaxBodyBytes { // Repeated patches can exceed the limit on one body.
		return nil, nil, refuse(http.StatusRequestEntityTooLarge, "a config may have %d settings and %d KiB", maxSettings, guard.MaxBodyBytes>>10)
	}
	if err := a.checking.Acquire(r.Context(), 1); err != nil {
		return nil, nil, err
	}
	defer a.checking.Release(1)
	problems := a.unmask(raw)
	for _, name := range slices.Sorted(slices.Values(nulls)) {
		problems.Errorf(name, "is null; give it a value, or leave it out")
	}
	c, found := a.Check(r.Context(), raw)
	if err := r.Context().Err(); err != nil {
		return nil, nil, err
	}
	if name := raw["name"]; name != c.Name || len(name) > maxNameBytes || name == "." || name == ".." {
		problems.Errorf("name", "must fit in a URL: at most %d bytes, with no reference and no space at either end, and neither . nor ..", maxNameBytes)
	}
	r.header.Del("Warning")
	for _, p := range found {
		if p.Warning && len(r.header["Warning"]) < maxWarnings {
			r.header.Add("Warning", fmt.Sprintf("299 - %+.*q", maxWarningLength, p.Error()))
		}
	}
	return c, append(problems, found...), nil
}
