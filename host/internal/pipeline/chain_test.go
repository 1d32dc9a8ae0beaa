package pipeline_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/host/internal/config"
	"github.com/ferrule-connect/ferrule/host/internal/memory"
	"github.com/ferrule-connect/ferrule/host/internal/pipeline"
	"github.com/ferrule-connect/ferrule/host/internal/plugins"
	"github.com/ferrule-connect/ferrule/host/internal/sandbox"
	"github.com/ferrule-connect/ferrule/internal/testing/guesttest"
	"github.com/ferrule-connect/ferrule/io/kafka"
)

// A bench makes programs whose stages are builds of the probe.
type bench struct {
	t      *testing.T
	worker *config.Worker
	engine *sandbox.Engine
}

func newBench(t *testing.T, settings map[string]string) *bench {
	all := map[string]string{"bootstrap.servers": "127.0.0.1:1", "value.converter": "JsonConverter", "value.converter.schemas.enable": "false", "plugin.call.timeout.ms": "60000"}
	maps.Copy(all, settings)
	worker, problems := config.ParseWorker(all, config.Context{Classes: []connector.Class{kafka.Connector()}, Log: hclog.NewNullLogger()})
	if err := problems.Err(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if left := worker.Memory.GuestBytes(); left != 0 {
			t.Errorf("%d bytes of guests' memory are not freed", left)
		}
	})
	return &bench{t, worker, sandbox.NewEngine(worker.Limits, guesttest.CacheDir(), 1<<30, hclog.NewNullLogger())}
}

// program has one stage for each version. Stages of different versions run in different instances.
func (b *bench) program(versions ...string) *pipeline.Program {
	raw := map[string]string{"name": "c", "connector.class": "KafkaSink", "topics": "in", "target.topic": "out", "errors.tolerance": "all", "transforms": strings.Join(versions, ",")}
	for _, version := range versions {
		raw["transforms."+version+".type"] = "Probe"
	}
	spec := b.worker.ParseConnector(raw).Spec
	choices := map[*pipeline.Stage]pipeline.Choice{}
	for _, stage := range spec.Stages() {
		choices[stage] = b.probe(stage.Alias)
	}
	program, problems := spec.Bind(choices)
	if err := problems.Err(); err != nil {
		b.t.Fatal(err)
	}
	return program
}

func (b *bench) probe(version string) pipeline.Choice {
	module, err := b.engine.Load(b.t.Context(), "probe.wasm", guesttest.Probe(b.t, version))
	if err != nil {
		b.t.Fatal(err)
	}
	return pipeline.Choice{Plugin: plugins.Plugin{Provided: module.Manifest.Provides[0], Module: module}}
}

func (b *bench) start(program *pipeline.Program, trial *pipeline.Trial) pipeline.Processor {
	chain, err := program.Start(b.t.Context(), nil)
	if err != nil {
		b.t.Fatal(err)
	}
	chain.Try(trial)
	b.t.Cleanup(chain.Close)
	return chain
}

func items(values ...string) (batch []pipeline.Item) {
	for _, value := range values {
		batch = append(batch, pipeline.FromWire(abi.Record{Topic: "in"}, connector.Wire{Value: []byte(value)}))
	}
	return batch
}

// summarize returns each record's count of results, or its error.
func summarize(ctx context.Context, p pipeline.Processor, batch []pipeline.Item) (all []string, _ error) {
	err := p.Process(ctx, batch, func(outcomes []pipeline.Outcome) error {
		for _, o := range outcomes {
			if o.Failure != nil {
				all = append(all, o.Failure.Error())
			} else {
				all = append(all, fmt.Sprint(len(o.Results)))
			}
		}
		return nil
	})
	return all, err
}

func TestEachRecordGetsItsOwnOutcome(t *testing.T) {
	b := newBench(t, map[string]string{"record.max.bytes": "1000"})
	cases := []struct {
		item pipeline.Item
		want string
	}{
		{items(`{}`)[0], "1"},
		{items(`{"do":"drop"}`)[0], "0"},
		{items(`{"do":"split","n":3}`)[0], "9"},
		{items(`{"do":"fail","only":"2"}`)[0], `transform "2": told to fail`},
		{items(`{"do":"panic","only":"2"}`)[0], "told to panic"},
		{items(`{`)[0], "value.converter: "},
		{items(strings.Repeat(" ", 1001))[0], "it has 1001 bytes, and record.max.bytes is 1000"},
		{items(`{"do":"pad","n":100}`)[0], "its result has 2043 bytes, and record.max.bytes is 1000"},
		{pipeline.Empty(), "0"},
		{pipeline.Failed(&pipeline.Failure{Err: errors.New("unreadable")}), "unreadable"},
	}
	var batch []pipeline.Item
	for _, c := range cases {
		batch = append(batch, c.item)
	}
	got, err := summarize(t.Context(), b.start(b.program("1", "2"), nil), batch)
	if err != nil || len(got) != len(cases) {
		t.Fatal(got, err)
	}
	for i, c := range cases {
		if got[i] != c.want && (len(c.want) == 1 || !strings.Contains(got[i], c.want)) {
			t.Errorf("record %d: got %q, want %q", i, got[i], c.want)
		}
	}
}

func TestLargeResultsAreEmittedInPartsAndNoRecordIsRunTwice(t *testing.T) {
	const records = 120
	b := newBench(t, nil)
	var values []string
	for n := range records {
		// The first stage pads each to 50 kB, and the second to 1 MB. Either would drop a record that it had seen.
		values = append(values, fmt.Sprintf(`{"do":"pad","n":50000,"id":"%d"}`, n))
	}
	next, largest := 0, 0
	err := b.start(b.program("1", "2"), nil).Process(t.Context(), items(values...), func(outcomes []pipeline.Outcome) error {
		bytes := 0
		for _, o := range outcomes {
			if len(o.Results) != 1 || !strings.Contains(string(o.Results[0].Wire.Value[:60]), fmt.Sprintf(`"id":"%d"`, next)) {
				t.Fatalf("record %d has %d results, or another's, and the failure %v", next, len(o.Results), o.Failure)
			}
			bytes += len(o.Results[0].Wire.Value)
			next++
		}
		largest = max(largest, bytes)
		return nil
	})
	if err != nil || next != records || largest < 1_000_000 || largest > 10<<20 {
		t.Errorf("%d records came out, with at most %d bytes at once, and the error %v", next, largest, err)
	}
}

func TestTrials(t *testing.T) {
	b := newBench(t, nil)
	// The first stage is on trial against version 0, and the second against version 1.
	program := b.program("3", "2")
	first, second := program.Spec.Steps[0].Stage, program.Spec.Steps[1].Stage
	undoFirst, undoSecond := pipeline.Alternative{first: b.probe("0")}, pipeline.Alternative{second: b.probe("1")}
	const noVerdict = -2
	for _, c := range []struct {
		name, record string
		alternatives []pipeline.Alternative
		want         string
		verdict      int
		left         string // whether each stage is still on trial
	}{
		{"sound builds", `{}`, []pipeline.Alternative{undoFirst, undoSecond}, "1 1 1", noVerdict, "false false"},
		{"a record that does not reach the second stage", `{"do":"drop"}`, []pipeline.Alternative{undoFirst, undoSecond}, "1 0 1", noVerdict, "false true"},
		{"a crash of the first", `{"do":"panic","only":"3"}`, []pipeline.Alternative{undoFirst, undoSecond}, "", 0, "true true"},
		{"a crash of the second", `{"do":"panic","only":"2"}`, []pipeline.Alternative{undoFirst, undoSecond}, "", 1, "true true"},
		{"a crash that the earlier build shares", `{"do":"panic","except":"3"}`, []pipeline.Alternative{undoSecond}, "1 crash 1", noVerdict, "false false"},
		{"a crash with nothing to go back to", `{"do":"panic","only":"2"}`, []pipeline.Alternative{undoFirst}, "", -1, "true true"},
	} {
		counts := map[*pipeline.Stage]*pipeline.Count{first: pipeline.NewCount(3), second: pipeline.NewCount(3)}
		trial := &pipeline.Trial{Counts: counts, Alternatives: c.alternatives, Notify: func() {}}
		// A stage would drop a record with an id if its instance saw that twice.
		got, err := summarize(t.Context(), b.start(program, trial), items(`{"id":"first"}`, c.record, `{"id":"last"}`))
		for i := range got {
			if strings.Contains(got[i], "told to panic") {
				got[i] = "crash"
			}
		}
		verdict := noVerdict
		if v := trial.Verdict(); v != nil {
			verdict = v.Alternative
		}
		left := fmt.Sprint(!counts[first].IsOver(), !counts[second].IsOver())
		if strings.Join(got, " ") != c.want || verdict != c.verdict || left != c.left || errors.Is(err, pipeline.ErrHeld) != (verdict != noVerdict) {
			t.Errorf("%s: got %v and %v, the verdict %d, and on trial %s", c.name, got, err, verdict, left)
		}
	}
}

func TestATrialThatIsClosedHoldsNoTask(t *testing.T) {
	b := newBench(t, nil)
	program := b.program("2")
	stage := program.Spec.Steps[0].Stage
	trial := &pipeline.Trial{Counts: map[*pipeline.Stage]*pipeline.Count{stage: pipeline.NewCount(9)}, Notify: func() {}}
	trial.Close()
	got, err := summarize(t.Context(), b.start(program, trial), items(`{"do":"panic"}`))
	if err != nil || len(got) != 1 || !strings.Contains(got[0], "told to panic") || trial.Verdict() != nil {
		t.Errorf("got %v and %v", got, err)
	}
}

func TestAFullBudgetCostsTheLargestInstanceAndNoRecord(t *testing.T) {
	b := newBench(t, map[string]string{"worker.memory.max.bytes": fmt.Sprint(200 << 20)})
	program := b.program("1")
	keep := func(p pipeline.Processor, mebibytes int) error {
		got, err := summarize(t.Context(), p, items(fmt.Sprintf(`{"do":"keep","n":%d}`, mebibytes)))
		if err == nil && !slices.Equal(got, []string{"1"}) {
			t.Errorf("the record's outcome is %v", got)
		}
		return err
	}
	leaking, small := b.start(program, nil), b.start(program, nil)
	// The idle instance makes room, and its next record goes to a fresh one.
	if err := errors.Join(keep(leaking, 70), keep(small, 30), keep(leaking, 1)); err != nil {
		t.Fatal(err)
	}
	// A fresh instance that is too large by itself fails its task, while the other goes on.
	var both sync.WaitGroup
	both.Go(func() {
		if err := keep(small, 0); err != nil {
			t.Error(err)
		}
	})
	if err := keep(leaking, 150); !errors.Is(err, memory.ErrExhausted) {
		t.Errorf("got %v", err)
	}
	both.Wait()
}

func TestAnIdleChainFreesOnlyBundledInstancesAndGoesOn(t *testing.T) {
	for _, isBundled := range []bool{false, true} {
		b := newBench(t, nil)
		program := b.program("v1")
		choice := b.probe("v1")
		choice.Plugin.Bundled = isBundled
		program, _ = program.With(map[*pipeline.Stage]pipeline.Choice{program.Spec.Stages()[0]: choice})
		chain := b.start(program, nil).(*pipeline.Chain)
		chain.BecomeIdle()
		if isFreed := b.worker.Memory.GuestBytes() == 0; isFreed != isBundled {
			t.Errorf("bundled is %v, and freed is %v", isBundled, isFreed)
		}
		results := 0
		err := chain.Process(t.Context(), items(`{"a":1}`), func(outcomes []pipeline.Outcome) error {
			results += len(outcomes[0].Results)
			return nil
		})
		if err != nil || results != 1 {
			t.Errorf("got %d results and the error %v", results, err)
		}
	}
}
