package supervisor

import (
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrule-connect/ferrule/host/internal/cluster"
	"github.com/ferrule-connect/ferrule/host/internal/config"
	"github.com/ferrule-connect/ferrule/host/internal/metrics"
)

func TestHowLongAFailedTaskWaits(t *testing.T) {
	backoff := config.RestartPolicy{Min: time.Minute, Max: 5 * time.Minute}
	for _, c := range []struct {
		name      string
		policy    config.RestartPolicy
		ranFor    []time.Duration // before each failure
		requested bool            // whether each restart is asked for
		want      []int           // minutes, or -1 for no restart
	}{
		{"no policy", config.RestartPolicy{}, []time.Duration{0}, false, []int{-1}},
		{"the wait doubles up to the maximum", backoff, make([]time.Duration, 5), false, []int{1, 2, 4, 5, 5}},
		{"a long run starts it again", backoff, []time.Duration{0, 0, 5 * time.Minute, time.Minute}, false, []int{1, 2, 1, 2}},
		{"so does a request", backoff, make([]time.Duration, 3), true, []int{1, 1, 1}},
	} {
		synctest.Test(t, func(t *testing.T) {
			task := &slot{stats: metrics.NewTask(hclog.NewNullLogger())}
			var got []int
			for _, ranFor := range c.ranFor {
				task.started = time.Now().Add(-ranFor)
				task.fail(errors.New("broken"), c.policy)
				if task.due.IsZero() {
					got = append(got, -1)
				} else {
					got = append(got, int(time.Until(task.due).Minutes()))
				}
				task.clearFailure(c.requested)
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("%s: it waits for %v minutes, want %v", c.name, got, c.want)
			}
		})
	}
}

func TestWhenNothingCanBringATaskBack(t *testing.T) {
	failed, due := cluster.Task{State: cluster.Failed}, cluster.Task{State: cluster.Failed, NextRestart: time.Now()}
	for _, c := range []struct {
		name  string
		tasks []cluster.Task
		want  bool
	}{
		{"no tasks", nil, false},
		{"all have failed", []cluster.Task{failed, failed}, true},
		{"one runs", []cluster.Task{failed, {State: cluster.Running}}, false},
		{"one will be restarted", []cluster.Task{failed, due}, false},
	} {
		if got := (view{report: cluster.Report{Tasks: c.tasks}}).allFailed(); got != c.want {
			t.Errorf("%s: got %v", c.name, got)
		}
	}
}
