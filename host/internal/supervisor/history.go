package supervisor

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ferrule-connect/ferrule/host/internal/cluster"
	"github.com/ferrule-connect/ferrule/host/internal/pipeline"
	"github.com/ferrule-connect/ferrule/host/internal/rollout"
)

const (
	// maxReloads keeps a report well within one Kafka record.
	maxReloads = 20
	// slowRollout is how long a new build may wait before the status says why.
	slowRollout = 20 * time.Second
)

// reloadResults are those that a report and the metrics have.
var reloadResults = []rollout.Result{rollout.Swapped, rollout.Passed, rollout.Refused, rollout.RolledBack, rollout.Held}

// describe returns what serves the stage of that name in the run.
func (r *run) describe(name string) (cluster.Plugin, bool) {
	for stage, choice := range r.program.Choices() {
		if m := choice.Plugin.Module; stage.String() == name {
			return cluster.Plugin{Stage: name, Type: choice.Plugin.Types[0], Name: m.Manifest.Name, Version: m.Manifest.Version, Hash: m.Hash, Source: m.Source}, true
		}
	}
	return cluster.Plugin{}, false
}

// noteEvents logs and counts what has happened to the rollout since this worker last looked. The tasks have acted on it already.
func (s *supervisor) noteEvents(state rollout.Connector) {
	seen := s.seen
	s.seen = state
	if !state.Created.Equal(seen.Created) {
		return
	}
	for _, e := range state.Events {
		if e.Generation <= seen.Generation || !slices.Contains(reloadResults, e.Result) {
			continue
		}
		plugin, serves := s.run.describe(e.Stage.String())
		if !serves || plugin.Hash != e.Build.Hash && e.Build != rollout.Bundled {
			plugin = cluster.Plugin{Stage: e.Stage.String(), Type: e.Stage.Type, Name: e.Build.Name, Version: e.Build.Version, Hash: e.Build.Hash}
		}
		s.addReload(cluster.Reload{At: e.At, Result: e.Result, Plugin: plugin, Reason: e.Reason})
	}
}

// noteLocal logs and counts what has happened to a stage on this worker alone.
func (s *supervisor) noteLocal(result rollout.Result, stage *pipeline.Stage, reason string) {
	plugin, _ := s.run.describe(stage.String())
	s.addReload(cluster.Reload{At: time.Now().UTC(), Result: result, Plugin: plugin, Reason: shorten(reason)})
}

func (s *supervisor) addReload(r cluster.Reload) {
	s.reloads = slices.Concat(s.reloads[max(0, len(s.reloads)-maxReloads+1):], []cluster.Reload{r})
	s.countReloads(r.Plugin.Name, r.Result, 1)
	build := rollout.Build{Hash: r.Plugin.Hash, Name: r.Plugin.Name, Version: r.Plugin.Version}
	args := []any{"stage", r.Plugin.Stage, "plugin", build.String()}
	if r.Reason != "" {
		args = append(args, "reason", r.Reason)
	}
	switch r.Result {
	case rollout.Swapped:
		s.log.Info("plugin swapped", args...)
	case rollout.Passed:
		s.log.Info("the new plugin has passed its trial", args...)
	case rollout.Refused:
		s.log.Error("new plugin refused; the running one stays", args...)
	case rollout.RolledBack:
		s.log.Warn("the new plugin is rolled back", args...)
	case rollout.Kept:
		s.log.Warn("keeping the plugin in use until a new one arrives, though its file is gone", args...)
	}
}

func (s *supervisor) countReloads(plugin string, result rollout.Result, n float64) {
	s.set.metrics.Reloads(s.name, strings.ToValidUTF8(plugin, "?"), string(result)).Add(n)
}

// noteRollout brings the report, the notices and the log up to date with the run. pending is why a new build does not serve yet.
func (s *supervisor) noteRollout(p *planner, pending error) {
	r := s.run
	var plugins []cluster.Plugin
	notices := map[string]string{}
	warnings := map[string]bool{}
	for stage := range r.program.Choices() {
		slot := r.slots[stage]
		plugin, _ := r.describe(stage.String())
		plugin.OnTrial = r.isOnTrial(stage, slot)
		// A file that is overwritten is gone too, but only until its successor has been judged.
		wasKept := slices.ContainsFunc(s.plugins, func(was cluster.Plugin) bool { return was.Kept && was.Stage == plugin.Stage && was.Hash == plugin.Hash })
		isGone := slot.Serving.Build != rollout.Bundled && !p.catalog.Has(slot.Serving.Build)
		plugin.Kept = isGone && (wasKept || pending == nil)
		if plugin.Kept && !wasKept {
			s.addReload(cluster.Reload{At: time.Now().UTC(), Result: rollout.Kept, Plugin: plugin})
		}
		plugins = append(plugins, plugin)
		for _, result := range []rollout.Result{rollout.Swapped, rollout.Refused, rollout.RolledBack, rollout.Held} {
			s.countReloads(plugin.Name, result, 0)
		}
		if reason := p.current.Ignored(p.catalog, s.name, slot); reason != "" {
			warnings[fmt.Sprintf("the %v does not take a deployed build: %s", stage, reason)] = true
		}
		if notice := s.settingsNotice(stage, slot); notice != "" {
			notices["settings of the "+stage.String()] = notice
		}
	}
	slices.SortFunc(plugins, func(a, b cluster.Plugin) int { return strings.Compare(a.Stage, b.Stage) })
	s.plugins = plugins

	if r.held != "" {
		warnings["a plugin crashes on trial; holding, with nothing committed: "+r.held] = true
	}
	if notReady, ok := errors.AsType[*rollout.NotReadyError](r.waiting); ok && !notReady.IsBrief {
		warnings["waiting for a plugin: "+notReady.Reason] = true
	}
	if err := s.set.Builds.Problems(s.name); err != nil && len(p.current.Builds()) > 0 {
		notices["plugin storage"] = err.Error()
	}
	switch {
	case pending == nil:
		s.pendingSince = time.Time{}
	case s.pendingSince.IsZero():
		s.pendingSince = time.Now()
	case time.Since(s.pendingSince) > slowRollout:
		notices["rollout"] = "a new build does not serve yet: " + pending.Error()
	}
	s.show(notices, warnings)
}

func (s *supervisor) settingsNotice(stage *pipeline.Stage, slot rollout.Slot) string {
	if slot.Rejected != nil {
		return fmt.Sprintf("it runs with its earlier settings, and not the config's, which crashed on trial (%s); change them, or try them again with `ferrule plugin allow`", slot.Rejected.Reason)
	}
	if rotation := s.run.rotations[stage.String()]; rotation != nil && rotation.failure != nil && !s.connector.Hold {
		return fmt.Sprintf("it runs with its earlier values from config providers, because the new ones crashed on trial (%v); change them", rotation.failure)
	}
	return ""
}

// show sets the tasks' notices about the rollout, and logs each warning that is new.
func (s *supervisor) show(notices map[string]string, warnings map[string]bool) {
	for _, source := range s.noticeSources {
		if _, isRaised := notices[source]; !isRaised {
			notices[source] = ""
		}
	}
	s.noticeSources = nil
	for source, message := range notices {
		if message != "" {
			s.noticeSources = append(s.noticeSources, source)
		}
		shown, isShown := s.run.notices[source]
		if isShown && shown == message {
			continue
		}
		s.run.notices[source] = message
		for _, t := range s.slots {
			showNotice(t.stats, source, message)
		}
	}
	for warning := range warnings {
		if !s.warned[warning] {
			s.log.Warn(warning)
		}
	}
	s.warned = warnings
}
