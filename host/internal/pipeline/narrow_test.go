package pipeline_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ferrule-connect/ferrule/host/internal/pipeline"
	"github.com/ferrule-connect/ferrule/host/internal/plugins"
	"github.com/ferrule-connect/ferrule/internal/testing/guesttest"
)

// witnessed makes a program of the witness's stages from lines of a config.
func (b *bench) witnessed(lines ...string) *pipeline.Program {
	raw := map[string]string{"name": "c", "connector.class": "KafkaSink", "topics": "in", "target.topic": "out", "errors.tolerance": "all", "transforms": "t", "transforms.t.type": "Witness"}
	for _, line := range lines {
		name, value, _ := strings.Cut(line, "=")
		raw[name] = value
	}
	module, err := b.engine.Load(b.t.Context(), "witness.wasm", guesttest.Build(b.t, "testdata/guests/witness"))
	if err != nil {
		b.t.Fatal(err)
	}
	connector := b.worker.ParseConnector(raw)
	if err := connector.Err(); err != nil {
		b.t.Fatal(err)
	}
	choices := map[*pipeline.Stage]pipeline.Choice{}
	for _, stage := range connector.Spec.Stages() {
		for _, provided := range module.Manifest.Provides {
			if provided.Types[0] == stage.Type {
				choices[stage] = pipeline.Choice{Plugin: plugins.Plugin{Provided: provided, Module: module}, Settings: stage.Raw}
			}
		}
	}
	program, problems := connector.Spec.Bind(choices)
	if err := problems.Err(); err != nil {
		b.t.Fatal(err)
	}
	return program
}

// values returns the values of a batch's results, and the errors of its failures.
func (b *bench) values(program *pipeline.Program, batch []pipeline.Item) string {
	var all []string
	err := b.start(program, nil).Process(b.t.Context(), batch, func(outcomes []pipeline.Outcome) error {
		for _, o := range outcomes {
			if o.Failure != nil {
				all = append(all, o.Failure.Error())
			}
			for _, result := range o.Results {
				all = append(all, string(result.Wire.Value))
			}
		}
		return nil
	})
	if err != nil {
		b.t.Fatal(err)
	}
	return strings.Join(all, " ")
}

const sawSecret = "it has seen a secret"

func TestAHiddenFieldReachesNoStage(t *testing.T) {
	const (
		plain = `{"secret":"secret","name":"ann","c":{"card":"secret","city":"ann"}}`
		typed = `{"schema":{"type":"struct","doc":"secret","fields":[{"field":"secret","type":"string","default":"secret"},{"field":"name","type":"string"}]},` +
			`"payload":{"secret":"secret","name":"ann"}}`
	)
	b := newBench(t, nil)
	for _, form := range []string{"value", "fields", "document", "json", "bytes"} {
		t.Run(form, func(t *testing.T) {
			run := func(value string, lines ...string) string {
				return b.values(b.witnessed(append(lines, "transforms.t.form="+form)...), items(value))
			}
			const list = "transforms.t.plugin.fields=name,c.city"
			if got := run(plain); !strings.Contains(got, sawSecret) {
				t.Errorf("with no list, the witness says %s", got)
			}
			if got, want := run(plain, list), strings.Replace(plain, "ann", "bob", 1); got != want {
				t.Errorf("got %s, want %s", got, want)
			}
			got := run(typed, list, "value.converter=JsonConverter", "value.converter.schemas.enable=true")
			keepsSchema := form != "document" && form != "json"
			if !strings.Contains(got, `"payload":{"secret":"secret","name":"bob"}`) || strings.Contains(got, `"default":"secret"`) != keepsSchema {
				t.Errorf("with a schema, got %s", got)
			}
			want := "is string and not an object"
			if !keepsSchema {
				want = `secret`
			}
			got = run(plain, list, "value.converter=StringConverter")
			if !strings.Contains(got, want) || strings.Contains(got, sawSecret) || strings.Contains(got, "bob") == keepsSchema {
				t.Errorf("for JSON text, got %s", got)
			}
		})
	}
}

func TestANarrowedStageDropsEmitsAndFails(t *testing.T) {
	b := newBench(t, nil)
	batch := items(`{"secret":1,"name":"drop"}`, `["secret"]`, `{"secret":2,"name":"emit"}`, `{"secret":3,"name":"key"}`, `{"copy":4,"name":"emit"}`)
	batch = append(batch, items("")...)
	batch[len(batch)-1].Wire.Value = nil
	got := b.values(b.witnessed("transforms.t.plugin.fields=name"), batch)
	for _, want := range []string{
		`transform "t": the value is array and not an object`,
		`{"secret":2,"name":"emit","copy":true}`, `{"secret":2,"name":"bob"}`, `{"secret":3,"name":"key"}`,
		`it writes a field that the value already has, and that plugin.fields hides; list that field there, or have the plugin write another name `,
	} {
		if !strings.Contains(got, want) {
			t.Errorf("%s is not in %s", want, got)
		}
	}
	if strings.Contains(got, "drop") {
		t.Errorf("got %s", got)
	}
}

func TestANarrowedStageSharesNoInstance(t *testing.T) {
	b := newBench(t, nil)
	// The first stage keeps what it sees where every stage of its instance can find it.
	chain := []string{
		"transforms=keeper,t", "transforms.keeper.type=Witness", "transforms.keeper.keep=true",
		"predicates=p", "predicates.p.type=Blind", "transforms.t.predicate=p",
	}
	const value = `{"secret":1,"name":"ann"}`
	for _, c := range []struct{ lists, want string }{
		{"predicates.p.plugin.fields=", sawSecret},
		{"transforms.t.plugin.fields=name", sawSecret},
		{"transforms.t.plugin.fields=name predicates.p.plugin.fields=", `{"secret":1,"name":"bob"}`},
	} {
		if got := b.values(b.witnessed(append(chain, strings.Fields(c.lists)...)...), items(value)); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", c.lists, got, c.want)
		}
	}
}

func TestTheListHoldsInATraceAndWithEarlierSettings(t *testing.T) {
	b := newBench(t, nil)
	program := b.witnessed("transforms.t.plugin.fields=name")
	stage := program.Spec.Steps[0].Stage
	earlier, _ := program.Choice(stage)
	earlier.Settings = map[string]string{"form": "bytes", "plugin.fields": "name,secret"}
	program, _ = program.With(pipeline.Alternative{stage: earlier})
	snapshots, err := program.Trace(t.Context(), items(`{"secret":1,"name":"ann"}`)[0], func([]pipeline.Outcome) error { return nil })
	if err != nil || len(snapshots) != 2 || len(snapshots[1].Items) != 1 {
		t.Fatal(snapshots, err)
	}
	if got := string(snapshots[1].Items[0].Wire.Value); got != `{"secret":1,"name":"bob"}` {
		t.Errorf("got %s", got)
	}
}

func TestAccess(t *testing.T) {
	b := newBench(t, nil)
	for line, want := range map[string]string{
		"transforms.t.form=value":            "{[key value] [key value] all []}",
		"transforms.t.form=fields":           "{[key value] [key value] named [name c]}",
		"transforms.t.plugin.fields=a,`b.c`": "{[key value] [key value] listed [a `b.c`]}",
	} {
		program := b.witnessed(line)
		b.start(program, nil)
		if got := fmt.Sprint(program.Access()[`transform "t"`]); got != want {
			t.Errorf("%s: got %s, want %s", line, got, want)
		}
	}
}
