package host_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ferrule-connect/ferrule/internal/testing/guesttest"
)

// version sends a record, and returns the version of the probe that stamped it.
func (s *site) version() string {
	s.t.Helper()
	before := len(s.messages(0))
	s.Values("in", `{"k":"a"}`)
	var variables struct{ Version string }
	if err := json.Unmarshal(s.messages(before + 1)[before].Variables, &variables); err != nil {
		s.t.Fatal(err)
	}
	return variables.Version
}

func TestOnlyAGoodPluginTakesOver(t *testing.T) {
	t.Parallel()
	s := newSite(t).startServices(1, nil).installProbe("1")
	path := filepath.Join(s.plugins, "probe.wasm")
	s.run(with(s.sink(probing...), "transforms.p.refuse.version=3"))
	s.expectVersion("connector started", "1")

	whole := guesttest.Probe(t, "2")
	if err := os.WriteFile(path, whole[:len(whole)/2], 0o600); err != nil {
		t.Fatal(err)
	}
	s.expectVersion("plugin file refused", "1")
	if err := os.WriteFile(path, whole, 0o600); err != nil {
		t.Fatal(err)
	}
	s.expectVersion("plugin swapped", "2")

	s.installProbe("3")
	s.expectVersion("transforms.p.refuse.version: is this very version", "2")
	if err := os.Remove(path); err != nil {
		t.Fatal(err)
	}
	s.expectVersion("keeping the plugin in use", "2")

	if n := strings.Count(s.log.String(), "partitions assigned"); n != 1 {
		t.Errorf("partitions were assigned %d times", n)
	}
}

func TestAFileWinsOverTheBundledTypeAndOutlivesItsDeletion(t *testing.T) {
	t.Parallel()
	s := newSite(t).startServices(1, nil)
	s.run(with(s.sink(deadLetters...), "transforms=f", "transforms.f.type=Filter"))
	s.Values("in", `{"k":"dropped by the bundled Filter"}`)
	s.AwaitCommitted("connect-c", 1)

	s.installProbe("1").awaitLog("plugin swapped")
	if err := os.Remove(filepath.Join(s.plugins, "probe.wasm")); err != nil {
		t.Fatal(err)
	}
	s.awaitLog("keeping the plugin in use")
	s.Values("in", `{"k":"a"}`)
	if letter := s.Consume("dead", 1)[0]; header(letter, "offset") != "1" || !strings.Contains(header(letter, "exception.message"), "the probe's Filter") {
		t.Errorf("got %v", letter.Headers)
	}
}

func TestASpinningGuestIsStoppedWhileItsNeighbourFlows(t *testing.T) {
	t.Parallel()
	s := newSite(t).startServices(1, nil).installProbe("1")
	s.worker["plugin.call.timeout.ms"] = "2000"
	s.CreateTopic("stuck", 1)
	s.run(s.sink(probing...), with(s.sink(slices.Concat(probing, deadLetters)...), "name=stuck", "topics=stuck", "errors.log.enable=true"))
	s.version()

	s.Values("stuck", `{"k":"b","do":"spin"}`)
	// It spins for one deadline or two, and these go through a second instance of the same module meanwhile.
	flowed := 0
	for ; !strings.Contains(s.log.String(), "record failed"); flowed++ {
		s.version()
	}
	if message := header(s.Consume("dead", 1)[0], "exception.message"); !strings.Contains(message, "past its deadline of 2s") || flowed < 3 {
		t.Errorf("%d records flowed, and the dead letter says %q", flowed, message)
	}
}

func TestOnlyARecordThatCrashesAloneIsBlamed(t *testing.T) {
	t.Parallel()
	s := newSite(t).startServices(1, nil).installProbe("1")
	s.worker["plugin.memory.max.bytes"] = "33554432"
	faults := map[int]string{3: "panic", 40: "panic unless first", 70: "hoard", 71: "garbage", 99: "exit"}
	var values []string
	for i := range 100 {
		values = append(values, fmt.Sprintf(`{"k":"a","do":%q}`, faults[i]))
	}
	s.Values("in", values...)
	s.run(s.sink(slices.Concat(probing, deadLetters)...))
	s.AwaitCommitted("connect-c", 100)

	var blamed []string
	for _, letter := range s.Consume("dead", 4) {
		blamed = append(blamed, header(letter, "offset"))
	}
	if got := strings.Join(blamed, " "); got != "3 70 71 99" || len(s.messages(0)) != 96 {
		t.Errorf("blamed %s, and delivered %d", got, len(s.messages(0)))
	}
	s.awaitLog("records failed and were passed over")
}

func TestAPluginThatKeepsCrashingFailsTheTask(t *testing.T) {
	t.Parallel()
	s := newSite(t).startServices(1, nil).installProbe("1")
	s.worker["plugin.max.crashes"] = "5"
	s.Values("in", slices.Repeat([]string{`{"k":"a","do":"panic"}`}, 50)...)
	wantError(t, s.run(s.sink(slices.Concat(probing, deadLetters)...)).wait(), "told to panic", "plugin.max.crashes")
	if got := s.Committed("connect-c"); got != 0 {
		t.Errorf("committed %d", got)
	}
}

func TestTwoBuildsOfOneVersionAreAmbiguous(t *testing.T) {
	t.Parallel()
	s := newSite(t).installProbe("1")
	guesttest.Install(t, filepath.Join(s.plugins, "a-later-one.wasm"), guesttest.Probe(t, "2"))
	if got := s.try(s.newWorker(), s.sink(probing...), false, `{"k":"a"}`)[0]; !strings.Contains(got, `"version":"2"`) {
		t.Errorf("the highest version does not serve: %s", got)
	}
	emptySection := []byte{0, 2, 1, 'x'}
	guesttest.Install(t, filepath.Join(s.plugins, "twin.wasm"), slices.Concat(guesttest.Probe(t, "2"), emptySection))
	if problems := s.newWorker().Validate(t.Context(), s.sink(probing...)); len(problems) != 1 || !strings.Contains(problems[0].Message, "remove one") {
		t.Errorf("got %v", problems)
	}
}

// Kafka Connect once dropped such a record in silence: https://github.com/apache/kafka/pull/18146.
func TestARecordWhoseRetriesRunOutFailsTheTask(t *testing.T) {
	t.Parallel()
	s := newSite(t).startServices(1, nil).installProbe("1")
	s.Values("in", `{"k":"a"}`, `{"k":"a","do":"retry","n":1000000}`)
	wantError(t, s.run(with(s.sink(probing...), "errors.retry.timeout=50")).wait(), "in[0]@1", "not yet")
	if got := s.Committed("connect-c"); got != 1 {
		t.Errorf("committed %d", got)
	}
}
