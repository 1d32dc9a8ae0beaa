//go:build real

package faults

import (
	"flag"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ferrule-connect/ferrule/internal/testing/guesttest"
	"github.com/ferrule-connect/ferrule/internal/testing/peer"
	"github.com/ferrule-connect/ferrule/internal/testing/resttest"
)

var binaryFlag = flag.String("binary", "", "the absolute path of the ferrule binary to test; by default one is built from this checkout")

// ferruleBinary returns the path of the binary to test.
func ferruleBinary(t *testing.T) string {
	if *binaryFlag != "" {
		return *binaryFlag
	}
	path := filepath.Join(t.TempDir(), "ferrule")
	if out, err := exec.Command("go", "build", "-o", path, filepath.Join(guesttest.Root(), "cmd", "ferrule")).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return path
}

// A layout says how many brokers and workers a test has. One worker is standalone, and several form a cluster.
type layout struct {
	brokers int
	workers int
}

// String names the layout. The name becomes part of temporary paths, so it has no comma, which settings take as a separator.
func (l layout) String() string { return fmt.Sprintf("brokers%d-workers%d", l.brokers, l.workers) }

// A config holds the settings of a worker or of a connector.
type config map[string]string

// with returns a copy of the config that has more settings. They replace those of the same name.
func (c config) with(more config) config {
	merged := maps.Clone(c)
	maps.Copy(merged, more)
	return merged
}

// write saves the config as a properties file in dir, and returns the file's path.
func (c config) write(t *testing.T, dir, name string) string {
	var text strings.Builder
	for setting, value := range c {
		fmt.Fprintf(&text, "%s=%s\n", setting, strings.ReplaceAll(value, `\`, `\\`))
	}
	path := filepath.Join(dir, name+".properties")
	must(t, os.WriteFile(path, []byte(text.String()), 0o600))
	return path
}

// A worker is a ferrule process.
type worker struct {
	t       *testing.T
	id      string // as the REST API gives it
	dir     string
	binary  string // what its next start runs
	process peer.Server
	api     *resttest.Client
}

// ownDir stands for each worker's own folder, in the value of one of its settings.
const ownDir = "{dir}"

// These are within a worker's own folder.
const (
	stateFolder  = "state"
	pluginFolder = "plugins"
)

// startWorker starts a worker with some connectors, and waits until its REST API listens.
func startWorker(t *testing.T, binary, name string, settings config, connectors ...config) *worker {
	dir := t.TempDir()
	addr := peer.FreeAddr(t)
	defaults := config{
		"listeners":        "http://" + addr,
		"plugin.cache.dir": guesttest.CacheDir(),
		"state.dir":        filepath.Join(dir, stateFolder),
	}
	settings = defaults.with(settings)
	for name, value := range settings {
		settings[name] = strings.ReplaceAll(value, ownDir, dir)
	}
	must(t, os.Mkdir(filepath.Join(dir, pluginFolder), 0o700))
	args := []string{"run", settings.write(t, dir, "worker")}
	for _, connector := range connectors {
		args = append(args, connector.write(t, dir, "connector-"+connector["name"]))
	}
	w := &worker{t: t, id: addr, dir: dir, binary: binary, api: resttest.Connect(t, "http://"+addr)}
	w.process = peer.LaunchAt(t, name, addr, func() *exec.Cmd { return exec.Command(w.binary, args...) })
	t.Cleanup(w.saveLog)
	return w
}

// start starts a worker again, after it was stopped or killed.
func (w *worker) start() {
	w.saveLog()
	w.process.Start(w.t)
}

func (w *worker) stop() { w.process.Stop(w.t) }

func (w *worker) kill() { w.process.Kill(w.t) }

// saveLog keeps the log for go test's -artifacts, since the next start replaces it.
func (w *worker) saveLog() {
	name := fmt.Sprintf("%s-%d.log", time.Now().Format("150405"), w.process.Pid())
	must(w.t, os.WriteFile(filepath.Join(w.t.ArtifactDir(), name), []byte(w.process.Logged()), 0o600))
}

func (w *worker) awaitReady() {
	w.t.Helper()
	await(w.t, "the worker is ready", func() bool { return w.api.Call("GET /ready", nil).Status == http.StatusOK })
}

// awaitValid waits until the worker accepts a connector's config, as it does once the plugins have arrived.
func (w *worker) awaitValid(connector config) {
	w.t.Helper()
	await(w.t, "the config of "+connector["name"]+" is valid", func() bool {
		return w.api.Call("PUT /connector-plugins/"+connector["connector.class"]+"/config/validate", connector).At("error_count") == "0"
	})
}

// create creates a connector through the REST API.
func (w *worker) create(connector config) {
	w.t.Helper()
	w.api.Want(http.StatusCreated, "PUT /connectors/"+connector["name"]+"/config", connector)
}

func (w *worker) status(connector string) resttest.Answer {
	w.t.Helper()
	return w.api.Call("GET /connectors/"+connector+"/status", nil)
}

// taskStates returns the state of each task of a connector.
func (w *worker) taskStates(connector string) []string {
	w.t.Helper()
	return strings.Fields(w.status(connector).At("tasks/*/state"))
}

// checkState returns an error unless the connector has tasks, and all of them are in the state.
func (w *worker) checkState(connector, state string) error {
	w.t.Helper()
	status := w.status(connector)
	states := slices.Compact(strings.Fields(status.At("tasks/*/state")))
	if !slices.Equal(states, []string{state}) {
		return fmt.Errorf("the tasks of %s are not all %s: %s", connector, state, status.Text)
	}
	return nil
}

// awaitState waits until all tasks of a connector are in the state.
func (w *worker) awaitState(connector, state string) {
	w.t.Helper()
	awaitNoError(w.t, func() error { return w.checkState(connector, state) })
}

// checkMembers returns an error unless the worker sees a cluster of this size, over which the tasks are evenly spread.
func (w *worker) checkMembers(size int) error {
	w.t.Helper()
	members := w.api.Call("GET /ferrule/workers", nil)
	if members.At("error") != "" || len(strings.Fields(members.At("workers/*/worker_id"))) != size {
		return fmt.Errorf("a worker is not in a cluster of %d: %s", size, members.Text)
	}
	var taskCounts []int
	for i := range size {
		taskCounts = append(taskCounts, len(strings.Fields(members.At(fmt.Sprintf("workers/%d/tasks/*/task", i)))))
	}
	if slices.Min(taskCounts) == 0 || slices.Max(taskCounts) > slices.Min(taskCounts)+1 {
		return fmt.Errorf("the tasks are not evenly spread: %s", members.Text)
	}
	return nil
}

// A deployment is the workers of a layout, with their connectors.
type deployment struct {
	workers    []*worker
	connectors []config
	settings   config // of a cluster's workers
}

// deploy starts the workers of a layout. A standalone worker gets the connectors as files, and a cluster through the REST API.
func deploy(t *testing.T, binary string, l layout, settings config, connectors []config) *deployment {
	if l.workers == 1 {
		return &deployment{connectors: connectors, workers: []*worker{startWorker(t, binary, "the worker", settings, connectors...)}}
	}
	d := new(deployment)
	d.settings = config{
		"group.id":                          workerGroup,
		"config.storage.replication.factor": "-1",
		"status.storage.replication.factor": "-1",
		"offset.storage.replication.factor": "-1",
	}.with(settings)
	for range l.workers {
		d.addWorker(t, binary)
	}
	for _, connector := range connectors {
		d.create(connector)
	}
	return d
}

// addWorker starts one more worker of a cluster, and waits until it is ready.
func (d *deployment) addWorker(t *testing.T, binary string) *worker {
	w := startWorker(t, binary, fmt.Sprint("worker ", len(d.workers)+1), d.settings)
	w.awaitReady()
	d.workers = append(d.workers, w)
	return w
}

// create adds a connector to a cluster.
func (d *deployment) create(connector config) {
	d.workers[0].create(connector)
	d.connectors = append(d.connectors, connector)
}

// workerGroup is the default group.id of a cluster of workers.
const workerGroup = "workers"

func (d *deployment) isCluster() bool { return len(d.workers) > 1 }

// checkRunning returns an error unless every task is RUNNING and, in a cluster, none is about to move.
func (d *deployment) checkRunning() error {
	if d.isCluster() {
		for _, w := range d.workers {
			if err := w.checkMembers(len(d.workers)); err != nil {
				return err
			}
		}
	}
	for _, connector := range d.connectors {
		if err := d.workers[0].checkState(connector["name"], "RUNNING"); err != nil {
			return err
		}
	}
	return nil
}

// stop stops all workers gracefully.
func (d *deployment) stop() {
	for _, w := range d.workers {
		w.stop()
	}
}
