package oracle_test

import (
	"bytes"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ferrule-connect/ferrule/internal/testing/oracle"
)

// debeziums are the sets of jars in testdata/peers. The answers of each are recorded under its name.
var debeziums = []struct {
	set string
	old bool
}{{"debezium", false}, {"debezium-3.1", true}}

func debeziumRecording(set string) string { return "../../../testdata/debezium/" + set + ".jsonl" }

// debeziumRules are the differences that are meant. Each has a row of its name in docs/transforms.md.
var debeziumRules = []oracle.Rule{
	{Name: "added-container", Excuses: oracle.ConnectFails | oracle.Value | oracle.Headers, Applies: func(c sample, a aspect) bool {
		if a == oracle.ConnectFails {
			return lostContainer.MatchString(c.Connect.Error) && addsContainer(c)
		}
		// The same record may also have a float that Java 17 prints its own way.
		return addsContainer(c) && sameOnceBoth(c, a, func(text []byte) []byte { return roundScientific(payloadOf(text)) })
	}},
	{Name: "drop-from-tombstone", Excuses: oracle.ConnectFails, Applies: func(c sample, _ aspect) bool {
		return strings.HasPrefix(c.Connect.Error, "transforming: NullPointerException") && c.Ferrule.Record != nil && c.Ferrule.Record.Value == nil &&
			ran(c, `mode=delete-to-tombstone .*drop.fields.header.name=`) && len(c.In.Headers) > 0
	}},
	ferruleRefuses("deep-field", `^config: .*"\w+\.\w+\.\w+" is not of the form`),
}

var lostContainer = regexp.MustCompile(`^(transforming|writing): (NullPointerException|DataException: (Struct schemas do not match|Mismatching schema|No schema defined for key))`)

// addsContainer reports whether add.fields or add.headers names something that the event's schema has as a struct or map.
func addsContainer(c sample) bool {
	type schema struct {
		Field, Type string
		Fields      []schema
	}
	var in struct{ Schema schema }
	if json.Unmarshal(c.In.Value, &in) != nil {
		return false
	}
	items := c.Config[unwrap+"add.fields"] + "," + c.Config[unwrap+"add.headers"]
	isAdded := func(s schema) bool {
		return (s.Type == "struct" || s.Type == "map") && regexp.MustCompile(`(^|[, .])`+regexp.QuoteMeta(s.Field)+`($|[,:])`).MatchString(items)
	}
	return slices.ContainsFunc(in.Schema.Fields, func(s schema) bool { return isAdded(s) || slices.ContainsFunc(s.Fields, isAdded) })
}

func payloadOf(text []byte) []byte {
	var envelope struct{ Payload json.RawMessage }
	if json.Unmarshal(text, &envelope) != nil || envelope.Payload == nil {
		return text
	}
	return envelope.Payload
}

func TestRecordedDebezium(t *testing.T) {
	for _, d := range debeziums {
		t.Run(d.set, func(t *testing.T) {
			report := judgeChanges(t, oracle.Load(t, debeziumRecording(d.set)))
			checkShares(t, report, 60)
			checkChanges(t, report, d.old, false)
		})
	}
}

// restated are rules of docs/compatibility.md, as they show behind this transform.
var restated = []oracle.Rule{
	{Name: "before-1970", Excuses: oracle.Headers, Applies: func(c sample, a aspect) bool {
		return has(*c.Ferrule.Record, `1969-`) && sameWithout(c, a, beforeEpoch)
	}},
	{Name: "unread-part", Excuses: oracle.ConnectFails, Applies: func(c sample, _ aspect) bool {
		return strings.HasPrefix(c.Connect.Error, "reading the key") && c.Ferrule.Record == nil
	}},
	{Name: "digits", Excuses: oracle.Key | oracle.Value, Applies: func(c sample, a aspect) bool {
		return sameAfter(c, a, func(connect, _ []byte) []byte {
			return bytes.ReplaceAll(connect, []byte("1.2345678901234569E23"), []byte("123456789012345678901234.50"))
		})
	}},
}

// judgeChanges allows debeziumRules, and those of Kafka's rules that are about the converters.
func judgeChanges(t *testing.T, groups []oracle.Group) oracle.Report {
	t.Helper()
	allowed := slices.Concat(debeziumRules, restated)
	for _, rule := range rules {
		if slices.Contains(strings.Fields("unchanged-header schema-mismatch struct-default decimal-scale digits java-17-floats"), rule.Name) {
			allowed = append(allowed, rule)
		}
	}
	// Debezium knows an event only by its schema's name. The examples cover what Ferrule does with the others by default.
	groups = slices.Clone(groups)
	for i := range groups {
		groups[i].Config = maps.Clone(groups[i].Config)
		groups[i].Config[unwrap+"unwrap.schemaless"] = "false"
	}
	return oracle.Judge(t, groups, allowed)
}

var opInEvent = regexp.MustCompile(`"op":"(\w)"`)

// checkChanges wants each mode to have met a delete and a tombstone, with the same result on both sides.
// A large run must also have met each kind of event with every other setting.
func checkChanges(t *testing.T, r oracle.Report, old, large bool) {
	t.Helper()
	covered := map[string]bool{}
	for i := range r.Agreed {
		c, op := &r.Agreed[i], "tombstone"
		if match := opInEvent.FindSubmatch(c.In.Value); match != nil {
			op = string(match[1])
		}
		if op != "tombstone" && !bytes.Contains(c.In.Value, []byte(`.Envelope"`)) {
			continue
		}
		for _, setting := range settingsUnder(c, unwrap) {
			covered[op+" "+setting], covered[op+" "+setting+"="+c.Config[unwrap+setting]] = true, true
		}
	}
	want := map[string]string{}
	for _, mode := range deleteModes {
		want["delete.tombstone.handling.mode="+mode] = "d tombstone"
	}
	if old {
		want = map[string]string{
			"delete.handling.mode=drop": "d", "delete.handling.mode=none": "d", "delete.handling.mode=rewrite": "d",
			"drop.tombstones=true": "tombstone", "drop.tombstones=false": "tombstone",
		}
	}
	if large {
		for setting := range strings.FieldsSeq(`add.fields add.fields.prefix add.headers add.headers.prefix route.by.field replace.null.with.default=false
			drop.fields.header.name drop.fields.from.key=true drop.fields.keep.schema.compatible=false`) {
			want[setting] = "c r u d t tombstone"
		}
	}
	for _, setting := range slices.Sorted(maps.Keys(want)) {
		for op := range strings.FieldsSeq(want[setting]) {
			if !covered[op+" "+setting] {
				t.Errorf("no case covers %s with the event %s", setting, op)
			}
		}
	}
}
