//go:build real

package faults

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"
)

// An overview is what a worker says of one connector.
type overview struct {
	Name  string
	Tasks []struct {
		ID      int
		Worker  string `json:"worker_id"`
		Started time.Time
		Written int
	}
	Plugins []pluginInUse
	Reloads []reload
}

type reload struct {
	Result string
	Plugin pluginInUse
}

type pluginInUse struct {
	Worker  string `json:"worker_id"`
	Version string
	OnTrial bool `json:"on_trial"`
	Kept    bool
}

func (w *worker) overviews() []overview {
	var body struct{ Connectors []overview }
	answer := w.api.Want(http.StatusOK, "GET /ferrule/connectors", nil)
	must(w.t, json.Unmarshal([]byte(answer.Text), &body))
	return body.Connectors
}

// awaitPlugins waits until the worker runs some plugins, and a condition holds for each of them.
func (w *worker) awaitPlugins(what string, holds func(pluginInUse) bool) {
	w.t.Helper()
	awaitNoError(w.t, func() error {
		var own []pluginInUse
		for _, c := range w.overviews() {
			own = append(own, slices.DeleteFunc(c.Plugins, func(p pluginInUse) bool { return p.Worker != w.id })...)
		}
		if len(own) == 0 || slices.ContainsFunc(own, func(p pluginInUse) bool { return !holds(p) }) {
			return fmt.Errorf("the plugins of %s are not all %s: %+v", w.id, what, own)
		}
		return nil
	})
}

// countWritten returns how many records the worker's own tasks have written.
func (w *worker) countWritten() (written int) {
	for _, c := range w.overviews() {
		for _, task := range c.Tasks {
			if task.Worker == w.id {
				written += task.Written
			}
		}
	}
	return written
}
