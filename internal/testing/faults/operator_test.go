//go:build real

package faults

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/ferrule-connect/ferrule/internal/testing/guesttest"
)

const (
	// stampSetting is the setting of the plugin Stamp, and the name of the header that gets its value.
	stampSetting = "label"
	// rollbackDepth is how many builds a stage can go back through.
	rollbackDepth = 3
)

// An operator gives commands to a cluster, and keeps its own model of what each connector must run as a result.
type operator struct {
	t      *testing.T
	suite  *suite
	models []*model
	serial int // numbers the builds and the settings
}

// A model is what an operator expects of one connector.
type model struct {
	route   *route
	changes []change
	earlier []string // the builds that it can go back to, oldest first
	// allowable is the latest build that was deployed for it, if that was rolled back by hand.
	allowable string
	latest    string
	terms     []term // what the cluster's history has said so far
}

func (m *model) stamp() stamp { return m.changes[len(m.changes)-1].stamp }

func (m *model) expect(command string, next stamp, isRollback bool) {
	m.changes = append(m.changes, change{command: fmt.Sprint(command, " of ", next), stamp: next, isRollback: isRollback, asked: time.Now()})
}

func (m *model) expectBuild(command, version string) {
	m.earlier = append(m.earlier, m.stamp().build)
	m.earlier = m.earlier[max(0, len(m.earlier)-rollbackDepth):]
	m.latest = version
	m.allowable = ""
	m.expect(command, stamp{build: version, setting: m.stamp().setting}, false)
}

func (m *model) expectRollback() {
	last := len(m.earlier) - 1
	m.expect("the restoring", stamp{build: m.earlier[last], setting: m.stamp().setting}, true)
	m.earlier = m.earlier[:last]
}

// newOperator returns the operator of a cluster that has two sinks of three tasks. Each worker has its own plugin folder.
func (e *environment) newOperator(t *testing.T, name string, settings config) *operator {
	s := e.newSuiteWithoutPlugin(t, name, 3, config{
		"group.id":           name + "-workers",
		"plugin.path":        filepath.Join(ownDir, pluginFolder),
		"plugin.cache.dir":   filepath.Join(ownDir, "cache"),
		"plugin.push.enable": "true",
	}.with(settings))
	s.isStamped = true
	s.stage = config{
		"transforms":                       "stamp",
		"transforms.stamp.type":            "Stamp",
		"transforms.stamp." + stampSetting: label(0),
		// Some trials end within a round, and others last into the next.
		"plugin.trial.records": "200",
	}
	s.addKafkaSink()
	s.addExactlyOnceKafkaSink()
	return &operator{t: t, suite: s}
}

// label returns a value for the setting of Stamp. It starts with a letter, so that no converter takes it for a number.
func label(n int) string { return fmt.Sprintf("s%0*x", guesttest.SettingSize-1, n%4096) }

// A build is one version of the plugin Stamp.
type build struct {
	version string
	wasm    []byte
}

func (b build) hash() string { return fmt.Sprintf("%x", sha256.Sum256(b.wasm)) }

// nextVersion returns a version that is higher than all before it.
func (o *operator) nextVersion() string {
	o.serial++
	return fmt.Sprint("1.0.", o.serial)
}

// tinyBuild returns a new build that runs some code before each batch.
func (o *operator) tinyBuild(code string) build {
	version := o.nextVersion()
	return build{version: version, wasm: guesttest.Tiny{Version: version, Type: "Stamp", Setting: stampSetting, Before: code}.Native()}
}

func (o *operator) soundBuild() build { return o.tinyBuild("") }

func (o *operator) crashingBuild() build { return o.tinyBuild("unreachable") }

func (o *operator) workers() []*worker { return o.suite.deployment.workers }

func (w *worker) pluginFile(name string) string {
	return filepath.Join(w.dir, pluginFolder, name+".wasm")
}

// start starts the workers, gives each the file of a first build, and starts the connectors and their feeds.
func (o *operator) start(binary string) {
	s := o.suite
	s.addOutput(topic{name: s.deadLetters, partitions: 1}, s.addDeadLetter)
	s.deployment = deploy(o.t, binary, s.env.layout, s.settings, nil)
	first := o.soundBuild()
	for _, w := range o.workers() {
		guesttest.Install(o.t, w.pluginFile("first"), first.wasm)
	}
	for _, r := range s.routes {
		m := &model{route: r}
		m.expect("the start", stamp{build: first.version, setting: label(0)}, false)
		o.models = append(o.models, m)
		s.firstWorker().awaitValid(r.config)
		s.deployment.create(r.config)
	}
	for _, f := range s.feeds {
		f.interval = 50 * time.Millisecond // Each swap is to meet records that are on their way.
	}
	s.startFeeds()
	s.awaitRecovery()
	o.noteComplete()
}

// push sends a build to a worker, for all connectors or for the canaries.
func (o *operator) push(w *worker, b build, canaries ...*model) {
	call := "POST /ferrule/deployments?file=stamp.wasm"
	for _, m := range canaries {
		call += "&only=" + m.route.name
	}
	takers := canaries
	if len(takers) == 0 {
		takers = o.models
	}
	for _, m := range takers {
		m.expectBuild("the push", b.version)
	}
	w.api.Want(http.StatusAccepted, call, string(b.wasm), "Content-Type: application/wasm")
}

// pushCrashing sends a build that every connector must try and roll back.
func (o *operator) pushCrashing(w *worker) {
	o.push(w, o.crashingBuild())
	for _, m := range o.models {
		m.expectRollback()
		// The cluster may have rolled back before it answered the push.
		last := len(m.changes) - 1
		m.changes[last].asked = m.changes[last-1].asked
	}
}

// drop puts a build in one worker's folder, in place of the last that was dropped there.
func (o *operator) drop(w *worker, b build) {
	for _, m := range o.models {
		m.expectBuild("the file", b.version)
	}
	guesttest.Install(o.t, w.pluginFile("dropped"), b.wasm)
}

func (o *operator) rollBack(w *worker, m *model) {
	if m.stamp().build == m.latest {
		m.allowable = m.latest
	}
	m.expectRollback()
	w.api.Want(http.StatusAccepted, "POST /ferrule/connectors/"+m.route.name+"/rollback", nil)
}

func (o *operator) allow(w *worker, m *model) {
	version := m.allowable
	m.expectBuild("the allowing", version)
	w.api.Want(http.StatusAccepted, "POST /ferrule/connectors/"+m.route.name+"/allow?build=tiny@"+version, nil)
}

func (o *operator) changeSetting(w *worker, m *model) {
	o.serial++
	value := label(o.serial)
	m.expect("the setting", stamp{build: m.stamp().build, setting: value}, false)
	w.api.Want(http.StatusOK, "PUT /connectors/"+m.route.name+"/config", m.route.config.with(config{"transforms.stamp." + stampSetting: value}))
}

// awaitComplete waits until one worker says that all workers have obeyed every command.
func (o *operator) awaitComplete(w *worker) {
	o.t.Helper()
	for _, m := range o.models {
		if !m.changes[len(m.changes)-1].complete.IsZero() {
			continue
		}
		awaitNoError(o.t, func() error {
			behind := m.readHistory(w)
			if len(m.terms) < len(m.changes) || len(behind) > 0 {
				return fmt.Errorf("%s has %d terms, want %d, and %v are behind: %s", m.route.name, len(m.terms), len(m.changes), behind, w.status(m.route.name).Text)
			}
			return nil
		})
		m.noteComplete()
	}
}

func (o *operator) noteComplete() {
	for _, m := range o.models {
		m.noteComplete()
	}
}

func (m *model) noteComplete() {
	for i := range m.changes {
		if m.changes[i].complete.IsZero() {
			m.changes[i].complete = time.Now()
		}
	}
}

// readHistory adds the cluster's latest terms to those that are known, and returns the workers that do not run the last one yet.
func (m *model) readHistory(w *worker) (behind []string) {
	var body struct {
		History []struct {
			Build struct{ Version string }
			From  time.Time
			End   string
		}
		Behind []string
	}
	answer := w.api.Want(http.StatusOK, "GET /ferrule/connectors/"+m.route.name+"/history", nil)
	must(w.t, json.Unmarshal([]byte(answer.Text), &body))
	for _, entry := range body.History {
		read := term{build: entry.Build.Version, from: entry.From, rolledBack: entry.End == "rolled_back"}
		i := slices.IndexFunc(m.terms, func(known term) bool { return known.from.Equal(read.from) && known.build == read.build })
		if i < 0 {
			m.terms = append(m.terms, read)
		} else {
			m.terms[i] = read
		}
	}
	return body.Behind
}

// checkHistories fails the test unless the cluster's history of each connector is what the commands should have made it.
func (o *operator) checkHistories() {
	o.t.Helper()
	for _, m := range o.models {
		m.readHistory(o.suite.firstWorker())
		reportBrokenRules(o.t, m.route.name, checkTerms(m.changes, m.terms))
	}
}

// checkResults fails the test for each result whose stamp was not named at its time. The suite must have finished.
func (o *operator) checkResults() {
	o.t.Helper()
	for _, m := range o.models {
		sentAt := m.route.feed.sentAt
		// The delivery rules see to an input that was never sent.
		results := slices.DeleteFunc(m.route.output.results(), func(r result) bool { return r.input >= len(sentAt) })
		stamps := map[stamp]bool{}
		for i, r := range results {
			results[i].sent = sentAt[r.input]
			stamps[r.stamp] = true
		}
		reportBrokenRules(o.t, m.route.name, checkStamps(m.changes, results))
		o.t.Logf("%s: %d changes, and %d results with %d different stamps", m.route.name, len(m.changes)-1, len(results), len(stamps))
	}
}
