package builds

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/ferrule-connect/ferrule/host/internal/config"
	"github.com/ferrule-connect/ferrule/host/internal/rollout"
)

// offline is the worker's name while it is in no cluster.
const offline = "this worker"

// FromFolders returns the state of a new worker that has only the plugin folders.
func (m *Manager) FromFolders() rollout.State {
	state := rollout.State{}.Clone()
	state.Catalog.Sync(m.folder(offline, m.files.Files(), nil), []string{offline}, time.Now())
	return state
}

// State returns the cluster's rollouts. Until the manager is ready, it returns what this worker knows by itself.
func (m *Manager) State() rollout.State {
	switch {
	case m.isReady():
		return m.cluster.Rollouts()
	case !m.isStandalone():
		return m.FromFolders()
	}
	state := rollout.State{}.Clone()
	state.Catalog, _ = m.dir.readCatalog(offline) // Run reports the error.
	state.Catalog.Sync(m.folder(offline, m.files.Files(), nil), []string{offline}, time.Now())
	return state
}

// StateFor is [Manager.State], with what state.dir holds for a connector that has not started yet. It changes nothing.
func (m *Manager) StateFor(ctx context.Context, name string) (rollout.State, error) {
	state := m.State()
	_, isKnown := state.Connectors[name]
	if isKnown || m.backups.tracks(name) || m.isReady() && !m.isStandalone() {
		return state, nil
	}
	own, modules, err := m.readOwn(ctx, name)
	m.library.hold(modules...)()
	state.Connectors[name] = own
	return state, err
}

// Prepare returns once [Manager.State] is right for a connector that is about to start. It makes one attempt.
func (m *Manager) Prepare(ctx context.Context, c *config.Connector) error {
	if !m.isReady() {
		return &rollout.NotReadyError{Reason: "the worker is deploying the plugins in its folders", IsBrief: true}
	}
	if !m.isStandalone() {
		err := m.cluster.Sync(ctx)
		if err == nil && m.cluster.Rollout(c.Name).Generation == 0 {
			// If state.dir could not be taken over, it may name a higher build than the connector would get.
			_, _, err = m.readOwn(ctx, c.Name)
		}
		return err
	}
	// A connector's own client is used, because the worker's file may have no login for any other.
	client := new(*c.Producer)
	if c.Sink != nil {
		client = new(*c.Consumer)
	}
	client.AutoCreateTopics = false // The broker would create a topic that is not compacted.
	if m.backups.resume(c.Name, client) {
		return nil
	}
	own, modules, err := m.readOwn(ctx, c.Name)
	if err != nil {
		return err
	}
	defer m.library.hold(modules...)()
	var backup rollout.Connector
	if m.config.TakesPlugins() {
		backup, err = m.backups.read(ctx, c.Name, client)
		if err != nil {
			return err
		}
	}
	isBehind := own.Generation == 0 || own.Created.Equal(backup.Created) && own.Generation < backup.Generation
	if isBehind && backup.Generation > 0 {
		m.log.Warn("state.dir has lost which builds the connector ran, so that is taken from the copy in Kafka", "connector", c.Name, "topic", m.config.StartTopic)
		own = backup
	}
	if own.Generation > 0 {
		err = m.Update(ctx, func(s rollout.State) error {
			if _, isKnown := s.Connectors[c.Name]; !isKnown {
				s.Connectors[c.Name] = own
			}
			return nil
		})
	}
	if err == nil {
		m.backups.track(c.Name, client, backup)
	}
	return err
}

// Forget drops what this worker has stored for a connector that is deleted.
func (m *Manager) Forget(name string) {
	if m.cluster.Rollout(name).Generation > 0 {
		return // A new connector has the name already.
	}
	m.backups.forget(name)
	if err := m.dir.removeConnector(name); err != nil {
		m.log.Warn("the deleted connector's plugins are still in state.dir", "connector", name, "error", err)
	}
	m.Wake()
}

// Reset makes a connector take the deployed builds at its next start. The worker must not be running.
// It reports whether anything was stored for the connector.
func (m *Manager) Reset(name string) (bool, error) {
	switch {
	case !m.isStandalone() && m.dir.hasConnector(name):
		return true, m.dir.removeConnector(name)
	case !m.isStandalone():
		return false, errors.New("a cluster keeps its connectors' builds in Kafka; clear a ban with `ferrule plugin allow`, or delete the connector and create it again, which keeps its offsets")
	case !m.dir.hasConnector(name):
		return false, nil
	}
	// The empty state is stored, or the copy in Kafka would bring the old one back.
	return true, m.dir.writeConnector(name, rollout.Forget(time.Now()))
}

// restore puts what state.dir holds into the cluster, as the worker starts.
func (m *Manager) restore(ctx context.Context) error {
	if !m.isStandalone() {
		return m.takeOver(ctx)
	}
	catalog, err := m.dir.readCatalog(m.cluster.Self().Name)
	if err != nil {
		m.log.Warn("the builds that were pushed are not known; connectors keep those that they run", "error", err)
	}
	return m.Update(ctx, func(s rollout.State) error {
		maps.Copy(s.Catalog, catalog)
		return nil
	})
}
