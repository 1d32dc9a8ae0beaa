package oracle

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"testing"

	"github.com/ferrule-connect/ferrule/host"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/testing/guesttest"
	"github.com/ferrule-connect/ferrule/internal/testing/peer"
)

// AskConnect fills in each group's answers, from the classes in one of testdata/peers' sets of jars.
// The set needs connect-api, connect-json, and whatever else the configs name.
func AskConnect(t testing.TB, set string, groups []Group) {
	t.Helper()
	var stderr bytes.Buffer
	java := peer.Java(t, set, "../kafka/Oracle.java")
	java.Stdin, java.Stderr = bytes.NewReader(encodeLines(t, groups)), &stderr
	out, err := java.Output()
	if err != nil {
		t.Fatalf("Oracle.java: %v\n%s", err, &stderr)
	}
	answered := decodeLines[Group](t, out)
	if len(answered) != len(groups) {
		t.Fatalf("Oracle.java answered %d groups of %d", len(answered), len(groups))
	}
	for i, g := range answered {
		groups[i].Answers, groups[i].Java = g.Answers, g.Java
	}
}

// Ferrule is a worker with the bundled plugins.
type Ferrule struct{ worker *host.Worker }

// NewFerrule starts such a worker.
func NewFerrule(t testing.TB) Ferrule {
	t.Helper()
	worker, problems := host.New(t.Context(), host.Options{
		Config:  map[string]string{"bootstrap.servers": "127.0.0.1:9092", "plugin.cache.dir": guesttest.CacheDir()}, // Try connects to nothing.
		Classes: []connector.Class{{Names: []string{"Oracle"}, NewSink: func(connector.Config) (connector.Sink, error) { return sink{}, nil }}},
	})
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	return Ferrule{worker}
}

// Validate returns the problems in a group's config.
func (f Ferrule) Validate(t testing.TB, g *Group) []host.Problem {
	return f.worker.Validate(t.Context(), whole(g.Config))
}

// Ask returns Ferrule's answer for each of the group's records.
func (f Ferrule) Ask(t testing.TB, g *Group) []Answer {
	t.Helper()
	var out bytes.Buffer
	answers := make([]Answer, len(g.Records))
	if _, err := f.worker.Try(t.Context(), whole(g.Config), host.TryOptions{In: bytes.NewReader(encodeLines(t, g.Records)), Envelope: true, Out: &out}); err != nil {
		if len(f.Validate(t, g)) == 0 {
			t.Fatalf("%v: %v", g.Config, err)
		}
		for i := range answers {
			answers[i].Error = "config: " + err.Error()
		}
		return answers
	}
	lines := decodeLines[json.RawMessage](t, out.Bytes())
	if len(lines) != len(answers) {
		t.Fatalf("%v: %d results for %d records", g.Config, len(lines), len(answers))
	}
	for i, line := range lines {
		var result struct{ Error, Stage, Dropped string }
		check(t, json.Unmarshal(line, &result))
		if result.Error != "" {
			answers[i].Error = result.Stage + ": " + result.Error
		} else if result.Dropped == "" {
			check(t, json.Unmarshal(line, &answers[i].Record))
		}
	}
	return answers
}

func whole(config map[string]string) map[string]string {
	whole := map[string]string{"name": "oracle", "connector.class": "Oracle", "topics": "any"}
	maps.Copy(whole, config)
	return whole
}

// A sink has no mapper, so Try writes each result back with the converters.
type sink struct{}

func (sink) Plan() connector.SinkPlan { return connector.SinkPlan{InFlight: 1, Batch: 1} }

func (sink) Prepare(*connector.Record) (connector.Message, error) { return connector.Message{}, nil }

func (sink) Open(connector.Task) (connector.Writer, error) {
	return nil, errors.New("this sink is only for trying")
}
