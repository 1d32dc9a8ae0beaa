//go:build real

package faults

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/ferrule-connect/ferrule/internal/testing/guesttest"
)

// testSpread shows that a Go plugin which one worker is given serves on all, and on one that joins later.
// No worker has compiled the plugin before. The test logs the times, and does not judge them.
func (e *environment) testSpread(t *testing.T) {
	o := e.newOperator(t, "spread", nil)
	o.start(e.binary)
	workers := o.workers()

	dropped := o.goBuild()
	began := time.Now()
	o.drop(workers[1], dropped)
	o.awaitComplete(workers[0])
	o.awaitServing(dropped, workers...)
	t.Logf("a file of %d bytes in one folder served on all workers after %.1f s", len(dropped.wasm), time.Since(began).Seconds())

	pushed := o.goBuild()
	began = time.Now()
	o.push(workers[2], pushed)
	o.awaitComplete(workers[0])
	o.awaitServing(pushed, workers...)
	t.Logf("a push of %d bytes served on all workers after %.1f s", len(pushed.wasm), time.Since(began).Seconds())

	began = time.Now()
	late := o.suite.deployment.addWorker(t, e.binary)
	o.awaitServing(pushed, late)
	t.Logf("it served on a fourth worker %.1f s after that was started", time.Since(began).Seconds())
	files, err := os.ReadDir(filepath.Join(late.dir, pluginFolder))
	if err != nil || len(files) > 0 {
		t.Errorf("the fourth worker's folder has %v, want nothing: %v", files, err)
	}

	o.suite.awaitRecovery()
	o.checkHistories()
	o.suite.checkDelivery(nil, nil)
	o.checkResults()
}

func (o *operator) goBuild() build {
	version := o.nextVersion()
	return build{version: version, wasm: guesttest.Build(o.t, "testdata/guests/stamp", "version="+version)}
}

// awaitServing waits until each worker has the build in all of its tasks, and has written more records since.
func (o *operator) awaitServing(b build, workers ...*worker) {
	o.t.Helper()
	written := map[*worker]int{}
	for _, w := range workers {
		w.awaitPlugins("of the version "+b.version, func(p pluginInUse) bool { return p.Version == b.version })
		written[w] = w.countWritten()
	}
	for _, w := range workers {
		await(o.t, w.id+" writes records", func() bool { return w.countWritten() > written[w] })
	}
}
