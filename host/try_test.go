package host_test

import (
	"bufio"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ferrule-connect/ferrule/internal/testing/guesttest"
)

func TestChains(t *testing.T) {
	t.Parallel()
	s := newSite(t).installProbe("1")
	worker := s.newWorker()
	mask := []string{"transforms.m.type=MaskField$Value", "transforms.m.fields=card"}
	flagged := []string{"predicates=f", "predicates.f.type=Flagged"}
	for name, c := range map[string]struct {
		settings [][]string
		in, want []string // want holds a part of each line
	}{
		"a predicate in another module": {
			[][]string{mask, flagged, {"transforms=m", "transforms.m.predicate=f"}},
			[]string{`{"k":"a","card":"1","flag":true}`, `{"k":"a","card":"1"}`}, []string{`"card":""`, `"card":"1"`},
		},
		"negated in another module": {
			[][]string{mask, flagged, {"transforms=m", "transforms.m.predicate=f", "transforms.m.negate=true"}},
			[]string{`{"k":"a","card":"1","flag":true}`, `{"k":"a","card":"1"}`}, []string{`"card":"1"`, `"card":""`},
		},
		"a predicate in the same module": {
			[][]string{probing, flagged, {"transforms.p.predicate=f"}},
			[]string{`{"k":"a","do":"drop","flag":true}`, `{"k":"a","do":"drop"}`}, []string{`{"offset":0,"dropped":"p"}`, `"do":"drop"}`},
		},
		"results go on through later stages": {
			[][]string{mask, probing, {"transforms=p,m"}},
			[]string{`{"k":"a","card":"1","do":"split","n":2}`}, []string{`"in:0:0","variables":{"k":"a","card":""`, `"in:0:0:1","variables":{"k":"a","card":""`},
		},
		"neighbours in one module split in order": {
			[][]string{probing, {"transforms=p,q", "transforms.q.type=Probe"}},
			[]string{`{"k":"a","do":"split","n":2}`}, []string{`"n":2,"version":"1"}`, `"version":"1","part":1}`, `"part":1,"version":"1"}`, `"in:0:0:3"`},
		},
		"the step that fails is named": {
			[][]string{mask, {"transforms=i,m", "transforms.i.type=InsertField$Value", "transforms.i.topic.field=t"}},
			[]string{`{"card":{"a":1},"k":"a"}`, `7`}, []string{`"t":"in"`, `"error":"transform \"i\": it is int64`},
		},
		"bytes go to a stage before the converter sees them": {
			[][]string{{"transforms=u", "transforms.u.type=Upper", "transforms.u.form=bytes", "message.path.messageName=K", "message.path.correlationKey=K"}},
			[]string{`{"k":"a"}`, `{"k":true}`}, []string{`"variables":{"K":"A"}`, `"stage":"VALUE_CONVERTER"`},
		},
		"JSON text": {
			[][]string{mask, {"transforms=m,u", "transforms.u.type=Upper", "transforms.u.form=json", "message.path.messageName=K", "message.path.correlationKey=K"}},
			[]string{`{"k":"a","card":"x"}`, `{"k":true,"card":"x"}`}, []string{`"variables":{"K":"A","CARD":""}`, `the value that it returned: not JSON`},
		},
		"JSON in bytes is mapped": {
			[][]string{{"value.converter=ByteArrayConverter"}},
			[]string{`{"k":1,"timeToLive":5}`, `{"k":`, `text`}, []string{`"correlationKey":"1","timeToLive":5`, `the value: not JSON`, `"stage":"TASK_PUT"`},
		},
		"JSON in a string is mapped": {
			[][]string{{"value.converter=StringConverter"}}, []string{`{"k":"a"}`}, []string{`"timeToLive":3600000,"messageId":"in:0:0","variables":{"k":"a"}`},
		},
		"a struct is mapped": {
			[][]string{probing, {"value.converter=JsonConverter"}},
			[]string{`{"schema":{"type":"struct","fields":[{"field":"k","type":"int8"},{"field":"d","type":"string","default":"x"}]},"payload":{"k":1}}`, `{"k":1}`},
			[]string{`"variables":{"k":1,"d":"x","version":"1"}`, `value.converter.schemas.enable=false`},
		},
		"a failure that may pass is retried": {
			[][]string{probing, {"errors.retry.timeout=-1", "errors.retry.delay.max.ms=1"}}, []string{`{"k":"a","do":"retry","n":3}`}, []string{`"version":"1"`},
		},
		"until the time is up": {
			[][]string{probing, {"errors.retry.timeout=20"}}, []string{`{"k":"a","do":"retry","n":1000}`}, []string{`not yet`},
		},
		"but not by default": {
			[][]string{probing}, []string{`{"k":"a","do":"retry","n":1}`}, []string{`not yet`},
		},
	} {
		config := s.sink()
		for _, settings := range c.settings {
			config = with(config, settings...)
		}
		got := s.try(worker, config, false, c.in...)
		for i, want := range c.want {
			if len(got) != len(c.want) || !strings.Contains(got[i], want) {
				t.Errorf("%s: line %d lacks %s:\n%s", name, i, want, strings.Join(got, "\n"))
				break
			}
		}
	}
}

// The mapper's own tests run it natively; this holds the bundled module to Jayway's answers too.
func TestTheSandboxedMapperGivesJaywaysKeys(t *testing.T) {
	t.Parallel()
	file, err := os.Open(filepath.Join(guesttest.Root(), "testdata", "jayway", "paths.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	s := newSite(t)
	worker, checked := s.newWorker(), 0
	for lines := bufio.NewScanner(file); lines.Scan(); {
		var c struct {
			Path     string
			Document json.RawMessage
			Jayway   struct {
				Outcome string
				Text    *string
			}
		}
		if err := json.Unmarshal(lines.Bytes(), &c); err != nil {
			t.Fatal(err)
		}
		// JsonConverter reads -0.0 as 0.0, here as in Connect, before Jayway would see it.
		if c.Jayway.Outcome == "invalid" || strings.Contains(string(c.Document), "-0.0}") {
			continue
		}
		config := s.sink("message.path.messageName="+c.Path, "message.path.correlationKey="+c.Path, "message.path.variables=", "message.path.timeToLive=",
			"message.lenient.conversions=true")
		var got struct {
			Zeebe struct{ CorrelationKey *string }
		}
		line := s.try(worker, config, false, string(c.Document))[0]
		if err := json.Unmarshal([]byte(line), &got); err != nil {
			t.Fatal(err)
		}
		if key, want := got.Zeebe.CorrelationKey, c.Jayway.Text; (key == nil) != (want == nil) || key != nil && *key != *want {
			t.Errorf("%s: got %s, but Jayway gives %s", c.Path, line, lines.Bytes())
		}
		checked++
	}
	if checked < 150 {
		t.Errorf("only %d pairs were checked", checked)
	}
}
