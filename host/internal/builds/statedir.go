package builds

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrule-connect/ferrule/host/internal/config"
	"github.com/ferrule-connect/ferrule/host/internal/rollout"
	"github.com/ferrule-connect/ferrule/host/internal/sandbox"
	"github.com/ferrule-connect/ferrule/internal/atomicfile"
)

// format is the version of the files below, and of the copy in Kafka. Every later release must read every earlier one.
const format = 1

// These are the names in state.dir. Each connector has a folder of its own and each worker a catalog, because by default workers share state.dir.
const (
	catalogPrefix   = "deployments-"
	modulesFolder   = "modules"
	connectorPrefix = "connector-"
	connectorFile   = "rollout.json"
)

// maxFileName is the limit of common file systems. Escaping can turn one character of a connector's name into nine bytes.
const maxFileName = 255

type stored[V any] struct {
	Format int `json:"format"`
	Value  V   `json:"value"`
}

func encode(value any) []byte {
	text, _ := json.MarshalIndent(stored[any]{Format: format, Value: value}, "", "  ") // Every value is plain data.
	return text
}

func decode[V any](text []byte) (V, error) {
	var content stored[V]
	if json.Unmarshal(text, &content) != nil || content.Format != format {
		return *new(V), errors.New("is damaged, or from a later Ferrule")
	}
	return content.Value, nil
}

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// A stateDir is the folder state.dir. If its path is empty, it stores nothing.
type stateDir struct {
	path        string
	catalogPath string
	log         hclog.Logger
	isSwept     atomic.Bool // whether no file has changed since the last sweep

	mu sync.Mutex // held while files are written or removed
	// These hold what has been written, or needs no writing.
	catalog    rollout.Catalog
	connectors map[string]rollout.Connector
	swept      map[string]bool // the modules that were in use at the last sweep
	err        error           // of the last save
}

func newStateDir(w *config.Worker, log hclog.Logger) *stateDir {
	return &stateDir{path: w.StateDir, catalogPath: filepath.Join(w.StateDir, catalogName(w)), log: log, connectors: map[string]rollout.Connector{}}
}

// catalogName tells a worker's catalog from those of other workers by its plugin folders and its ports.
func catalogName(w *config.Worker) string {
	var identity []string
	for _, dir := range w.PluginPath {
		absolute, _ := filepath.Abs(dir) // It fails only if the working folder is gone.
		identity = append(identity, cmp.Or(absolute, dir))
	}
	for _, listener := range w.REST.Listeners {
		identity = append(identity, listener.Port)
	}
	slices.Sort(identity)
	return fmt.Sprintf("%s%.6x.json", catalogPrefix, sha256.Sum256(fmt.Appendf(nil, "%q", identity)))
}

func (d *stateDir) read(path string) ([]byte, error) {
	if d.path == "" {
		return nil, fs.ErrNotExist
	}
	return os.ReadFile(path)
}

func (d *stateDir) has(path string) bool {
	_, err := os.Stat(path)
	return d.path != "" && err == nil
}

func (d *stateDir) write(path string, content []byte) error {
	if d.path == "" {
		return nil
	}
	defer d.isSwept.Store(false)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return atomicfile.Write(path, content)
}

func (d *stateDir) folderOf(connector string) string {
	name := connectorPrefix + url.PathEscape(connector)
	if len(name) > maxFileName {
		name = fmt.Sprintf("%.128s-%x", name, sha256.Sum256([]byte(connector)))
	}
	return filepath.Join(d.path, name)
}

func (d *stateDir) hasConnector(name string) bool { return d.has(d.folderOf(name)) }

// readConnector returns the zero state if there is none.
func (d *stateDir) readConnector(folder string) (rollout.Connector, error) {
	path := filepath.Join(folder, connectorFile)
	text, err := d.read(path)
	if isAbsent(err) {
		return rollout.Connector{}, nil
	} else if err != nil {
		return rollout.Connector{}, err
	}
	c, err := decode[rollout.Connector](text)
	if err != nil {
		return c, fmt.Errorf("%s %w", path, err)
	}
	return c, nil
}

// writeConnector stores a connector's state, and removes whatever else its folder holds.
func (d *stateDir) writeConnector(name string, c rollout.Connector) error {
	folder := d.folderOf(name)
	if err := d.write(filepath.Join(folder, connectorFile), encode(c.WithoutSettings())); err != nil || d.path == "" {
		return err
	}
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		if entry.Name() != connectorFile {
			err = errors.Join(err, os.Remove(filepath.Join(folder, entry.Name())))
		}
	}
	return err
}

func (d *stateDir) removeConnector(name string) error {
	if !d.hasConnector(name) {
		return nil
	}
	defer d.isSwept.Store(false)
	return os.RemoveAll(d.folderOf(name))
}

// readCatalog returns the stored deployments, with worker as the holder of each file. A worker's name can change when it restarts.
func (d *stateDir) readCatalog(worker string) (rollout.Catalog, error) {
	catalog := rollout.Catalog{}
	deployments, err := d.readDeployments(d.catalogPath)
	for _, deployment := range deployments {
		for _, holder := range deployment.Holders {
			deployment.Holders = map[string]rollout.Holder{worker: holder}
		}
		catalog[deployment.ID()] = deployment
	}
	return catalog, err
}

func (d *stateDir) readDeployments(path string) ([]rollout.Deployment, error) {
	text, err := d.read(path)
	if isAbsent(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	deployments, err := decode[[]rollout.Deployment](text)
	if err != nil {
		return nil, fmt.Errorf("%s %w", path, err)
	}
	return deployments, nil
}

// save writes the modules first, and then the state that refers to them, if withState is true. A failure is reported by problem.
func (d *stateDir) save(current func() rollout.State, withState bool, loaded func(hash string) *sandbox.Module) {
	d.mu.Lock()
	defer d.mu.Unlock()
	state := current()
	err := d.saveModules(state, loaded)
	if err == nil && withState {
		err = d.saveState(state)
	}
	if err != nil && d.err == nil {
		d.log.Warn("the plugins in use cannot be stored; check state.dir", "error", err)
	}
	d.err = err
}

func (d *stateDir) saveState(state rollout.State) error {
	for name := range d.connectors {
		if _, exists := state.Connectors[name]; exists {
			continue
		}
		if err := d.removeConnector(name); err != nil {
			return err
		}
		delete(d.connectors, name)
	}
	for name, c := range state.Connectors {
		if c.Is(d.connectors[name]) {
			continue
		}
		// A connector that has only ever run bundled plugins stores nothing.
		if len(c.Builds()) > 0 || len(c.Bans) > 0 || d.hasConnector(name) {
			if err := d.writeConnector(name, c); err != nil {
				return err
			}
		}
		d.connectors[name] = c
	}
	path := d.catalogPath
	if !reflect.DeepEqual(state.Catalog, d.catalog) && (len(state.Catalog) > 0 || d.catalog != nil && d.has(path)) {
		if err := d.write(path, encode(state.Catalog.Sorted())); err != nil {
			return err
		}
	}
	d.catalog = state.Catalog
	return nil
}

func (d *stateDir) problem() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.err == nil {
		return nil
	}
	return fmt.Errorf("the builds in use cannot be stored (%w), so after a restart the connector waits for any whose file is gone; make state.dir writable", d.err)
}
