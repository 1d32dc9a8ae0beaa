package pipeline_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/host/internal/pipeline"
	"github.com/ferrule-connect/ferrule/host/internal/plugins"
)

var (
	chains    = flag.Int("chains", 200, "how many chains TestEveryWayGivesTheSameOutcome generates")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first of those chains")
)

const recordsPerChain = 40

// An outcome is what became of a record, in a form that can be compared.
type outcome struct{ results, failure string }

// asData returns the same text for JSON that has the same data in the same order. It keeps a repeated key, and any other text as it is.
func asData(text []byte) string {
	if !json.Valid(text) || !utf8.Valid(text) {
		return fmt.Sprintf("%t %q", text == nil, text)
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var data []byte
	for {
		token, err := decoder.Token()
		if err != nil {
			return string(data)
		}
		switch token := token.(type) {
		case json.Number:
			number, _ := new(big.Rat).SetString(string(token))
			data = fmt.Appendf(data, "%s ", number.RatString())
		case string:
			data = fmt.Appendf(data, "%q ", token)
		default:
			data = fmt.Appendf(data, "%v ", token)
		}
	}
}

func outcomesOf(t *testing.T, chain *pipeline.Chain, values [][]byte) (all []outcome) {
	var batch []pipeline.Item
	for i, value := range values {
		meta := abi.Record{Topic: "in", Offset: int64(i), Timestamp: 1_700_000_000_000}
		batch = append(batch, pipeline.FromWire(meta, connector.Wire{Key: []byte("1"), Value: bytes.Clone(value)}))
	}
	err := chain.Process(t.Context(), batch, func(outcomes []pipeline.Outcome) error {
		for _, o := range outcomes {
			if o.Failure != nil {
				all = append(all, outcome{failure: o.Failure.Stage + ": " + o.Failure.Error()})
				continue
			}
			results := o.DroppedBy
			for _, r := range o.Results {
				// A key's bytes choose the partition, so they must be the very same.
				results += fmt.Sprintf("%s %q %q %s", r.Topic, r.Wire.Key, r.Wire.Headers, asData(r.Wire.Value))
			}
			all = append(all, outcome{results: results})
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return all
}

// startBundled starts a chain of bundled stages. It skips the test if they refuse their settings.
func (b *bench) startBundled(t *testing.T, registry *plugins.Registry, raw settings) *pipeline.Chain {
	parsed := b.worker.ParseConnector(raw)
	choices := map[*pipeline.Stage]pipeline.Choice{}
	for _, stage := range parsed.Spec.Stages() {
		bundled, err := registry.Bundled(t.Context(), stage.Role, plugins.Full)
		i := slices.IndexFunc(bundled, func(p plugins.Plugin) bool { return slices.Contains(p.Types, stage.Type) })
		if i < 0 {
			t.Fatalf("no plugin provides %s: %v", stage.Type, err)
		}
		// The generator gives some settings to every transform, whether it has them or not.
		declared := maps.Clone(stage.Raw)
		maps.DeleteFunc(declared, func(name, _ string) bool {
			return !slices.ContainsFunc(bundled[i].Settings, func(s abi.Setting) bool { return s.Name == name })
		})
		choices[stage] = pipeline.Choice{Plugin: bundled[i], Settings: declared}
	}
	program, problems := parsed.Spec.Bind(choices)
	if err := problems.Err(); err != nil {
		t.Fatal(err)
	}
	chain, err := program.Start(t.Context(), nil)
	if err != nil {
		t.Skip(err)
	}
	t.Cleanup(chain.Close)
	return chain
}

// A tally shows that the generated cases are worth their time.
type tally struct {
	records, succeeded, otherFault int
	opened, spliced                int // at most one for each record
}

// For a longer run: go test ./host/internal/pipeline -run EveryWay -chains 20000 -seed 1000.
func TestEveryWayGivesTheSameOutcome(t *testing.T) {
	// A result that nests too deeply counts as a crash, and one chain may make many of those.
	b := newBench(t, map[string]string{"record.max.depth": fmt.Sprint(maxDepth), "plugin.max.crashes": "1000"})
	registry := plugins.New(b.engine, nil, hclog.NewNullLogger())
	tallies := map[bool]*tally{false: {}, true: {}}
	for i := range uint64(*chains) {
		t.Run(fmt.Sprint("seed ", *firstSeed+i), func(t *testing.T) {
			g := newGenerator(*firstSeed + i)
			raw := g.connector()
			var values [][]byte
			for range recordsPerChain {
				values = append(values, g.record())
			}
			compareWays(t, raw, values, b.startBundled(t, registry, raw), tallies[g.hasSchema])
		})
	}
	for hasSchema, n := range tallies {
		t.Logf("with a schema %t: %+v", hasSchema, *n)
		isEnough := n.records > *chains*recordsPerChain/3 && n.succeeded > n.records/4 && n.opened > n.records/5 && n.spliced > n.records/15
		if *chains >= 100 && (!isEnough || n.otherFault > n.records/50) {
			t.Errorf("with a schema %t, the cases test too little: %+v", hasSchema, *n)
		}
	}
}

func compareWays(t *testing.T, raw settings, values [][]byte, chain *pipeline.Chain, n *tally) {
	var counts pipeline.SpliceCounts
	chain.CountSplices(&counts)
	run := func(way pipeline.Way, isJoined bool) []outcome {
		counts = pipeline.SpliceCounts{}
		chain.Replan(way, isJoined)
		outcomes := outcomesOf(t, chain, values)
		if way != pipeline.SlotsFromBytes && counts.Opened > 0 {
			t.Fatalf("%s has opened bytes", way)
		}
		return outcomes
	}
	hasOtherFault := map[int]bool{}
	compare := func(what string, all, wanted []outcome, isExcused func(got, want outcome) bool) {
		for i, got := range all {
			switch want := wanted[i]; {
			case strings.Contains(got.results+got.failure+want.results+want.failure, secret):
				t.Fatalf("%s: a hidden field gets through\n%s", what, describe(raw, values[i], got, want))
			case got == want:
			case isExcused(got, want):
				hasOtherFault[i] = hasOtherFault[i] || isSameStage(got, want)
			default:
				t.Fatalf("%s: the outcomes differ\n%s", what, describe(raw, values[i], got, want))
			}
		}
	}

	joined, apart := run(pipeline.Whole, true), run(pipeline.Whole, false)
	compare("a call for each stage, against one call", apart, joined, dependsOnCalls)
	for _, way := range []pipeline.Way{pipeline.SlotsFromValues, pipeline.SlotsFromBytes} {
		compare(string(way)+", in a call for each stage", run(way, false), apart, isSameStage)
		compare(string(way)+", in one call", run(way, true), joined, isSameStage)
	}

	// The last run has gone the default way.
	n.opened += min(counts.Opened, len(values))
	n.spliced += min(counts.Spliced, len(values))
	n.records += len(values)
	for i, o := range joined {
		if o.failure == "" {
			n.succeeded++
		}
		if hasOtherFault[i] {
			n.otherFault++
		}
	}
}

// describe shows a case, and two outcomes from shortly before where they differ.
func describe(raw settings, value []byte, got, want outcome) string {
	var config []string
	for _, name := range slices.Sorted(maps.Keys(raw)) {
		if strings.Contains(name, "value.converter.") || strings.HasPrefix(name, "transforms.") || strings.HasPrefix(name, "predicates.") {
			config = append(config, name+"="+raw[name])
		}
	}
	same := 0
	for same < min(len(got.results), len(want.results)) && got.results[same] == want.results[same] {
		same++
	}
	from := max(0, same-100)
	return fmt.Sprintf("config: %s\n   got: %.300s%s\n  want: %.300s%s\nrecord: %#q", config, got.results[from:], got.failure, want.results[from:], want.failure, value)
}

// isSameStage reports whether one transform has failed in both. Where a record has several faults, a transform
// may name one when it has the whole value, and another when it has slots.
func isSameStage(got, want outcome) bool {
	stage, _, ok := strings.Cut(got.failure, `": `)
	return ok && strings.HasPrefix(stage, pipeline.Transformation) && strings.HasPrefix(want.failure, stage+`": `)
}

// dependsOnCalls excuses what the host does once for each call, whichever way the value goes. It reads the value before
// the call, even if a guard or an earlier stage then spares the record, and it checks the depth of the result after the call.
func dependsOnCalls(apart, joined outcome) bool {
	return isSameStage(apart, joined) || strings.HasPrefix(joined.failure, pipeline.ValueConverter) || strings.Contains(apart.failure, "nest too deeply")
}
