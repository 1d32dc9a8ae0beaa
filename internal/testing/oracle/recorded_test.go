package oracle_test

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ferrule-connect/ferrule/internal/testing/oracle"
)

const recording = "../../../testdata/connect/answers.jsonl"

func TestRecordedAnswers(t *testing.T) {
	report := oracle.Judge(t, oracle.Load(t, recording), rules)
	checkShares(t, report, 800)
	checkCoverage(t, report, basics())
}

// checkShares keeps the proof from resting on cases that show little.
func checkShares(t *testing.T, r oracle.Report, leastAgreed int) {
	t.Helper()
	if len(r.Agreed) < leastAgreed || r.BothFail*100 > 15*r.Cases || r.Excused*100 > 10*r.Cases {
		t.Errorf("of %d cases %d are the same, %d fail in both and %d are excused; want at least %d, and at most 15%% and 10%%",
			r.Cases, len(r.Agreed), r.BothFail, r.Excused, leastAgreed)
	}
}

func basics() []string {
	want := []string{"tombstone", "null key", "null field", "missing field", "chain of three", "dropped", "default", "headers by SimpleHeaderConverter", "JsonConverter$Key", "JsonConverter$Value"}
	for word := range strings.FieldsSeq("boolean int8 int16 int32 int64 float double bytes string array map struct Decimal Date Time Timestamp") {
		want = append(want, "type "+word)
	}
	for _, t := range transforms {
		if t.twoForms {
			want = append(want, t.name+"$Key", t.name+"$Value")
		} else {
			want = append(want, t.name)
		}
	}
	return want
}

// checkCoverage counts only cases in which both sides gave the same result, and only what was really applied to them.
func checkCoverage(t *testing.T, r oracle.Report, want []string) {
	t.Helper()
	covered := map[string]bool{}
	for i := range r.Agreed {
		cover(&r.Agreed[i], func(what string, holds bool) { covered[what] = covered[what] || holds })
	}
	for _, what := range want {
		if !covered[what] {
			t.Errorf("no case covers: %s", what)
		}
	}
}

var (
	typeInSchema = regexp.MustCompile(`"(?:type":"|name":"org.apache.kafka.connect.data.)(\w+)"`)
	typeInSpec   = regexp.MustCompile(`(\w+)(?:,|$)`)
)

func cover(c sample, note func(what string, holds bool)) {
	note("chain of three", len(c.Connect.Ran) >= 3)
	note("dropped", c.Connect.Record == nil)
	for alias := range strings.SplitSeq(c.Config["transforms"], ",") {
		prefix, applied := "transforms."+alias+".", slices.Contains(c.Connect.Ran, alias)
		if guard := c.Config[prefix+"predicate"]; guard != "" {
			note(fmt.Sprintf("%s negate=%t ran=%t", c.Type("predicates."+guard+".type"), c.Config[prefix+"negate"] == "true", applied), true)
		}
		if applied {
			coverTransform(c, prefix, note)
		}
	}
}

func coverTransform(c sample, prefix string, note func(string, bool)) {
	class := c.Type(prefix + "type")
	name, form, twoForms := strings.Cut(class, "$")
	converter, in := "value.converter", c.In.Value
	if form == "Key" {
		converter, in = "key.converter", c.In.Key
	}
	if twoForms || name == "ValueToKey" {
		note("tombstone", form == "Value" && in == nil)
		note("null key", form == "Key" && in == nil)
		if in == nil {
			return
		}
		coverData(c, class, converter, string(in), note)
	}
	note(class, true)
	if name == "HeaderFrom" || name == "InsertHeader" {
		note("headers by "+cmp.Or(c.Type("header.converter"), "SimpleHeaderConverter"), true)
	}
	for _, setting := range settingsUnder(c, prefix) {
		note(name+" "+setting, true)
		note("choice "+c.Config[prefix+setting], true)
		note("missing field", twoForms && strings.Contains(c.Config[prefix+setting], absent.name))
	}
	for _, match := range typeInSpec.FindAllStringSubmatch(c.Config[prefix+"spec"], -1) {
		note("cast to "+strings.ToLower(match[1]), true)
	}
}

func coverData(c sample, class, converter, in string, note func(string, bool)) {
	note(c.Type(converter)+formOf(strings.TrimSuffix(converter, ".converter")), true)
	for _, setting := range settingsUnder(c, converter+".") {
		note(c.Type(converter)+" "+setting, true)
	}
	note(class+" with a schema", strings.HasPrefix(in, `{"schema":{`))
	note(class+" without", c.Config[converter+".schemas.enable"] == "false")
	note("null field", strings.Contains(in, ":null,"))
	note("default", strings.Contains(in, `"default":`))
	for _, match := range typeInSchema.FindAllStringSubmatch(in, -1) {
		note("type "+match[1], true)
	}
}
