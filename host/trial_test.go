package host_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/abi"
)

const insertHeader = "org.apache.kafka.connect.transforms.InsertHeader"

// bundledStamper stamps each record "bundled", unless a plugin replaces InsertHeader.
func bundledStamper(settings ...string) map[string]string {
	return with(stamper("transforms.t.type="+insertHeader, "transforms.t.header=version", "transforms.t.value.literal=bundled"), settings...)
}

func overridingBuild(version string) []byte {
	return tiny{Version: version, Type: insertHeader, Settings: []abi.Setting{{Name: "header"}, {Name: "value.literal"}}}.Native()
}

func TestATaskKeepsItsBuildOnAWorkerThatLacksIt(t *testing.T) {
	t.Parallel()
	both := files{"old": build("1"), "new": build("2")}
	for name, c := range map[string]struct {
		first, second files
		config        map[string]string
		deletesFile   bool
	}{
		"deleted":         {both, files{"old": build("1")}, stamper(), true},
		"corrupt":         {both, files{"old": build("1"), "new": build("2")[:100]}, stamper(), false},
		"override":        {files{"new": overridingBuild("2")}, nil, bundledStamper(), false},
		"pinned override": {files{"new": overridingBuild("2")}, nil, bundledStamper("transforms.t.plugin.version=2"), false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newCluster(t)
			first := f.node(c.first).start()
			first.configure(c.config)
			f.expect("2")
			if c.deletesFile {
				first.site.remove("new.wasm")
				first.await(overviewPath, "reloads/*/result=.*kept.*")
			}
			f.node(c.second).start()
			first.stop()
			f.expect("2")
		})
	}
}

func TestAClustersWorkerKeepsItsBuildWithoutItsStateDir(t *testing.T) {
	t.Parallel()
	f := newCluster(t)
	n := f.node(files{"old": build("1"), "new": build("2")}).start()
	n.configure(stamper())
	f.expect("2")
	n.stop()
	f.node(files{"old": build("1")}).start()
	f.expect("2")
}

func TestASlowBuildPassesItsTrial(t *testing.T) {
	t.Parallel()
	// The plugin sleeps for 10 ms for each record of a call, so no call can take more than 50.
	slow := tiny{Version: "2", Before: fmt.Sprintf(`
		i32.const %d i32.load local.set a
		loop
			i32.const 24 i64.const 10_000_000 i64.store i32.const 0 i32.const 64 i32.const 1 i32.const 128 call poll_oneoff drop
			local.get a i32.const 1 i32.sub local.tee a br_if 0
		end `, 1<<16+abi.BatchRecordCount)}
	f := newFleet(t, "plugin.call.timeout.ms=500")
	n := f.node(files{"a": build("1")}).start(stamper())
	f.expect("1")
	n.site.put("a", slow.Native())
	n.awaitServing("2")
	const lostInstance = "a plugin's instance is replaced"
	for range 2 {
		f.send(80)
		if got := f.stamps("out")[1:]; slices.Contains(got, "1") {
			t.Fatalf("the records have the stamps %v", got)
		}
	}
	n.awaitServing("2")
	if got := strings.Count(n.site.log.String(), lostInstance); got > 1 {
		t.Errorf("%d instances were lost, so the size of a batch did not stay small", got)
	}
}

func TestARollbackHoldsWhenTheTaskMoves(t *testing.T) {
	t.Parallel()
	f := newCluster(t)
	first := f.node(files{"a": build("1")}).start()
	first.configure(stamper(deadLetters...))
	f.expect("1")
	first.site.put("a", crashingBuild("2"))
	first.awaitServing("2")
	f.expect("1")

	second := f.node(files{"a": crashingBuild("2")}).start()
	first.stop()
	second.await(overviewPath, "tasks/0/worker_id="+second.id(), "tasks/0/state=RUNNING", "plugins/*/version=.+")
	wantFields(t, second.api.Want(http.StatusOK, "GET "+overviewPath, nil), "plugins/*/version=1")
	f.expect("1")
}

func TestOnlyTheBuildThatCrashesIsRolledBack(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	other := tiny{Type: "Other", Version: "1"}
	n := f.node(files{"a": build("1"), "b": other.Native()}).start(stamper("transforms=o,t", "transforms.o.type=Other"))
	f.expect("1")
	n.site.put("a", build("2"))
	n.await(overviewPath, "plugins/*/version=1 2")
	f.expect("2")

	other.Version, other.Before = "2", "unreachable"
	n.site.put("b", other.Native())
	n.awaitServing("2")
	f.expect("2")
	n.await(overviewPath, "plugins/*/version=1 2")
}

func TestATrialCountsOnlyTheRecordsThatReachTheStage(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	n := f.node(files{"a": build("1")}).start(stamper("plugin.trial.records=3",
		"transforms.t.predicate=p", "predicates=p", "predicates.p.type=HasHeaderKey", "predicates.p.name=wanted"))
	f.expect("none")
	n.site.put("a", crashingBuild("2"))
	n.await(overviewPath, "reloads/*/result=swapped")
	f.send(10)
	f.kafka.AwaitCommitted("connect-c", 11)

	f.sent++
	f.kafka.Produce(&kgo.Record{Topic: "in", Value: fmt.Append(nil, f.sent), Headers: []kgo.RecordHeader{{Key: "wanted"}}})
	f.expectLast("1")
}

func TestAChangedPinIsOnTrial(t *testing.T) {
	t.Parallel()
	f := newCluster(t)
	n := f.node(files{"a": build("1"), "b": crashingBuild("2")}).start()
	n.configure(stamper("transforms.t.plugin.version=1"))
	f.expect("1")
	n.configure(stamper("transforms.t.plugin.version=2"))
	n.awaitServing("2")
	f.expect("1")
}

func TestCopyingTheOldBuildOverTheNewGoesBack(t *testing.T) {
	t.Parallel()
	for name, start := range modes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := start(t)
			n := f.node(files{"old": build("1.0.0"), "new": build("1.1.0")}).start(stamper())
			f.expect("1.1.0")
			n.site.put("new", build("1.0.0"))
			n.awaitServing("1.0.0")
			f.expect("1.0.0")
			n.stop()
			n.start(stamper())
			f.expect("1.0.0")
		})
	}
}

func TestATrapThatNoRecordCausesIsLogged(t *testing.T) {
	t.Parallel()
	// The plugin traps in each call but its first.
	const trapsLater = "i32.const 512 i32.load if unreachable end i32.const 512 i32.const 1 i32.store "
	f := newFleet(t)
	n := f.node(files{"a": tiny{Version: "1", Before: trapsLater}.Native()}).start(stamper())
	f.expect("1")
	f.expect("1")
	if log := n.site.log.String(); !strings.Contains(log, "[WARN]") || !strings.Contains(log, "unreachable") {
		t.Error("the log has no warning of the trap")
	}
}
