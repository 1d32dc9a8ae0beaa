// Package builds does the I/O of rollouts for one worker. It deploys the files in the worker's folders and the modules
// that are pushed to it, stores them, and loads the builds that the cluster names. Package rollout makes the decisions.
package builds

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrule-connect/ferrule/host/internal/cluster"
	"github.com/ferrule-connect/ferrule/host/internal/config"
	"github.com/ferrule-connect/ferrule/host/internal/plugins"
	"github.com/ferrule-connect/ferrule/host/internal/rollout"
	"github.com/ferrule-connect/ferrule/host/internal/tick"
)

const (
	// upkeepInterval is how often a worker tries again to store what it could not, and removes what is unused.
	upkeepInterval = 15 * time.Second
	// retryInterval is the wait after a failure that holds up a rollout.
	retryInterval = time.Second
)

// A Manager is a worker's side of the cluster's rollouts. It is safe for concurrent use.
type Manager struct {
	config  *config.Worker
	files   *plugins.Registry
	log     hclog.Logger
	library *library
	dir     *stateDir
	backups *backups

	cluster *cluster.Cluster // nil until Attach
	notify  func()
	wake    tick.Signal
	ready   chan struct{}

	// Only the goroutine of Run uses these.
	offered    map[string]rollout.Build // by path: the files as the catalog has them
	nextUpload time.Time

	mu        sync.Mutex
	uploadErr error // why a module is not in the cluster's topic
}

// New returns a manager that knows the worker's own files. It can load those, and read state.dir, before it runs.
func New(w *config.Worker, files *plugins.Registry, log hclog.Logger) *Manager {
	m := &Manager{
		config: w, files: files, log: log, notify: func() {}, wake: make(tick.Signal, 1), ready: make(chan struct{}),
		dir: newStateDir(w, log), backups: newBackups(w.StartTopic, log),
	}
	m.library = newLibrary(func() { m.notify() })
	return m
}

// Attach names the cluster. notify is called when a connector that waits for a build may be able to go on.
func (m *Manager) Attach(c *cluster.Cluster, notify func()) {
	m.cluster, m.notify = c, notify
}

// Wake makes the manager look at the folders and at the cluster again. It does not wait.
func (m *Manager) Wake() { m.wake.Send() }

// Ready is closed once the cluster knows of this worker's files, and of what it has stored.
func (m *Manager) Ready() <-chan struct{} { return m.ready }

func (m *Manager) isReady() bool {
	select {
	case <-m.ready:
		return true
	default:
		return false
	}
}

func (m *Manager) isStandalone() bool { return m.config.Group == nil }

// Run works until ctx ends. Call it once the cluster is ready, and has the connectors of the worker's files.
func (m *Manager) Run(ctx context.Context) {
	defer m.library.open(ctx)()
	if m.isStandalone() {
		defer tick.Go(ctx, func(ctx context.Context) { m.backups.run(ctx, m.cluster, m.notify) })()
	}
	for ctx.Err() == nil {
		delay := upkeepInterval
		if err := m.step(ctx); err != nil && ctx.Err() == nil {
			m.log.Warn("this worker's plugins are not deployed yet; retrying", "error", err)
			delay = retryInterval
		}
		select {
		case <-ctx.Done():
		case <-m.wake:
		case <-time.After(delay):
		}
	}
}

func (m *Manager) step(ctx context.Context) error {
	if m.offered == nil {
		if err := m.restore(ctx); err != nil {
			return err
		}
		m.offered = map[string]rollout.Build{}
	}
	if err := m.offerFiles(ctx); err != nil {
		return err
	}
	if !m.isReady() {
		close(m.ready)
		m.notify()
	}
	m.upkeep(ctx)
	return nil
}

// Update changes the cluster's rollouts. A standalone worker has stored the change in state.dir, if it can, when Update returns.
func (m *Manager) Update(ctx context.Context, change func(rollout.State) error) error {
	if err := m.cluster.UpdateRollouts(ctx, change); err != nil {
		return err
	}
	if m.isStandalone() {
		m.save()
	}
	return nil
}

// ErrOutdated says that a connector has changed since a change to it was worked out.
var ErrOutdated = errors.New("the connector has changed meanwhile")

// Replace stores a connector's next state, unless its state is no longer old, or its config no longer has that revision.
func (m *Manager) Replace(ctx context.Context, name, revision string, old, next rollout.Connector) error {
	replace := func(s rollout.State) error {
		if d, exists := m.cluster.Definition(name); !exists || d.Revision != revision || !s.Connectors[name].Is(old) {
			return ErrOutdated
		}
		s.Connectors[name] = next
		return nil
	}
	// Most races are lost here, which saves a transaction.
	if err := replace(m.cluster.Rollouts()); err != nil {
		return err
	}
	return m.Update(ctx, replace)
}

// Problems returns what keeps a connector's builds from being stored safely, with the remedies.
func (m *Manager) Problems(connector string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.isStandalone() {
		return errors.Join(m.dir.problem(), m.backups.problem(connector))
	}
	return m.uploadErr
}
