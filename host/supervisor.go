package host

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrule-connect/ferrule/host/internal/config"
	"github.com/ferrule-connect/ferrule/host/internal/keeper"
	"github.com/ferrule-connect/ferrule/host/internal/offsetfile"
	"github.com/ferrule-connect/ferrule/host/internal/pipeline"
	"github.com/ferrule-connect/ferrule/host/internal/registry"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

// A supervisor runs one connector, and keeps it up to date with its plugins and its config providers.
type supervisor struct {
	worker    *Worker
	log       hclog.Logger
	raw       map[string]string
	keeper    *keeper.Keeper
	connector *config.Connector
	waiting   bool // for a plugin that is missing

	pluginsChanged chan struct{}
	lastSeen       map[string]string // the config as the providers last filled it in
}

func (w *Worker) newSupervisor(ctx context.Context, raw map[string]string, log hclog.Logger) (*supervisor, settings.Problems) {
	name := strings.TrimSpace(w.config.Providers.Resolve(raw).Config["name"])
	s := &supervisor{worker: w, log: log.With("connector", name), raw: raw, pluginsChanged: make(chan struct{}, 1)}
	var err error
	s.keeper, err = keeper.Open(w.config.StateDir, name, w.plugins, w.query, s.log)
	problems := s.parse(ctx)
	if err != nil {
		problems.Errorf("", "%v", err)
	}
	return s, problems
}

// parse reads the config with the plugins that the connector is to run. One that is missing, and may yet arrive, is only a warning.
func (s *supervisor) parse(ctx context.Context) (problems settings.Problems) {
	var missing []string
	lookup := func(ctx context.Context, stage *pipeline.Stage) (registry.Plugin, error) {
		plugin, err := s.keeper.Choose(ctx, stage)
		if errors.Is(err, registry.ErrMissing) && len(s.worker.config.PluginPath) > 0 {
			missing = append(missing, stage.TypeSetting)
		}
		return plugin, err
	}
	s.connector, problems = s.worker.config.ParseConnector(ctx, s.raw, lookup)
	if err := problems.Err(); err != nil && len(missing) == 0 && s.keeper.Refuse(s.connector.Program, err) {
		// What arrived while the worker was down must not replace a good plugin either.
		if before, found := s.worker.config.ParseConnector(ctx, s.raw, lookup); found.Err() == nil {
			s.connector, problems = before, found
		}
	}
	for i, p := range problems {
		if slices.Contains(missing, p.Setting) {
			problems[i].Warning, problems[i].Message = true, p.Message+" (the connector waits for it)"
		}
	}
	s.waiting, s.lastSeen = len(missing) > 0, s.connector.Resolved.Config
	return problems
}

// await returns false if ctx ends before the plugins are there, and take the connector's settings.
func (s *supervisor) await(ctx context.Context) bool {
	for s.waiting {
		s.log.Warn("waiting for a plugin")
		select {
		case <-ctx.Done():
			return false
		case <-s.pluginsChanged:
		}
		if problems := s.parse(ctx); problems.Err() != nil {
			s.log.Error("the plugin that has arrived is refused", "reason", problems.Err())
			s.waiting = true
		}
	}
	return true
}

func (s *supervisor) notePlugins() {
	select {
	case s.pluginsChanged <- struct{}{}:
	default: // It has yet to look at the last change, and will see this one too.
	}
}

// run returns when ctx ends or every task has failed.
func (s *supervisor) run(ctx context.Context, store *offsetfile.Store) error {
	if !s.await(ctx) {
		return nil
	}
	name := s.connector.Name
	var errs []error
	for s.connector != nil {
		tasks, err := startTasks(ctx, s.worker.config, s.connector, s.keeper, store, s.log)
		if err != nil {
			if errs = nil; ctx.Err() == nil {
				s.log.Error("connector failed to start", "error", err)
				errs = []error{err}
			}
			break
		}
		s.connector = s.watch(ctx, tasks)
		errs = tasks.end()
	}
	for i, err := range errs {
		errs[i] = fmt.Errorf("connector %q: %w", name, err)
	}
	return errors.Join(errs...)
}

// watch returns the config to restart with, or nil when the tasks have ended.
func (s *supervisor) watch(ctx context.Context, tasks *running) *config.Connector {
	var ticks <-chan time.Time
	if s.connector.Reload {
		ticker := time.NewTicker(s.worker.config.ReloadInterval)
		defer ticker.Stop()
		ticks = ticker.C
	}
	for {
		select {
		case <-tasks.done:
			return nil
		case <-s.pluginsChanged:
			tasks.reload(ctx)
		case <-tasks.verdict():
			tasks.conclude()
		case <-ticks:
			if next := s.reconfigure(ctx); next != nil {
				return next
			}
		}
	}
}

// reconfigure returns a new config if the providers' values have changed, and are good.
func (s *supervisor) reconfigure(ctx context.Context) *config.Connector {
	now := s.worker.config.Providers.Resolve(s.raw).Config
	if maps.Equal(now, s.lastSeen) {
		return nil
	}
	if s.lastSeen = now; maps.Equal(now, s.connector.Resolved.Config) {
		return nil
	}
	next, problems := s.worker.config.ParseConnector(ctx, s.raw, s.keeper.Choose)
	if next.Name != s.connector.Name || next.Class != s.connector.Class {
		problems.Errorf("name", "a running connector's name and class cannot change")
	}
	if err := problems.Err(); err != nil {
		s.log.Error("values from config providers have changed, and are refused; the connector runs on with the old ones", "reason", err)
		return nil
	}
	s.log.Info("values from config providers have changed; restarting")
	return next
}
