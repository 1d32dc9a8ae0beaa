package supervisor

import (
	"slices"
	"strings"
	"time"

	"github.com/ferrule-connect/ferrule/host/internal/cluster"
	"github.com/ferrule-connect/ferrule/host/internal/pipeline"
)

// maxReloads keeps a report well within one Kafka record.
const maxReloads = 20

// describe lists a program's plugins. If other is not nil, it lists only those that differ from other's.
func describe(program, other *pipeline.Program, each func(*pipeline.Stage, *cluster.Plugin)) (all []cluster.Plugin) {
	for stage, p := range program.Plugins() {
		if other != nil {
			if was, ok := other.Plugin(stage); ok && was.Module.Hash == p.Module.Hash {
				continue
			}
		}
		m := p.Module
		all = append(all, cluster.Plugin{Stage: stage.String(), Type: p.Types[0], Name: m.Manifest.Name, Version: m.Manifest.Version, Hash: m.Hash, Source: m.Source})
		if each != nil {
			each(stage, &all[len(all)-1])
		}
	}
	slices.SortFunc(all, func(a, b cluster.Plugin) int { return strings.Compare(a.Stage, b.Stage) })
	return all
}

// notePlugins brings s.plugins up to date with the run. It leaves them unchanged while there is no run.
func (s *supervisor) notePlugins() {
	if s.run == nil {
		return
	}
	s.plugins = describe(s.run.program, nil, func(stage *pipeline.Stage, p *cluster.Plugin) {
		if s.run.trial != nil {
			good, _ := s.run.trial.Good.Plugin(stage)
			p.OnTrial = good.Module.Hash != p.Hash
		}
		for _, result := range []cluster.Result{cluster.Swapped, cluster.Refused, cluster.RolledBack, cluster.Held} {
			s.countReloads(p.Name, result, 0)
		}
		p.Kept = s.keeper.Keeps(stage)
		if p.Kept && !slices.ContainsFunc(s.plugins, func(was cluster.Plugin) bool { return was.Stage == p.Stage && was.Kept }) {
			s.addReload(cluster.Reload{Result: cluster.Kept, Plugin: *p})
		}
	})
}

// recordReloads adds an entry to the history for each plugin in which program differs from other.
func (s *supervisor) recordReloads(result cluster.Result, program, other *pipeline.Program, reason error) {
	for _, p := range describe(program, other, nil) {
		s.addReload(cluster.Reload{Result: result, Plugin: p, Reason: view{connector: s.connector}.text(reason)})
	}
}

func (s *supervisor) addReload(r cluster.Reload) {
	r.At = time.Now().UTC()
	s.reloads = slices.Concat(s.reloads[max(0, len(s.reloads)-maxReloads+1):], []cluster.Reload{r})
	s.countReloads(r.Plugin.Name, r.Result, 1)
}

func (s *supervisor) countReloads(plugin string, result cluster.Result, n float64) {
	s.set.metrics.Reloads(s.name, strings.ToValidUTF8(plugin, "?"), string(result)).Add(n)
}
