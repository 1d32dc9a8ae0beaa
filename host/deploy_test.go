package host_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/testing/guesttest"
	"github.com/ferrule-connect/ferrule/internal/testing/kafkatest"
)

func (s *site) expectStamp(sink *stampSink, after, want string) {
	s.t.Helper()
	s.awaitLog(after)
	if got := s.flow(sink); got != want {
		s.t.Fatalf("after %q, version %s serves, want %s", after, got, want)
	}
	s.log.reset()
}

func TestAnExtismPluginIsDeployedLikeANativeOne(t *testing.T) {
	t.Parallel()
	s, sink := newStampSite(t)
	s.worker["plugin.cache.dir"] = guesttest.CacheDir() // The search for a type that is gone loads the bundled plugins.
	// The first of the two stages runs the same bytes under another name, so both have one copy in the state folder.
	config := stamping("transforms=twin,t", "transforms.twin.type=Twin", "transforms.t.greeting=hello")
	greets := tiny{Version: "1", Configure: guesttest.Block("greeting") + "local.get x call config_get call log_warn i32.const 0"}.Extism()
	s.put("Twin", greets)
	worker := s.run(config)
	s.awaitLog("waiting for a plugin")
	s.put("Tiny@1", greets)
	s.expectStamp(sink, "plugin=Tiny text=hello", "1")

	s.put("Tiny@2", tiny{Version: "2", Configure: guesttest.Block("no greetings") + "local.get x call error_set i32.const 1"}.Extism())
	s.expectStamp(sink, "Tiny refuses its settings: no greetings", "1")
	s.put("Tiny@2", tiny{Version: "2", Before: "unreachable"}.Extism())
	s.awaitLog("plugin swapped")
	s.flow(sink)
	s.expectStamp(sink, "rolled back", "1")

	s.remove("Tiny@1.wasm")
	s.remove("Twin.wasm")
	s.AwaitCommitted("connect-c", 4)
	s.restart(worker, config)
	s.awaitLog("connector started")
	s.expectStamp(sink, `though its file is gone: connector=c stage="transform \"t\"" plugin="Tiny 1 (`, "1")
	s.put("Tiny@3", tiny{Version: "3"}.Extism())
	s.expectStamp(sink, "plugin swapped", "3")
}

func TestAPredicateIsPinnedAndSwapped(t *testing.T) {
	t.Parallel()
	s := newSite(t).startServices(1, nil)
	answering := func(output string) []byte { return tiny{Role: abi.Predicate, Output: output}.Extism() }
	s.put("Tiny", tiny{Version: "1"}.Native())
	s.put("Holds@1", answering("false"))
	s.put("Holds@2", answering("true"))
	s.CreateTopic("out", 1)
	s.run(copier("transforms=t", "transforms.t.type=Tiny", "transforms.t.predicate=p", "predicates=p", "predicates.p.type=Holds", "predicates.p.plugin.version=1"))
	s.Values("in", "{}")
	s.Consume("out", 1)
	s.put("Holds@1", answering(" true"))
	s.awaitLog("plugin swapped")
	s.Values("in", "{}")
	if out := s.Consume("out", 2); len(out[0].Headers) != 0 || len(out[1].Headers) != 1 {
		t.Errorf("the records have the headers %v and %v", out[0].Headers, out[1].Headers)
	}
}

func TestTheRunningPluginServesUntilAFileIsFoundGood(t *testing.T) {
	t.Parallel()
	s, sink := newStampSite(t)
	s.worker["plugin.call.timeout.ms"] = "600000"
	path := filepath.Join(s.plugins, "Tiny.wasm")
	s.put("Tiny", tiny{Version: "1"}.Native())
	s.run(stamping())
	s.expectStamp(sink, "connector started", "1")

	next := tiny{Version: "2"}.Native()
	for reason, wasm := range map[string][]byte{
		"built for ABI 2":   bytes.ReplaceAll(next, []byte("ferrule_v1"), []byte("ferrule_v2")),
		"first 8 bytes":     nil,
		"cut short":         next[:len(next)/2],
		"unknown opcode":    bytes.Replace(next, []byte("\xfc\x0a"), []byte("\xff\x0a"), 1),
		"while it started,": tiny{Version: "2", Initialize: "unreachable"}.Native(),
	} {
		s.put("Tiny", wasm)
		s.expectStamp(sink, reason, "1")
	}

	// cp -p of a reproducible build leaves the file's inode, size and time as they were.
	s.put("Tiny", next)
	s.expectStamp(sink, "plugin swapped", "2")
	info, err := os.Stat(path)
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(os.WriteFile(path, tiny{Version: "3"}.Native(), 0o600), os.Chtimes(path, info.ModTime(), info.ModTime())); err != nil {
		t.Fatal(err)
	}
	s.expectStamp(sink, "plugin swapped", "3")

	s.put("Tiny", tiny{Version: "4", Data: strings.Repeat("\x00", 256) + "still loading", Initialize: "i32.const 2 i32.const 256 i32.const 13 call log " + sleepAnHour}.Native())
	s.expectStamp(sink, "still loading", "3")
}

func TestACrashInOneTaskRollsBackAll(t *testing.T) {
	t.Parallel()
	s := newSite(t).startServices(2, nil).installProbe("1")
	s.run(with(s.sink(probing...), "tasks.max=2"))
	kafkatest.Eventually(t, "each task has a partition", func() bool {
		groups, _ := s.Admin.DescribeGroups(t.Context(), "connect-c")
		sharing := 0
		for _, member := range groups["connect-c"].Members {
			if assigned, ok := member.Assigned.AsConsumer(); ok && len(assigned.Topics) > 0 {
				sharing++
			}
		}
		return sharing == 2
	})
	s.installProbe("2").awaitLog("plugin swapped")
	for i, step := range []struct {
		partition   int32
		value, want string
	}{{1, `{"k":"a"}`, "2"}, {0, inVersion2("panic"), "1"}, {1, `{"k":"a"}`, "1"}} {
		s.Produce(&kgo.Record{Topic: "in", Partition: step.partition, Value: []byte(step.value)})
		if got := s.messages(i + 1)[i].Variables; !strings.Contains(string(got), `"version":"`+step.want+`"`) {
			t.Fatalf("record %d came out as %s, want version %s", i, got, step.want)
		}
	}
}

func TestTheMapperAndTheDecoderReloadLikeATransform(t *testing.T) {
	t.Parallel()
	s := newSite(t).startServices(1, nil)
	source := s.scripted(connector.SourcePlan{})
	s.run(scriptConfig(), s.sink())
	expect := func(after string, sent int, want string) {
		t.Helper()
		s.awaitLog(after)
		s.log.reset()
		source.send(`={"k":"bundled"}`)
		if got := s.messages(sent)[sent-1].Name; got != want {
			t.Fatalf("after %q, the message is named %q, want %q", after, got, want)
		}
	}
	decoder := tiny{Version: "1", Role: abi.Decoder, Type: "ferrule.AmqpDecoder", Value: abi.String(`{"k":"decoded"}`)}
	mapper := tiny{Version: "1", Role: abi.Mapper, Type: "ferrule.ZeebeMapper", Value: abi.Map(abi.String("name"), abi.String("mapped"), abi.String("correlationKey"), abi.String("k"))}
	s.awaitLog("connector started: connector=s")
	expect("connector started: connector=c", 1, "bundled")

	broken := decoder
	broken.Before = "unreachable"
	s.put("decoder", broken.Native())
	expect("plugin swapped: connector=s", 2, "bundled")
	s.awaitLog("rolled back")
	s.put("decoder", decoder.Native())
	expect("plugin swapped: connector=s", 3, "decoded")

	broken = mapper
	broken.Before = "unreachable"
	s.put("mapper", broken.Native())
	expect("plugin swapped: connector=c", 4, "decoded")
	s.awaitLog("rolled back")
	s.put("mapper", mapper.Native())
	expect("plugin swapped: connector=c", 5, "mapped")
}
