package rest

import (
	"maps"
	"net/http"
	"slices"
	"strconv"

	"github.com/ferrule-connect/ferrule/host/internal/cluster"
)

type infoBody struct {
	Name   string            `json:"name"`
	Config map[string]string `json:"config"`
	Tasks  []taskID          `json:"tasks"`
	Type   string            `json:"type"`
}

type taskID struct {
	Connector string `json:"connector"`
	Task      int    `json:"task"`
}

func (a *api) infoOf(name string, d cluster.Definition) infoBody {
	info := infoBody{Name: name, Config: a.shown(d.Config), Tasks: []taskID{}, Type: d.Type}
	for id := range d.Tasks() {
		info.Tasks = append(info.Tasks, taskID{name, id})
	}
	return info
}

// find returns the connector that the path names.
func (a *api) find(r *request) (cluster.Status, error) {
	s, ok := a.Cluster.Status(r.name())
	if !ok {
		return s, noConnector(r.name())
	}
	return s, nil
}

// withConnector returns a handler that passes h the connector that the path names, or answers 404.
func (a *api) withConnector(h func(*request, cluster.Status) (any, error)) handler {
	return func(r *request) (any, error) {
		s, err := a.find(r)
		if err != nil {
			return nil, err
		}
		return h(r, s)
	}
}

// names returns the connectors' names, sorted. The result is never nil, so it encodes as a JSON array.
func (a *api) names() []string {
	return append([]string{}, slices.Sorted(maps.Keys(a.Cluster.Definitions()))...)
}

func (a *api) list(r *request) (any, error) {
	expand := r.URL.Query()["expand"]
	if len(expand) == 0 {
		return a.names(), nil
	}
	all := map[string]map[string]any{}
	for _, name := range a.names() {
		s, ok := a.Cluster.Status(name)
		if !ok {
			continue
		}
		all[name] = map[string]any{}
		if slices.Contains(expand, "info") {
			all[name]["info"] = a.infoOf(name, s.Definition)
		}
		if slices.Contains(expand, "status") {
			all[name]["status"] = statusOf(name, s)
		}
	}
	return all, nil
}

func (a *api) info(r *request, s cluster.Status) (any, error) {
	return a.infoOf(r.name(), s.Definition), nil
}

func (a *api) config(_ *request, s cluster.Status) (any, error) {
	return a.shown(s.Config), nil
}

// tasks lists the connector's tasks. Each task's config is the connector's own.
func (a *api) tasks(r *request, s cluster.Status) (any, error) {
	info := a.infoOf(r.name(), s.Definition)
	tasks := []any{}
	for _, id := range info.Tasks {
		tasks = append(tasks, map[string]any{"id": id, "config": info.Config})
	}
	return tasks, nil
}

// change updates the connector that the path names, which must exist, and logs message if that succeeds.
func (a *api) change(r *request, message string, change func(*cluster.Definition) (*cluster.Definition, error)) error {
	err := a.Cluster.Update(r.Context(), r.name(), func(old *cluster.Definition) (*cluster.Definition, error) {
		if old == nil {
			return nil, noConnector(r.name())
		}
		return change(old)
	})
	if err == nil {
		a.Log.Info(message, "connector", r.name(), "client", r.RemoteAddr)
	}
	return err
}

func (a *api) remove(r *request) (any, error) {
	r.status = http.StatusNoContent
	return nil, a.change(r, "connector deleted", func(*cluster.Definition) (*cluster.Definition, error) { return nil, nil })
}

// setTarget returns the handler that pauses, resumes or stops a connector.
func (a *api) setTarget(target cluster.State, status int) handler {
	return func(r *request) (any, error) {
		r.status = status
		return nil, a.change(r, "connector set to be "+string(target), func(d *cluster.Definition) (*cluster.Definition, error) {
			d.Target = target
			return d, nil
		})
	}
}

// restart returns the status from before the restart, with the restarted parts set to RESTARTING.
func (a *api) restart(r *request, s cluster.Status) (any, error) {
	includeTasks, onlyFailed := r.flag("includeTasks"), r.flag("onlyFailed")
	restartConnector := !onlyFailed || s.State == cluster.Failed
	if restartConnector {
		s.State = cluster.Restarting
	}
	var tasks []int
	for i, t := range s.Tasks {
		if includeTasks && (!onlyFailed || t.State == cluster.Failed) {
			tasks = append(tasks, t.ID)
			s.Tasks[i].State = cluster.Restarting
		}
	}
	var err error
	if restartConnector || len(tasks) > 0 {
		err = a.change(r, "restart requested", func(d *cluster.Definition) (*cluster.Definition, error) {
			if restartConnector {
				d.Restarts++
			}
			for _, id := range tasks {
				d.TaskRestarts[id]++
			}
			return d, nil
		})
	}
	if !includeTasks && !onlyFailed {
		r.status = http.StatusNoContent
		return nil, err
	}
	r.status = http.StatusAccepted
	return statusOf(r.name(), s), err
}

// task returns the task id in the path, or a 404 error if the connector has no such task.
func (r *request) task(d cluster.Definition) (int, error) {
	id, err := strconv.Atoi(r.PathValue("task"))
	if err != nil || id < 0 || id >= d.Tasks() {
		return 0, refuse(http.StatusNotFound, "Connector %s has no task %s", r.name(), r.PathValue("task"))
	}
	return id, nil
}

func (a *api) restartTask(r *request) (any, error) {
	r.status = http.StatusNoContent
	return nil, a.change(r, "restart of a task requested", func(d *cluster.Definition) (*cluster.Definition, error) {
		id, err := r.task(*d)
		d.TaskRestarts[id]++
		return d, err
	})
}

// topics lists the topics that a connector has used. As in Connect, the connector need not exist.
func (a *api) topics(r *request) (any, error) {
	if !a.Config.REST.Topics {
		return nil, refuse(http.StatusForbidden, "topic.tracking.enable is false on this worker")
	}
	return map[string]any{r.name(): map[string]any{"topics": a.Cluster.Topics(r.name())}}, nil
}

func (a *api) resetTopics(r *request) (any, error) {
	if !a.Config.REST.Topics || !a.Config.REST.ResetTopics {
		return nil, refuse(http.StatusForbidden, "topic.tracking.enable or topic.tracking.allow.reset is false on this worker")
	}
	r.status = http.StatusAccepted
	return nil, a.Cluster.ResetTopics(r.Context(), r.name())
}
