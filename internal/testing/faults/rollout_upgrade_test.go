//go:build real

package faults

import (
	"flag"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"testing"

	"github.com/ferrule-connect/ferrule/internal/testing/guesttest"
)

var releasedFlag = flag.String("released", "", "the absolute path of a released ferrule binary that has no rollouts; without it, the upgrade test is skipped")

// testUpgrade upgrades three workers one at a time. Only their state.dir has the build that serves, and knows of the one
// that was rolled back. Their folders have a lower build, and the one that was rolled back.
func (e *environment) testUpgrade(t *testing.T) {
	if *releasedFlag == "" {
		t.Skip("it needs -released")
	}
	o := e.newOperator(t, "upgrade", nil)
	o.start(*releasedFlag)
	s := o.suite
	serving := o.soundBuild()
	crashing := o.crashingBuild()
	o.installEverywhere(serving, crashing)

	var outcomes []outcome
	upgrade := fault{name: "a worker is upgraded"}
	for i, w := range o.workers() {
		upgrade.inject = func(*suite, *rand.Rand) {
			w.stop()
			w.binary = e.binary
			w.start()
			w.awaitReady()
			s.awaitRecovery()
			// An old worker that starts reads everything that the new ones have stored.
			for _, old := range o.workers()[i+1:] {
				old.stop()
				old.start()
				old.awaitReady()
			}
		}
		recovery := s.runFault(upgrade.name, upgrade, rand.New(rand.NewPCG(*seed, uint64(i))))
		outcomes = append(outcomes, outcome{fault: upgrade.name, recovery: recovery})
		o.awaitServing(serving, o.workers()...)
	}

	for _, m := range o.models {
		history := s.firstWorker().api.Want(http.StatusOK, "GET /ferrule/connectors/"+m.route.name+"/history", nil)
		if history.At("bans/*/build/hash") != crashing.hash() || history.At("history/*/build/version") != serving.version {
			t.Errorf("want only %s to have served, and %s to be banned: %s", serving.version, crashing.version, history.Text)
		}
	}
	// The cluster has the module now, though no folder has.
	o.awaitServing(serving, s.deployment.addWorker(t, e.binary))
	s.awaitRecovery()
	s.checkDelivery([]fault{upgrade}, outcomes)
	o.checkResults()
}

// installEverywhere has workers that go by their own folders take one build and roll back another. It then deletes the first one's files.
func (o *operator) installEverywhere(serving, crashing build) {
	for _, m := range o.models {
		m.expectBuild("the file", serving.version)
	}
	for _, w := range o.workers() {
		guesttest.Install(o.t, w.pluginFile("serving"), serving.wasm)
	}
	for _, w := range o.workers() {
		w.awaitPlugins("past their trial", func(p pluginInUse) bool { return p.Version == serving.version && !p.OnTrial })
	}
	o.noteComplete()

	for _, w := range o.workers() {
		guesttest.Install(o.t, w.pluginFile("crashing"), crashing.wasm)
	}
	for _, w := range o.workers() {
		await(o.t, w.id+" has rolled back every connector", func() bool {
			return !slices.ContainsFunc(w.overviews(), func(c overview) bool {
				return !slices.ContainsFunc(c.Reloads, func(r reload) bool { return r.Plugin.Worker == w.id && r.Result == "rolled_back" })
			})
		})
		must(o.t, os.Remove(w.pluginFile("serving")))
		w.awaitPlugins("kept without a file", func(p pluginInUse) bool { return p.Version == serving.version && p.Kept })
	}
	o.suite.awaitRecovery()
}
