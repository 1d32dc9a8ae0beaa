package host

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrule-connect/ferrule/host/internal/config"
	"github.com/ferrule-connect/ferrule/host/internal/offsetfile"
)

// A supervisor runs one connector, and keeps it up to date with its plugins and its config providers.
type supervisor struct {
	worker    *Worker
	log       hclog.Logger
	raw       map[string]string
	connector *config.Connector

	pluginsChanged chan struct{}
	lastSeen       map[string]string // the config as the providers last filled it in
}

func newSupervisor(w *Worker, raw map[string]string, c *config.Connector) *supervisor {
	return &supervisor{
		worker: w, log: w.options.Log.With("connector", c.Name), raw: raw, connector: c,
		pluginsChanged: make(chan struct{}, 1), lastSeen: c.Resolved.Config,
	}
}

func (s *supervisor) notePlugins() {
	select {
	case s.pluginsChanged <- struct{}{}:
	default: // It has yet to look at the last change, and will see this one too.
	}
}

// run returns when ctx ends or every task has failed.
func (s *supervisor) run(ctx context.Context, store *offsetfile.Store) error {
	name := s.connector.Name
	var errs []error
	for s.connector != nil {
		tasks, err := startTasks(ctx, s.worker.config, s.connector, store, s.log)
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
			tasks.reload(ctx, s.worker.lookup, s.connector.Resolved.Report)
		case <-ticks:
			if next := s.reconfigure(ctx, tasks); next != nil {
				return next
			}
		}
	}
}

// reconfigure returns a new config if the providers' values have changed, and are good.
func (s *supervisor) reconfigure(ctx context.Context, tasks *running) *config.Connector {
	now := s.worker.config.Providers.Resolve(s.raw).Config
	if maps.Equal(now, s.lastSeen) {
		return nil
	}
	if s.lastSeen = now; maps.Equal(now, s.connector.Resolved.Config) {
		return nil
	}
	next, problems := s.worker.config.ParseConnector(ctx, s.raw, tasks.noFallback(s.worker.lookup))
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
