//go:build real

package faults

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

var rolloutCount = flag.Int("rollouts", 0, "how many rounds the rollout soak has; by default one of each kind")

// rolloutLayout has one broker, because the rollout tests disturb only the workers.
var rolloutLayout = layout{brokers: 1, workers: 3}

func TestRealRollouts(t *testing.T) {
	e := newEnvironment(t, ferruleBinary(t), rolloutLayout)
	t.Run("spread", e.testSpread)
	t.Run("soak", e.testRolloutSoak)
	t.Run("upgrade", e.testUpgrade)
}

func (e *environment) testRolloutSoak(t *testing.T) {
	o := e.newOperator(t, "soak", config{"consumer.session.timeout.ms": "3000", "consumer.heartbeat.interval.ms": "200"})
	// A file source has one task, so there is one for each worker.
	for i := range e.layout.workers {
		o.suite.addFileSource(fmt.Sprint("file-source-", i+1))
	}
	o.start(e.binary)
	kinds := o.rounds()
	outcomes := o.suite.runSchedule(kinds, *rolloutCount)
	o.checkHistories()
	o.suite.checkDelivery(kinds, outcomes)
	o.checkResults()
}

// A command is sent to one worker. It returns before the cluster has obeyed it.
type command func(*worker, *rand.Rand)

// rounds returns the kinds of round of the soak. Only a kill may make a record repeat.
func (o *operator) rounds() []fault {
	alone := func(give command) func(*suite, *rand.Rand) {
		return func(_ *suite, random *rand.Rand) {
			w := pick(random, o.workers())
			give(w, random)
			o.awaitComplete(w)
		}
	}
	nothing := func(*worker, *rand.Rand) {}
	return []fault{
		{name: "push", weight: 24, inject: alone(o.pushToAll)},
		{name: "crashing push", weight: 24, inject: alone(o.pushCrashingToAll)},
		{name: "canary", weight: 16, inject: alone(o.pushCanary)},
		{name: "file dropped", weight: 16, inject: alone(o.dropFile)},
		{name: "rollback", weight: 30, inject: alone(o.rollBackAny)},
		{name: "allow", weight: 12, inject: alone(o.allowAny)},
		{name: "settings change", weight: 26, inject: o.changeSettingWithoutRestart},
		{name: "kill -9", weight: 8, inject: o.killDuring(nothing, false), interruptions: 1},
		{name: "kill -9 during a command", weight: 22, inject: o.killDuring(o.giveAnyCommand, false), interruptions: 1},
		{name: "kill -9 and state.dir lost", weight: 8, inject: o.killDuring(nothing, true), interruptions: 1},
		{name: "rolling restart", weight: 5, inject: o.restartAllDuring(nothing)},
		{name: "rolling restart during commands", weight: 9, inject: o.restartAllDuring(o.giveAnyCommand)},
	}
}

func (o *operator) pushToAll(w *worker, _ *rand.Rand) { o.push(w, o.soundBuild()) }

func (o *operator) pushCrashingToAll(w *worker, _ *rand.Rand) { o.pushCrashing(w) }

func (o *operator) pushCanary(w *worker, random *rand.Rand) {
	o.push(w, o.soundBuild(), pick(random, o.models))
}

func (o *operator) dropFile(w *worker, _ *rand.Rand) { o.drop(w, o.soundBuild()) }

// rollBackAny first pushes a build if the connector has none to go back to.
func (o *operator) rollBackAny(w *worker, random *rand.Rand) {
	m := pick(random, o.models)
	if len(m.earlier) == 0 {
		o.push(w, o.soundBuild())
		o.awaitComplete(w)
	}
	o.rollBack(w, m)
}

// allowAny first pushes a build and rolls it back, if no connector has a ban whose end would change its build.
func (o *operator) allowAny(w *worker, random *rand.Rand) {
	i := slices.IndexFunc(o.models, func(m *model) bool { return m.allowable != "" })
	if i < 0 {
		i = random.IntN(len(o.models))
		o.push(w, o.soundBuild())
		o.awaitComplete(w)
		o.rollBack(w, o.models[i])
		o.awaitComplete(w)
	}
	o.allow(w, o.models[i])
}

func (o *operator) changeAnySetting(w *worker, random *rand.Rand) {
	o.changeSetting(w, pick(random, o.models))
}

func (o *operator) giveAnyCommand(w *worker, random *rand.Rand) {
	commands := []command{o.pushToAll, o.pushCrashingToAll, o.rollBackAny, o.rollBackAny, o.pushCanary, o.changeAnySetting}
	pick(random, commands)(w, random)
}

func (o *operator) changeSettingWithoutRestart(s *suite, random *rand.Rand) {
	before := o.taskStarts()
	w := pick(random, o.workers())
	o.changeAnySetting(w, random)
	o.awaitComplete(w)
	s.awaitRecovery()
	if after := o.taskStarts(); !slices.Equal(after, before) {
		o.t.Errorf("a change of a setting has restarted tasks: they had started at\n%v\nand now at\n%v", before, after)
	}
}

// taskStarts returns when each task was started, as the worker that runs it says.
func (o *operator) taskStarts() (starts []string) {
	for _, w := range o.workers() {
		for _, c := range w.overviews() {
			for _, task := range c.Tasks {
				if task.Worker == w.id {
					starts = append(starts, fmt.Sprint(c.Name, "/", task.ID, " ", task.Started.Format(time.RFC3339Nano)))
				}
			}
		}
	}
	if len(starts) == 0 {
		o.t.Fatal("no worker says that it runs a task")
	}
	return starts
}

// killDuring returns a round that kills a worker just after a command or just before it, and starts the worker again.
func (o *operator) killDuring(give command, losesState bool) func(*suite, *rand.Rand) {
	return func(_ *suite, random *rand.Rand) {
		workers := o.workers()
		i := random.IntN(len(workers))
		victim := workers[i]
		survivor := workers[(i+1)%len(workers)]
		if random.IntN(3) > 0 {
			give(pick(random, workers), random)
			time.Sleep(time.Duration(random.Int64N(int64(200 * time.Millisecond))))
			victim.kill()
		} else {
			victim.kill()
			give(survivor, random)
		}
		if losesState {
			must(o.t, os.RemoveAll(filepath.Join(victim.dir, stateFolder)))
		}
		if random.IntN(2) == 0 {
			o.awaitComplete(survivor)
		}
		victim.start()
		o.awaitComplete(survivor)
		victim.awaitReady()
	}
}

// restartAllDuring returns a round that restarts each worker in turn, and stops each just after a command.
func (o *operator) restartAllDuring(give command) func(*suite, *rand.Rand) {
	return func(_ *suite, random *rand.Rand) {
		workers := o.workers()
		for i, w := range workers {
			give(pick(random, workers), random)
			w.stop()
			w.start()
			o.awaitComplete(workers[(i+1)%len(workers)])
			w.awaitReady()
		}
	}
}
