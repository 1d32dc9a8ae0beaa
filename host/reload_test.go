package host_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ferrule-connect/ferrule/internal/testing/guesttest"
)

func (s *site) expectVersion(after, want string) {
	s.t.Helper()
	s.awaitLog(after)
	if got := s.version(); got != want {
		s.t.Fatalf("after %q, version %s serves, want %s", after, got, want)
	}
}

// restart stops a worker and starts another with an empty log. That gets the state folder as it was before the stop, which is what a kill leaves.
func (s *site) restart(worker process, config map[string]string) process {
	s.t.Helper()
	killed := s.t.TempDir()
	if err := errors.Join(os.CopyFS(killed, os.DirFS(s.worker["state.dir"])), worker.stop()); err != nil {
		s.t.Fatal(err)
	}
	s.worker = with(s.worker, "state.dir="+killed)
	s.log.reset()
	return s.run(config)
}

func (s *site) remove(name string) {
	s.t.Helper()
	if err := os.Remove(filepath.Join(s.plugins, name)); err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) install(name, version string) {
	guesttest.Install(s.t, filepath.Join(s.plugins, name), guesttest.Probe(s.t, version))
}

// inVersion2 is a record on which only that version of the probe misbehaves.
func inVersion2(do string) string { return fmt.Sprintf(`{"k":"a","do":%q,"only":"2"}`, do) }

func TestABadBuildIsRolledBackAndCostsNoRecord(t *testing.T) {
	t.Parallel()
	for _, do := range []string{"panic", "spin", "hoard"} {
		t.Run(do, func(t *testing.T) {
			t.Parallel()
			s := newSite(t).startServices(1, nil).installProbe("1")
			s.worker = with(s.worker, "plugin.call.timeout.ms=3000", "plugin.memory.max.bytes=33554432")
			config := s.sink(slices.Concat(probing, deadLetters, []string{"tasks.max=2"})...)
			worker := s.run(config)
			s.expectVersion("connector started", "1")
			s.installProbe("2").expectVersion("plugin swapped", "2")

			s.Values("in", `{"k":"a"}`, inVersion2(do), `{"k":"a"}`)
			s.AwaitCommitted("connect-c", 5)
			if got := s.messages(5); ids(got[2:]) != "in:0:2 in:0:3 in:0:4" || !strings.Contains(string(got[3].Variables), `"version":"1"`) {
				t.Fatalf("got %s, and for the bad one %s", ids(got), got[3].Variables)
			}
			s.expectVersion("rolled back", "1")
			if do != "panic" {
				return
			}

			worker = s.restart(worker, config)
			s.expectVersion("was rolled back: plugin probe 2", "1")
			if err := worker.stop(); err != nil {
				t.Fatal(err)
			}
			if forgotten, err := s.newWorker().ForgetPlugins("c"); !forgotten || err != nil {
				t.Fatal(forgotten, err)
			}
			s.restart(worker, config)
			s.expectVersion("connector started", "2")
		})
	}
}

func TestWhatIsNotTheNewBuildsFaultEndsNoTrial(t *testing.T) {
	t.Parallel()
	s := newSite(t).startServices(1, nil).installProbe("1")
	s.run(s.sink(slices.Concat(probing, deadLetters, []string{"plugin.trial.records=5"})...))
	s.expectVersion("connector started", "1")
	s.installProbe("2").awaitLog("plugin swapped")

	s.Values("in", `{"k":"a","do":"panic"}`, inVersion2("fail"))
	s.Consume("dead", 2)
	for range 3 {
		s.expectVersion("plugin swapped", "2")
	}
	s.awaitLog("passed its trial")
	s.Values("in", inVersion2("panic"))
	s.Consume("dead", 3)
	s.expectVersion("passed its trial", "2")
}

// A call also misses its deadline when the worker is frozen, and that says nothing of the build.
func TestACrashThatNoRecordCausesAloneEndsNoTrial(t *testing.T) {
	t.Parallel()
	s := newSite(t).startServices(1, nil).installProbe("1")
	s.run(s.sink(probing...))
	s.expectVersion("connector started", "1")
	s.installProbe("2").expectVersion("plugin swapped", "2")

	s.Values("in", `{"k":"a"}`, inVersion2("panic unless first"))
	s.AwaitCommitted("connect-c", 4)
	if got := s.version(); got != "2" {
		t.Errorf("version %s serves", got)
	}
}

func TestHoldCommitsNothingUntilAGoodBuildArrives(t *testing.T) {
	t.Parallel()
	s := newSite(t).startServices(1, nil).installProbe("1")
	config := s.sink(slices.Concat(probing, deadLetters, []string{"plugin.trial.on.crash=hold"})...)
	worker := s.run(config)
	s.expectVersion("connector started", "1")
	s.installProbe("2").awaitLog("plugin swapped")
	s.Values("in", inVersion2("panic"))
	s.awaitLog("holding")

	s.restart(worker, config)
	s.awaitLog("holding")
	if s.Committed("connect-c") != 1 || len(s.messages(0)) != 1 {
		t.Fatalf("it went on: %d committed", s.Committed("connect-c"))
	}
	s.installProbe("3")
	if got := s.messages(2)[1]; !strings.Contains(string(got.Variables), `"version":"3"`) {
		t.Errorf("got %s", got.Variables)
	}
}

func TestAPluginOutlivesItsFileAndARestart(t *testing.T) {
	t.Parallel()
	s := newSite(t).startServices(1, nil)
	s.install("old.wasm", "1")
	s.install("new.wasm", "2")
	config := with(s.sink(probing...), "transforms.p.refuse.version=3")
	worker := s.run(config)
	s.expectVersion("connector started", "2")
	s.remove("new.wasm")
	s.expectVersion("keeping the plugin in use", "2")
	worker = s.restart(worker, config)
	s.expectVersion("keeping the plugin in use", "2")

	s.install("new.wasm", "3")
	s.expectVersion("new plugin refused", "2")
	s.restart(worker, config)
	s.expectVersion("new plugin refused", "2")

	// Putting an older build in place is an operator's choice, unlike falling back to one that was there.
	s.install("new.wasm", "0")
	s.expectVersion("plugin swapped", "0")
}

func TestAPinWaitsForItsVersionWhileOthersMoveOn(t *testing.T) {
	t.Parallel()
	s := newSite(t).startServices(1, nil)
	s.install("1.wasm", "1")
	s.run(with(s.sink(probing...), "transforms.p.plugin.version=[2]"))
	s.awaitLog("waiting for a plugin")
	s.install("3.wasm", "3")
	s.install("2.wasm", "2")
	s.expectVersion("connector started", "2")

	s.worker["plugin.path"] = ""
	wantError(t, s.run(with(s.sink(probing...), "name=other")).wait(), "no plugin provides the transform Probe")
}

// A Kubernetes volume holds links through ..data, and changes by renaming a new link over that one.
func TestAVolumesLinkSwap(t *testing.T) {
	t.Parallel()
	s := newSite(t).startServices(1, nil)
	in := func(name string) string { return filepath.Join(s.plugins, name) }
	publish := func(version string) {
		if err := os.Mkdir(in(".."+version), 0o700); err != nil {
			t.Fatal(err)
		}
		s.install(".."+version+"/probe.wasm", version)
		if err := errors.Join(os.Symlink(".."+version, in("..data_tmp")), os.Rename(in("..data_tmp"), in("..data"))); err != nil {
			t.Fatal(err)
		}
	}
	publish("1")
	if err := os.Symlink("..data/probe.wasm", in("probe.wasm")); err != nil {
		t.Fatal(err)
	}
	s.run(s.sink(probing...))
	s.expectVersion("connector started", "1")
	publish("2")
	s.expectVersion("plugin swapped", "2")
}

func TestAConnectorWithALongNameKeepsItsPlugin(t *testing.T) {
	t.Parallel()
	s, sink := newStampSite(t)
	s.worker["plugin.cache.dir"] = guesttest.CacheDir()
	config := stamping("name="+strings.Repeat("注文", 30), "consumer.override.group.id=connect-c")
	s.put("Tiny", tiny{Version: "1"}.Native())
	worker := s.run(config)
	s.expectStamp(sink, "connector started", "1")
	s.remove("Tiny.wasm")
	s.restart(worker, config)
	s.expectStamp(sink, "keeping the plugin in use", "1")
}
