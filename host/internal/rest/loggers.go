package rest

import (
	"net/http"
	"slices"
	"strings"

	"github.com/ferrule-connect/ferrule/host/internal/loglevel"
)

type loggerBody struct {
	Level    string `json:"level"`
	Modified *int64 `json:"last_modified"`
}

func (a *api) levels() map[string]loggerBody {
	all := map[string]loggerBody{}
	for _, name := range a.Levels.Names(a.names()) {
		s := a.Levels.Get(name)
		body := loggerBody{Level: s.Level}
		if !s.Modified.IsZero() {
			body.Modified = new(s.Modified.UnixMilli())
		}
		all[name] = body
	}
	return all
}

func (a *api) loggers(*request) (any, error) { return a.levels(), nil }

func (r *request) logger() string {
	if strings.EqualFold(r.PathValue("logger"), loglevel.Root) {
		return loglevel.Root
	}
	return r.PathValue("logger")
}

func (a *api) logger(r *request) (any, error) {
	body, ok := a.levels()[r.logger()]
	if !ok {
		return nil, refuse(http.StatusNotFound, "there is no logger %s; GET /admin/loggers lists them", r.logger())
	}
	return body, nil
}

// setLogger returns the names of the loggers whose level has changed.
func (a *api) setLogger(r *request) (any, error) {
	body, _, err := r.decodeConfig()
	if err != nil {
		return nil, err
	}
	level := strings.ToUpper(body["level"])
	switch {
	case level == "":
		return nil, badRequest(`the body must be of the form {"level": "DEBUG"}`)
	case !loglevel.IsLevel(level):
		return nil, refuse(http.StatusNotFound, "there is no level %q; use TRACE, DEBUG, INFO, WARN, ERROR or OFF", body["level"])
	}
	before := a.levels()
	if err := a.Levels.Set(r.logger(), level); err != nil {
		return nil, badRequest("%v", err)
	}
	if strings.EqualFold(r.URL.Query().Get("scope"), "cluster") {
		r.status = http.StatusNoContent
		return nil, a.Cluster.SetLogLevel(r.Context(), r.logger(), level)
	}
	changed := []string{}
	for name, now := range a.levels() {
		if now.Level != before[name].Level {
			changed = append(changed, name)
		}
	}
	slices.Sort(changed)
	return changed, nil
}
